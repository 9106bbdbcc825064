//! The program that a run loads on its device: validation, setting weights aside, and the steps.

use super::{Job, pruning};
use crate::graph::{Change, Shape, Step, Tensor};
use crate::inference::{Forward, batch_rows};
use crate::model::{Batch, Network, Parameter, Spec, training_step};
use crate::plan::{Device, Dtype, Session, compile};
use anyhow::{Context, Result};

pub(super) const VALIDATE: Forward = Forward { plan: 0 };
/// Copies the parameters to the states that [`kept`] names, unless one is not finite.
pub(super) const SET_ASIDE: usize = 1;
/// Measures what `--concepts-per-class` chooses by; without that flag it does nothing.
pub(super) const MEASURE: usize = 2;
/// From here on there is a plan for each phase and, within that, each size of batch.
pub(super) const FIRST_STEP: usize = 3;
/// It becomes 1 when [`SET_ASIDE`] refuses.
pub(super) const WEIGHTS_NOT_FINITE: &str = "kept.refused";

pub(super) fn kept(name: &str) -> String {
    format!("kept.{name}")
}

pub(super) fn load(
    job: &Job,
    network: &Network,
    batch_sizes: &[usize],
    weighted: bool,
    device: &dyn Device,
    operands: Dtype,
) -> Result<Session> {
    let rows = batch_rows(&job.spec, device, job.splits.val.len());
    let measure =
        if job.spec.prunes() { pruning::measuring_step(network) } else { Step::default() };
    let mut steps = vec![Forward::step(network, rows, false), set_aside_step(network), measure];
    for phase in network.phases() {
        steps.extend(batch_sizes.iter().map(|&rows| {
            let batch = Batch::fed(network, rows, &phase, weighted);
            training_step(network, &batch, &phase, operands == Dtype::F16)
        }));
    }
    let compiled = compile(&steps, device.options(operands));
    compiled
        .check_fit(device)
        .with_context(|| format!("the model is too large: lower {}", size_flags(&job.spec)))?;
    Session::new(device, compiled)
}

fn set_aside_step(network: &Network) -> Step {
    let copy = |live: &Parameter| {
        let kept = Tensor::state(&kept(live.name()), live.tensor.shape());
        Change::blend(&kept, 0.0, &live.in_effect, 1.0)
    };
    let changes = network.parameters.iter().map(copy).collect();
    Step { outputs: vec![], changes, guard: Some(Tensor::state(WEIGHTS_NOT_FINITE, Shape::SCALAR)) }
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
