//! Rearranges operands for the kernel, which works on *words*: 32 bits that hold one step of depth
//! in f32, or two consecutive steps in bf16.
//!
//! The left operand must be rows of words, as it already is unless it is transposed. The right one
//! must be *panels*: for each word of depth, the words of a few vectors of columns side by side.

use super::lookahead::Region;
use super::microkernel::Microkernel;
use super::stored::StoredBlock;
use super::{Operand, Routines};
use crate::cpu::simd::LANES;
use std::ops::Range;

/// The processor follows a row by itself once it has seen this many bytes of it.
const ROW_START: usize = 1024;

/// Words, in rows or panels that start `stride` words apart.
#[derive(Clone, Copy)]
pub struct Packed {
    start: *const f32,
    pub stride: usize,
}

impl Packed {
    /// A row of the left operand, or a panel of the right.
    pub fn at(self, index: usize) -> *const f32 {
        self.start.wrapping_add(index * self.stride)
    }

    /// The rows or panels from `index` on.
    pub fn starting_at(self, index: usize) -> Self {
        Self { start: self.at(index), ..self }
    }
}

/// Whether a left operand is rows of words as it is stored.
pub fn is_ready(left: Operand) -> bool {
    left.stores_lines && (left.stride * left.tensor.dtype.bytes()).is_multiple_of(size_of::<f32>())
}

#[derive(Clone, Copy)]
pub enum Side {
    Left,
    Right,
}

/// What it takes to pack a block. The work is done in *slices*, and each comment says what one is.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    InPlace,
    /// One row.
    CopyRows,
    /// `LANES` words of every row.
    TransposeToRows,
    /// One word of every column.
    CopyPanels,
    /// `LANES` columns.
    TransposeToPanels,
}

/// The packing of one block.
pub struct Packing {
    routines: &'static Routines,
    source: StoredBlock,
    method: Method,
    lines: usize,
    words: usize,
    slices: usize,
    /// The stored rows that a slice reads.
    slice_rows: usize,
    /// The words from one packed row or panel to the next.
    stride: usize,
    /// The words in the packed block.
    size: usize,
    /// No vector reaches past the block's edge.
    whole: bool,
}

impl Packing {
    pub fn new(
        routines: &'static Routines,
        side: Side,
        operand: Operand,
        (lines, depth): (Range<usize>, Range<usize>),
    ) -> Self {
        assert_eq!(operand.tensor.dtype, routines.dtype);
        let source = StoredBlock::new(operand, &lines, &depth);
        let (per_word, panel) = (routines.per_word(), routines.panel());
        let (lines, words) = (lines.len(), depth.len().div_ceil(per_word));
        let (padded_lines, padded_words) =
            (lines.next_multiple_of(LANES), words.next_multiple_of(LANES));
        let in_squares = lines == padded_lines && depth.len().is_multiple_of(LANES * per_word);
        let in_place = is_ready(operand) && (in_squares || !routines.reads_squares());
        let words = if routines.reads_squares() { padded_words } else { words };
        let (method, slices, slice_rows) = match (side, operand.stores_lines) {
            (Side::Left, _) if in_place => (Method::InPlace, 1, lines),
            (Side::Left, true) => (Method::CopyRows, lines, 1),
            (Side::Left, false) => {
                (Method::TransposeToRows, words.div_ceil(LANES), LANES * per_word)
            }
            (Side::Right, false) => (Method::CopyPanels, words, per_word),
            (Side::Right, true) => (Method::TransposeToPanels, lines.div_ceil(LANES), LANES),
        };
        // The gaps spread the rows, and the panels, over the cache's sets.
        let (stride, count) = match side {
            _ if method == Method::InPlace => (source.stride / 2, 0),
            Side::Left => (padded_words + LANES, padded_lines),
            Side::Right => ((padded_words + 1) * panel, padded_lines.div_ceil(panel)),
        };
        // Panels are copied word by word, and everything else a square at a time.
        let whole = match method {
            Method::CopyPanels => lines == padded_lines && depth.len() == words * per_word,
            _ => in_squares,
        };
        Self {
            routines,
            source,
            method,
            lines,
            words,
            slices,
            slice_rows,
            stride,
            size: count * stride,
            whole,
        }
    }

    pub fn slices(&self) -> usize {
        self.slices
    }

    /// What to prefetch for these slices.
    pub fn region(&self, slices: &Range<usize>) -> Region {
        let all = self.source.region(slices.start * self.slice_rows..slices.end * self.slice_rows);
        match self.method {
            Method::InPlace => Region { bytes: all.bytes.min(ROW_START), ..all },
            _ => all,
        }
    }

    /// Where the block is, once every slice is packed into `buffer`.
    pub fn result(&self, buffer: &[f32]) -> Packed {
        let in_place = self.method == Method::InPlace;
        let start = if in_place { self.source.start.cast() } else { buffer.as_ptr() };
        Packed { start, stride: self.stride }
    }

    pub fn pack(&self, slices: Range<usize>, buffer: &mut [f32]) {
        assert!(slices.end <= self.slices && self.size <= buffer.len());
        if self.method != Method::InPlace && !slices.is_empty() {
            // SAFETY: these are the routines that laid the block out, and the buffer has room.
            unsafe { (self.routines.pack)(self, slices, buffer.as_mut_ptr()) }
        }
    }

    /// # Safety
    /// `M` and `BF16` must be those of its routines, and `buffer` must hold the packed block.
    pub unsafe fn pack_with<M: Microkernel, const BF16: bool>(
        &self,
        slices: Range<usize>,
        buffer: *mut f32,
    ) {
        // SAFETY: the caller makes the same promises, and `whole` is that of `WHOLE`.
        unsafe {
            M::enabled(
                #[inline(always)]
                || match self.whole {
                    true => self.pack_slices::<M, true, BF16>(slices, buffer),
                    false => self.pack_slices::<M, false, BF16>(slices, buffer),
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn pack_slices<M: Microkernel, const WHOLE: bool, const BF16: bool>(
        &self,
        slices: Range<usize>,
        buffer: *mut f32,
    ) {
        let Self { source, lines, words, stride, method, .. } = *self;
        let in_panel =
            |word: usize, col: usize| col / M::PANEL * stride + word * M::PANEL + col % M::PANEL;
        let vectors = |range: Range<usize>| range.step_by(M::WIDTH);
        // SAFETY: every store is within the padded lines and words, for which the buffer has room.
        // Loads are in bounds as `StoredBlock::load` says.
        unsafe {
            let place = |at: usize| buffer.add(at).cast::<M::Vector>();
            let mut square = [M::splat(0.0); LANES];
            for slice in slices {
                let first = slice * LANES;
                match method {
                    Method::InPlace => {}
                    Method::CopyRows => {
                        for word in vectors(0..words) {
                            place(slice * stride + word)
                                .write_unaligned(source.load::<M, WHOLE>(slice, 2 * word));
                        }
                    }
                    Method::TransposeToRows => {
                        for word in vectors(first..words.min(first + LANES)) {
                            for row in vectors(0..lines) {
                                for (at, vector) in square[..M::WIDTH].iter_mut().enumerate() {
                                    *vector = source.across::<M, WHOLE, BF16>(word + at, row);
                                }
                                M::transpose(&mut square);
                                for (at, &vector) in square[..M::WIDTH].iter().enumerate() {
                                    place((row + at) * stride + word).write_unaligned(vector);
                                }
                            }
                        }
                    }
                    Method::CopyPanels => {
                        for col in vectors(0..lines) {
                            place(in_panel(slice, col))
                                .write_unaligned(source.across::<M, WHOLE, BF16>(slice, col));
                        }
                    }
                    Method::TransposeToPanels => {
                        for col in vectors(first..lines.min(first + LANES)) {
                            for word in vectors(0..words) {
                                for (at, vector) in square[..M::WIDTH].iter_mut().enumerate() {
                                    *vector = source.load::<M, WHOLE>(col + at, 2 * word);
                                }
                                M::transpose(&mut square);
                                for (at, &vector) in square[..M::WIDTH].iter().enumerate() {
                                    place(in_panel(word + at, col)).write_unaligned(vector);
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
