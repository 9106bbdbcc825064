//! The program that a run loads on its device: validation, setting weights aside, and the steps.

use super::{Job, pruning};
use crate::graph::{Change, Constants, Shape, Step, Tensor};
use crate::inference::{self, Detail, batch_rows};
use crate::model::{Batch, Network, Parameter, Spec, training_step};
use crate::plan::{Device, Dtype, Session, compile};
use anyhow::{Context, Result};

/// It is the pass of inference, which is always plan 0.
pub(super) const VALIDATE: usize = 0;
/// Copies the parameters to the states that [`kept`] names, unless one is not finite.
pub(super) const SET_ASIDE: usize = 1;
/// Measures what `--concepts-per-class` chooses by; without that flag it does nothing.
pub(super) const MEASURE: usize = 2;
/// From here on there is a plan for each kind of step and, within that, each size of batch.
pub(super) const FIRST_STEP: usize = 3;
/// It becomes 1 when [`SET_ASIDE`] refuses.
pub(super) const WEIGHTS_NOT_FINITE: &str = "kept.refused";

pub(super) fn kept(name: &str) -> String {
    format!("kept.{name}")
}

/// What decides a program's plans, beside its models.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub batch_sizes: &'a [usize],
    /// Whether targets need not all count alike.
    pub weighted: bool,
    pub validates: bool,
}

/// The program that trains `jobs` as one stack.
pub(super) fn load(
    jobs: &[&Job],
    Layout { batch_sizes, weighted, validates }: Layout,
    device: &dyn Device,
    operands: Dtype,
) -> Result<Session> {
    const FEWEST_ROWS: usize = 64;
    let (spec, most) = (&jobs[0].spec, jobs.iter().map(|job| job.splits.val.len()).max());
    let rows = batch_rows(spec, device, most.unwrap_or(0));
    let rows = validates.then(|| rows.div_ceil(jobs.len()).max(FEWEST_ROWS.min(rows)));
    let steps_of = |job: &&Job| {
        steps(
            &Network::for_training(&job.spec),
            rows,
            batch_sizes,
            weighted,
            operands == Dtype::F16,
        )
    };
    let (each, mut constants) = (jobs.iter().map(steps_of).collect::<Vec<_>>(), Constants::new());
    let stacked = |plan: usize| {
        Step::stack(&each.iter().map(|own| own[plan].clone()).collect::<Vec<_>>(), &mut constants)
    };
    let steps: Vec<_> = (0..each[0].len()).map(stacked).collect();
    let compiled = compile(&steps, device.options(operands));
    compiled
        .check_fit(device)
        .with_context(|| format!("the model is too large: lower {}", size_flags(spec)))?;
    let mut session = Session::new(device, compiled)?;
    constants.iter().try_for_each(|(name, values)| session.set_state(name, values))?;
    Ok(session)
}

/// One model's steps, in the order of their plans.
pub(super) fn steps(
    network: &Network,
    validation_rows: Option<usize>,
    batch_sizes: &[usize],
    weighted: bool,
    scaled: bool,
) -> Vec<Step> {
    let validate =
        validation_rows.map(|rows| inference::step(network, rows, Detail::Answers, [false; 2]));
    let measure = network.spec.prunes().then(|| pruning::measuring_step(network));
    let mut steps =
        vec![validate.unwrap_or_default(), set_aside_step(network), measure.unwrap_or_default()];
    for phase in network.kinds_of_step() {
        steps.extend(batch_sizes.iter().map(|&rows| {
            training_step(network, &Batch::fed(network, rows, &phase, weighted), &phase, scaled)
        }));
    }
    steps
}

fn set_aside_step(network: &Network) -> Step {
    let copy = |live: &Parameter| {
        let kept = Tensor::state(&kept(live.name()), live.tensor.shape());
        Change::blend(&kept, 0.0, &live.in_effect, 1.0)
    };
    let changes = network.parameters.iter().map(copy).collect();
    Step {
        changes,
        guard: Some(Tensor::state(WEIGHTS_NOT_FINITE, Shape::SCALAR)),
        ..Step::default()
    }
}

/// The flags that decide how much memory a model takes.
fn size_flags(spec: &Spec) -> String {
    let sizes = ["theta-hidden", "unsupervised", "discriminator-hidden", "named"];
    let own = sizes.into_iter().filter(|flag| spec.kind().takes(flag));
    let shared = ["batch-size"].into_iter().chain((spec.settings.adapter > 0).then_some("adapter"));
    let mut flags: Vec<_> = own.chain(shared).map(|flag| format!("--{flag}")).collect();
    flags.extend(spec.kind().takes("stability").then(|| "or use --stability probes:2".into()));
    flags.join(", ")
}
