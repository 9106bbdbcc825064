//! The functions of one number, without branches or library calls, so that loops over them
//! vectorise. Comparisons are written so that NaN passes through.

use super::denormals::LEAST_EXPONENT;
use super::simd::vectorised;
use crate::graph::Function;
use std::f32::consts::LOG2_E;

pub fn apply(function: Function, values: &mut [f32]) {
    macro_rules! each {
        (|$x:ident| $result:expr) => {
            vectorised! {
                for value in values {
                    let $x = *value;
                    *value = $result;
                }
            }
        };
    }
    match function {
        Function::Identity => {}
        Function::Square => each!(|x| x * x),
        Function::Sqrt => each!(|x| relu(x).sqrt()),
        Function::Rsqrt => each!(|x| if x <= 0.0 { 0.0 } else { 1.0 / x.sqrt() }),
        Function::Exp => each!(|x| exp(x)),
        Function::Softplus => each!(|x| relu(x) + ln_1p(exp(-x.abs()))),
        Function::Sigmoid => each!(|x| sigmoid(x)),
        Function::Relu => each!(|x| relu(x)),
        Function::Step => each!(|x| if x > 0.0 { 1.0 } else { 0.0 }),
        Function::Mish => each!(|x| Mish::at(x).value),
        Function::MishSlope => each!(|x| Mish::at(x).slope),
        Function::MishCurve => each!(|x| Mish::at(x).curve),
    }
}

#[inline(always)]
fn relu(x: f32) -> f32 {
    if x <= 0.0 { 0.0 } else { x }
}

/// Evaluates a polynomial whose coefficients start with the highest power.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut result = coefficients[0];
    for coefficient in &coefficients[1..] {
        result = result * x + coefficient;
    }
    result
}

/// eˣ = 2ⁿ·eʳ, where n is whole and |r| ≤ ln 2 / 2.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding 1.5·2²³ rounds a number, and leaves the result in the low bits of the sum.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2 in two parts. The first has so few bits that n times it is exact.
    const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
    const TAYLOR: [f32; 8] =
        [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    let vanishes = x < LEAST_EXPONENT;
    // From 89 on the result is infinite.
    let x = x.clamp(LEAST_EXPONENT, 89.0);
    let shifted = x * LOG2_E + ROUNDER;
    let whole = shifted - ROUNDER;
    let rest = x - whole * LN_2.0 - whole * LN_2.1;
    // 2ⁿ alone may be out of range where the result is not, so it is applied in halves.
    let exponent = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let half = exponent >> 1;
    let power = polynomial(rest, TAYLOR) * power_of_two(half) * power_of_two(exponent - half);
    if vanishes { 0.0 } else { power }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

/// ln(1 + x) for x from 0 to 1, as the series of 2·atanh(x / (2 + x)).
#[inline(always)]
fn ln_1p(x: f32) -> f32 {
    const SERIES: [f32; 7] =
        [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
    let ratio = x / (2.0 + x);
    ratio * polynomial(ratio * ratio, SERIES)
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x >= 0.0 { 1.0 } else { small }) / (1.0 + small)
}

/// Mish and its two derivatives at one point. Inlining drops the ones that a caller ignores.
pub struct Mish {
    pub value: f32,
    pub slope: f32,
    pub curve: f32,
}

impl Mish {
    #[inline(always)]
    pub fn at(x: f32) -> Self {
        // Past 40 Mish is x to the last bit, and e²ˣ would soon overflow.
        let bounded = x.clamp(-105.0, 40.0);
        let power = exp(bounded);
        // tanh(ln(1 + eˣ)) = n / (n + 2), where n = eˣ(eˣ + 2).
        let numerator = power * (power + 2.0);
        let reciprocal = 1.0 / (numerator + 2.0);
        let tanh = numerator * reciprocal;
        let sigmoid = power / (1.0 + power);
        // (1 − tanh²)·sigmoid, without the cancellation.
        let tanh_slope = 2.0 * reciprocal * (1.0 + tanh) * sigmoid;
        Self {
            value: x * tanh,
            slope: tanh + bounded * tanh_slope,
            curve: tanh_slope * (2.0 + bounded * (1.0 - sigmoid - 2.0 * tanh * sigmoid)),
        }
    }
}
