//! Plain loops, compiled once for each instruction set and chosen at run time.

/// The f32 values in a cache line, and in the widest vector.
pub const LANES: usize = 16;

/// Runs a block with the widest vectors that the processor has. Whatever its loops call must be
/// inlined, or it stays scalar.
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::cpu::simd::dispatch(
            #[inline(always)]
            move || { $($body)* },
        )
    };
}
pub(super) use vectorised;

/// The bound matters: a closure that could be called twice is reached through a shim, which is
/// compiled without the wider vectors.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

pub fn instruction_set() -> &'static str {
    match pulp::Arch::new() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => "AVX2",
        _ => std::env::consts::ARCH,
    }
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

#[inline]
pub fn add(values: &mut [f32], inputs: &[f32]) {
    zip(values, inputs, |value, input| value + input);
}

/// Sums in `LANES` interleaved parts, whatever the width of the vectors.
#[inline]
pub fn sum(values: &[f32]) -> f32 {
    if values.len() < LANES {
        return values.iter().fold(0.0, |total, value| total + value);
    }
    vectorised! {
        let (vectors, rest) = values.as_chunks::<LANES>();
        let mut lanes = [0.0; LANES];
        for vector in vectors {
            for lane in 0..LANES {
                lanes[lane] += vector[lane];
            }
        }
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                lanes[lane] += lanes[lane + half];
            }
        }
        lanes[0] + rest.iter().sum::<f32>()
    }
}
