//! The terms of eq. 10. Each is a mean over the batch.

use super::network::Critic;
use super::{Concepts, Decision, Form, Network, Statistics};
use crate::graph::{Function, Piece, Shape, Tensor};
use crate::settings::ConceptLoss;

/// What the losses read.
pub struct Batch {
    pub features: Tensor,
    /// B×K: a distribution over classes, or one probability for each label.
    pub targets: Tensor,
    /// B×D: the concept labels, and 0 where there is none.
    pub truth: Tensor,
    /// B×D: how much each concept label counts, and 0 where there is none.
    pub concept_weights: Tensor,
    /// B×D: 1 where the head is given `truth` in place of the predicted concept.
    pub swapped: Option<Tensor>,
    pub stability: Form,
}

/// A term is absent where the model has no such part, or its weight is zero.
pub struct Losses {
    pub task: Tensor,
    /// The discriminator's or the decoder's.
    pub critic: Option<Tensor>,
    pub stability: Option<Tensor>,
    pub concept: Option<Tensor>,
    pub total: Tensor,
    pub(super) decision: Decision,
}

impl Network {
    pub fn losses(&self, batch: &Batch) -> Losses {
        let settings = &self.spec.settings;
        let h = self.adapt(&batch.features);
        let concepts = self.encode(&h);
        let own = concepts.as_ref().map(|concepts| &concepts.values);
        let given =
            own.zip(batch.swapped.as_ref()).map(|(c, swapped)| c + swapped * (&batch.truth - c));
        let decision = self.decide(&h, given.as_ref().or(own), Statistics::Batch);
        let mean = |each: Tensor| each.sum_to(Shape::SCALAR) * (1.0 / h.rows() as f64);

        let task = mean(task_loss(&decision.logits, &batch.targets, self.spec.task.multilabel));
        let critic = (self.critic.as_ref().zip(own))
            .filter(|_| settings.alpha > 0.0)
            .map(|(critic, c)| mean(critic_loss(critic, c, &h)));
        let stability = (concepts.as_ref().filter(|_| settings.beta > 0.0))
            .and_then(|concepts| self.stability(&h, concepts, &decision, &batch.stability))
            .map(mean);
        let concept = (concepts.as_ref().filter(|_| self.spec.named() > 0))
            .map(|concepts| mean(concept_loss(concepts, batch, settings.concept_loss)));

        let weighted =
            [(&critic, settings.alpha), (&stability, settings.beta), (&concept, settings.lambda)];
        let terms = weighted.into_iter().filter_map(|(term, weight)| Some(term.as_ref()? * weight));
        let total = terms.fold(task.clone(), |sum, term| sum + term);
        Losses { task, critic, stability, concept, total, decision }
    }
}

/// From logits, so that it stays finite where a sigmoid would round to 0 or 1.
fn binary_cross_entropy(logits: &Tensor, targets: &Tensor) -> Tensor {
    logits.apply(Function::Softplus) - logits * targets
}

fn task_loss(logits: &Tensor, targets: &Tensor, multilabel: bool) -> Tensor {
    match multilabel {
        true => binary_cross_entropy(logits, targets) * (1.0 / logits.cols() as f64),
        false => logits.log_sum_exp() - (logits * targets).row_sums(),
    }
}

fn concept_loss(concepts: &Concepts, batch: &Batch, loss: ConceptLoss) -> Tensor {
    let each = match loss {
        ConceptLoss::Mse => (&concepts.values - &batch.truth).square(),
        ConceptLoss::Bce => binary_cross_entropy(&concepts.pre_activations, &batch.truth),
    };
    each * &batch.concept_weights
}

fn critic_loss(critic: &Critic, c: &Tensor, h: &Tensor) -> Tensor {
    match critic {
        // Eq. 5, `(d([c,h]) − 1)² + d([c,h′])²`, with both pairs in one pass.
        Critic::Discriminator(discriminator) => {
            let ones = Tensor::constant(1.0, Shape::new(c.rows(), 1));
            let wanted = Tensor::assemble(Shape::new(2 * c.rows(), 1), &[ones.at((0, 0))]);
            (discriminator.apply(&real_and_fake_pairs(c, h)) - wanted).square()
        }
        // Eq. 3–4, as a mean over the features, so that α need not change with their number.
        Critic::Decoder(decoder) => (decoder.apply(c) - h).square() * (1.0 / h.cols() as f64),
    }
}

/// `[c, h]` above `[c, h′]`, where `h′` is the next row of the batch, cyclically.
fn real_and_fake_pairs(c: &Tensor, h: &Tensor) -> Tensor {
    let (b, d) = (c.rows(), c.cols());
    let rows_of_h = |from, to, rows| {
        (h, Piece { from: (from, 0), to: (to, d), size: Shape::new(rows, h.cols()) })
    };
    let pieces = [
        c.at((0, 0)),
        h.at((0, d)),
        c.at((b, 0)),
        rows_of_h(1, b, b - 1),
        rows_of_h(0, 2 * b - 1, 1),
    ];
    Tensor::assemble(Shape::new(2 * b, d + h.cols()), &pieces)
}
