//! What models make of rows that they did not learn from: the validation rows, or each of a job's
//! inner folds in turn.

use super::Job;
use crate::data::Splits;
use crate::inference::{Applied, Detail, RowLabels};
use crate::model::{Calibration, CategoryFit, LOGIT_BIAS, Model, Network, Provenance, Weights};
use crate::plan::Device;
use crate::task::Outcomes;
use anyhow::Result;
use std::collections::HashSet;

/// More logits than this would cost memory, and change nothing.
const MOST_LOGITS: usize = 1 << 23;

/// A model that is not calibrated yet, and the rows that it is to answer.
#[derive(Clone)]
pub(super) struct Judge {
    pub model: Model,
    pub rows: Vec<usize>,
}

pub(super) struct Judgement {
    /// The weights of the categorical groups, with which the rest was found.
    pub groups: Weights,
    pub outcomes: Outcomes,
    /// For each row, the mean squared error of its named concepts.
    pub misfits: Vec<f64>,
}

impl Job<'_> {
    /// The jobs whose models are to judge this one, each with the rows that it does not learn from.
    pub(super) fn rehearsals(&self) -> Vec<(Self, Vec<usize>)> {
        let (data, settings, held_out) = (&self.data, &self.spec.settings, self.held_out_rows());
        if settings.inner_folds == 0 {
            return vec![(self.clone(), held_out)];
        }
        let shares = vec![1.0 / settings.inner_folds as f64; settings.inner_folds];
        let parts = data.deal_among(&held_out, &shares, settings.seed);
        let rehearsal = |fold: usize| {
            let own = held_out.iter().zip(&parts).filter(|&(_, &part)| part == fold);
            let own: Vec<_> = own.map(|(&row, _)| row).collect();
            let groups: HashSet<_> = own.iter().map(|&row| data.group(row)).collect();
            let all = self.splits.train.iter().chain(&self.splits.val).copied();
            let train: Vec<_> = all.filter(|&row| !groups.contains(&data.group(row))).collect();
            let can_train = train.len() >= 2 && !own.is_empty();
            let splits = Splits { train, val: own.clone(), test: Vec::new() };
            can_train.then(|| (Self { splits, ..self.clone() }, own))
        };
        (0..settings.inner_folds).filter_map(rehearsal).collect()
    }

    /// The weights that training kept, as a model that reads raw features.
    pub(super) fn uncalibrated(&self, mut weights: Weights) -> Model {
        let (spec, network) = (&self.spec, Network::new(&self.spec));
        self.feature_scale().iter().for_each(|scale| scale.fold_into(&mut weights, &network));
        Calibration::of_training(spec).fold_into(&mut weights, &network);
        weights.extend(CategoryFit::default().solve(spec));
        let features = Some(self.feature_summary().clone());
        Model {
            spec: spec.clone(),
            weights,
            class_names: self.data.class_names().map(Vec::from),
            concept_names: self.data.concept_names().map(Vec::from),
            provenance: Provenance { features, ..Provenance::default() },
        }
    }

    /// It gives each judge's model the groups' weights.
    pub(super) fn judge(&self, judges: &mut [Judge], device: &dyn Device) -> Result<Judgement> {
        let (data, spec) = (&self.data, &self.spec);
        let all: usize = judges.iter().map(|judge| judge.rows.len()).sum();
        let stride = (all * spec.task.classes.max(data.named())).div_ceil(MOST_LOGITS).max(1);
        let sample = |judge: &Judge| Vec::from_iter(judge.rows.iter().copied().step_by(stride));
        let (mut labels, mut fit) = (RowLabels::new(data, spec), CategoryFit::default());
        for judge in judges.iter().filter(|_| !spec.groups.is_empty()) {
            Applied::new(&judge.model, data, device).run(
                &sample(judge),
                Detail::Context,
                |row, own| {
                    fit.0.push([
                        own.pre_activations[..spec.named()].into(),
                        labels.read(row).named.clone(),
                    ]);
                    Ok(())
                },
            )?;
        }
        let (groups, mut misfits) = (fit.solve(spec), Vec::new());
        let mut outcomes = Outcomes {
            task: spec.task.clone(),
            logits: Vec::new(),
            targets: Vec::new(),
            groups: Vec::new(),
            rarity: self.targets().rarity,
            has_bias: judges.iter().all(|judge| judge.model.weights.contains_key(LOGIT_BIAS)),
        };
        for judge in judges {
            judge.model.weights.extend(groups.clone());
            Applied::new(&judge.model, data, device).run(
                &sample(judge),
                Detail::Answers,
                |row, own| {
                    let labels = labels.read(row);
                    outcomes.logits.extend(own.logits);
                    outcomes.targets.extend(&labels.targets);
                    outcomes.groups.push(data.group(row));
                    let errors = own
                        .concepts
                        .iter()
                        .zip(&labels.named)
                        .map(|(x, label)| f64::from(x - label));
                    let squares = errors.filter(|error| !error.is_nan()).map(|error| error * error);
                    misfits.push(squares.sum::<f64>() / spec.named().max(1) as f64);
                    Ok(())
                },
            )?;
        }
        Ok(Judgement { groups, outcomes, misfits })
    }
}
