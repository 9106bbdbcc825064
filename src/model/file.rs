//! A trained model, and `model.safetensors`.

use super::defaults::check;
use super::{Network, Provenance, SeenRows, Spec, TensorFile, Topic, Weights, kind_named};
use crate::data::{Dataset, Holding, MAX_CLASSES, MAX_CONCEPTS, MAX_WIDTH, Splits};
use crate::settings::Settings;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;

pub const MODEL_FILE: &str = "model.safetensors";
const FORMAT_VERSION: u32 = 3;

/// Its weights read raw features, however it was trained.
#[derive(Clone, Debug)]
pub struct Model {
    pub spec: Spec,
    pub weights: Weights,
    /// As the training file gave them.
    pub class_names: Option<Vec<String>>,
    /// Of all the training file's concepts, used or not.
    pub concept_names: Option<Vec<String>>,
    pub provenance: Provenance,
}

impl Model {
    pub fn class_name(&self, class: usize) -> String {
        match &self.class_names {
            Some(names) => names[class].clone(),
            None if self.spec.task.has_classes() => class.to_string(),
            None => self.spec.task.words()[0].into(),
        }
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
        (0..self.spec.task.classes).map(|class| self.class_name(class)).collect()
    }

    /// Of every unit of `c`.
    pub fn unit_names(&self) -> Vec<String> {
        (0..self.spec.concepts()).map(|concept| self.concept_name(concept)).collect()
    }

    pub fn topics(&self) -> Vec<Topic> {
        Topic::all(&self.spec, self.concept_names.as_deref())
    }

    /// How many columns its data has.
    pub fn columns(&self) -> usize {
        self.provenance.encoding.as_ref().map_or(self.spec.features, |encoding| encoding.0.len())
    }

    /// The splits that it was trained with, given the data that it was trained on.
    pub fn own_splits(&self, data: &Dataset) -> Splits {
        let Settings { seed, calibrate, inner_folds, .. } = self.spec.settings;
        let mut splits = data.split(seed);
        if calibrate && inner_folds == 0 {
            data.hold_out_for_calibration(&mut splits, seed);
        }
        splits
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let rows = self.provenance.rows.without_lists();
        let provenance = Provenance { rows, ..self.provenance.clone() };
        let mut metadata = BTreeMap::from([
            ("format_version".into(), FORMAT_VERSION.to_string()),
            ("settings".into(), serde_json::to_string(&self.spec.settings)?),
            ("data".into(), serde_json::to_string(&self.spec)?),
            ("provenance".into(), serde_json::to_string(&provenance)?),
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
        let read = TensorFile::open(&path).and_then(|file| Self::read(&file));
        let mut model =
            read.with_context(|| format!("cannot read the model {}", path.display()))?;
        if let Some(rows) = model.provenance.rows.found_beside(&path) {
            model.provenance.rows = rows;
        }
        Ok(model)
    }

    /// Whether `path` is a folder, or a file that says it is a model.
    pub fn is_at(path: &Path) -> bool {
        path.is_dir() || Holding::of(path) == Some(Holding::Model)
    }

    pub fn path_in(run: &Path) -> std::path::PathBuf {
        if run.is_dir() { run.join(MODEL_FILE) } else { run.into() }
    }

    fn read(file: &TensorFile) -> Result<Self> {
        let version: u32 = file.json("format_version")?.context(
            "it was not written by `engine train`; bare weights serve only `train --init`",
        )?;
        ensure!(version <= FORMAT_VERSION, "its format is version {version}: update the engine");
        let spec = Spec {
            settings: file.json("settings")?.context("its metadata lacks `settings`")?,
            ..file.json("data")?.context("its metadata lacks `data`")?
        };
        let mut model = Self {
            spec,
            weights: Weights::new(),
            class_names: file.json("class_names")?,
            concept_names: file.json("concept_names")?,
            // Version 1 recorded nothing of its data, and did not read `groups`.
            provenance: file.json("provenance")?.unwrap_or(Provenance {
                rows: SeenRows::unknown(),
                ignores_groups: true,
                ..Provenance::default()
            }),
        };
        let name = &model.spec.settings.model;
        ensure!(kind_named(name).is_some(), "it is a {name:?} model: update the engine");
        // The same fault in a flag is a usage error, so only its text is passed on.
        model
            .check_metadata()
            .map_err(|error| anyhow::anyhow!("its metadata is damaged: {error}"))?;
        // Version 2 kept each column's exact extremes, which saving it again must not pass on.
        if let Some(summary) = model.provenance.features.as_mut().filter(|_| version < 3) {
            summary.columns = summary.columns.clone().coarse();
        }
        model.weights = file.weights(&Network::new(&model.spec))?;
        Ok(model)
    }

    /// Holds the sizes to each other, and to the kind of model.
    fn check_metadata(&self) -> Result<()> {
        let Spec {
            settings, features, task, file_concepts, concept_columns, scales, groups, ..
        } = &self.spec;
        let Provenance { encoding, thresholds, positive, .. } = &self.provenance;
        let sizes = (1..=MAX_WIDTH).contains(features)
            && (1..=MAX_CLASSES).contains(&task.classes)
            && *file_concepts <= MAX_CONCEPTS
            && concept_columns.len() == settings.named
            && concept_columns.iter().all(|column| column < file_concepts)
            && self.class_names.as_ref().is_none_or(|names| names.len() == task.classes)
            && self.concept_names.as_ref().is_none_or(|names| names.len() == *file_concepts)
            && self
                .provenance
                .feature_names
                .as_ref()
                .is_none_or(|names| names.len() == self.columns())
            && encoding.iter().all(|own| own.is_consistent() && own.width() == *features)
            && [0, *file_concepts].contains(&scales.len())
            && scales.iter().all(|scale| scale.low < scale.high)
            && groups
                .iter()
                .all(|group| group.len() > 1 && group.iter().all(|&d| d < settings.named))
            && thresholds.iter().all(|own| own.cases() == task.cases())
            && positive.is_none_or(|class| class < task.classes)
            && self.provenance.features.as_ref().is_none_or(|summary| summary.fits(*features));
        ensure!(sizes, "its sizes and names disagree");
        let kind = self.spec.kind();
        let buildable = settings.can_build()
            && (kind.takes("named") || settings.named == 0)
            && (kind.takes("unsupervised") || settings.unsupervised == 0);
        ensure!(buildable, "its layers do not suit a {}", kind.name);
        check(settings, kind)?;
        let context = Network::new(&self.spec).context_width();
        let mut summary = self.provenance.training.iter();
        let fits = summary.all(|summary| summary.fits(&self.spec, context, &self.topics()));
        ensure!(fits, "its summary of the training rows has other sizes");
        Ok(())
    }
}
