//! The sizes that keep a product's operands in the second-level cache. The cuts of its depth,
//! which fix the order of its sums, follow from its shape alone. A *word* is 32 bits of depth: one f32 or two bf16.

use super::Routines;
use crate::plan::{DOT_COLUMNS, Gemm};

/// The most partial sums that a product may store between its tiles and its epilogue.
const MOST_PARTIALS: usize = 2 << 20;
const MOST_SPLITS: usize = 64;
const SPLIT_DEPTH: usize = 2048;
/// Runs this long let an update stream at the memory's speed.
const MOST_COLS: usize = 2048;

/// Up to this depth, a product spends less on multiplying than on its result.
pub const SHALLOW: usize = 128;
/// Up to this many rows, reading the right operand is a large part of a product.
pub const THIN: usize = 128;

/// A product as the tiles see it.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Nothing below the diagonal is needed.
    pub symmetric: bool,
    /// The operands have changed places, so the result is transposed. A small batch times a layer's
    /// weights then packs the batch, and reads the weights as they are stored.
    pub flipped: bool,
    left_stores_lines: bool,
    right_stores_lines: bool,
}

/// Upper limits.
pub struct Blocks {
    pub tile_rows: usize,
    pub cols: usize,
    pub words: usize,
    /// The blocks side by side in a tile.
    pub across: usize,
}

impl Size {
    pub fn new(gemm: &Gemm) -> Self {
        let &Gemm { product, m, n, k, .. } = gemm;
        let (batch, symmetric) = (product.batch, product.symmetric);
        let (left, right) = (!product.transpose_left, product.transpose_right);
        let pays = m <= 64 && n >= 4 * m && k >= 8 * m && batch * m * n <= MOST_PARTIALS;
        let flipped = right && pays;
        let (m, n, left, right) = if flipped { (n, m, right, left) } else { (m, n, left, right) };
        Self {
            batch,
            m,
            n,
            k,
            symmetric,
            flipped,
            left_stores_lines: left,
            right_stores_lines: right,
        }
    }

    pub fn results(&self) -> usize {
        self.batch * self.m * self.n
    }

    /// A deep product has too few tiles to share out evenly, so its depth is split too.
    pub fn splits(&self) -> usize {
        let stored = self.results().div_ceil(if self.symmetric { 2 } else { 1 });
        (self.k / SPLIT_DEPTH).min(MOST_PARTIALS / stored).clamp(1, MOST_SPLITS)
    }

    /// For tasks that are `words` deep.
    pub fn blocks(&self, routines: &Routines, words: usize) -> Blocks {
        let one_across = |tile_rows, cols, words| Blocks { tile_rows, cols, words, across: 1 };
        let shallow = words <= SHALLOW;
        // A packed block takes 640 or 192 kB.
        let room = if has_large_cache() { 160 } else { 48 } * 1024;
        let cols = |most: usize, words: usize| (room / words).clamp(DOT_COLUMNS, most);
        if self.symmetric {
            one_across(1024, cols(256, 256), 256)
        } else if self.flipped {
            // Deep enough to read a row of weights in one run, even with concepts beside 2,048 features.
            one_across(512, 64, 2112)
        } else if self.m <= THIN && !shallow {
            // Few rows use each block, so the next must be arriving meanwhile, in runs of 1 kB.
            let run = 1024 / routines.dtype.bytes();
            let (cols, words) = if self.right_stores_lines { (128, 256) } else { (run, 128) };
            Blocks { tile_rows: self.m, cols, words, across: 8 }
        } else if shallow || (words <= 1024 && self.left_stores_lines) {
            // With the whole depth in one block no sums are kept, so any number of rows can share
            // its packing. The left operand is read once for each block, so it must be cheap to pack.
            one_across(1600, cols(MOST_COLS, words), words)
        } else {
            one_across(512, cols(256, 256), 256)
        }
    }
}

/// Whether a core's second-level cache holds 1 MB or more. Many hold only 256 or 512 kB.
#[cfg(target_arch = "x86_64")]
fn has_large_cache() -> bool {
    use std::{arch::x86_64::__cpuid, sync::LazyLock};
    #[allow(unused_unsafe, reason = "the call is unsafe in older versions of Rust")]
    // SAFETY: every processor of this architecture has the instruction.
    static KILOBYTES: LazyLock<u32> = LazyLock::new(|| unsafe { __cpuid(0x8000_0006).ecx >> 16 });
    *KILOBYTES >= 1024
}

#[cfg(not(target_arch = "x86_64"))]
fn has_large_cache() -> bool {
    false
}
