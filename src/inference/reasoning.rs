//! What the pass gives of one row.

use crate::host::vectors::add_multiple;

/// A part that the model lacks, or that the [`Detail`](super::Detail) does not ask for, is empty.
#[derive(Clone, Copy)]
pub struct Reasoning<'a> {
    /// After any corrections, except among ablations.
    pub logits: &'a [f32],
    /// The model's own.
    pub concepts: &'a [f32],
    /// The same after any corrections.
    pub corrected: &'a [f32],
    pub pre_activations: &'a [f32],
    pub context: &'a [f32],
    pub stability: &'a [f32],
    /// What each concept adds to the largest logit.
    pub contributions: &'a [f32],
    /// The parts of a [`Decomposition`](crate::model::Decomposition). Among ablations, they are
    /// those of the mean context.
    pub relevance: &'a [f32],
    pub offsets: &'a [f32],
    pub bias: &'a [f32],
    pub residual: &'a [f32],
    /// The logits with the corrections; with the named concepts at their means; with the
    /// unsupervised ones off; and with the context at its mean.
    pub ablated: [&'a [f32]; 4],
    /// Whether the row has a value unlike any in training.
    pub unusual: bool,
}

impl Reasoning<'_> {
    pub fn is_finite(&self) -> bool {
        // Without an early exit the loop vectorises.
        let is_finite = |values: &[f32]| values.iter().fold(true, |all, x| all & x.is_finite());
        [self.logits, self.concepts, self.context, self.stability].into_iter().all(is_finite)
    }

    /// One concept's weight on each output.
    pub fn relevance_of(&self, concept: usize) -> &[f32] {
        &self.relevance[concept * self.logits.len()..][..self.logits.len()]
    }

    /// What one concept adds to each output whatever its value. Empty in most models.
    pub fn offsets_of(&self, concept: usize) -> &[f32] {
        self.offsets.chunks(self.logits.len()).nth(concept).unwrap_or_default()
    }

    /// What one concept adds to one logit.
    pub fn contribution(&self, concept: usize, output: usize) -> f32 {
        let pair = concept * self.logits.len() + output;
        self.relevance[pair] * self.concepts[concept] + self.offsets.get(pair).unwrap_or(&0.0)
    }

    /// Moves `logits` as `concept` goes from its own value to `value`; NaN changes nothing. They are
    /// linear in the concepts, so the host needs no other pass for that.
    pub fn correct(&self, logits: &mut [f32], concept: usize, value: f32) {
        if !value.is_nan() {
            add_multiple(logits, self.relevance_of(concept), value - self.concepts[concept]);
        }
    }
}
