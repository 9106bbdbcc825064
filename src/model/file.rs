//! A trained model, and `model.safetensors`.

use super::{Network, Spec, TensorFile, Weights};
use crate::data::{Dataset, MAX_CLASSES, MAX_CONCEPTS, MAX_WIDTH};
use crate::settings::{Flags, Problem, arguments_of};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::Path;

pub const MODEL_FILE: &str = "model.safetensors";
const FORMAT_VERSION: u32 = 1;

/// Its weights read raw features, however it was trained.
#[derive(Clone, Debug)]
pub struct Model {
    pub spec: Spec,
    pub weights: Weights,
    /// As the training file gave them.
    pub class_names: Option<Vec<String>>,
    /// Of all the training file's concepts, used or not.
    pub concept_names: Option<Vec<String>>,
}

impl Model {
    pub fn class_name(&self, class: usize) -> String {
        self.class_names.as_ref().map_or_else(|| class.to_string(), |names| names[class].clone())
    }

    /// The name of unit `concept` of `c`.
    pub fn concept_name(&self, concept: usize) -> String {
        match (self.spec.concept_columns.get(concept), &self.concept_names) {
            (Some(&column), Some(names)) => names[column].clone(),
            (Some(column), None) => format!("concept_{column}"),
            (None, _) => format!("unsupervised_{}", concept - self.spec.named()),
        }
    }

    pub fn output_names(&self) -> Vec<String> {
        (0..self.spec.outputs()).map(|class| self.class_name(class)).collect()
    }

    /// Of every unit of `c`.
    pub fn unit_names(&self) -> Vec<String> {
        (0..self.spec.concepts()).map(|concept| self.concept_name(concept)).collect()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut metadata = BTreeMap::from([
            ("format_version".into(), FORMAT_VERSION.to_string()),
            ("settings".into(), serde_json::to_string(&self.spec.settings)?),
            ("data".into(), serde_json::to_string(&self.spec)?),
        ]);
        for (key, names) in
            [("class_names", &self.class_names), ("concept_names", &self.concept_names)]
        {
            if let Some(names) = names {
                metadata.insert(key.into(), serde_json::to_string(names)?);
            }
        }
        let parameters = Network::new(&self.spec).parameters;
        let tensors: Vec<_> = parameters.iter().map(|p| (p.name(), p.dimensions.clone())).collect();
        TensorFile::write(path, metadata, &tensors, |name| Ok(&self.weights[name]))
    }

    /// `run` is a run folder or a model file.
    pub fn load(run: &Path) -> Result<Self> {
        let path = Self::path_in(run);
        TensorFile::open(&path)
            .and_then(|file| Self::read(&file))
            .with_context(|| format!("cannot read the model {}", path.display()))
    }

    /// Whether `path` is a folder, or a file that says it is a model.
    pub fn is_at(path: &Path) -> bool {
        let says_so = |file: TensorFile| {
            matches!(file.json::<serde_json::Value>("settings"), Ok(Some(_)))
                && matches!(file.json::<u32>("format_version"), Ok(Some(_)))
        };
        path.is_dir() || TensorFile::open(path).is_ok_and(says_so)
    }

    pub fn path_in(run: &Path) -> std::path::PathBuf {
        if run.is_dir() { run.join(MODEL_FILE) } else { run.into() }
    }

    fn read(file: &TensorFile) -> Result<Self> {
        let version: u32 = file.json("format_version")?.context(
            "it was not written by `engine train`; bare weights serve only `train --init`",
        )?;
        ensure!(version <= FORMAT_VERSION, "its format is version {version}: update the engine");
        let mut data: serde_json::Map<_, _> =
            file.json("data")?.context("its metadata lacks `data`")?;
        data.insert(
            "settings".into(),
            file.json("settings")?.context("its metadata lacks `settings`")?,
        );
        let spec: Spec = serde_json::from_value(data.into()).context("its metadata is damaged")?;
        let mut model = Self {
            spec,
            weights: Weights::new(),
            class_names: file.json("class_names")?,
            concept_names: file.json("concept_names")?,
        };
        // Not a usage error, as the same fault in a flag would be.
        model
            .check_metadata()
            .map_err(|error| anyhow::anyhow!("its metadata is damaged: {error}"))?;
        model.weights = file.weights(&Network::new(&model.spec))?;
        Ok(model)
    }

    /// Holds the settings to the rules that flags obey, and the sizes to each other.
    fn check_metadata(&self) -> Result<()> {
        let Spec { settings, features, task, file_concepts, concept_columns } = &self.spec;
        let sizes = (1..=MAX_WIDTH).contains(features)
            && (1..=MAX_CLASSES).contains(&task.outputs)
            && *file_concepts <= MAX_CONCEPTS
            && concept_columns.len() == settings.named
            && concept_columns.iter().all(|column| column < file_concepts)
            && self.class_names.as_ref().is_none_or(|names| names.len() == task.outputs)
            && self.concept_names.as_ref().is_none_or(|names| names.len() == *file_concepts);
        ensure!(sizes, "its sizes and names disagree");
        let problem =
            Problem { train_rows: 2, features: *features, concepts: *file_concepts, task: *task };
        let again =
            Flags::parse(&arguments_of(&toml::Table::try_from(settings)?)?)?.resolve(problem)?;
        let shape = |s: &crate::settings::Settings| (s.named, s.unsupervised, s.winners);
        ensure!(shape(&again) == shape(settings), "its concepts do not suit a {}", settings.model);
        Ok(())
    }

    /// Refuses a file whose features or concepts are not the ones that the model knows.
    pub fn check_features(&self, file: &Dataset) -> Result<()> {
        let (path, spec) = (file.path().display(), &self.spec);
        let (width, concepts) = (file.width(), file.named());
        ensure!(
            width == spec.features,
            "the model reads {} features a row, and {path} has {width}",
            spec.features
        );
        if spec.named() == 0 || concepts == 0 {
            return Ok(());
        }
        let trained_on = spec.file_concepts;
        ensure!(
            concepts == trained_on,
            "the model was trained with {trained_on} concepts, and {path} has {concepts}"
        );
        same_names("concept", &self.concept_names, file.concept_names(), file.path())
    }

    /// Refuses a file whose labels cannot be scored against the model's outputs.
    pub fn check_labels(&self, file: &Dataset) -> Result<()> {
        let (path, own) = (file.path().display(), self.spec.task);
        let task =
            file.task().with_context(|| format!("{path} has no `labels` to score against"))?;
        // Without names, a file cannot say that it has classes beyond its largest label.
        let fewer = !task.multilabel && file.class_names().is_none() && task.outputs < own.outputs;
        if task.multilabel != own.multilabel || (task.outputs != own.outputs && !fewer) {
            let kind = |multilabel| if multilabel { "labels for each row" } else { "classes" };
            let (ours, theirs) = (kind(own.multilabel), kind(task.multilabel));
            bail!("the model has {} {ours}, and {path} has {} {theirs}", own.outputs, task.outputs);
        }
        same_names("class", &self.class_names, file.class_names(), file.path())
    }
}

fn same_names(
    what: &str,
    ours: &Option<Vec<String>>,
    theirs: Option<&[String]>,
    path: &Path,
) -> Result<()> {
    let pairs = ours.iter().flatten().zip(theirs.unwrap_or_default());
    match pairs.enumerate().find(|(_, (ours, theirs))| ours != theirs) {
        Some((index, (ours, theirs))) => {
            bail!("{what} {index} is {ours:?} in the model, and {theirs:?} in {}", path.display())
        }
        None => Ok(()),
    }
}
