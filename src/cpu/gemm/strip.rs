//! What the driver asks of a kernel.

use super::packing::Packed;
use std::ops::Range;

/// A few rows of the left operand, times some columns of a packed block of the right one.
pub struct Strip<'a> {
    /// `height` rows, each of `words`.
    pub left: Packed,
    pub height: usize,
    pub words: usize,
    pub right: Packed,
    /// They start on a vector.
    pub cols: Range<usize>,
    /// Holds the strip's rows, `stride` apart, from the block's first column on.
    pub sums: *mut f32,
    pub stride: usize,
    /// Adds to `sums`, where it would otherwise replace them.
    pub accumulates: bool,
    /// Runs of memory to prefetch along the way. The kernel leaves those that it did not get to.
    pub ahead: &'a [*const u8],
    /// The words of depth from one prefetch to the next: an even number, and not 0.
    pub gap: usize,
}
