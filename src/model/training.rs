//! One training step: losses, gradients, the optimiser and the running statistics.

use super::network::Head;
use super::{Batch, Form, Losses, Network, Parameter};
use crate::graph::{ADAM_SECOND_DECAY, Change, MOMENTUM, Rule, Shape, Step, Tensor, pull_back};
use crate::settings::{CbmTraining, Optimizer, Settings, Stability};

const NORM_MOMENTUM: f64 = 0.1;

/// What the host feeds to a step. [`Batch`] describes the first five.
pub mod inputs {
    pub const FEATURES: &str = "features";
    pub const TARGETS: &str = "targets";
    pub const TRUTH: &str = "truth";
    pub const CONCEPT_WEIGHTS: &str = "concept weights";
    pub const SWAPPED: &str = "swapped";
    pub const PROBE_SIGNS: &str = "probe signs";
    /// See [`super::rates`].
    pub const RATES: &str = "rates";
    pub const LOSS_SCALE: &str = "loss scale";
}

/// What a step keeps besides the parameters and their moments. Each is one number.
pub mod states {
    /// Sums over rows, in the order total, task, critic, stability, concept.
    pub const LOSS_SUMS: [&str; 5] =
        ["sum.total", "sum.task", "sum.critic", "sum.stability", "sum.concept"];
    /// Under loss scaling, 1 from a step that overflowed until the host clears it.
    pub const OVERFLOW: &str = "scaling.overflow";
    /// Under loss scaling, the steps that took effect since the host cleared it.
    pub const STEPS_TAKEN: &str = "scaling.steps";
}

/// Which layers learn from which loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Every layer from the total.
    Joint,
    /// Everything below the head from the concept loss.
    Concepts,
    /// The head from the task loss.
    Head,
    /// `Concepts` and `Head` at once.
    Independent,
}

impl Stage {
    /// Each lasts for all the epochs of the settings.
    pub fn all(settings: &Settings) -> &'static [Stage] {
        match settings.cbm_training {
            CbmTraining::Joint => &[Self::Joint],
            CbmTraining::Sequential => &[Self::Concepts, Self::Head],
            CbmTraining::Independent => &[Self::Independent],
        }
    }

    /// The share of rows whose true concepts the head is given.
    pub fn swap_share(self, settings: &Settings) -> f64 {
        match self {
            _ if settings.named == 0 || !settings.model.has_bottleneck() => 0.0,
            Self::Independent => 1.0,
            _ => settings.swap,
        }
    }
}

/// The four numbers that [`Rule`] reads at the `step`-th update, counted from 1.
pub fn rates(settings: &Settings, learning_rate: f64, step: usize, loss_scale: f64) -> [f32; 4] {
    let warmed = |decay: f64| 1.0 - decay.powf(step as f64);
    let (rate, correction) = match settings.optimizer {
        Optimizer::Sgd => (learning_rate, 1.0),
        Optimizer::Adam => {
            (learning_rate / warmed(MOMENTUM), warmed(ADAM_SECOND_DECAY).sqrt().recip())
        }
    };
    [rate, correction, loss_scale.recip(), settings.weight_decay].map(|x| x as f32)
}

impl Batch {
    /// The inputs for a batch of `rows`.
    pub fn fed(network: &Network, rows: usize, stage: Stage) -> Self {
        let (spec, settings) = (&network.spec, &network.spec.settings);
        let input = |name, cols| Tensor::input(name, Shape::new(rows, cols));
        Self {
            features: input(inputs::FEATURES, spec.features),
            targets: input(inputs::TARGETS, spec.outputs()),
            truth: input(inputs::TRUTH, spec.concepts()),
            concept_weights: input(inputs::CONCEPT_WEIGHTS, spec.concepts()),
            swapped: (stage.swap_share(settings) > 0.0 || settings.drop_unsupervised > 0.0)
                .then(|| input(inputs::SWAPPED, spec.concepts())),
            stability: match settings.stability {
                Stability::Exact => network.exact_form(rows),
                Stability::Literal => Form::Literal,
                Stability::Probes(probes) => Form::Probes(Tensor::input(
                    inputs::PROBE_SIGNS,
                    Shape::new(rows * probes, spec.outputs()),
                )),
            },
        }
    }
}

/// With `scaled`, gradients are taken of a multiple of the loss, and a step that overflows does nothing.
pub fn training_step(network: &Network, batch: &Batch, stage: Stage, scaled: bool) -> Step {
    let losses = network.losses(batch);
    let one = Tensor::constant(1.0, Shape::SCALAR);
    let seed = if scaled { Tensor::input(inputs::LOSS_SCALE, Shape::SCALAR) } else { one.clone() };
    let mut changes = Vec::new();
    for (loss, parameters) in objectives(network, &losses, stage) {
        let gradients = pull_back(&[(loss, seed.clone())], &parameters);
        let reached =
            parameters.iter().zip(gradients).filter_map(|(p, gradient)| Some((p, gradient?)));
        changes.extend(
            reached.map(|(p, gradient)| descend(network.spec.settings.optimizer, p, gradient)),
        );
    }
    let rows = batch.features.rows() as f64;
    changes.extend(running_statistics(network, &losses, rows));

    let add_to = |name, value: &Tensor, weight| {
        Change::blend(&Tensor::state(name, Shape::SCALAR), 1.0, value, weight)
    };
    let terms =
        [Some(losses.total), Some(losses.task), losses.critic, losses.stability, losses.concept];
    let present =
        states::LOSS_SUMS.into_iter().zip(terms).filter_map(|(name, term)| Some((name, term?)));
    changes.extend(present.map(|(name, term)| add_to(name, &term, rows)));
    changes.extend(scaled.then(|| add_to(states::STEPS_TAKEN, &one, 1.0)));
    let guard = scaled.then(|| Tensor::state(states::OVERFLOW, Shape::SCALAR));
    Step { outputs: vec![], changes, guard }
}

/// Each loss with the parameters that learn from it.
fn objectives(network: &Network, losses: &Losses, stage: Stage) -> Vec<(Tensor, Vec<Tensor>)> {
    let trained = |wanted: fn(&Parameter) -> bool| -> Vec<Tensor> {
        network
            .parameters
            .iter()
            .filter(|p| p.trained && wanted(p))
            .map(|p| p.tensor.clone())
            .collect()
    };
    let head = (losses.task.clone(), trained(|p| p.name().starts_with("head.")));
    let concepts =
        losses.concept.clone().map(|loss| (loss, trained(|p| !p.name().starts_with("head."))));
    match stage {
        Stage::Joint => vec![(losses.total.clone(), trained(|_| true))],
        Stage::Concepts => concepts.into_iter().collect(),
        Stage::Head => vec![head],
        Stage::Independent => concepts.into_iter().chain([head]).collect(),
    }
}

fn descend(optimizer: Optimizer, parameter: &Tensor, gradient: Tensor) -> Change {
    let moment = |order| Tensor::state(&format!("{order}.{}", parameter.name()), parameter.shape());
    let (rule, moments) = match optimizer {
        Optimizer::Sgd => (Rule::Sgd, vec![moment("moment1")]),
        Optimizer::Adam => (Rule::Adam, vec![moment("moment1"), moment("moment2")]),
    };
    let rates = Some(Tensor::input(inputs::RATES, Shape::new(1, 4)));
    Change { rule, state: parameter.clone(), value: gradient, moments, rates }
}

fn running_statistics(network: &Network, losses: &Losses, rows: f64) -> Vec<Change> {
    let Head::Theta(theta) = &network.head else { return vec![] };
    let (keep, unbias) = (1.0 - NORM_MOMENTUM, rows / (rows - 1.0));
    let layers = theta.hidden.iter().zip(&losses.decision.trunk);
    layers
        .flat_map(|((_, norm), batch)| {
            [
                Change::blend(&norm.running_mean, keep, &batch.mean, NORM_MOMENTUM),
                Change::blend(
                    &norm.running_variance,
                    keep,
                    &batch.variance,
                    NORM_MOMENTUM * unbias,
                ),
            ]
        })
        .collect()
}
