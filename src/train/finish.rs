//! Turns the weights that training kept into a model, which reads raw features and is calibrated.

use super::judging::{Judge, Judgement};
use super::survey::FEWEST_HELD_OUT;
use super::{Job, Trainer};
use crate::inference::{Applied, backbone_of, true_concepts_head};
use crate::model::{Calibration, Model, Network, Provenance, SeenRows, Weights};
use crate::plan::Device;
use crate::task::Thresholds;
use anyhow::Result;

/// Fewer validation rows than this show too little of what a concept goes with.
const FEWEST_DESCRIBING_ROWS: usize = 300;

impl Job<'_> {
    pub fn finish(&self, weights: Weights, device: &dyn Device) -> Result<Model> {
        let (Self { data, splits, origin, .. }, mut model) =
            (self, self.calibrated(weights, device)?);
        let applied = Applied::new(&model, data, device);
        let mut summary = applied.summarise(&splits.train)?;
        let describing =
            if splits.val.len() < FEWEST_DESCRIBING_ROWS { &splits.train } else { &splits.val };
        summary.descriptions = applied.describe(describing)?.unwrap_or(summary.descriptions);
        model.provenance = Provenance {
            feature_names: data.feature_names().map(Vec::from),
            encoding: origin.inheritance.encoding.clone(),
            backbone: backbone_of(data),
            label_type: data.metadata("label_type").map(String::from),
            rows: SeenRows::of(data, splits, origin.inheritance.rows.as_ref()),
            ignores_groups: origin.inheritance.ignores_groups,
            training: Some(summary),
            positive: self.positive_class()?,
            ..model.provenance
        };
        Ok(model)
    }

    /// As far as the settings ask, and there are rows to do it with.
    fn calibrated(&self, weights: Weights, device: &dyn Device) -> Result<Model> {
        let (spec, model) = (&self.spec, self.uncalibrated(weights));
        let rows = if spec.settings.inner_folds == 0 {
            self.held_out_rows()
        } else {
            self.data.labelled(&self.splits.val)
        };
        let (mut own, mut folds) = ([Judge { model, rows }], self.folds.clone());
        let judges = if folds.is_empty() { &mut own[..] } else { &mut folds[..] };
        let has_rows =
            judges.iter().map(|judge| judge.rows.len()).sum::<usize>() >= FEWEST_HELD_OUT;
        let calibrates = has_rows && spec.settings.calibrate;
        let mut judgement = has_rows.then(|| self.judge(judges, device)).transpose()?;
        let mut lines =
            judgement.as_mut().filter(|_| calibrates).map(|own| own.outcomes.calibrate());
        let mut task =
            judgement.as_ref().map_or(spec.task.clone(), |own| own.outcomes.task.clone());
        own[0].model.weights.extend(judgement.iter().flat_map(|own| own.groups.clone()));

        // What a model cannot do without is fitted to the training rows, where there are no others.
        if !calibrates && (task.needs_calibration() || (!has_rows && !spec.groups.is_empty())) {
            own[0].rows = self.data.labelled(&self.splits.train);
            let Judgement { mut outcomes, .. } = self.judge(&mut own, device)?;
            lines = task.needs_calibration().then(|| outcomes.calibrate());
            task = outcomes.task;
            judgement.iter_mut().for_each(|own| own.outcomes.adopt(lines.as_deref(), &task));
        }
        let [Judge { mut model, .. }] = own;
        if let Some(lines) = lines {
            Calibration(lines).fold_into(&mut model.weights, &Network::new(spec));
        }
        (model.spec.task, model.provenance.calibrated) = (task, calibrates);
        model.provenance.thresholds = judgement.map(|own| Thresholds::fit(&own.outcomes));
        Ok(model)
    }
}

impl Trainer<'_> {
    /// Of the first member, with all that a saved model has; `None` until an epoch has ended.
    pub fn kept_model(&mut self) -> Result<Option<Model>> {
        let Some(weights) = self.kept_weights()?.swap_remove(0) else { return Ok(None) };
        let (job, device) = (self.members[0].job, self.device);
        let head = |spec| true_concepts_head(&job.data, spec, &job.splits.train);
        // The head takes about as long as the rest, and waits for it only if calibration changes the task.
        let (mut model, early) = std::thread::scope(|scope| {
            let early =
                (!job.spec.task.needs_calibration()).then(|| scope.spawn(|| head(&job.spec)));
            let model = job.finish(weights, device)?;
            anyhow::Ok((model, early.map(|head| head.join().expect("a fit does not panic"))))
        })?;
        let head =
            early.unwrap_or_else(|| true_concepts_head(&job.data, &model.spec, &job.splits.train));
        model.provenance.training.as_mut().expect("`finish` adds it").head = head;
        Ok(Some(model))
    }
}
