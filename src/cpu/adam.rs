//! Adam's update, on which a small step spends about as long as on its products.

use super::denormals::{LEAST_AVERAGE, LEAST_SECOND_MOMENT, LEAST_SQUARED};
use crate::graph::{ADAM_EPSILON, ADAM_SECOND_DECAY, MOMENTUM};
use pulp::{Simd, WithSimd};

const KEEP_FIRST: f32 = MOMENTUM as f32;
const TAKE_FIRST: f32 = (1.0 - MOMENTUM) as f32;
const KEEP_SECOND: f32 = ADAM_SECOND_DECAY as f32;
const TAKE_SECOND: f32 = (1.0 - ADAM_SECOND_DECAY) as f32;

/// A run of weights, with their moments and their gradients' values, all equally long.
pub struct Adam<'a> {
    pub states: &'a mut [f32],
    pub firsts: &'a mut [f32],
    pub seconds: &'a mut [f32],
    pub values: &'a [f32],
    pub rates: [f32; 4],
}

impl WithSimd for Adam<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (values, last_values) = S::as_simd_f32s(self.values);
        let (states, last_states) = S::as_mut_simd_f32s(&mut self.states[..self.values.len()]);
        let (firsts, last_firsts) = S::as_mut_simd_f32s(&mut self.firsts[..self.values.len()]);
        let (seconds, last_seconds) = S::as_mut_simd_f32s(&mut self.seconds[..self.values.len()]);
        let rule = AdamRule { simd, rates: self.rates };
        for (((state, first), second), &value) in
            states.iter_mut().zip(firsts).zip(seconds).zip(values)
        {
            [*state, *first, *second] = rule.step([*state, *first, *second], value);
        }
        if !last_values.is_empty() {
            let old = [
                simd.partial_load_f32s(last_states),
                simd.partial_load_f32s(last_firsts),
                simd.partial_load_f32s(last_seconds),
            ];
            let [state, first, second] = rule.step(old, simd.partial_load_f32s(last_values));
            simd.partial_store_f32s(last_states, state);
            simd.partial_store_f32s(last_firsts, first);
            simd.partial_store_f32s(last_seconds, second);
        }
    }
}

/// [`crate::graph::Rule::Adam`] on vectors.
#[derive(Clone, Copy)]
struct AdamRule<S> {
    simd: S,
    rates: [f32; 4],
}

impl<S: Simd> AdamRule<S> {
    #[inline(always)]
    fn step(self, [state, first, second]: [S::f32s; 3], value: S::f32s) -> [S::f32s; 3] {
        let (simd, [rate, correction, unscale, decay]) = (self.simd, self.rates);
        let gradient = simd.add_f32s(self.times(unscale, value), self.times(decay, state));
        let first = simd.add_f32s(self.times(KEEP_FIRST, first), self.times(TAKE_FIRST, gradient));
        let root = self.zero_below(LEAST_SQUARED, simd.abs_f32s(gradient), gradient);
        let square = simd.mul_f32s(self.times(TAKE_SECOND, root), root);
        let second = simd.add_f32s(self.times(KEEP_SECOND, second), square);
        let first = self.zero_below(LEAST_AVERAGE, simd.abs_f32s(first), first);
        let second = self.zero_below(LEAST_SECOND_MOMENT, second, second);
        let deviation = self.times(correction, simd.sqrt_f32s(second));
        let divisor = simd.add_f32s(deviation, simd.splat_f32s(ADAM_EPSILON as f32));
        [simd.sub_f32s(state, simd.div_f32s(self.times(rate, first), divisor)), first, second]
    }

    #[inline(always)]
    fn times(self, factor: f32, vector: S::f32s) -> S::f32s {
        self.simd.mul_f32s(self.simd.splat_f32s(factor), vector)
    }

    #[inline(always)]
    fn zero_below(self, least: f32, size: S::f32s, vector: S::f32s) -> S::f32s {
        let tiny = self.simd.less_than_f32s(size, self.simd.splat_f32s(least));
        self.simd.select_f32s(tiny, self.simd.splat_f32s(0.0), vector)
    }
}
