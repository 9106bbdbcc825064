//! One training step: losses, gradients, the optimiser and the running statistics.

use super::architecture::{Learners, Objective};
use super::{Batch, Form, LOGIT_BIAS, Losses, Network, Parameter, Phase, Spec, Swap};
use crate::graph::{
    ADAM_SECOND_DECAY, Change, Function, MOMENTUM, Rule, Shape, Step, Tensor, pull_back,
};
use crate::settings::{Optimizer, Settings, Stability};

/// What the host feeds to a step. [`Batch`] describes most of them.
pub mod inputs {
    pub const FEATURES: &str = "features";
    pub const TARGETS: &str = "targets";
    pub const TARGET_WEIGHTS: &str = "target weights";
    pub const TRUTH: &str = "truth";
    pub const CONCEPT_WEIGHTS: &str = "concept weights";
    /// The keys and chances of three random draws: the concepts that are swapped for their labels,
    /// the rows that lose their unsupervised concepts, and the stability loss's probes.
    pub const SWAPS: &str = "swaps";
    pub const DROPS: &str = "drops";
    pub const PROBE_SIGNS: &str = "probe signs";
    /// See [`super::rates`]. The second is for the parameters that do not decay.
    pub const RATES: &str = "rates";
    pub const FREE_RATES: &str = "free rates";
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
        let concept_weights = input(inputs::CONCEPT_WEIGHTS, spec.concepts());
        let (questions, _) = spec.task.questions();
        Self {
            features: input(inputs::FEATURES, spec.features),
            task: spec.task.clone(),
            logit_gain: settings.logit_gain,
            is_steady: phase.is_steady,
            targets: input(inputs::TARGETS, spec.task.lesson_width()),
            target_weights: weighted.then(|| input(inputs::TARGET_WEIGHTS, questions)),
            truth: input(inputs::TRUTH, spec.concepts()),
            swapped: swapped(spec, phase.swap, &concept_weights),
            concept_weights,
            categories: network.categories.clone(),
            stability: match settings.stability {
                Stability::Exact => Form::Exact,
                Stability::Literal => Form::Literal,
                Stability::Probes(probes) => {
                    let shape = Shape::new(rows * probes, spec.outputs());
                    Form::Probes(Tensor::coins(inputs::PROBE_SIGNS, shape) * 2.0 + -1.0)
                }
            },
        }
    }
}

/// See [`Batch::swapped`]. A label is known where it has a weight.
fn swapped(spec: &Spec, swap: Swap, concept_weights: &Tensor) -> Option<Tensor> {
    let Shape { rows, cols } = concept_weights.shape();
    let named = (swap.chance() > 0.0).then(|| {
        let draws = Shape::new(rows, if matches!(swap, Swap::Rows(_)) { 1 } else { cols });
        Tensor::coins(inputs::SWAPS, draws) * concept_weights.apply(Function::Step)
    });
    // The unsupervised concepts have no label, so swapping them turns them off.
    let Settings { drop_unsupervised, unsupervised, .. } = spec.settings;
    let dropped = (drop_unsupervised > 0.0 && unsupervised > 0).then(|| {
        let ones = Tensor::constant(1.0, Shape::new(1, unsupervised));
        let columns = Tensor::assemble(Shape::new(1, cols), &[ones.at((0, spec.named()))]);
        Tensor::coins(inputs::DROPS, Shape::new(rows, 1)) * columns
    });
    named.into_iter().chain(dropped).reduce(|named, dropped| named + dropped)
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
        changes.extend(reached.map(|(p, gradient)| descend(&network.spec.settings, p, gradient)));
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
    Step { changes, guard, ..Step::default() }
}

/// Each loss with the parameters that learn from it.
fn objectives(network: &Network, losses: &Losses, phase: &Phase) -> Vec<(Tensor, Vec<Tensor>)> {
    let Settings { task_weight, lasso, .. } = network.spec.settings;
    let lesson = |&(objective, learners): &(Objective, Learners)| {
        let loss = match objective {
            Objective::Total => losses.total.clone(),
            Objective::Task if task_weight == 1.0 => losses.task.clone(),
            Objective::Task => &losses.task * task_weight,
            Objective::Concept => losses.concept.clone()?,
        };
        let loss = if lasso > 0.0 { loss + network.feature_lengths() * lasso } else { loss };
        let learns = |parameter: &&Parameter| match learners {
            _ if !parameter.trained => false,
            Learners::Only(layers) => layers.contains(&parameter.layer()),
            Learners::AllBut(layers) => !layers.contains(&parameter.layer()),
        };
        Some((loss, network.parameters.iter().filter(learns).map(|p| p.tensor.clone()).collect()))
    };
    phase.lessons.iter().filter_map(lesson).collect()
}

fn descend(settings: &Settings, parameter: &Tensor, gradient: Tensor) -> Change {
    let moment = |order| Tensor::state(&format!("{order}.{}", parameter.name()), parameter.shape());
    let (rule, moments) = match settings.optimizer {
        Optimizer::Sgd => (Rule::Sgd, vec![moment("moment1")]),
        Optimizer::Adam => (Rule::Adam, vec![moment("moment1"), moment("moment2")]),
    };
    let is_free = settings.free_biases && ["concepts.bias", LOGIT_BIAS].contains(&parameter.name());
    let rates = if is_free { inputs::FREE_RATES } else { inputs::RATES };
    let rates = Some(Tensor::input(rates, Shape::new(1, 4)));
    Change { rule, state: parameter.clone(), value: gradient, moments, rates }
}
