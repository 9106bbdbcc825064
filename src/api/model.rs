//! The model that the public API gives.

use super::{Data, Error, Features, Observer, Split};
use crate::data::Dataset;
use crate::explain::{Audit, Correction, Explanation, Question};
use crate::hardware::{DeviceChoice, DeviceFlags};
use crate::inference::{
    Answer, Purpose, Reasoner, Rows, align, evaluate, predict, warn_of_far_rows,
};
use crate::pipeline::{self, Keywords, Request};
use crate::settings::parse_arguments;
use crate::{model, plan, train};
use serde_json::{Value, to_value};
use std::fmt;
use std::path::Path;

/// A trained model, and where it runs.
#[derive(Clone)]
pub struct Model(model::Model, DeviceFlags);

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// On a GPU where the work is large enough to gain from one, and otherwise on the CPU.
    #[default]
    Auto,
    Cpu,
    /// On the NVIDIA card with this number, from 0.
    Cuda(usize),
}

/// The model's results for one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The most likely class or label, as a place in [`Model::class_names`].
    pub class: usize,
    /// For each class a softmax, or for each label a sigmoid.
    pub probabilities: Vec<f32>,
    /// In the order of [`Model::concept_names`].
    pub concepts: Vec<f32>,
}

impl Model {
    /// Trains on the file's training rows. `flags` are the settings of `engine train`, those that
    /// a run's `settings.toml` lists and `--preset`: for example `["--epochs", "10"]`. They may
    /// also hold `--device`, `--threads` and `--precision`, and the model goes on with the first two.
    /// Warnings go to standard error.
    pub fn train(features: &Features, flags: &[&str]) -> Result<Self, Error> {
        Self::fit(features, flags, &mut ())
    }

    /// As [`Model::train`], on any data and with an observer. It may run on any thread.
    pub fn fit(data: &Data, flags: &[&str], observer: &mut dyn Observer) -> Result<Self, Error> {
        let Keywords { flags, hardware } = parse_arguments(flags).map_err(Error)?;
        let request = Request { flags, ..Request::default() };
        let fitted = pipeline::fit(&data.0, &request, hardware, &mut Relay(observer));
        fitted.map(|fitted| Self(fitted.outcome.model, hardware.device)).map_err(Error)
    }

    /// The same model, which from now on runs on `device`.
    #[must_use]
    pub fn on(self, device: Device) -> Self {
        let device = match device {
            Device::Auto => DeviceChoice::Auto,
            Device::Cpu => DeviceChoice::Cpu,
            Device::Cuda(ordinal) => DeviceChoice::Cuda(ordinal),
        };
        Self(self.0, DeviceFlags { device, ..self.1 })
    }

    /// Reads a run folder or a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let model = model::Model::load(path.as_ref()).map_err(Error)?;
        Ok(Self(model, DeviceFlags::default()))
    }

    /// Writes a model file, which every `engine` command takes in place of a run folder.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.0.save(path.as_ref()).map_err(Error)
    }

    /// The names of the classes or labels; their numbers, if the training file had none.
    pub fn class_names(&self) -> Vec<String> {
        self.0.output_names()
    }

    /// The named concepts, and then the unsupervised ones.
    pub fn concept_names(&self) -> Vec<String> {
        self.0.unit_names()
    }

    /// One prediction for each row, in order. The file needs no labels. Warnings go to standard error.
    pub fn predict(&self, features: &Features) -> Result<Vec<Prediction>, Error> {
        self.predict_data(features, &mut ())
    }

    /// As [`Model::predict`], on any data and with an observer.
    pub fn predict_data(
        &self,
        data: &Data,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Prediction>, Error> {
        self.apply(data, Purpose::Answers, observer, |data, device, warn| {
            warn_of_far_rows(&self.0, data, &(0..data.rows()).collect::<Vec<_>>(), warn);
            let mut all = Vec::with_capacity(data.rows());
            predict(&self.0, device, data, |_, row| {
                let Answer { best, probabilities, .. } =
                    Answer::new(row.logits, self.0.spec.task.multilabel);
                all.push(Prediction { class: best, probabilities, concepts: row.concepts.into() });
                Ok(())
            })?;
            Ok(all)
        })
    }

    /// The scores, as `engine eval --json` gives them.
    pub fn evaluate(
        &self,
        data: &Data,
        split: Split,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Scores, observer, |data, device, warn| {
            let rows = Rows::choose(&self.0, data, split.into(), warn)?.required(data)?;
            Ok(to_value(&evaluate(&self.0, device, data, &[rows])?[0])?)
        })
    }

    /// Why a row gets its prediction, as `engine explain --json` gives it. Each correction is a
    /// concept's name and the value to give it.
    pub fn explain(
        &self,
        data: &Data,
        row: usize,
        corrections: &[(&str, f32)],
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        let correction =
            |&(concept, value): &(&str, f32)| Correction { concept: concept.into(), value };
        let corrections = corrections.iter().map(correction).collect();
        let question = Question { row, corrections, ..Question::default() };
        self.apply(data, Purpose::OneRow, observer, |data, device, warn| {
            let explanation =
                Explanation::of(&mut Reasoner::new(&self.0, device, data)?, &question)?;
            warn_of_far_rows(&self.0, data, &[row], warn);
            Ok(to_value(explanation)?)
        })
    }

    /// Whether the model really decides by its named concepts, as `engine audit --json` gives it.
    pub fn audit(
        &self,
        data: &Data,
        split: Split,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Scores, observer, |data, device, warn| {
            let rows = Rows::choose(&self.0, data, split.into(), warn)?.required(data)?;
            Ok(to_value(Audit::run(&mut Reasoner::new(&self.0, device, data)?, &rows)?)?)
        })
    }

    /// Runs `work` on the data as the model reads it, with a device and somewhere to send warnings.
    fn apply<T>(
        &self,
        data: &Data,
        purpose: Purpose,
        observer: &mut dyn Observer,
        work: impl FnOnce(&Dataset, &dyn plan::Device, &mut dyn FnMut(String)) -> anyhow::Result<T>,
    ) -> Result<T, Error> {
        let warn = &mut |text: String| observer.warning(&text);
        let result = align(&self.0, &data.0, warn).and_then(|aligned| {
            work(&aligned, &*self.1.open(purpose.work(&self.0, &aligned), warn)?, warn)
        });
        data.0.check_unchanged().and(result).map_err(Error)
    }
}

/// Passes on those of training's events that the public API promises.
struct Relay<'a>(&'a mut dyn Observer);

impl train::Observer for Relay<'_> {
    fn observe(&mut self, event: train::Event) {
        match event {
            train::Event::Warning(text) => self.0.warning(&text),
            train::Event::Steps { done, total } => self.0.progress(done, total),
            _ => {}
        }
    }

    fn cancelled(&mut self) -> bool {
        self.0.cancelled()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.0.spec.settings).finish()
    }
}
