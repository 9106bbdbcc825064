//! How a product is cut into tasks, and a task into blocks that fit the cache.

use super::{Route, Workspace};
use crate::cpu::pool::nth_run;
use crate::cpu::simd::LANES;
use crate::plan::{DOT_COLUMNS, Gemm};
use std::ops::Range;

/// The most rows in a tile. Packing the right operand costs under 2% when this many use it.
const MOST_ROWS: usize = 512;
/// The most columns in a tile: long enough runs for an update to stream at the memory's speed.
const MOST_COLS: usize = 2048;
/// The elements of the right operand that are packed at once: half of a 1 MB cache in bf16.
const PACKED_RIGHT: usize = 256 * 1024;
/// The most sums in a tile that is multiplied by the library, which returns them all at once.
const LIBRARY_SUMS: usize = 256 * 1024;
/// A task with fewer multiplications than this is not worth halving.
const SMALL_TASK: usize = 1 << 20;
/// A result no larger than this has too few tiles, so its depth is split too.
const SMALL_RESULT: usize = 256 * 256;
const BLOCK_DEPTH: usize = 512;
/// A depth up to this is not cut, so that its sums need not be kept between blocks.
const ONE_BLOCK_DEPTH: usize = 1024;
const SPLIT_DEPTH: usize = 2048;
const MOST_SPLITS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    rows: usize,
    /// A multiple of `DOT_COLUMNS`, so that one task makes each row dot.
    cols: usize,
    /// The depth that is multiplied at once.
    pub(super) depth: usize,
    /// The parts of the depth that different tasks sum.
    pub(super) splits: usize,
    split_depth: usize,
    route: Route,
}

/// What one task computes.
pub(super) struct Part {
    pub matrix: usize,
    pub split: usize,
    pub rows: Range<usize>,
    pub cols: Range<usize>,
    pub depth: Range<usize>,
}

/// The size, a multiple of `unit`, that cuts `len` into the fewest equal runs of at most `most`.
fn even_runs(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit)
}

impl Tiling {
    pub fn new(gemm: &Gemm, route: Route, threads: usize) -> Self {
        let &Gemm { product, m, n, k, .. } = gemm;
        let splittable = !product.symmetric && product.batch * m * n <= SMALL_RESULT;
        let splits = if splittable { (k / SPLIT_DEPTH).clamp(1, MOST_SPLITS) } else { 1 };
        let split_depth = k.div_ceil(splits).next_multiple_of(2 * LANES);
        // Our f32 operands take twice the room of bf16 ones, so their blocks are half the size.
        let shrink = if route == Route::Library { 1 } else { route.dtype().bytes() / 2 };
        let one_block = split_depth <= ONE_BLOCK_DEPTH / shrink && !product.symmetric;
        let depth = even_runs(
            split_depth,
            if one_block { ONE_BLOCK_DEPTH } else { BLOCK_DEPTH },
            2 * LANES,
        );

        let mut rows = even_runs(m, MOST_ROWS / shrink, 1);
        let mut most_cols = MOST_COLS.min(PACKED_RIGHT / shrink / depth);
        // The depth's blocks and splits fix the order of our own kernel's sums, so its tiles may
        // follow the number of threads. The library chooses its method by a tile's shape.
        let mut wanted_tasks = 2 * threads;
        if route == Route::Library {
            most_cols = MOST_COLS.min(LIBRARY_SUMS / rows);
            wanted_tasks = 8;
        }
        let mut cols = even_runs(n, most_cols / DOT_COLUMNS * DOT_COLUMNS, DOT_COLUMNS);
        if product.symmetric {
            cols = even_runs(n, MOST_ROWS / shrink, DOT_COLUMNS);
            rows = cols;
        }
        let splits = k.div_ceil(split_depth);
        let mut tiling = Self { rows, cols, depth, splits, split_depth, route };
        while tiling.tasks(gemm) < wanted_tasks && tiling.halve(product.symmetric) {}
        tiling
    }

    /// Makes tiles smaller, if that is still worth while.
    fn halve(&mut self, square: bool) -> bool {
        if self.rows * self.cols * self.split_depth < SMALL_TASK {
            return false;
        }
        if self.cols > DOT_COLUMNS && self.cols >= self.rows {
            self.cols = (self.cols / 2).next_multiple_of(DOT_COLUMNS);
            self.rows = if square { self.cols } else { self.rows };
        } else if self.rows > DOT_COLUMNS {
            self.rows = self.rows.div_ceil(2);
        } else {
            return false;
        }
        true
    }

    pub(super) fn tasks(&self, gemm: &Gemm) -> usize {
        gemm.product.batch * self.splits * gemm.m.div_ceil(self.rows) * gemm.n.div_ceil(self.cols)
    }

    /// None for a tile below the diagonal of a symmetric product.
    pub(super) fn part(&self, gemm: &Gemm, task: usize) -> Option<Part> {
        let (down, across) = (gemm.m.div_ceil(self.rows), gemm.n.div_ceil(self.cols));
        let (layer, row, col) = (task / across / down, task / across % down, task % across);
        let (matrix, split) = (layer / self.splits, layer % self.splits);
        (!gemm.product.symmetric || col >= row).then(|| Part {
            matrix,
            split,
            rows: nth_run(row, self.rows, gemm.m),
            cols: nth_run(col, self.cols, gemm.n),
            depth: nth_run(split, self.split_depth, gemm.k),
        })
    }

    /// From one row of a tile's sums to the next. The gap spreads a column over the cache's sets.
    pub(super) fn stride(&self) -> usize {
        self.cols + LANES
    }

    /// The numbers that all tasks together hand over for adding up.
    pub fn partial_sums(&self, gemm: &Gemm) -> usize {
        if self.splits > 1 { self.splits * gemm.product.batch * gemm.m * gemm.n } else { 0 }
    }

    /// The numbers of scratch that each thread needs.
    pub fn scratch(&self) -> usize {
        self.regions().iter().sum()
    }

    /// The sizes of the spare row, the right block, the left block and the sums.
    fn regions(&self) -> [usize; 4] {
        let words = self.depth * self.route.dtype().bytes() / size_of::<f32>();
        let padded = |lines: usize| (lines.next_multiple_of(2 * LANES) + LANES) * (words + LANES);
        [self.cols, padded(self.cols), padded(self.rows), self.rows * self.stride()]
    }

    /// Divides a thread's scratch into a workspace and a spare row.
    pub(super) fn divide<'a>(&self, scratch: &'a mut [f32]) -> (Workspace<'a>, &'a mut [f32]) {
        let mut rest = scratch;
        let [spare, right, left, sums] = self
            .regions()
            .map(|len| rest.split_off_mut(..len).expect("the scratch was sized for every product"));
        (Workspace { sums, left, right }, spare)
    }
}
