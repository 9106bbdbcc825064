//! The public API. Everything here is kept working in every later release.

use crate::data::{self, Dataset};
use crate::hardware::{DeviceFlags, Precision};
use crate::inference::{Answer, predict};
use crate::model;
use crate::settings::Flags;
use crate::train::Job;
use std::fmt;
use std::path::Path;

/// Any failure. Its text names the cause.
pub struct Error(anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// A checked feature file, read in place.
#[derive(Debug)]
pub struct Features(Dataset<'static>);

impl Features {
    /// Maps a file made by `engine pack`, `extract.py` or safetensors. It must not change while open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Dataset::open(path.as_ref()).map(Self).map_err(Error)
    }

    /// The synthetic data that `engine train` uses when it is given none.
    pub fn demo() -> Self {
        Self(data::synthetic::demo(0))
    }

    /// The number of rows, in all splits.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }
}

/// A trained model. It trains and predicts on a GPU if there is one, and otherwise on all cores.
#[derive(Clone)]
pub struct Model(model::Model);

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
    /// a run's `settings.toml` lists and `--preset`: for example `["--epochs", "10"]`.
    pub fn train(features: &Features, flags: &[&str]) -> Result<Self, Error> {
        let train = || {
            let job = Job::new(&features.0, &Flags::parse(flags)?)?;
            let device = DeviceFlags::default().open(&mut drop)?;
            job.fit(&*device, Precision::Auto.choose(&*device, &job.spec.settings, &mut drop)?)
        };
        train().map(Self).map_err(Error)
    }

    /// Reads a run folder or a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        model::Model::load(path.as_ref()).map(Self).map_err(Error)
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

    /// One prediction for each row, in order. The file needs no labels.
    pub fn predict(&self, features: &Features) -> Result<Vec<Prediction>, Error> {
        let device = DeviceFlags::default().open(&mut drop).map_err(Error)?;
        let mut all = Vec::with_capacity(features.rows());
        let result = predict(&self.0, &*device, &features.0, |_, row| {
            let Answer { best, probabilities, .. } =
                Answer::new(row.logits, self.0.spec.task.multilabel);
            all.push(Prediction { class: best, probabilities, concepts: row.concepts.into() });
            Ok(())
        });
        result.map(|()| all).map_err(Error)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.0.spec.settings).finish()
    }
}
