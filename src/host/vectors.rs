//! The operations on runs of numbers that the host's own arithmetic is made of.

use crate::cpu::{apply, with_widest_vectors};
use crate::graph::Function;
use std::iter::Sum;
use std::ops::{AddAssign, Mul};

/// A sum is kept in this many interleaved parts, so that no addition waits for the one before. The
/// number is the same on every processor, and so is the result.
const PARTS: usize = 16;

pub fn dot<T: Copy + Default + AddAssign + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<PARTS>(), b[..len].as_chunks::<PARTS>());
    let mut parts = [T::default(); PARTS];
    for (a, b) in a.iter().zip(b) {
        for part in 0..PARTS {
            parts[part] += a[part] * b[part];
        }
    }
    parts.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b)).sum()
}

pub fn sum(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<PARTS>();
    let add =
        |parts: [f32; PARTS], chunk: &[f32; PARTS]| std::array::from_fn(|i| parts[i] + chunk[i]);
    chunks.iter().fold([0.0; PARTS], add).iter().chain(rest).sum()
}

/// `function` of each value, several times as fast as one library call after another.
pub fn mapped(function: Function, values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<_> = values.collect();
    apply(function, &mut values);
    values
}

/// A factor of zero adds nothing, even to values that are not finite.
pub fn add_multiple<T: Copy + Default + PartialEq + AddAssign + Mul<Output = T>>(
    sums: &mut [T],
    values: &[T],
    factor: T,
) {
    if factor != T::default() {
        with_widest_vectors(
            #[inline(always)]
            move || sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor * value),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_takes_every_pair_at_every_length() {
        let whole_numbers: Vec<f64> = (1..=50).map(f64::from).collect();
        for len in 0..=50 {
            let sum_of_squares = len * (len + 1) * (2 * len + 1) / 6;
            assert_eq!(dot(&whole_numbers[..len], &whole_numbers), sum_of_squares as f64);
        }
    }
}
