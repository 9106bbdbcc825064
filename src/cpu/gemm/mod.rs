//! Matrix products. A task multiplies one tile of the result in its own scratch, and hands each
//! finished row to the epilogue while it is still in cache.

mod blocks;
mod driver;
mod epilogue;
mod gather;
mod kernel;
mod lookahead;
mod microkernel;
mod packer;
mod packing;
mod routines;
mod sink;
mod square_kernel;
mod stored;
mod strip;
mod tiling;

#[cfg(test)]
pub use microkernel::portable::Portable;
pub use routines::Routines;
pub use tiling::Tiling;

use super::memory::{Memory, SharedMatrix};
use super::pool::Pool;
use crate::plan::{Gemm, View};
use epilogue::Epilogue;
use sink::Sink;
use std::ops::Range;

/// One matrix of an operand's stack. A *line* is a row of the left operand or a column of the
/// right one, and runs along the *depth*, k.
#[derive(Clone, Copy)]
struct Operand<'a> {
    tensor: SharedMatrix<'a>,
    start: usize,
    /// The elements from one stored row to the next.
    stride: usize,
    /// Whether a stored row is a line, and not one step of depth across all lines.
    stores_lines: bool,
}

/// One task: a rectangle of one result, summed over `depth`.
struct Tile<'a> {
    left: Operand<'a>,
    right: Operand<'a>,
    rows: Range<usize>,
    cols: Range<usize>,
    depth: Range<usize>,
}

/// A thread's scratch, divided for one product.
struct Workspace<'a> {
    /// A block's sums, in rows of `Tiling::stride`.
    sums: &'a mut [f32],
    left: &'a mut [f32],
    right: &'a mut [f32],
}

pub fn run(gemm: &Gemm, routines: &'static Routines, memory: &Memory, pool: &mut Pool) {
    let &Gemm { product, m, n, k, .. } = gemm;
    let tiling = Tiling::new(gemm, routines, pool.threads());
    let epilogue = Epilogue::new(gemm, memory);
    let partials = (tiling.partial_sums() > 0).then(|| memory.partial_sums());
    pool.for_each(tiling.tasks(), &|task, scratch| {
        let Some(part) = tiling.part(task) else { return };
        let operand = |view: View, lines: usize, stores_lines: bool| Operand {
            tensor: memory.tensor(view),
            start: part.matrix * lines * k,
            stride: if stores_lines { k } else { lines },
            stores_lines,
        };
        // A single step of depth is stored alike either way, and lines are cheaper to pack.
        let left = operand(gemm.left, m, !product.transpose_left || k == 1);
        let right = operand(gemm.right, n, product.transpose_right);
        let (left, right) = if tiling.size.flipped { (right, left) } else { (left, right) };
        let tile = Tile { left, right, rows: part.rows, cols: part.cols, depth: part.depth };
        let (workspace, spare) = tiling.divide(scratch);
        let sink = &mut Sink {
            size: tiling.size,
            first_row: part.first_row,
            epilogue: &epilogue,
            partials,
            spare,
        };
        driver::multiply(&tile, &tiling, workspace, sink);
    });
    match partials {
        Some(partials) if tiling.size.flipped => {
            gather::flip_back(gemm, tiling.splits, &epilogue, partials, pool)
        }
        Some(partials) => gather::add_splits(gemm, tiling.splits, &epilogue, partials, pool),
        None => {}
    }
    if let Some(output) = gemm.output.filter(|_| product.symmetric) {
        gather::mirror(memory.tensor(output), n, pool);
    }
}
