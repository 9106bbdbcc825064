//! The innermost loop with a matrix unit. Four registers hold 2 × 2 squares of sums, two hold
//! squares of the strip's rows, and two of a panel's columns.
//!
//! It reads only whole squares, so packing pads both operands with zeros.

use super::lookahead::RUN;
use super::strip::Strip;
use crate::cpu::prefetch::prefetch;
use crate::cpu::squares::{SIDE, Squares};
use std::mem::MaybeUninit;

/// The rows of a strip, and the columns of a panel.
pub const SPAN: usize = 2 * SIDE;

/// # Safety
/// The thread must have claimed `S`, and the memory must be as [`Strip`] says.
pub unsafe fn multiply_strip<S: Squares>(strip: &mut Strip) {
    let mut col = strip.cols.start;
    while col < strip.cols.end {
        let width = (strip.cols.end - col).min(SPAN - col % SPAN);
        // SAFETY: the caller makes the same promises, and these columns are among the strip's.
        unsafe {
            match (strip.height > SIDE, width > SIDE) {
                (true, true) => multiply::<S, true, true>(strip, col, width),
                (true, false) => multiply::<S, true, false>(strip, col, width),
                (false, true) => multiply::<S, false, true>(strip, col, width),
                (false, false) => multiply::<S, false, false>(strip, col, width),
            }
        }
        col += width;
    }
}

/// Multiplies the strip by `width` columns of one panel. `TALL` and `WIDE` say whether they take a
/// second square.
#[inline(always)]
unsafe fn multiply<S: Squares, const TALL: bool, const WIDE: bool>(
    strip: &mut Strip,
    col: usize,
    width: usize,
) {
    let Strip { left, height, words, right, accumulates, mut ahead, .. } = *strip;
    let runs_per_step = if strip.gap < SIDE { 2 } else { 1 };
    // Sums that end inside a square pass through here, so that their neighbours are left alone.
    let mut edge = MaybeUninit::<[f32; SPAN * SPAN]>::uninit();
    let whole = height.is_multiple_of(SIDE) && width.is_multiple_of(SIDE);
    // SAFETY: every access is in bounds by the promise of `multiply_strip`. Whatever `edge` holds
    // beyond the strip's sums meets no other sum, and only the unit reads it.
    unsafe {
        let (place, edge) = (strip.sums.add(col), edge.as_mut_ptr().cast::<f32>());
        let (sums, stride) = if whole { (place, strip.stride) } else { (edge, SPAN) };
        macro_rules! each_square {
            ($action:ident $(, $at:ident)?) => {
                S::$action::<0>($($at, stride)?);
                if WIDE {
                    S::$action::<1>($($at.add(SIDE), stride)?);
                }
                if TALL {
                    S::$action::<2>($($at.add(SIDE * stride), stride)?);
                }
                if TALL && WIDE {
                    S::$action::<3>($($at.add(SIDE * stride + SIDE), stride)?);
                }
            };
        }
        if accumulates {
            if !whole {
                S::copy_rows((place, strip.stride), (edge, SPAN), height, width);
            }
            each_square!(load, sums);
        } else {
            each_square!(clear);
        }

        let panel = right.at(col / SPAN).add(col % SPAN);
        for word in (0..words).step_by(SIDE) {
            let columns = panel.add(word * SPAN);
            S::load::<4>(left.at(0).add(word), left.stride);
            S::load_once::<6>(columns, SPAN);
            S::add_product::<0, 4, 6>();
            if WIDE {
                S::load_once::<7>(columns.add(SIDE), SPAN);
                S::add_product::<1, 4, 7>();
            }
            if TALL {
                S::load::<5>(left.at(SIDE).add(word), left.stride);
                S::add_product::<2, 5, 6>();
            }
            if TALL && WIDE {
                S::add_product::<3, 5, 7>();
            }
            for _ in 0..runs_per_step {
                if let Some(&run) = ahead.split_off_first() {
                    prefetch(run, RUN);
                }
            }
        }
        strip.ahead = ahead;

        each_square!(store, sums);
        if !whole {
            S::copy_rows((edge, SPAN), (place, strip.stride), height, width);
        }
    }
}
