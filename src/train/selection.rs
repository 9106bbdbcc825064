//! Scores each epoch on the validation rows, and keeps the weights of the one to save.

use super::Trainer;
use super::calibration::calibrate;
use super::plans::{SET_ASIDE, VALIDATE, WEIGHTS_NOT_FINITE, kept};
use super::progress::Epoch;
use crate::inference::{Prediction, RowLabels};
use crate::metrics::{ConceptTally, TaskTally};
use crate::model::{Calibration, Model, Weights, states};
use crate::settings::Keep;
use anyhow::Result;
use std::time::Instant;

impl Trainer<'_> {
    /// Scores the steps since the last whole epoch as if they were one, so that they can be kept.
    pub(super) fn close_partial_epoch(&mut self) -> Result<()> {
        if self.step().is_multiple_of(self.timetable.steps_in_epoch) {
            return Ok(());
        }
        self.close_epoch()
    }

    pub(super) fn close_epoch(&mut self) -> Result<()> {
        let (start, last_step) = (Instant::now(), self.step() - 1);
        let rows = self.batches.rows_before(last_step % self.timetable.steps_in_epoch + 1) as f64;
        let mut losses = [None; 5];
        for (loss, name) in losses.iter_mut().zip(states::LOSS_SUMS) {
            if self.session.compiled().states.contains_key(name) {
                *loss = Some(f64::from(self.session.state(name)?[0]) / rows);
                self.session.set_state(name, &[0.0])?;
            }
        }
        let [loss, task_loss, discriminator_loss, stability_loss, concept_loss] = losses;
        let (val_score, val_concept_error) = self.validate()?;
        let epoch = self.history().len() + 1;
        if self.should_keep(val_score) {
            self.session.run(SET_ASIDE)?;
            if self.session.state(WEIGHTS_NOT_FINITE)?[0] != 0.0 {
                return Err(self.diverged().into());
            }
            self.progress.kept_epoch = Some(epoch);
        }
        self.progress.seconds += start.elapsed().as_secs_f64();
        self.progress.history.push(Epoch {
            epoch,
            steps: self.step(),
            seconds: self.progress.seconds,
            lr: self.timetable.learning_rate(last_step),
            loss: loss.expect("every step sums its total"),
            task_loss,
            discriminator_loss,
            stability_loss,
            concept_loss,
            val_score,
            val_concept_error,
        });
        Ok(())
    }

    /// Whether this epoch, from 1, ended in the last phase and after the last pruning.
    pub(super) fn has_final_form(&self, epoch: usize) -> bool {
        let last_phase = self.timetable.total_steps() - self.timetable.steps_in_phase();
        self.history()[epoch - 1].steps > self.pruning.last().map_or(last_phase, |round| round.0)
    }

    /// A tie, and an undefined score, go to the later epoch. An epoch of an earlier phase is no
    /// rival, since part of its model is still untrained, and nor is one from before the last pruning.
    fn should_keep(&self, val_score: Option<f64>) -> bool {
        let settings = &self.job.spec.settings;
        let rival = self.progress.kept_epoch.filter(|&epoch| self.has_final_form(epoch));
        settings.keep == Keep::Last
            || rival.is_none_or(|epoch| val_score >= self.history()[epoch - 1].val_score)
    }

    /// The task's score and the concept error on the validation rows.
    fn validate(&mut self) -> Result<(Option<f64>, Option<f64>)> {
        let (data, spec) = (&self.job.data, &self.job.spec);
        let (mut task, mut concepts) = (TaskTally::new(spec.task), ConceptTally::new(spec.named()));
        let (mut labels, mut finite) = (RowLabels::new(data, spec), true);
        let visit = |row, prediction: Prediction| {
            let labels = labels.read(row);
            task.add(prediction.logits, &labels.targets);
            concepts.add(prediction.concepts, &labels.named);
            finite &= prediction.is_finite();
            Ok(())
        };
        let fill = |row, out: &mut _| self.feeder.features_into(row, out);
        VALIDATE.run(&mut self.session, &self.validation_rows, fill, visit)?;
        if !finite {
            return Err(self.diverged().into());
        }
        Ok((task.scores().headline(), concepts.error()))
    }

    /// `None` until an epoch has ended.
    pub fn kept_model(&mut self) -> Result<Option<Model>> {
        if self.progress.kept_epoch.is_none() {
            return Ok(None);
        }
        self.session.release_temporaries();
        let mut weights = Weights::new();
        let names: Vec<_> = self.network.parameters.iter().map(|p| kept(p.name())).collect();
        let mut read = self.session.state_reader(names.iter().map(String::as_str))?;
        for (parameter, name) in self.network.parameters.iter().zip(&names) {
            weights.insert(parameter.name().into(), read(name)?);
        }
        self.feeder.scale.iter().for_each(|scale| scale.fold_into(&mut weights, &self.network));
        let job = self.job;
        Calibration::uniform(job.spec.settings.logit_gain, job.spec.outputs())
            .fold_into(&mut weights, &self.network);
        let mut model = Model {
            spec: job.spec.clone(),
            weights,
            class_names: job.data.class_names().map(Vec::from),
            concept_names: job.data.concept_names().map(Vec::from),
            provenance: job.provenance().clone(),
        };
        if job.spec.settings.calibrate {
            calibrate(&mut model, job, &self.feeder.targets, self.device)?;
        }
        Ok(Some(model))
    }
}
