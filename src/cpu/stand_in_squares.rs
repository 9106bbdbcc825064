//! A matrix unit in plain Rust, so that the code around AMX is tested on any processor.

#![allow(unsafe_op_in_unsafe_fn, reason = "every call rests on the promise that the trait states")]

use super::halves::from_bf16;
use super::squares::{Rows, SIDE, Squares};
use std::array::from_fn;
use std::cell::RefCell;

type Registers = [[[f32; SIDE]; SIDE]; 8];

thread_local! {
    static REGISTERS: RefCell<Option<Registers>> = const { RefCell::new(None) };
}

fn with_registers(action: impl FnOnce(&mut Registers)) {
    REGISTERS.with_borrow_mut(|held| action(held.as_mut().expect("the thread has claimed them")));
}

pub struct StandInSquares;

impl Squares for StandInSquares {
    unsafe fn claim() {
        assert!(REGISTERS.replace(Some([[[f32::NAN; SIDE]; SIDE]; 8])).is_none());
    }

    unsafe fn release() {
        REGISTERS.take();
    }

    unsafe fn clear<const R: u8>() {
        with_registers(|registers| registers[R as usize] = [[0.0; SIDE]; SIDE]);
    }

    /// The read is volatile because part of a square at an edge was never written.
    unsafe fn load<const R: u8>(start: *const f32, stride: usize) {
        let square = from_fn(|row| from_fn(|col| start.add(row * stride + col).read_volatile()));
        with_registers(|registers| registers[R as usize] = square);
    }

    unsafe fn load_once<const R: u8>(start: *const f32, stride: usize) {
        Self::load::<R>(start, stride);
    }

    unsafe fn store<const R: u8>(start: *mut f32, stride: usize) {
        with_registers(|registers| {
            let square = registers[R as usize].as_mut_ptr().cast();
            Self::copy_rows((square, SIDE), (start, stride), SIDE, SIDE);
        });
    }

    unsafe fn add_product<const R: u8, const A: u8, const B: u8>() {
        let half = |word: f32, shift: u32| from_bf16((word.to_bits() >> shift) as u16);
        with_registers(|registers| {
            let (left, right) = (registers[A as usize], registers[B as usize]);
            for (sums, row) in registers[R as usize].iter_mut().zip(left) {
                for (word, columns) in row.into_iter().zip(&right) {
                    for (sum, &other) in sums.iter_mut().zip(columns) {
                        *sum += half(word, 0) * half(other, 0) + half(word, 16) * half(other, 16);
                    }
                }
            }
        });
    }

    unsafe fn copy_rows(from: Rows, to: Rows, height: usize, width: usize) {
        for row in 0..height {
            to.0.add(row * to.1).copy_from(from.0.add(row * from.1), width);
        }
    }
}
