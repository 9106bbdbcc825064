//! Rewrites matrix products so that they compute or store less, at the price of a small copy.

use super::draft::{Buffers, Draft};
use super::{Gemm, Kernel, View};
use crate::graph::{Piece, Shape};

/// Computes only the columns that are read. The discriminator's input `[c, h]` needs a gradient
/// by `c`, and seldom by the far wider `h`.
pub(super) fn drop_unread_columns(draft: &mut Draft, buffers: &mut Buffers) {
    for index in (0..draft.kernels.len()).rev() {
        let Some((gemm, y)) = draft.open_gemm(index) else { continue };
        let Some(reader) = draft.only_reader(y.buffer) else { continue };
        let &Kernel::Assemble { batch, ref pieces, output } = &draft.kernels[reader] else {
            continue;
        };
        let columns = || pieces.iter().map(|(_, p)| (p.from.1, p.from.1 + p.size.cols));
        let first = columns().map(|(first, _)| first).min().unwrap_or(0);
        let width = columns().map(|(_, end)| end - first).max().unwrap_or(0);
        let plain = gemm.product.batch == batch && gemm.addend.is_none();
        if !plain || 2 * width > gemm.n || pieces.iter().any(|(input, _)| *input != y) {
            continue;
        }
        let (from, size) = match gemm.product.transpose_right {
            true => ((first, 0), Shape::new(width, gemm.k)),
            false => ((0, first), Shape::new(gemm.k, width)),
        };
        let [right, narrow] = [size, Shape::new(gemm.m, width)]
            .map(|each| buffers.temporary(Shape::new(batch * each.rows, each.cols)));
        let slice = vec![(gemm.right, Piece { from, to: (0, 0), size })];
        let shifted = |&(_, piece): &(View, Piece)| {
            (narrow, Piece { from: (piece.from.0, piece.from.1 - first), ..piece })
        };
        let gemm = Gemm { n: width, right, output: Some(narrow), ..gemm.clone() };
        draft.kernels[reader] =
            Kernel::Assemble { batch, pieces: pieces.iter().map(shifted).collect(), output };
        let slice = Kernel::Assemble { batch, pieces: slice, output: right };
        draft.kernels.splice(index..=index, [slice, Kernel::Gemm(gemm)]);
    }
}

/// Turns `AᵀB + CᵀD` into one product of stacked operands, where those are much smaller than the
/// result. So a weight that a small batch uses twice still never has its gradient stored.
pub(super) fn join_added_products(draft: &mut Draft, buffers: &mut Buffers) {
    while let Some((earlier, later, first, second)) =
        (0..draft.kernels.len()).find_map(|index| joinable(draft, index))
    {
        let (k, batch) = (first.k + second.k, first.product.batch);
        let [(left, stack_left), (right, stack_right)] =
            [(first.left, second.left), (first.right, second.right)].map(|(upper, lower)| {
                let output = buffers.temporary(Shape::new(batch * k, upper.shape.cols));
                let at = |view: View, row| {
                    let size = Shape::new(view.shape.rows / batch, view.shape.cols);
                    (view, Piece { from: (0, 0), to: (row, 0), size })
                };
                (
                    output,
                    Kernel::Assemble {
                        batch,
                        pieces: vec![at(upper, 0), at(lower, first.k)],
                        output,
                    },
                )
            });
        let joined = Gemm { k, left, right, addend: first.addend, ..second };
        draft.kernels.splice(later..=later, [stack_left, stack_right, Kernel::Gemm(joined)]);
        draft.kernels.remove(earlier);
    }
}

/// The product at `earlier` and the one that adds it, with their places.
fn joinable(draft: &Draft, earlier: usize) -> Option<(usize, usize, Gemm, Gemm)> {
    let (first, y) = draft.open_gemm(earlier)?;
    let later = draft.only_reader(y.buffer)?;
    let (second, _) = draft.open_gemm(later)?;
    let &Gemm { product, m, n, k, scale, .. } = first;
    let stackable = product.transpose_left && !product.transpose_right;
    let alike = (product, m, n, scale) == (second.product, second.m, second.n, second.scale);
    let only_added =
        second.addend == Some(y) && ![second.left.buffer, second.right.buffer].contains(&y.buffer);
    let pays = 4 * (k + second.k) * (m + n) <= m * n;
    (stackable && alike && only_added && pays)
        .then(|| (earlier, later, first.clone(), second.clone()))
}
