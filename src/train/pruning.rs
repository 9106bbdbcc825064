//! `--concepts-per-class`: takes concepts away from each class, a few at a time, as it trains.

use super::member::Member;
use super::{Trainer, plans};
use crate::graph::{Shape, Step, Tensor};
use crate::model::{Network, Pass, constraint_states, inputs};
use anyhow::Result;

/// The shares of the last phase between which the mask shrinks. The model has learned enough to
/// choose by the first, and has time to mend itself after the second.
const FROM: f64 = 0.15;
const UNTIL: f64 = 0.65;
const ROUNDS: usize = 25;
/// The training rows on which a concept's spread and mean relevance are measured.
const SAMPLE_ROWS: usize = 256;

/// The steps before which the mask shrinks, with how many concepts each class then keeps.
pub(super) fn rounds(network: &Network, first_step: usize, steps: usize) -> Vec<(usize, usize)> {
    let (all, least) = (network.spec.concepts(), network.spec.settings.concepts_per_class);
    if least == 0 || least >= all {
        return Vec::new();
    }
    let round = |round: usize| {
        let done = round as f64 / ROUNDS as f64;
        let step = first_step + (steps as f64 * (FROM + (UNTIL - FROM) * done)) as usize;
        // Along a cubic, since the first concepts to go are the least missed.
        (step, least + ((all - least) as f64 * (1.0 - done).powi(3)).round() as usize)
    };
    (1..=ROUNDS).map(round).collect()
}

/// Gives the concepts' variances over a sample, and their mean relevances.
pub(super) fn measuring_step(network: &Network) -> Step {
    let shape = Shape::new(SAMPLE_ROWS, network.spec.features);
    let h = network.adapt(&Tensor::input(inputs::FEATURES, shape));
    let c = network.concepts(&h, Pass::Inference).expect("a pruned model has concepts").values;
    let context = network.context(&h).map(|context| context.column_means());
    let parts = network.decompose(context.as_ref()).expect("a pruned model has a bottleneck");
    let variances = (&c - c.column_means()).square().column_means();
    Step::returning([("variances", variances), ("relevance", parts.relevance)])
}

impl Trainer<'_> {
    /// Shrinks the mask if a round is due. Doing it twice at one step changes nothing, which lets a
    /// run pause, resume or retry that step.
    pub(super) fn prune_if_due(&mut self) -> Result<()> {
        let due = |member: &Member| {
            let round = member.pruning.iter().rfind(|round| round.0 == member.step());
            round.filter(|_| member.diverged.is_none()).map(|round| round.1)
        };
        let counts: Vec<_> = self.members.iter().map(due).collect();
        if counts.iter().all(Option::is_none) {
            return Ok(());
        }
        let spec = &self.network.spec;
        let sample =
            self.session.input(plans::MEASURE, inputs::FEATURES).expect("the plan reads it");
        for (place, out) in sample.chunks_mut(spec.features).enumerate() {
            let (member, index) = (place / SAMPLE_ROWS, place % SAMPLE_ROWS);
            let rows = &self.members[member].job.splits.train;
            self.feeders.each[member].features_into(rows[index * rows.len() / SAMPLE_ROWS], out);
        }
        self.session.run(plans::MEASURE)?;
        let variances = self.session.output(plans::MEASURE, "variances")?;
        let relevance = self.session.output(plans::MEASURE, "relevance")?;
        let mut masks = self.session.state(constraint_states::MASK)?;
        let pairs = spec.concepts() * spec.outputs();
        let measured = variances.chunks(spec.concepts()).zip(relevance.chunks(pairs));
        for ((mask, count), (variances, relevance)) in
            masks.chunks_mut(pairs).zip(counts).zip(measured)
        {
            count.into_iter().for_each(|count| keep_largest(mask, count, variances, relevance));
        }
        self.session.set_state(constraint_states::MASK, &masks)
    }
}

/// Leaves each output the `count` concepts that move it most.
fn keep_largest(mask: &mut [f32], count: usize, variances: &[f32], relevance: &[f32]) {
    let outputs = relevance.len() / variances.len();
    for output in 0..outputs {
        let size = |concept: usize| {
            relevance[concept * outputs + output].abs() * (variances[concept] + 1e-6).sqrt()
        };
        let mut order: Vec<_> = (0..variances.len()).collect();
        order.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        order[count..].iter().for_each(|concept| mask[concept * outputs + output] = 0.0);
    }
}
