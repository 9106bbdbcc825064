//! Keeps denormal numbers, those below 2⁻¹²⁶, out of the arithmetic.
//!
//! On many x86 processors an operation that reads or makes one is a hundred times slower. The
//! processor can be told to treat them as zero, but Rust's compiler assumes that it never is, so
//! that would be undefined behaviour. Instead, nothing denormal is ever stored, and the two sources
//! of tiny numbers stop well short of that range: the optimisers' moments, which decay while a
//! weight gets no gradient, and eˣ of a very negative x.

/// Below this, a first moment or a running average is zero. Times any learning rate that is of use,
/// it is still a normal number, and it cannot move a weight that is larger than 10⁻⁸.
pub const LEAST_AVERAGE: f32 = 1e-25;

/// Below this, a gradient adds nothing to Adam's second moment, since its share would be denormal.
pub const LEAST_SQUARED: f32 = 4e-18;

/// Below this, Adam's second moment is zero. Its root is lost in Adam's ε long before.
pub const LEAST_SECOND_MOMENT: f32 = 1.2e-38;

/// Below this, eˣ is zero. That leaves ten powers of ten for the factors that a tiny probability
/// meets on its way into a gradient.
pub const LEAST_EXPONENT: f32 = -64.0;

/// Zero if `value` is smaller than `least`. NaN passes through.
#[inline(always)]
pub fn zero_below(least: f32, value: f32) -> f32 {
    if value.abs() < least { 0.0 } else { value }
}

/// Turns a denormal number into zero of the same sign.
#[inline(always)]
pub fn flushed(value: f32) -> f32 {
    const EXPONENT: u32 = 0x7f80_0000;
    const SIGN: u32 = 0x8000_0000;
    let bits = value.to_bits();
    f32::from_bits(if bits & EXPONENT == 0 { bits & SIGN } else { bits })
}
