//! One training step: losses, gradients, the optimiser and the running statistics.

use super::architecture::{Learners, Objective};
use super::{Batch, Form, Losses, Network, Parameter, Phase};
use crate::graph::{ADAM_SECOND_DECAY, Change, MOMENTUM, Rule, Shape, Step, Tensor, pull_back};
use crate::settings::{Optimizer, Settings, Stability};

/// What the host feeds to a step. [`Batch`] describes most of them.
pub mod inputs {
    pub const FEATURES: &str = "features";
    pub const TARGETS: &str = "targets";
    pub const TARGET_WEIGHTS: &str = "target weights";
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

/// The four numbers that [`Rule`] reads at the `step`-th update, counted from 1.
pub fn rates(
    settings: &Settings,
    phase: &Phase,
    learning_rate: f64,
    step: usize,
    loss_scale: f64,
) -> [f32; 4] {
    let warmed = |decay: f64| 1.0 - decay.powf(step as f64);
    let (rate, correction) = match settings.optimizer {
        Optimizer::Sgd => (learning_rate, 1.0),
        Optimizer::Adam => {
            (learning_rate / warmed(MOMENTUM), warmed(ADAM_SECOND_DECAY).sqrt().recip())
        }
    };
    [rate, correction, loss_scale.recip(), settings.weight_decay * phase.decay].map(|x| x as f32)
}

impl Batch {
    /// The inputs for a batch of `rows`. With `weighted`, targets need not all count alike.
    pub fn fed(network: &Network, rows: usize, phase: &Phase, weighted: bool) -> Self {
        let (spec, settings) = (&network.spec, &network.spec.settings);
        let input = |name, cols| Tensor::input(name, Shape::new(rows, cols));
        Self {
            features: input(inputs::FEATURES, spec.features),
            multilabel: spec.task.multilabel,
            logit_gain: settings.logit_gain,
            targets: input(inputs::TARGETS, spec.outputs()),
            target_weights: weighted.then(|| {
                input(inputs::TARGET_WEIGHTS, if spec.task.multilabel { spec.outputs() } else { 1 })
            }),
            truth: input(inputs::TRUTH, spec.concepts()),
            concept_weights: input(inputs::CONCEPT_WEIGHTS, spec.concepts()),
            swapped: (phase.swap.happens() || settings.drop_unsupervised > 0.0)
                .then(|| input(inputs::SWAPPED, spec.concepts())),
            stability: match settings.stability {
                Stability::Exact => Form::Exact,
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
pub fn training_step(network: &Network, batch: &Batch, phase: &Phase, scaled: bool) -> Step {
    let losses = network.batch_losses(batch);
    let one = Tensor::constant(1.0, Shape::SCALAR);
    let seed = if scaled { Tensor::input(inputs::LOSS_SCALE, Shape::SCALAR) } else { one.clone() };
    let mut changes = Vec::new();
    for (loss, parameters) in objectives(network, &losses, phase) {
        let gradients = pull_back(&[(loss, seed.clone())], &parameters);
        let reached =
            parameters.iter().zip(gradients).filter_map(|(p, gradient)| Some((p, gradient?)));
        changes.extend(
            reached.map(|(p, gradient)| descend(network.spec.settings.optimizer, p, gradient)),
        );
    }
    let rows = batch.features.rows() as f64;
    changes.extend(losses.statistics);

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
fn objectives(network: &Network, losses: &Losses, phase: &Phase) -> Vec<(Tensor, Vec<Tensor>)> {
    let task_weight = network.spec.settings.task_weight;
    let lesson = |&(objective, learners): &(Objective, Learners)| {
        let loss = match objective {
            Objective::Total => losses.total.clone(),
            Objective::Task if task_weight == 1.0 => losses.task.clone(),
            Objective::Task => &losses.task * task_weight,
            Objective::Concept => losses.concept.clone()?,
        };
        let learns = |parameter: &&Parameter| match learners {
            _ if !parameter.trained => false,
            Learners::Only(layers) => layers.contains(&parameter.layer()),
            Learners::AllBut(layers) => !layers.contains(&parameter.layer()),
        };
        Some((loss, network.parameters.iter().filter(learns).map(|p| p.tensor.clone()).collect()))
    };
    phase.lessons.iter().filter_map(lesson).collect()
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
