//! Whether data is what a model was trained for, and the order in which to read its columns.

use crate::data::{Dataset, listed};
use crate::model::Model;
use crate::text::distinct;
use anyhow::{Context, Result, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// The data with its features in the model's order. It refuses data that cannot be what the model
/// knows, and `warn` hears of data that may not be.
pub fn align<'a>(
    model: &Model,
    data: &Dataset<'a>,
    warn: &mut dyn FnMut(String),
) -> Result<Dataset<'a>> {
    let (provenance, path) = (&model.provenance, data.path().display());
    let aligned = match (&provenance.feature_names, data.feature_names()) {
        (Some(ours), Some(theirs)) if ours != theirs => by_name(ours, theirs, data, warn)?,
        _ => data.clone(),
    };
    check_features(model, &aligned)?;
    if let Some((ours, theirs)) = provenance.backbone.as_ref().zip(backbone_of(data))
        && *ours != theirs
    {
        warn(format!(
            "the model was trained on features of {ours:?}, and {path} has those of {theirs:?}"
        ));
    } else if let Some(summary) = &provenance.features
        && provenance.rows.as_ref().and_then(|rows| rows.fingerprint) != Some(aligned.fingerprint())
    {
        summary.drift(&aligned).into_iter().for_each(|text| warn(format!("in {path}, {text}")));
    }
    Ok(aligned)
}

/// What made the features, as extraction records it.
pub fn backbone_of(data: &Dataset) -> Option<String> {
    let record: serde_json::Value = serde_json::from_str(data.metadata("preprocessing")?).ok()?;
    Some(record.get("backbone")?.as_str()?.into())
}

/// Names the rows on which the model would be guessing.
pub fn warn_of_far_rows(
    model: &Model,
    data: &Dataset,
    rows: &[usize],
    warn: &mut dyn FnMut(String),
) {
    let summary = model.provenance.features.iter();
    summary.filter_map(|summary| summary.far_rows(data, rows)).for_each(warn);
}

fn by_name<'a>(
    ours: &[String],
    theirs: &[String],
    data: &Dataset<'a>,
    warn: &mut dyn FnMut(String),
) -> Result<Dataset<'a>> {
    let places_by = |key: fn(&String) -> String| -> Vec<Option<usize>> {
        let places: HashMap<_, _> = distinct(theirs.iter().map(key)).into_iter().zip(0..).collect();
        distinct(ours.iter().map(key)).iter().map(|name| places.get(name).copied()).collect()
    };
    let mut places = places_by(String::clone);
    if places.contains(&None) {
        places = places_by(|name| name.trim().to_lowercase());
    }
    let (path, quoted) = (data.path().display(), |name: &String| format!("{name:?}"));
    if places.iter().all(Option::is_none) && ours.len() == theirs.len() {
        warn(format!(
            "no feature of {path} has a name that the model knows, so they are matched by position: {:?} is taken for {:?}",
            theirs[0], ours[0]
        ));
        return Ok(data.clone());
    }
    let missing = ours.iter().zip(&places).filter(|(_, place)| place.is_none());
    let missing = missing.map(|(name, _)| quoted(name)).collect();
    if let Some(text) =
        listed("feature is", "features are", &format!("missing from {path}"), missing)
    {
        bail!("{text}");
    }
    let columns: Vec<_> = places.into_iter().flatten().collect();
    let used: HashSet<_> = columns.iter().collect();
    let spare = (0..theirs.len()).filter(|column| !used.contains(column));
    let spare = spare.map(|column| quoted(&theirs[column])).collect();
    listed("feature is", "features are", "new to the model, and ignored", spare)
        .into_iter()
        .for_each(warn);
    Ok(data.with_columns(&columns))
}

/// Refuses data whose features or concepts are not the ones that the model knows.
pub fn check_features(model: &Model, data: &Dataset) -> Result<()> {
    let (path, spec) = (data.path().display(), &model.spec);
    let (width, concepts) = (data.width(), data.named());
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
    same_names("concept", &model.concept_names, data.concept_names(), data.path())
}

/// Refuses data whose labels cannot be scored against the model's outputs.
pub fn check_labels(model: &Model, data: &Dataset) -> Result<()> {
    let (path, own) = (data.path().display(), model.spec.task);
    let task = data.task().with_context(|| format!("{path} has no `labels` to score against"))?;
    // Without names, a file cannot say that it has classes beyond its largest label.
    let fewer = !task.multilabel && data.class_names().is_none() && task.outputs < own.outputs;
    if task.multilabel != own.multilabel || (task.outputs != own.outputs && !fewer) {
        let kind = |multilabel| if multilabel { "labels for each row" } else { "classes" };
        let (ours, theirs) = (kind(own.multilabel), kind(task.multilabel));
        bail!("the model has {} {ours}, and {path} has {} {theirs}", own.outputs, task.outputs);
    }
    same_names("class", &model.class_names, data.class_names(), data.path())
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
