//! Matrix products. A task multiplies one tile of the result in its own scratch, and hands each
//! finished row to the epilogue while it is still in cache.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod blocks;
mod epilogue;
mod gather;
mod library;
mod sink;
mod tiling;

pub use tiling::Tiling;

use super::memory::{Memory, SharedMatrix};
use super::pool::Pool;
use crate::plan::{Dtype, Gemm, View};
use epilogue::Epilogue;
use sink::Sink;
use std::ops::Range;

/// The code that multiplies a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// faer in f32, after widening the operands if they are bf16.
    Library,
    /// Our own kernel, only ever chosen on a processor that has AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx512(Dtype),
}

impl Route {
    pub fn fastest_for(operands: Dtype) -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw") {
            return Self::Avx512(operands);
        }
        let _ = operands;
        Self::Library
    }

    /// Whether it multiplies bf16 faster than f32.
    pub fn favours_bf16(self) -> bool {
        match self {
            Self::Library => false,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => is_x86_feature_detected!("avx512bf16"),
        }
    }

    /// The type that operands are packed in.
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
    tensor: SharedMatrix<'a>,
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
}

/// A thread's scratch, divided for one product.
struct Workspace<'a> {
    /// A block's sums, in rows of `Tiling::stride`.
    sums: &'a mut [f32],
    left: &'a mut [f32],
    right: &'a mut [f32],
}

pub fn run(gemm: &Gemm, route: Route, memory: &Memory, pool: &mut Pool) {
    let &Gemm { product, m, n, k, .. } = gemm;
    let tiling = Tiling::new(gemm, route, pool.threads());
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
        let left = operand(gemm.left, m, !product.transpose_left);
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
        match route {
            Route::Library => library::multiply(&tile, &tiling, workspace, sink),
            // SAFETY: this route is chosen only where the processor has the instructions.
            #[cfg(target_arch = "x86_64")]
            Route::Avx512(_) => unsafe { avx512::multiply(&tile, &tiling, workspace, sink) },
        }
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
