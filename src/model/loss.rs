//! What losses read, and the terms that all models share. Each term is a mean over the batch.

use super::Concepts;
use super::categories::Categories;
use crate::graph::{Change, Shape, Tensor};
use crate::settings::{ConceptLoss, Settings};
use crate::task::Task;

/// What the losses read.
pub struct Batch {
    pub features: Tensor,
    pub task: Task,
    /// What multiplies the logits in training. It is folded into the weights that are saved.
    pub logit_gain: f64,
    /// What the task's loss reads of each row, such as a distribution over the classes.
    pub targets: Tensor,
    /// How much each of the task's questions counts in each row. It is 0 where the target is
    /// unknown, and absent where all count alike.
    pub target_weights: Option<Tensor>,
    /// B×D: the concept labels, and 0 where there is none.
    pub truth: Tensor,
    /// B×D: how much each concept label counts, and 0 where there is none.
    pub concept_weights: Tensor,
    /// B×D: 1 where the head is given `truth` in place of the predicted concept.
    pub swapped: Option<Tensor>,
    pub stability: Form,
    /// See [`Phase::is_steady`](super::Phase::is_steady).
    pub is_steady: bool,
    pub(super) categories: Option<Categories>,
}

/// How the stability loss is worked out.
#[derive(Clone, Debug)]
pub enum Form {
    /// The Jacobians, as the paper writes them.
    Literal,
    /// The cheaper of `Rows` and `Gram`.
    Exact,
    /// The K rows of the residual.
    Rows,
    /// Their norms by way of `W₁W₁ᵀ`.
    Gram,
    /// M random combinations of those rows, from a stack of B matrices of M×K signs.
    Probes(Tensor),
}

impl Batch {
    /// The concepts that the head is given: the model's own, or where they are swapped the labels.
    pub(super) fn given(&self, own: &Concepts) -> Tensor {
        let own = &self.categories.as_ref().map_or(own.values.clone(), |all| all.apply(own));
        self.swapped.as_ref().map_or(own.clone(), |swapped| own + swapped * (&self.truth - own))
    }

    /// The sum of all the values, for each row of the batch.
    pub(super) fn mean(&self, each: Tensor) -> Tensor {
        each.sum_to(Shape::SCALAR) * (1.0 / self.features.rows() as f64)
    }

    pub(super) fn task_loss(&self, logits: &Tensor) -> Tensor {
        let logits =
            &if self.logit_gain == 1.0 { logits.clone() } else { logits * self.logit_gain };
        let each = self.task.loss(logits, &self.targets);
        self.mean(self.target_weights.iter().fold(each, |each, weights| each * weights))
    }

    /// Summed over the concepts.
    pub(super) fn concept_loss(&self, concepts: &Concepts, loss: ConceptLoss) -> Tensor {
        let each = match loss {
            ConceptLoss::Mse => (&concepts.values - &self.truth).square(),
            ConceptLoss::Bce => concepts.pre_activations.cross_entropy(&self.truth),
        };
        self.mean(each * &self.concept_weights)
    }

    /// Squared error for concepts that are clamped. Beyond the clamp it goes on along its tangent,
    /// so a value that is stuck on the wrong side is pulled back at full strength.
    pub(super) fn clamped_concept_loss(&self, concepts: &Concepts) -> Tensor {
        let error = &concepts.values - &self.truth;
        let beyond = &concepts.pre_activations - &concepts.values;
        self.mean(&error * (&error + beyond * 2.0) * &self.concept_weights)
    }
}

/// A term is absent where the model has no such part, or its weight is zero.
pub struct Losses {
    pub task: Tensor,
    /// The discriminator's or the decoder's.
    pub critic: Option<Tensor>,
    pub stability: Option<Tensor>,
    pub concept: Option<Tensor>,
    pub total: Tensor,
    /// What a step changes without a gradient, such as BatchNorm's running statistics.
    pub(super) statistics: Vec<Change>,
}

impl Losses {
    /// With the total `task + α·critic + β·stability + λ·concept`, and any weight on the task.
    pub(super) fn weighed(
        settings: &Settings,
        task: Tensor,
        critic: Option<Tensor>,
        stability: Option<Tensor>,
        concept: Option<Tensor>,
    ) -> Self {
        let weighted =
            [(&critic, settings.alpha), (&stability, settings.beta), (&concept, settings.lambda)];
        let terms = weighted.into_iter().filter_map(|(term, weight)| Some(term.as_ref()? * weight));
        let weighted_task =
            if settings.task_weight == 1.0 { task.clone() } else { &task * settings.task_weight };
        let total = terms.fold(weighted_task, |sum, term| sum + term);
        Self { task, critic, stability, concept, total, statistics: Vec::new() }
    }
}
