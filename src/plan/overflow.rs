//! Chooses what the overflow check reads, so that it moves few bytes and still misses nothing.

use super::draft::Draft;
use super::{Gemm, Kernel, View};

/// Buffers that are all finite only if every value that the `updates` apply is.
///
/// Finite 16-bit operands cannot overflow an f32 accumulator, so they vouch for their product.
pub(super) fn witnesses(draft: &Draft, updates: &[Kernel]) -> Vec<View> {
    let mut witnesses: Vec<View> = Vec::new();
    for input in updates.iter().flat_map(Kernel::reads) {
        let sources = smaller_operands(draft, updates, input).map_or(vec![input], Vec::from);
        for witness in sources.into_iter().map(|view| smaller_result(draft, view).unwrap_or(view)) {
            if witnesses.iter().all(|other| other.buffer != witness.buffer) {
                witnesses.push(witness);
            }
        }
    }
    witnesses
}

fn products<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> impl Iterator<Item = &'a Gemm> {
    kernels.filter_map(|kernel| match kernel {
        Kernel::Gemm(gemm) => Some(gemm),
        _ => None,
    })
}

/// The operands of the bare product that stores `gradient` in f32, if they take fewer bytes.
fn smaller_operands(draft: &Draft, updates: &[Kernel], gradient: View) -> Option<[View; 2]> {
    let gemm = products(draft.kernels.iter()).find(|gemm| gemm.output == Some(gradient))?;
    // An operand is rounded to 16 bits, and that can overflow.
    let is_operand = products(draft.kernels.iter().chain(updates))
        .any(|other| [other.left.buffer, other.right.buffer].contains(&gradient.buffer));
    let is_bare = gemm.addend.is_none() && gemm.stacked.factors == [None; 2];
    let is_smaller = gemm.k * (gemm.m + gemm.n) < 2 * gemm.m * gemm.n;
    (is_bare && is_smaller && !is_operand).then_some([gemm.left, gemm.right])
}

/// One value of an operand that is not finite spoils a whole row or column of the product, so a
/// much smaller result can stand for it.
fn smaller_result(draft: &Draft, operand: View) -> Option<View> {
    let readers = products(draft.kernels.iter()).filter(|g| [g.left, g.right].contains(&operand));
    let smallest = readers.filter_map(|gemm| gemm.output).min_by_key(|y| y.shape.elements())?;
    (4 * smallest.shape.elements() <= operand.shape.elements()).then_some(smallest)
}
