//! Scores each epoch on the validation rows, and keeps the weights of the one to save.

use super::Trainer;
use super::member::Member;
use super::plans::{SET_ASIDE, VALIDATE, WEIGHTS_NOT_FINITE, kept};
use super::progress::Epoch;
use super::trainer::Sums;
use crate::graph::PAUSED;
use crate::inference::{Reasoning, RowLabels, each_row};
use crate::metrics::ConceptErrors;
use crate::model::{Calibration, Weights, inputs, states};
use crate::settings::Keep;
use crate::task::AnswerTally;
use anyhow::Result;
use std::time::Instant;

/// What the validation rows say of one member.
struct Validation {
    task: AnswerTally,
    concepts: ConceptErrors,
    finite: bool,
}

impl Member<'_> {
    /// A tie, and an undefined score, go to the later epoch. An epoch of an earlier phase is no
    /// rival, since part of its model is still untrained, and nor is one from before the last pruning.
    fn should_keep(&self, val_score: Option<f64>) -> bool {
        let rival = self.progress.kept_epoch.filter(|&epoch| self.has_final_form(epoch));
        let merit = |score: Option<f64>| score.map(|own| self.job.spec.task.metric().merit(own));
        let is_level =
            |epoch: usize| merit(val_score) >= merit(self.progress.history[epoch - 1].val_score);
        self.job.spec.settings.keep == Keep::Last || rival.is_none_or(is_level)
    }

    /// `losses` are sums over the epoch's rows, in the order of [`states::LOSS_SUMS`].
    fn record_epoch(&mut self, losses: [Option<f32>; 5], validation: &Validation) {
        let last_step = self.step() - 1;
        let rows = self.batches.rows_before(last_step % self.timetable.steps_in_epoch + 1) as f64;
        let [loss, task_loss, discriminator_loss, stability_loss, concept_loss] =
            losses.map(|sum| Some(f64::from(sum?) / rows));
        let is_whole = !self.is_steady_at(last_step);
        self.progress.history.push(Epoch {
            epoch: self.progress.history.len() + 1,
            steps: self.step(),
            seconds: self.progress.seconds,
            lr: self.timetable.learning_rate(last_step),
            loss: loss.expect("every step sums its total"),
            task_loss,
            discriminator_loss: discriminator_loss.filter(|_| is_whole),
            stability_loss: stability_loss.filter(|_| is_whole),
            concept_loss,
            val_score: validation.task.scores().own.headline(),
            val_concept_error: validation.concepts.share(),
        });
    }
}

impl Trainer<'_> {
    /// Scores the steps since the last whole epoch as if they were one, so that they can be kept.
    pub fn close_partial_epoch(&mut self) -> Result<()> {
        if self.step().is_multiple_of(self.members[0].timetable.steps_in_epoch) {
            return Ok(());
        }
        let sums = self.read_sums()?;
        self.close_epoch(&sums)
    }

    pub(super) fn close_epoch(&mut self, sums: &Sums) -> Result<()> {
        let (start, scales_loss) = (Instant::now(), self.scales_loss());
        self.clear(&states::LOSS_SUMS)?;
        let validations = self.validate()?;
        let mut keeps = Vec::new();
        for (member, validation) in self.members.iter_mut().zip(&validations) {
            if !validation.finite {
                member.diverge(scales_loss);
            }
            let score = validation.task.scores().own.headline();
            keeps.push(member.diverged.is_none() && member.should_keep(score));
        }
        let refused = self.set_aside(&keeps)?;
        let share = start.elapsed().as_secs_f64() / self.members.len() as f64;
        for (index, member) in self.members.iter_mut().enumerate() {
            if keeps[index] && refused[index] != 0.0 {
                member.diverge(scales_loss);
            }
            if member.diverged.is_none() {
                member.progress.seconds += share;
                let losses = states::LOSS_SUMS.map(|name| Some(sums.get(name)?[index]));
                member.record_epoch(losses, &validations[index]);
                if keeps[index] {
                    member.progress.kept_epoch = Some(member.progress.history.len());
                }
            }
        }
        Ok(())
    }

    /// Returns, for each member, 1 if its weights are not finite and so were not set aside.
    fn set_aside(&mut self, keeps: &[bool]) -> Result<Vec<f32>> {
        if !keeps.contains(&true) {
            return Ok(vec![0.0; keeps.len()]);
        }
        let paused = self.session.input(SET_ASIDE, PAUSED).into_iter().flatten();
        paused.zip(keeps).for_each(|(paused, keeps)| *paused = f32::from(!keeps));
        self.clear(&[WEIGHTS_NOT_FINITE])?;
        self.session.run(SET_ASIDE)?;
        self.session.state(WEIGHTS_NOT_FINITE)
    }

    fn validate(&mut self) -> Result<Vec<Validation>> {
        let blank = |member: &Member| Validation {
            task: AnswerTally::new(&member.job.spec.task),
            concepts: ConceptErrors::default(),
            finite: true,
        };
        let mut validations: Vec<_> = self.members.iter().map(blank).collect();
        if !self.validates {
            return Ok(validations);
        }
        // A batch has equally many rows of each member. One that has run out repeats a training row.
        let batch = self.session.compiled().inputs[VALIDATE][inputs::FEATURES].shape.rows;
        let each = batch / self.members.len();
        let rows: Vec<_> = self.members.iter().map(Member::rows_to_validate).collect();
        let most = rows.iter().map(Vec::len).max();
        let (mut places, mut numbers) = (Vec::new(), Vec::new());
        for first in (0..most.unwrap_or(0)).step_by(each) {
            for (index, member) in self.members.iter().enumerate() {
                for row in (first..first + each).map(|at| rows[index].get(at).copied()) {
                    let fed = row.unwrap_or(member.job.splits.train[0]);
                    numbers.push(self.feeders.number(inputs::FEATURES, index, fed));
                    places.push(row.map(|row| (index, row)));
                }
            }
        }
        let jobs = self.members.iter().map(|member| member.job);
        let units: Vec<_> = jobs.clone().map(|job| Calibration::of_training(&job.spec)).collect();
        let mut labels: Vec<_> = jobs.map(|job| RowLabels::new(&job.data, &job.spec)).collect();
        let mut places = places.into_iter();
        let visit = |_, prediction: Reasoning| {
            if let Some((member, row)) = places.next().flatten() {
                let (labels, own) = (labels[member].read(row), &mut validations[member]);
                own.task.add(&units[member].apply(prediction.logits), &labels.targets);
                own.concepts.add(prediction.concepts, &labels.named);
                own.finite &= prediction.is_finite();
            }
            Ok(())
        };
        let fill = |number, out: &mut _| self.feeders.write(inputs::FEATURES, number, out);
        each_row(&mut self.session, &numbers, fill, |_, _| {}, visit)?;
        Ok(validations)
    }

    /// For each member, the weights that were last set aside; `None` until an epoch has ended.
    pub fn kept_weights(&mut self) -> Result<Vec<Option<Weights>>> {
        let kept_epochs = self.members.iter().map(|member| member.progress.kept_epoch);
        let mut all: Vec<_> = kept_epochs.map(|epoch| epoch.map(|_| Weights::new())).collect();
        if all.iter().all(Option::is_none) {
            return Ok(all);
        }
        self.session.release_temporaries();
        let names: Vec<_> = self.network.parameters.iter().map(|p| kept(p.name())).collect();
        let mut read = self.session.state_reader(names.iter().map(String::as_str))?;
        for (parameter, name) in self.network.parameters.iter().zip(&names) {
            let mut stacked = read(name)?;
            for (member, weights) in all.iter_mut().enumerate().rev() {
                // The first takes what is left, so that a lone model's weights are not copied.
                let own = match member {
                    0 => std::mem::take(&mut stacked),
                    _ => stacked.split_off(member * parameter.elements()),
                };
                if let Some(weights) = weights {
                    weights.insert(parameter.name().into(), own);
                }
            }
        }
        Ok(all)
    }
}
