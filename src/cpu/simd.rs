//! Plain loops, compiled once for each instruction set and chosen at run time.

#[cfg(target_arch = "x86_64")]
use super::instructions::InstructionSet;
use pulp::{Simd, WithSimd};
use std::array::from_fn;

/// The most values that a kernel works on at once, so that they stay in the first-level cache.
pub const CHUNK: usize = 1024;

/// The f32 values in a cache line, and in the widest vector.
pub const LANES: usize = 16;

/// Runs a block with the vectors of the current instruction set. Whatever its loops call must be
/// inlined, or it stays scalar.
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::cpu::simd::with_widest_vectors(
            #[inline(always)]
            move || { $($body)* },
        )
    };
}
pub(super) use vectorised;

/// `vectorised!` for a closure, which must be `#[inline(always)]`.
///
/// The bound matters: a closure that could be called twice is reached through a shim, which is
/// compiled without the wider vectors.
#[inline(always)]
pub fn with_widest_vectors<R>(body: impl FnOnce() -> R) -> R {
    with_vectors(body)
}

/// Runs code that names its vectors itself. That is for loops which carry values in registers, where
/// the compiler would keep them on the stack.
#[inline(always)]
pub fn with_vectors<Op: WithSimd>(op: Op) -> Op::Output {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the current set is one that the processor has.
    return match InstructionSet::current() {
        InstructionSet::Amx | InstructionSet::Avx512Bf16 | InstructionSet::Avx512 => {
            Simd::vectorize(unsafe { pulp::x86::V4::new_unchecked() }, op)
        }
        InstructionSet::Avx2 => Simd::vectorize(unsafe { pulp::x86::V3::new_unchecked() }, op),
        _ => op.with_simd(pulp::Scalar::new()),
    };
    #[cfg(not(target_arch = "x86_64"))]
    pulp::Arch::new().dispatch(op)
}

/// The first values of a slice that holds at least a vector of them.
#[inline(always)]
pub fn load<S: Simd>(values: &[f32]) -> S::f32s {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..S::F32_LANES]))
}

#[inline(always)]
pub fn store<S: Simd>(values: &mut [f32], vector: S::f32s) {
    values[..S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&[vector]));
}

/// Like `vectorised!`, but a slice shorter than a vector is not worth the call.
macro_rules! vectorised_over {
    ($values:ident; $($body:tt)*) => {
        if $values.len() < LANES { $($body)* } else { vectorised! { $($body)* } }
    };
}

#[inline]
pub fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    vectorised_over! { values;
        for value in values {
            *value = function(*value);
        }
    }
}

/// Replaces each of `values` with `combine(value, input)`.
#[inline]
pub fn zip<A: Copy, B: Copy>(values: &mut [A], inputs: &[B], combine: impl Fn(A, B) -> A) {
    vectorised_over! { values;
        for (value, &input) in values.iter_mut().zip(inputs) {
            *value = combine(*value, input);
        }
    }
}

/// Adds each of `rows`, which are as long as `totals`, in order.
pub fn add_rows(totals: &mut [f32], rows: &[f32]) {
    struct AddRows<'a>(&'a mut [f32], &'a [f32]);
    impl WithSimd for AddRows<'_> {
        type Output = ();
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let (width, rows) = (self.0.len(), self.1);
            for (first, totals) in (0..).step_by(S::F32_LANES).zip(self.0.chunks_mut(S::F32_LANES))
            {
                let (mut sums, mut at) = (simd.partial_load_f32s(totals), first);
                // A vector may reach into the next row. Those lanes are never stored.
                while at + S::F32_LANES <= rows.len() {
                    (sums, at) = (simd.add_f32s(sums, load::<S>(&rows[at..])), at + width);
                }
                while at < rows.len() {
                    (sums, at) =
                        (simd.add_f32s(sums, simd.partial_load_f32s(&rows[at..])), at + width);
                }
                simd.partial_store_f32s(totals, sums);
            }
        }
    }
    with_vectors(AddRows(totals, rows));
}

/// Sums each run of `len` values, of which the last may be shorter.
pub fn sum_runs(values: &[f32], len: usize, sums: &mut [f32]) {
    with_vectors(Reduce::<false> { values, len, results: sums });
}

pub fn sum(values: &[f32]) -> f32 {
    let mut sum = [0.0];
    sum_runs(values, values.len(), &mut sum);
    sum[0]
}

/// The largest value that is a number, brought into the finite range.
pub fn largest(values: &[f32]) -> f32 {
    let mut largest = [0.0];
    with_vectors(Reduce::<true> { values, len: values.len(), results: &mut largest });
    largest[0].min(f32::MAX)
}

/// Reduces each run of `len` values to its sum, or to its `LARGEST` value. It works in `LANES`
/// interleaved parts whatever the width of the vectors, so that every processor adds in one order.
struct Reduce<'a, const LARGEST: bool> {
    values: &'a [f32],
    len: usize,
    results: &'a mut [f32],
}

impl<const LARGEST: bool> WithSimd for Reduce<'_, LARGEST> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let start = if LARGEST { f32::MIN } else { 0.0 };
        let combine = |a: f32, b: f32| {
            if !LARGEST {
                a + b
            } else if b > a {
                b
            } else {
                a
            }
        };
        // The usual widths of a narrow layer get loops of their own, which are unrolled.
        macro_rules! narrow {
            ($($len:literal)*) => {$(
                if let (runs, []) = self.values.as_chunks::<$len>() && self.len == $len {
                    for (result, run) in self.results.iter_mut().zip(runs) {
                        *result = run.iter().copied().fold(start, combine);
                    }
                    return;
                }
            )*};
        }
        if !LARGEST {
            narrow!(2 4 8);
        }
        for (result, run) in self.results.iter_mut().zip(self.values.chunks(self.len)) {
            let (groups, rest) = run.as_chunks::<LANES>();
            *result = rest.iter().copied().fold(start, combine);
            if groups.is_empty() {
                continue;
            }
            let mut lanes = [0.0; LANES];
            for first in (0..LANES).step_by(S::F32_LANES) {
                let mut total = simd.splat_f32s(start);
                for group in groups {
                    let next = load::<S>(&group[first..]);
                    total = match LARGEST {
                        true => simd.select_f32s(simd.greater_than_f32s(next, total), next, total),
                        false => simd.add_f32s(total, next),
                    };
                }
                store::<S>(&mut lanes[first..], total);
            }
            let eight: [f32; 8] = from_fn(|lane| combine(lanes[lane], lanes[lane + 8]));
            let four: [f32; 4] = from_fn(|lane| combine(eight[lane], eight[lane + 4]));
            let one = combine(combine(four[0], four[2]), combine(four[1], four[3]));
            *result = combine(one, *result);
        }
    }
}
