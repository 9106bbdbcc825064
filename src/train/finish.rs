//! Turns the weights that training kept into a model, which reads raw features and is calibrated.

use super::job::FEWEST_CALIBRATION_ROWS;
use super::{Job, Trainer};
use crate::inference::{Applied, Detail};
use crate::model::{Calibration, LOGIT_BIAS, Model, Network, Weights};
use crate::plan::Device;
use crate::task::Outcomes;
use anyhow::Result;

/// More logits than this would cost memory, and change nothing.
const MOST_LOGITS: usize = 1 << 23;

impl Job<'_> {
    pub fn finish(&self, weights: Weights, device: &dyn Device) -> Result<Model> {
        let mut model = self.calibrated(weights, device)?;
        let summary = Applied::new(&model, &self.data, device).summarise(&self.splits.train)?;
        model.provenance.training = Some(summary);
        Ok(model)
    }

    /// As far as the settings ask, and there are rows to do it with.
    pub(super) fn calibrated(&self, mut weights: Weights, device: &dyn Device) -> Result<Model> {
        let (spec, network) = (&self.spec, Network::new(&self.spec));
        self.feature_scale().iter().for_each(|scale| scale.fold_into(&mut weights, &network));
        Calibration::uniform(spec.settings.logit_gain, spec.outputs())
            .fold_into(&mut weights, &network);
        let mut model = Model {
            spec: spec.clone(),
            weights,
            class_names: self.data.class_names().map(Vec::from),
            concept_names: self.data.concept_names().map(Vec::from),
            provenance: self.provenance().clone(),
        };
        if spec.settings.calibrate && self.calibration_rows().len() >= FEWEST_CALIBRATION_ROWS {
            let lines = (spec.task.calibrate)(&self.outcomes(&model, device)?);
            let (scales, shifts) =
                lines.iter().map(|line| (line.scale as f32, line.shift as f32)).unzip();
            Calibration { scales, shifts }.fold_into(&mut model.weights, &network);
            model.provenance.calibrated = true;
        }
        Ok(model)
    }

    /// On the rows that may calibrate.
    pub(super) fn outcomes(&self, model: &Model, device: &dyn Device) -> Result<Outcomes> {
        let (data, outputs, rows) = (&self.data, model.spec.outputs(), self.calibration_rows());
        let stride = (rows.len() * outputs).div_ceil(MOST_LOGITS).max(1);
        let rows: Vec<_> = rows.iter().copied().step_by(stride).collect();
        let (mut logits, mut targets) = (Vec::new(), vec![0.0; rows.len() * outputs]);
        Applied::new(model, data, device).run(&rows, Detail::Answers, |row, own| {
            data.targets_into(row, &mut targets[logits.len()..][..outputs]);
            logits.extend(own.logits);
            Ok(())
        })?;
        Ok(Outcomes {
            outputs,
            logits,
            targets,
            groups: rows.iter().map(|&row| data.group(row)).collect(),
            rarity: self.targets().rarity,
            has_bias: model.weights.contains_key(LOGIT_BIAS),
        })
    }
}

impl Trainer<'_> {
    /// Of the first member, with all that a saved model has; `None` until an epoch has ended.
    pub fn kept_model(&mut self) -> Result<Option<Model>> {
        let Some(weights) = self.kept_weights()?.swap_remove(0) else { return Ok(None) };
        let (job, device) = (self.members[0].job, self.device);
        let (mut model, head) = std::thread::scope(|scope| {
            let head = scope.spawn(|| job.true_concepts_head().clone());
            anyhow::Ok((job.finish(weights, device)?, head.join().expect("a fit does not panic")))
        })?;
        model.provenance.training.as_mut().expect("`finish` adds it").head = head;
        Ok(Some(model))
    }
}
