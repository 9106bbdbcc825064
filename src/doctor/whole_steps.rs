//! The losses and gradients of small models, as the planner fuses them for training.

use super::Case;
use crate::graph::{Shape, Step, Tensor, pull_back};
use crate::model::{Batch, Network, Problem, Spec, inputs, resolve};
use crate::settings::Flags;
use crate::task::{Smoothing, Task};

const ROWS: usize = 12;

pub(super) fn all() -> Vec<Case> {
    vec![
        Case::of_model("--theta-hidden 13,9", Task::classes),
        Case::of_model("--theta-hidden 40 --concept-loss bce --swap 0.5", Task::labels),
        Case::of_model("--theta-hidden 16,8 --stability probes:3 --decoder", Task::classes),
        Case::of_model("--theta-hidden 13,9 --stability literal", Task::classes),
        Case::of_model("--theta-hidden 9", |_| Task::score()),
        Case::of_model("--theta-hidden 9", |count| {
            Task::grades((0..count).map(|n| n as f32).collect())
        }),
    ]
}

impl Case {
    /// Its outputs are the total loss, and each gradient under its parameter's name.
    pub fn of_model(flags: &str, task: fn(usize) -> Task) -> Self {
        let small = "--preset cub --unsupervised 6 --discriminator-hidden 11 --beta 0.3";
        let arguments: Vec<_> = small.split_whitespace().chain(flags.split_whitespace()).collect();
        let task = task(5);
        let problem =
            Problem { train_rows: ROWS, features: 37, concepts: 4, concept_support: 0.5, task };
        let settings = Flags::parse(&arguments)
            .and_then(|flags| resolve(&flags, &problem))
            .expect("the flags are valid");
        let network = Network::new(&Spec::new(settings, &problem));
        let total =
            network.batch_losses(&Batch::fed(&network, ROWS, &network.phases()[0], false)).total;

        // BatchNorm cancels the bias before it, whose gradient so is rounding error alone.
        let cancelled = |name: &str| name.starts_with("theta.fc.") && name.ends_with(".bias");
        let trained = network.parameters.iter().filter(|p| p.trained && !cancelled(p.name()));
        let variables: Vec<_> = trained.map(|parameter| parameter.tensor.clone()).collect();
        let gradients =
            pull_back(&[(total.clone(), Tensor::constant(1.0, Shape::SCALAR))], &variables);
        let named =
            variables.iter().zip(gradients).filter_map(|(v, gradient)| Some((v.name(), gradient?)));
        let step = Step::returning([("loss", total)].into_iter().chain(named));

        let (d, named) = (network.spec.concepts(), network.spec.named());
        let width = network.spec.task.lesson_width();
        let mut targets = vec![0.0; ROWS * width];
        for (row, out) in targets.chunks_mut(width).enumerate() {
            let task = &network.spec.task;
            let own: Vec<_> = (0..task.classes).map(|k| f32::from(k == row % 5)).collect();
            task.teach(&own, &Smoothing { share: 0.0, rates: None }, out);
        }
        let labelled =
            |every: usize| (0..ROWS * d).map(move |i| f64::from(i % d < named && i % every == 0));
        let case = Case::new(format!("training step with {flags}"), step)
            .with(inputs::TARGETS, targets.into_iter().map(f64::from))
            .with(inputs::TRUTH, labelled(3))
            .with(inputs::SWAPS, [5.0, 6.0, 0.5])
            .with(inputs::PROBE_SIGNS, [7.0, 8.0, 0.5])
            .with(inputs::CONCEPT_WEIGHTS, labelled(1));
        // Weights that 16 bits hold exactly leave k-WTA the same winners in every precision. The
        // tiny nudge to a bias keeps pre-activations off the kink of a ReLU.
        network.parameters.iter().fold(case.rounding(), |case, parameter| {
            let nudge = if parameter.dimensions.len() == 1 { 2f64.powi(-15) } else { 0.0 };
            let rounded = parameter
                .initial_values(1)
                .into_iter()
                .map(|x| (f64::from(x) * 256.0).round() / 256.0 + nudge);
            case.with(parameter.name(), rounded)
        })
    }
}
