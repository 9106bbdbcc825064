//! How a product is cut into tasks, and a thread's scratch into the parts that a task needs.

use super::blocks::{SHALLOW, Size, THIN};
use super::{Routines, Workspace};
use crate::cpu::pool::nth_run;
use crate::cpu::simd::{CHUNK, LANES};
use crate::cpu::spread::ROOM;
use crate::plan::{DOT_COLUMNS, Gemm};
use std::ops::Range;

/// A band with fewer multiplications of words than this spends too much on its bookkeeping.
const SMALL_BAND: usize = 1 << 16;
/// The most sums in a band of several strips, which must stay in the first-level cache.
const MOST_BAND_SUMS: usize = 4096;
/// A task with fewer multiplications than this is not worth halving.
const SMALL_TASK: usize = 1 << 21;
/// Each halving packs an operand once more, so threads get a second task each, which lets a fast one
/// help a slow one, only from this many multiplications on.
const LONG_TASK: usize = 1 << 25;

#[derive(Clone, Copy)]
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
    /// The rows that are multiplied before their sums go to the epilogue: whole strips.
    pub(super) band_rows: usize,
    pub(super) routines: &'static Routines,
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
    pub fn new(gemm: &Gemm, routines: &'static Routines, threads: usize) -> Self {
        let size = Size::new(gemm);
        let split_depth = size.k.div_ceil(size.splits()).next_multiple_of(2 * LANES);
        let splits = size.k.div_ceil(split_depth);
        let per_word = routines.per_word();
        let most = size.blocks(routines, split_depth / per_word);
        let depth = even_runs(split_depth, most.words * per_word, 2 * LANES);
        let block_cols = even_runs(size.n, most.cols / DOT_COLUMNS * DOT_COLUMNS, DOT_COLUMNS);
        let cols = even_runs(size.n, most.across * block_cols, block_cols);
        let rows = even_runs(size.m, most.tile_rows, routines.row_unit());
        let mut tiling = Self {
            size,
            rows,
            cols,
            block_cols,
            depth,
            splits,
            split_depth,
            band_rows: routines.strip(),
            routines,
        };

        // The depth's blocks and splits fix the order of the sums, so the tiles may follow the
        // number of threads.
        while tiling.tasks() < threads && tiling.halve(SMALL_TASK) {}
        while threads > 1 && tiling.tasks() < 2 * threads && tiling.halve(LONG_TASK) {}
        tiling.block_cols = block_cols.min(tiling.cols);
        let width = tiling.block_cols.min(size.n.next_multiple_of(LANES));
        while tiling.band_rows < tiling.packed_rows()
            && tiling.band_rows * width * depth / per_word < SMALL_BAND
            && 2 * tiling.band_rows * width <= MOST_BAND_SUMS
            && !size.symmetric
        {
            tiling.band_rows *= 2;
        }
        tiling
    }

    /// Makes tiles smaller, unless they have fewer than `least` multiplications.
    fn halve(&mut self, least: usize) -> bool {
        if self.rows * self.cols * self.split_depth < least {
            return false;
        }
        // A shallow product's time goes to its epilogue's memory, which streams best in long rows.
        let keeps_width = self.split_depth <= SHALLOW && self.rows > THIN;
        if self.cols > DOT_COLUMNS && self.cols >= self.rows && !keeps_width {
            self.cols = (self.cols / 2).next_multiple_of(DOT_COLUMNS);
        } else if self.rows > DOT_COLUMNS {
            self.rows = self.rows.div_ceil(2).next_multiple_of(self.routines.row_unit());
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

    /// From one row of a block's sums to the next. Narrow whole rows follow each other, so that the
    /// epilogue can take several at once. Otherwise a gap spreads a column over the cache's sets.
    pub(super) fn stride(&self) -> usize {
        let Size { n, symmetric, .. } = self.size;
        if n <= self.block_cols.min(CHUNK / 2) && !symmetric { n } else { self.block_cols + LANES }
    }

    /// Whether sums wait for further blocks of depth. If not, a band is finished in one go, and the
    /// next can use its place, which is still in cache.
    pub(super) fn keeps_sums(&self) -> bool {
        self.depth < self.split_depth
    }

    /// The rows of the left operand that are packed at once: whole bands and whole cache lines.
    pub(super) fn packed_rows(&self) -> usize {
        let cache_lines = if self.routines.reads_squares() { 4 } else { 3 };
        cache_lines * LANES * self.routines.per_word()
    }

    /// The numbers that all tasks together hand over, where they cannot go straight to the epilogue.
    pub fn partial_sums(&self) -> usize {
        if self.splits > 1 || self.size.flipped { self.splits * self.size.results() } else { 0 }
    }

    /// The numbers of scratch that each thread needs.
    pub fn scratch(&self) -> usize {
        self.regions().iter().sum()
    }

    /// The sizes of the epilogue's room, the right operand's, the left one's and the sums.
    fn regions(&self) -> [usize; 4] {
        let words = self.depth / self.routines.per_word();
        let two_blocks = |lines: usize| 2 * lines * (words + LANES);
        let rows = if self.keeps_sums() { self.rows } else { self.band_rows };
        [
            2 * ROOM,
            two_blocks(self.block_cols),
            two_blocks(self.packed_rows()),
            rows * self.stride(),
        ]
    }

    /// Divides a thread's scratch into a workspace and the epilogue's room.
    pub(super) fn divide<'a>(&self, scratch: &'a mut [f32]) -> (Workspace<'a>, &'a mut [f32]) {
        let mut rest = scratch;
        let [spare, right, left, sums] = self
            .regions()
            .map(|len| rest.split_off_mut(..len).expect("the scratch was sized for every product"));
        (Workspace { sums, left, right }, spare)
    }
}
