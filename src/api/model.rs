//! The model that the public API gives.

use super::{Data, Error, Features, Observer, Split};
use crate::data::{Holding, check_destination};
use crate::explain::Audit;
use crate::hardware::{DeviceChoice, DeviceFlags};
use crate::inference::{Applied, Opened, Purpose};
use crate::pipeline::{self, Keywords, Request};
use crate::settings::parse_arguments;
use crate::train::{Epoch, Search, read_history, read_search};
use crate::writing::atomic;
use crate::{export, model, report, train};
use anyhow::anyhow;
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A trained model, and where it runs. A clone shares its weights.
#[derive(Clone)]
pub struct Model {
    trained: Arc<model::Model>,
    /// Or why they could not be read.
    epochs: Arc<Result<Vec<Epoch>, String>>,
    search: Option<Arc<Search>>,
    flags: DeviceFlags,
    pub(super) coverage: Option<f64>,
}

/// What [`Model::report`] needs beside the rows. Start from the default.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Page<'a> {
    pub title: &'a str,
    /// The folder that the rows' ids are paths in, for photographs.
    pub images: Option<&'a Path>,
    /// Where to save it.
    pub path: Option<&'a Path>,
}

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
        let Keywords { flags, hardware } = parse_arguments(flags)?;
        let (request, mut relay) =
            (Request { flags, ..Request::default() }, Relay(observer, Vec::new()));
        let fitted = pipeline::fit(&data.0, &request, hardware, &mut relay)?;
        let (trained, search) = (fitted.outcome.model.into(), fitted.search.map(Arc::new));
        Ok(Self {
            trained,
            search,
            epochs: Ok(relay.1).into(),
            flags: hardware.device,
            coverage: None,
        })
    }

    /// The same model, which from now on runs on `device`.
    #[must_use]
    pub fn on(self, device: Device) -> Self {
        let device = match device {
            Device::Auto => DeviceChoice::Auto,
            Device::Cpu => DeviceChoice::Cpu,
            Device::Cuda(ordinal) => DeviceChoice::Cuda(ordinal),
        };
        Self { flags: DeviceFlags { device, ..self.flags }, ..self }
    }

    /// The same model, which from now on runs as `--device` and `--threads` say.
    pub fn with_flags(self, flags: &[&str]) -> Result<Self, Error> {
        Ok(Self { flags: parse_arguments(flags)?, ..self })
    }

    /// The same model, whose predictions and scores from now on say what remains possible if the
    /// truth is to be among that in this share of the rows.
    #[must_use]
    pub fn covering(self, coverage: f64) -> Self {
        Self { coverage: Some(coverage), ..self }
    }

    /// Reads a run folder or a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let trained = model::Model::load(path.as_ref())?.into();
        let epochs = read_history(path.as_ref()).map_err(|error| format!("{error:#}")).into();
        let search = read_search(path.as_ref()).map(Arc::new);
        Ok(Self { trained, epochs, search, flags: DeviceFlags::default(), coverage: None })
    }

    /// Writes a model file, which every `engine` command takes in place of a run folder.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        check_destination(path.as_ref(), Some(Holding::Model))?;
        Ok(self.trained.save(path.as_ref())?)
    }

    /// Writes ONNX, as `engine export` does.
    pub fn export(&self, path: impl AsRef<Path>, extras: export::Extras) -> Result<(), Error> {
        check_destination(path.as_ref(), None)?;
        Ok(atomic::write(path.as_ref(), export::to_onnx(&self.trained, extras)?.file)?)
    }

    /// The lines of its run's `metrics.jsonl`; none for a model that was loaded without its folder.
    pub fn history(&self) -> Result<Value, Error> {
        Ok(as_json((*self.epochs).as_ref().map_err(|cause| anyhow!("{cause}"))?)?)
    }

    /// The keys `search` and `black_box` of `engine train --json`; null for a model that did not
    /// search, or was loaded without its folder.
    pub fn search(&self) -> Value {
        json!(self.search.as_deref())
    }

    /// What the Python package keeps of a model.
    #[doc(hidden)]
    pub fn describe(&self) -> Value {
        let model::Model { spec, provenance, class_names, concept_names, .. } = &*self.trained;
        json!({
            "settings": spec.settings,
            "spec": spec,
            "search": self.search(),
            "task": spec.task.name(),
            "columns": self.trained.columns(),
            "encoding": provenance.encoding,
            "feature_names": provenance.feature_names,
            "class_names": class_names,
            "concept_names": concept_names,
            "label_type": provenance.label_type,
            "outputs": self.class_names(),
            "units": self.concept_names(),
        })
    }

    /// The names of the classes or labels; their numbers, if the training file had none.
    pub fn class_names(&self) -> Vec<String> {
        self.trained.output_names()
    }

    /// The named concepts, and then the unsupervised ones.
    pub fn concept_names(&self) -> Vec<String> {
        self.trained.unit_names()
    }

    /// The scores, as `engine eval --json` gives them.
    pub fn evaluate(
        &self,
        data: &Data,
        split: Split,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Scores, observer, |applied, warn| {
            applied.warn_of_pooled_classes(warn);
            as_json(applied.evaluate(&applied.rows(split.into(), warn)?)?)
        })
    }

    /// Whether the model really decides by its named concepts, as `engine audit --json` gives it.
    pub fn audit(
        &self,
        data: &Data,
        split: Split,
        observer: &mut dyn Observer,
    ) -> Result<Value, Error> {
        self.apply(data, Purpose::Scores, observer, |applied, warn| {
            as_json(Audit::run(applied, &applied.rows(split.into(), warn)?)?)
        })
    }

    /// The HTML of `engine report`.
    pub fn report(
        &self,
        data: &Data,
        split: Split,
        page: Page,
        observer: &mut dyn Observer,
    ) -> Result<String, Error> {
        let (Page { title, images, path }, history) =
            (page, self.epochs.as_deref().unwrap_or_default());
        let search = self.search.as_ref().map(|search| search.in_plain_words());
        let request = report::Request {
            title: title.into(),
            split: split.into(),
            images,
            history,
            search: search.as_deref(),
        };
        self.apply(data, Purpose::Scores, observer, |applied, warn| {
            path.map(|path| check_destination(path, None)).transpose()?;
            let html = report::render(applied, &request, warn)?;
            path.map(|path| atomic::write(path, &html)).transpose()?;
            Ok(html)
        })
    }

    pub(super) fn open<'a>(
        &'a self,
        data: &Data<'a>,
        purpose: Purpose,
        observer: &mut dyn Observer,
    ) -> Result<Opened<'a>, Error> {
        Ok(Opened::new(&self.trained, &data.0, (purpose, self.flags), &mut |text| {
            observer.warning(&text)
        })?)
    }

    pub(super) fn apply<T>(
        &self,
        data: &Data,
        purpose: Purpose,
        observer: &mut dyn Observer,
        work: impl FnOnce(Applied, &mut dyn FnMut(String)) -> anyhow::Result<T>,
    ) -> Result<T, Error> {
        let opened = self.open(data, purpose, observer)?;
        Ok(work(Applied { coverage: self.coverage, ..opened.applied() }, &mut |text| {
            observer.warning(&text)
        })?)
    }
}

/// By way of text, so that an f32 has the digits that the command prints.
pub(super) fn as_json(value: impl Serialize) -> anyhow::Result<Value> {
    Ok(serde_json::to_string(&value)?.parse()?)
}

/// Passes on those of training's events that the public API promises, and keeps the epochs.
struct Relay<'a>(&'a mut dyn Observer, Vec<Epoch>);

impl train::Observer for Relay<'_> {
    fn observe(&mut self, event: train::Event) {
        match event {
            train::Event::Warning(text) => self.0.warning(&text),
            train::Event::Searching { done, total } => self.0.searching(done, total),
            train::Event::Steps { done, total } => self.0.progress(done, total),
            train::Event::Epoch { epoch, .. } => self.1.push(epoch.clone()),
            _ => {}
        }
    }

    fn cancelled(&mut self) -> bool {
        self.0.cancelled()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.trained.spec.settings).finish()
    }
}
