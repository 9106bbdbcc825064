//! What a model must provide. Training, explaining, auditing and the rest know it only by this.
//!
//! In the shapes, B is the rows of a batch, D the concepts and K the outputs. `h` is a batch of
//! features, after any adapter.

use super::layers::Layers;
use super::{Batch, Losses, Problem, Spec};
use crate::graph::Tensor;
use crate::settings::Settings;

/// One choice of `--model`.
pub struct Kind {
    pub name: &'static str,
    /// One line for `--help`.
    pub about: &'static str,
    /// The flags that it takes beyond those of every model. A flag that some model lists is
    /// ignored, with a warning, by those that do not.
    pub(super) flags: &'static [&'static [&'static str]],
    /// Further names for `compare --models`, each with the flag that it stands for.
    pub variants: &'static [(&'static str, &'static str)],
    /// Adjusts the shared default recipe to this model. Presets and flags do not pass through it.
    pub(super) recipe: fn(Settings, &Problem) -> Settings,
    /// Declares the parameters.
    pub(super) build: fn(&Spec, &mut Layers) -> Box<dyn Architecture>,
}

impl Kind {
    /// Whether `flag` is one of this model's own.
    pub fn takes(&self, flag: &str) -> bool {
        self.flags.iter().any(|group| group.contains(&flag))
    }
}

/// A model's networks, as graph code.
pub trait Architecture {
    /// `None` for a model without concepts.
    fn concepts(&self, h: &Tensor, pass: Pass) -> Option<Concepts>;

    /// Whether the named concepts' pre-activations are log-odds, and not about 0 for off and 1 for on.
    fn has_log_odds(&self) -> bool;

    /// The logits at inference, B×K, from concepts that need not be the model's own.
    fn decide(&self, h: &Tensor, c: Option<&Tensor>) -> Tensor;

    fn losses(&self, h: &Tensor, batch: &Batch) -> Losses;

    /// They run in order, and each lasts for all the epochs of the settings.
    fn phases(&self) -> Vec<Phase>;

    /// Whatever the decision reads from the features beside the concepts' values, with a row for
    /// each row of `h`. The audit puts its mean in its place, to see how much rests on it.
    fn context(&self, _h: &Tensor) -> Option<Tensor> {
        None
    }

    /// What people call that context at its mean.
    fn fixed_context_name(&self) -> &'static str {
        "Context at its mean"
    }

    /// The logits taken apart by concept, as an affine function of the context. `None` for a
    /// model that does not decide through its concepts.
    fn decompose(&self, context: Option<&Tensor>) -> Option<Decomposition>;

    /// Eq. 8's norm at inference, B×1, for a model that is trained to keep it small.
    fn stability(&self, _h: &Tensor) -> Option<Tensor> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Training,
    Inference,
}

/// Each is B×D, with the named concepts first.
pub struct Concepts {
    pub pre_activations: Tensor,
    pub values: Tensor,
}

/// `logit[k] = bias[k] + residual[k] + Σ_d (relevance[d,k]·c[d] + offsets[d,k])`.
///
/// Each has a row for each row of the context, or one row that holds for all. `[d,k]` is column
/// `d·K + k`, and what is absent is zero.
pub struct Decomposition {
    pub relevance: Tensor,
    /// What a concept contributes even when it is off.
    pub offsets: Option<Tensor>,
    pub bias: Option<Tensor>,
    /// What comes straight from the features, and so belongs to no concept.
    pub residual: Option<Tensor>,
}

impl Decomposition {
    /// With nothing but relevances.
    pub fn of(relevance: Tensor) -> Self {
        Self { relevance, offsets: None, bias: None, residual: None }
    }
}

/// A stretch of training.
#[derive(Clone, Debug)]
pub struct Phase {
    /// Each loss, with the layers that learn from it.
    pub(super) lessons: Vec<(Objective, Learners)>,
    pub swap: Swap,
    /// What multiplies `--weight-decay`.
    pub decay: f64,
    /// Whether θ stays the same for every row, and has neither a critic nor a stability loss.
    pub is_steady: bool,
}

impl Phase {
    pub(super) fn new(objective: Objective, learners: Learners, swap: Swap) -> Self {
        Self { lessons: vec![(objective, learners)], swap, decay: 1.0, is_steady: false }
    }

    /// Every layer learns from the whole loss.
    pub(super) fn joint(swap: Swap) -> Self {
        Self::new(Objective::Total, Learners::AllBut(&[]), swap)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Objective {
    Total,
    Task,
    Concept,
}

/// Layers, by the first part of their parameters' names.
#[derive(Clone, Copy, Debug)]
pub(super) enum Learners {
    Only(&'static [&'static str]),
    AllBut(&'static [&'static str]),
}

/// How often the head is given a concept's label in place of its predicted value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Swap {
    /// In this share of the rows, for all their concepts together.
    Rows(f64),
    /// With this chance for each concept of each row.
    Concepts(f64),
}

impl Swap {
    pub const NEVER: Self = Self::Rows(0.0);

    pub fn chance(self) -> f64 {
        let (Self::Rows(chance) | Self::Concepts(chance)) = self;
        chance
    }
}
