//! The innermost loop: a strip of rows times a panel of columns, with every sum in a register.

use super::lookahead::RUN;
use super::microkernel::Microkernel;
use super::strip::Strip;
use crate::cpu::prefetch::{LINE, prefetch, prefetch_near};
use std::array::from_fn;

/// The rows that the kernel computes at once.
pub const STRIP: usize = 6;

/// How many words ahead of its use a panel is on its way to the first-level cache.
const PANEL_AHEAD: usize = 192;

/// The products of one strip and several panels that lie side by side.
pub struct Call<'a> {
    /// The strip's rows, each of `words`. Given a stride instead, the compiler would work out their
    /// addresses at every step.
    pub rows: [*const f32; STRIP],
    pub words: usize,
    /// The first panel. It holds `words` rows of the kernel's vectors, a whole panel's width apart.
    pub panel: *const f32,
    pub panels: usize,
    pub panel_stride: usize,
    /// Holds the strip's rows, `stride` apart.
    pub sums: *mut f32,
    pub stride: usize,
    /// How many columns of each panel's last vector are in `sums`.
    pub last_columns: usize,
    /// Adds to `sums`, where it would otherwise replace them.
    pub accumulates: bool,
    /// Runs of memory to prefetch along the way. The kernel leaves those that it did not get to.
    pub ahead: &'a [*const u8],
    /// The steps of depth from one prefetch to the next: an even number, and not 0.
    pub gap: usize,
}

/// [`multiply`] by the strip's rows and then by the panel's vectors, each counted from 1.
pub type Kernels = [[unsafe fn(&mut Call); 4]; STRIP];

/// Takes all whole panels in one call of a kernel, and a partial one at either end in a call of its own.
///
/// # Safety
/// The kernels must suit the processor and have vectors of `width` columns, with `panel` columns in
/// a panel. The memory must be as [`Strip`] says.
#[inline]
pub unsafe fn multiply_strip(kernels: &Kernels, width: usize, panel: usize, strip: &mut Strip) {
    let Strip { left, words, right, sums, stride, accumulates, ahead, gap, .. } = *strip;
    let mut call = Call {
        rows: from_fn(|row| left.at(row)),
        words,
        panel: right.at(0),
        panels: 0,
        panel_stride: right.stride,
        sums,
        stride,
        last_columns: 0,
        accumulates,
        ahead,
        gap,
    };
    // Both are powers of two, and a division would cost as much as a shallow product.
    let (panel_bits, width_bits) = (panel.ilog2(), width.ilog2());
    let mut cols = strip.cols.clone();
    while !cols.is_empty() {
        let offset = cols.start & (panel - 1);
        let across = cols.len().min(panel - offset);
        let full_vectors = (across - 1) >> width_bits;
        call.panel = right.at(cols.start >> panel_bits).wrapping_add(offset);
        call.panels = if offset == 0 { (cols.len() >> panel_bits).max(1) } else { 1 };
        call.sums = sums.wrapping_add(cols.start);
        call.last_columns = across - (full_vectors << width_bits);
        // SAFETY: these panels and sums are within `cols`, and the kernels suit the processor.
        unsafe { kernels[strip.height - 1][full_vectors](&mut call) };
        cols.start += call.panels * across;
    }
    strip.ahead = call.ahead;
}

/// Multiplies `ROWS` rows by `VECTORS` vectors of each panel.
///
/// # Safety
/// The processor must have `M`'s instructions, and the memory must be as [`Call`] says.
pub unsafe fn multiply<
    M: Microkernel,
    const BF16: bool,
    const ROWS: usize,
    const VECTORS: usize,
>(
    call: &mut Call,
) {
    // SAFETY: the caller makes the same promises.
    unsafe {
        M::enabled(
            #[inline(always)]
            || {
                for panel in 0..call.panels {
                    let totals = sum::<M, BF16, ROWS, VECTORS>(call, panel);
                    store::<M, ROWS, VECTORS>(call, panel, totals);
                }
            },
        );
    }
}

#[inline(always)]
unsafe fn sum<M: Microkernel, const BF16: bool, const ROWS: usize, const VECTORS: usize>(
    call: &mut Call,
    panel: usize,
) -> [[M::Vector; VECTORS]; ROWS] {
    let Call { rows, words, gap, mut ahead, .. } = *call;
    // SAFETY: every access is in bounds by the promise of `multiply`.
    unsafe {
        let panel = call.panel.add(panel * call.panel_stride);
        let mut totals = [[M::splat(0.0); VECTORS]; ROWS];
        macro_rules! step {
            ($word:expr) => {
                let row_of_panel = panel.add($word * M::PANEL);
                let columns = row_of_panel.cast::<[M::Vector; VECTORS]>().read_unaligned();
                for line in 0..size_of_val(&columns).div_ceil(LINE) {
                    prefetch_near(
                        row_of_panel
                            .wrapping_add(PANEL_AHEAD)
                            .cast::<u8>()
                            .wrapping_add(line * LINE),
                    );
                }
                for row in 0..ROWS {
                    let left = M::splat(rows[row].add($word).read_unaligned());
                    for vector in 0..VECTORS {
                        let (total, right) = (totals[row][vector], columns[vector]);
                        totals[row][vector] = match BF16 {
                            true => M::add_two_products(total, left, right),
                            false => M::add_product(total, left, right),
                        };
                    }
                }
            };
        }
        // Two steps to a round halve the loop's own instructions.
        let (even, mut word) = (words / 2 * 2, 0);
        while word < even {
            let mut end = even;
            if let Some((run, later)) = ahead.split_first() {
                prefetch(*run, RUN);
                (ahead, end) = (later, even.min(word + gap));
            }
            loop {
                step!(word);
                step!(word + 1);
                word += 2;
                if word >= end {
                    break;
                }
            }
        }
        if word < words {
            step!(word);
        }
        call.ahead = ahead;
        totals
    }
}

#[inline(always)]
unsafe fn store<M: Microkernel, const ROWS: usize, const VECTORS: usize>(
    call: &Call,
    panel: usize,
    totals: [[M::Vector; VECTORS]; ROWS],
) {
    let Call { sums, stride, last_columns, accumulates, .. } = *call;
    // SAFETY: every access is in bounds by the promise of `multiply`.
    unsafe {
        macro_rules! each_vector {
            ($ragged:expr, $accumulates:expr) => {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let place = sums.add(row * stride + panel * M::PANEL + vector * M::WIDTH);
                        let (partial, mut total) =
                            ($ragged && vector == VECTORS - 1, totals[row][vector]);
                        if $accumulates {
                            let earlier = match partial {
                                true => M::load_first(place.cast(), 2 * last_columns),
                                false => place.cast::<M::Vector>().read_unaligned(),
                            };
                            total = M::add(earlier, total);
                        }
                        match partial {
                            true => M::store_first(place, last_columns, total),
                            false => place.cast::<M::Vector>().write_unaligned(total),
                        }
                    }
                }
            };
        }
        // Each case is spelled out, since a loop with branches in it would not be unrolled, and its
        // sums would then pass through the stack.
        match (last_columns < M::WIDTH, accumulates) {
            (false, false) => each_vector!(false, false),
            (false, true) => each_vector!(false, true),
            (true, false) => each_vector!(true, false),
            (true, true) => each_vector!(true, true),
        }
    }
}
