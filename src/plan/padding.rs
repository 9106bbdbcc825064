//! Pads the rows of products' operands with zeros, so that a card can move them in aligned copies.

use super::draft::{Buffers, Draft};
use super::{Kernel, Map, PADDED_ROW_BYTES, Place, View};
use crate::graph::{Piece, Shape};

pub(super) fn pad_operands(draft: &mut Draft, buffers: &mut Buffers) {
    let mut copies: Vec<(View, View)> = Vec::new();
    for mut kernel in std::mem::take(&mut draft.kernels) {
        if let Kernel::Gemm(gemm) = &mut kernel {
            for operand in [&mut gemm.left, &mut gemm.right] {
                let dtype = buffers.all[operand.buffer.0].dtype;
                let Shape { rows, cols } = operand.shape;
                let padded = cols.next_multiple_of(PADDED_ROW_BYTES / dtype.bytes());
                if let Some((_, copy)) = copies.iter().find(|(original, _)| original == operand) {
                    *operand = *copy;
                } else if padded != cols {
                    let output = buffers.add(Shape::new(rows, padded), dtype, Place::Arena(0));
                    draft.kernels.push(Kernel::Assemble {
                        batch: 1,
                        pieces: vec![whole(*operand)],
                        output,
                    });
                    copies.push((*operand, output));
                    *operand = output;
                }
            }
        }
        draft.kernels.push(kernel);
    }
    copies.into_iter().for_each(|(original, copy)| pad_at_source(draft, original, copy));
}

fn whole(view: View) -> (View, Piece) {
    (view, Piece { from: (0, 0), to: (0, 0), size: view.shape })
}

/// Saves the launch of the copy where the operand is itself only assembled or narrowed.
fn pad_at_source(draft: &mut Draft, original: View, copy: View) {
    let (Some(writer), Some(reader)) =
        (draft.writer(original.buffer), draft.only_reader(original.buffer))
    else {
        return;
    };
    let (batch, pieces) = match &draft.kernels[writer] {
        Kernel::Assemble { batch, pieces, output } if *output == original => {
            (*batch, pieces.clone())
        }
        Kernel::Map(Map { domain, terms, output }) if *output == original => match &terms[..] {
            [term] if term.coefficient == 1.0 && *domain == original.shape => {
                match term.plain_factor().filter(|factor| factor.input.shape == *domain) {
                    Some(factor) => (1, vec![whole(factor.input)]),
                    None => return,
                }
            }
            _ => return,
        },
        _ => return,
    };
    draft.kernels[writer] = Kernel::Assemble { batch, pieces, output: copy };
    draft.kernels.remove(reader);
}
