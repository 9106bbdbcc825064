//! Matrix products. A task multiplies one tile of the result in its own scratch, and hands each
//! finished row to the epilogue while it is still in cache.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod epilogue;
mod library;
#[cfg(target_arch = "x86_64")]
mod packing;
mod tiling;

pub use tiling::Tiling;

use super::map::CHUNK;
use super::memory::{Memory, Tensor};
use super::pool::{Pool, TASK_ELEMENTS, runs};
use super::spread::Position;
use crate::plan::{Dtype, Gemm, View};
use epilogue::Epilogue;
use std::ops::Range;

/// The code that multiplies a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// faer in f32, after widening the operands if they are bf16.
    Library,
    /// Only ever chosen on a processor that has the instructions for these operands.
    #[cfg(target_arch = "x86_64")]
    Avx512(Dtype),
}

impl Route {
    pub fn fastest_for(operands: Dtype) -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw")
            && (operands == Dtype::F32 || is_x86_feature_detected!("avx512bf16"))
        {
            return Self::Avx512(operands);
        }
        let _ = operands;
        Self::Library
    }

    /// The type that operands are multiplied in.
    pub fn dtype(self) -> Dtype {
        match self {
            Self::Library => Dtype::F32,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(dtype) => dtype,
        }
    }

    /// Does now what a thread's first product would otherwise allocate for.
    pub fn prepare_thread(self) {
        if self == Self::Library {
            library::warm_up();
        }
    }
}

/// One matrix of an operand's stack. A *line* is a row of the left operand or a column of the
/// right one, and runs along the *depth*, k.
#[derive(Clone, Copy)]
struct Operand<'a> {
    tensor: Tensor<'a>,
    start: usize,
    /// The elements from one stored row to the next.
    stride: usize,
    /// Whether a stored row is a line, and not one step of depth across all lines.
    stores_lines: bool,
}

/// A rectangle of an operand, as it is stored.
struct Block {
    start: usize,
    rows: usize,
    cols: usize,
    /// The elements from its first to its last.
    span: usize,
}

impl Operand<'_> {
    fn block(&self, lines: &Range<usize>, depth: &Range<usize>) -> Block {
        let (rows, cols) = if self.stores_lines { (lines, depth) } else { (depth, lines) };
        Block {
            start: self.start + rows.start * self.stride + cols.start,
            rows: rows.len(),
            cols: cols.len(),
            span: (rows.len() - 1) * self.stride + cols.len(),
        }
    }
}

/// One task: a rectangle of one result, summed over `depth`.
struct Tile<'a> {
    left: Operand<'a>,
    right: Operand<'a>,
    rows: Range<usize>,
    cols: Range<usize>,
    depth: Range<usize>,
    /// Nothing below the diagonal is needed.
    triangular: bool,
}

/// A thread's scratch, divided for one product.
struct Workspace<'a> {
    /// The tile's sums, in rows of `Tiling::stride`.
    sums: &'a mut [f32],
    left: &'a mut [f32],
    right: &'a mut [f32],
}

/// Takes the sums of one row of a tile, given its number in the result.
type RowSink<'a> = &'a mut dyn FnMut(usize, &mut [f32]);

pub fn run(gemm: &Gemm, route: Route, memory: &Memory, pool: &mut Pool) {
    let &Gemm { product, m, n, k, .. } = gemm;
    let tiling = Tiling::new(gemm, route, pool.threads());
    let epilogue = Epilogue::new(gemm, memory);
    pool.for_each(tiling.tasks(gemm), &|task, scratch| {
        let Some(part) = tiling.part(gemm, task) else { return };
        let operand = |view: View, lines: usize, stores_lines: bool| Operand {
            tensor: memory.tensor(view),
            start: part.matrix * lines * k,
            stride: if stores_lines { k } else { lines },
            stores_lines,
        };
        let tile = Tile {
            left: operand(gemm.left, m, !product.transpose_left),
            right: operand(gemm.right, n, product.transpose_right),
            triangular: product.symmetric && part.rows == part.cols,
            rows: part.rows,
            cols: part.cols,
            depth: part.depth,
        };
        let (mut workspace, spare) = tiling.divide(scratch);
        let mut multiply = |sink: Option<RowSink>| match route {
            Route::Library => library::multiply(&tile, &tiling, &mut workspace, sink),
            // SAFETY: this route is chosen only where the processor has the instructions.
            #[cfg(target_arch = "x86_64")]
            Route::Avx512(_) => unsafe { avx512::multiply(&tile, &tiling, &mut workspace, sink) },
        };
        let position = |row| Position { row: part.matrix * m + row, col: tile.cols.start };
        if product.symmetric {
            multiply(None);
            finish_both_triangles(&tile, workspace.sums, tiling.stride(), &epilogue, spare);
        } else if tiling.splits > 1 {
            multiply(Some(&mut |row, sums| {
                let row = part.split * product.batch * m + position(row).row;
                memory.partial_sums().store(row * n + tile.cols.start, sums);
            }));
        } else {
            multiply(Some(&mut |row, sums| epilogue.finish(position(row), sums, spare)));
        }
    });
    if tiling.splits > 1 {
        add_splits(gemm, tiling.splits, &epilogue, memory.partial_sums(), pool);
    }
}

/// Stores a tile on or above the diagonal of a symmetric product, and its mirror image.
fn finish_both_triangles(
    tile: &Tile,
    sums: &mut [f32],
    stride: usize,
    epilogue: &Epilogue,
    spare: &mut [f32],
) {
    let (height, width) = (tile.rows.len(), tile.cols.len());
    for col in 0..width {
        let column = &mut spare[..if tile.triangular { col } else { height }];
        for (value, row) in column.iter_mut().zip(sums.chunks(stride)) {
            *value = row[col];
        }
        let mirrored = Position { row: tile.cols.start + col, col: tile.rows.start };
        epilogue.finish(mirrored, column, &mut []);
    }
    for (row, sums) in sums.chunks_mut(stride).take(height).enumerate() {
        let first = if tile.triangular { row } else { 0 };
        let at = Position { row: tile.rows.start + row, col: tile.cols.start + first };
        epilogue.finish(at, &mut sums[first..width], &mut []);
    }
}

/// Adds up the partial results of a product whose depth was split, always in the same order.
fn add_splits(gemm: &Gemm, splits: usize, epilogue: &Epilogue, partials: Tensor, pool: &mut Pool) {
    let (height, width) = (gemm.product.batch * gemm.m, gemm.n);
    pool.for_each_run(height, TASK_ELEMENTS.div_ceil(width * splits), |rows, scratch| {
        let (sums, spare) = scratch.split_at_mut(CHUNK);
        for row in rows {
            for cols in runs(0..width, CHUNK) {
                let sums = &mut sums[..cols.len()];
                sums.fill(0.0);
                for split in 0..splits {
                    partials.fold((split * height + row) * width + cols.start, sums, |a, b| a + b);
                }
                epilogue.finish(Position { row, col: cols.start }, sums, spare);
            }
        }
    });
}
