//! How a product is cut into tasks, and a thread's scratch into the parts that a task needs.

use super::blocks::{SHALLOW, Size, THIN};
use super::{Route, Workspace};
use crate::cpu::pool::nth_run;
use crate::cpu::simd::LANES;
use crate::plan::{DOT_COLUMNS, Gemm};
use std::ops::Range;

/// The rows that our own kernel computes at once.
pub const STRIP: usize = 6;
/// A task with fewer multiplications than this is not worth halving.
const SMALL_TASK: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub(super) size: Size,
    rows: usize,
    /// A multiple of `DOT_COLUMNS`, so that one task makes each row dot.
    cols: usize,
    /// The columns that are multiplied at once, likewise a multiple.
    pub(super) block_cols: usize,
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
    /// Where its matrix starts in a stack of all results, split after split.
    pub first_row: usize,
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
        let size = Size::new(gemm, route);
        let split_depth = size.k.div_ceil(size.splits()).next_multiple_of(2 * LANES);
        let splits = size.k.div_ceil(split_depth);
        let per_word = size_of::<f32>() / route.dtype().bytes();
        let most = size.blocks(route, split_depth / per_word);
        let depth = even_runs(split_depth, most.words * per_word, 2 * LANES);
        let block_cols = even_runs(size.n, most.cols / DOT_COLUMNS * DOT_COLUMNS, DOT_COLUMNS);
        let cols = even_runs(size.n, most.across * block_cols, block_cols);
        // The library can leave out half of a tile only if the diagonal joins its corners.
        let square = size.symmetric && route == Route::Library;
        let rows = if square { cols } else { even_runs(size.m, most.tile_rows, 1) };

        // The depth's blocks and splits fix the order of our own kernel's sums, so its tiles may
        // follow the number of threads. The library chooses its method by a tile's shape.
        let wanted_tasks = if route == Route::Library { 8 } else { 2 * threads };
        let mut tiling = Self { size, rows, cols, block_cols, depth, splits, split_depth, route };
        while tiling.tasks() < wanted_tasks && tiling.halve(square) {}
        Self { block_cols: block_cols.min(tiling.cols), ..tiling }
    }

    /// Makes tiles smaller, if that is still worth while.
    fn halve(&mut self, square: bool) -> bool {
        if self.rows * self.cols * self.split_depth < SMALL_TASK {
            return false;
        }
        // A shallow product's time goes to its epilogue's memory, which streams best in long rows.
        let keeps_width = self.split_depth <= SHALLOW && self.rows > THIN && !square;
        if self.cols > DOT_COLUMNS && self.cols >= self.rows && !keeps_width {
            self.cols = (self.cols / 2).next_multiple_of(DOT_COLUMNS);
            self.rows = if square { self.cols } else { self.rows };
        } else if self.rows > DOT_COLUMNS {
            self.rows = self.rows.div_ceil(2);
        } else {
            return false;
        }
        true
    }

    pub(super) fn tasks(&self) -> usize {
        let Size { batch, m, n, .. } = self.size;
        batch * self.splits * m.div_ceil(self.rows) * n.div_ceil(self.cols)
    }

    /// None for a tile below the diagonal of a symmetric product.
    pub(super) fn part(&self, task: usize) -> Option<Part> {
        let Size { batch, m, n, k, symmetric, .. } = self.size;
        let (down, across) = (m.div_ceil(self.rows), n.div_ceil(self.cols));
        let layers = batch * self.splits;
        let (layer, row, col) = match symmetric {
            false => (task / across / down, task / across % down, task % across),
            // The largest go first, so that no thread is left with one at the end.
            true => (task % layers, task / layers % down, across - 1 - task / layers / down),
        };
        let (matrix, split) = (layer / self.splits, layer % self.splits);
        let (mut rows, cols) = (nth_run(row, self.rows, m), nth_run(col, self.cols, n));
        if symmetric {
            rows.end = rows.end.min(cols.end);
        }
        let (depth, first_row) =
            (nth_run(split, self.split_depth, k), (split * batch + matrix) * m);
        (!rows.is_empty()).then_some(Part { matrix, first_row, rows, cols, depth })
    }

    /// From one row of a block's sums to the next. The gap spreads a column over the cache's sets.
    pub(super) fn stride(&self) -> usize {
        self.block_cols + LANES
    }

    /// Whether sums wait for further blocks of depth. If not, a strip is finished in one go, and the
    /// next can use its place, which is still in cache.
    pub(super) fn keeps_sums(&self) -> bool {
        self.depth < self.split_depth
    }

    /// The rows of the left operand that our own kernel packs at once: whole strips and whole cache
    /// lines.
    pub(super) fn packed_rows(&self) -> usize {
        3 * LANES * size_of::<f32>() / self.route.dtype().bytes()
    }

    /// The numbers that all tasks together hand over, where they cannot go straight to the epilogue.
    pub fn partial_sums(&self) -> usize {
        if self.splits > 1 || self.size.flipped { self.splits * self.size.results() } else { 0 }
    }

    /// The numbers of scratch that each thread needs.
    pub fn scratch(&self) -> usize {
        self.regions().iter().sum()
    }

    /// The sizes of the spare row, the right operand's room, the left one's and the sums.
    fn regions(&self) -> [usize; 4] {
        let words = self.depth * self.route.dtype().bytes() / size_of::<f32>();
        let padded = |lines: usize| (lines.next_multiple_of(2 * LANES) + LANES) * (words + LANES);
        let (right, left, rows) = if self.route == Route::Library {
            (padded(self.block_cols), padded(self.rows), self.rows)
        } else {
            let rows = if self.keeps_sums() { self.rows } else { STRIP };
            (2 * padded(self.block_cols), 2 * padded(self.packed_rows()), rows)
        };
        [self.block_cols, right, left, rows * self.stride()]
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
