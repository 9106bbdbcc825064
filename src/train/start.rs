//! The states that training starts from.

use super::feeder::Feeder;
use super::{Job, Trainer, erasure};
use crate::model::{
    Calibration, CategoryFit, LOGIT_BIAS, Network, TensorFile, Weights, constraint_states,
};
use anyhow::{Context, Result};
use std::path::Path;

impl Trainer<'_> {
    pub(super) fn set_starting_states(&mut self) -> Result<()> {
        let mut stacked = Weights::new();
        for (member, feeder) in self.members.iter().zip(&self.feeders.each) {
            for (name, values) in starting_states(member.job, feeder, &self.network)? {
                stacked.entry(name).or_default().extend(values);
            }
        }
        stacked.iter().try_for_each(|(name, values)| self.session.set_state(name, values))
    }
}

fn starting_states(job: &Job, feeder: &Feeder, network: &Network) -> Result<Weights> {
    let mut states = match &job.origin.weights {
        Some(path) => given_weights(path, job, network)
            .with_context(|| format!("cannot start from {}", path.display()))?,
        None => fresh_weights(job, feeder, network),
    };
    states.extend(CategoryFit::default().solve(&job.spec));
    if job.spec.masks() {
        let row = |concept| vec![f32::from(!job.spec.inert.contains(&concept)); job.spec.outputs()];
        let mask = (0..job.spec.concepts()).flat_map(row).collect();
        states.insert(constraint_states::MASK.into(), mask);
    }
    if job.spec.erases() {
        states.extend(erasure::erasure(job, feeder)?);
    }
    Ok(states)
}

fn fresh_weights(job: &Job, feeder: &Feeder, network: &Network) -> Weights {
    let (settings, parameters) = (&job.spec.settings, network.parameters.iter());
    let mut weights: Weights =
        parameters.map(|p| (p.name().into(), p.initial_values(settings.seed))).collect();
    if let Some((bias, start)) = weights.get_mut(LOGIT_BIAS).zip(feeder.targets.starting_bias()) {
        *bias = start.iter().map(|start| start / settings.logit_gain as f32).collect();
    }
    weights
}

fn given_weights(path: &Path, job: &Job, network: &Network) -> Result<Weights> {
    let mut weights = TensorFile::open(path)?.weights(network)?;
    if let Some(scale) = job.feature_scale() {
        scale.inverse().fold_into(&mut weights, network);
    }
    Calibration::of_training(&job.spec).inverse().fold_into(&mut weights, network);
    Ok(weights)
}
