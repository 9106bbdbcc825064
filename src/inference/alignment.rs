//! Whether data is what a model was trained for, and the order in which to read its columns.

use crate::data::{Dataset, listed};
use crate::metrics::Metric;
use crate::model::{Model, group_of};
use crate::writing::text::distinct;
use anyhow::{Context, Result, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// The data with its features, concepts and classes in the model's order. It refuses data that cannot be what the model
/// knows, and `warn` hears of data that may not be.
pub fn align<'a>(
    model: &Model,
    data: &Dataset<'a>,
    warn: &mut dyn FnMut(String),
) -> Result<Dataset<'a>> {
    let (provenance, path) = (&model.provenance, data.path().display());
    let aligned = match (&provenance.feature_names, data.feature_names()) {
        (Some(ours), Some(theirs)) if ours != theirs => by_name(ours, theirs, data, warn)?,
        (None, Some(theirs))
            if theirs.len() == model.columns() && is_numbering(theirs, theirs.len()) =>
        {
            by_name(
                &Vec::from_iter((0..theirs.len()).map(|column| column.to_string())),
                theirs,
                data,
                warn,
            )?
        }
        _ => data.clone(),
    };
    let aligned = match (&model.concept_names, aligned.concept_names()) {
        (Some(ours), Some(theirs))
            if ours != theirs && aligned.named() > 0 && model.spec.named() > 0 =>
        {
            concepts_by_name(ours, theirs, &aligned, warn)?
        }
        _ => aligned.clone(),
    };
    check_features(model, &aligned)?;
    let mut aligned = aligned.with_encoding(provenance.encoding.as_ref())?;
    if aligned.named() == model.spec.file_concepts {
        aligned = aligned.with_scales(&model.spec.scales)?;
    }
    let aligned = aligned.with_task(model.spec.task.name()).unwrap_or(aligned);
    let aligned = match output_places(model, &aligned) {
        Some(places) => {
            aligned.with_outputs(&model.spec.task, model.class_names.as_deref(), places)
        }
        // Labels that do not suit the model are an error only where they are needed.
        None => aligned,
    };
    if let Some((ours, theirs)) = provenance.backbone.as_ref().zip(backbone_of(data))
        && *ours != theirs
    {
        warn(format!(
            "the model was trained on features of {ours:?}, and {path} has those of {theirs:?}"
        ));
    } else if let Some(summary) = &provenance.features
        && provenance.rows.fingerprint != Some(aligned.fingerprint())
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

/// Whether each name is a number below `count`.
fn is_numbering(names: &[String], count: usize) -> bool {
    names.iter().all(|name| name.parse().is_ok_and(|number: usize| number < count))
}

/// The place of each of `wanted` among `offered`: as they are spelled, or else in any letter case.
fn places_by_name(wanted: &[String], offered: &[String]) -> Vec<Option<usize>> {
    let places_by = |key: fn(&String) -> String| -> Vec<Option<usize>> {
        let places: HashMap<_, _> =
            distinct(offered.iter().map(key)).into_iter().zip(0..).collect();
        distinct(wanted.iter().map(key)).iter().map(|name| places.get(name).copied()).collect()
    };
    let exact = places_by(String::clone);
    if exact.contains(&None) { places_by(|name| name.trim().to_lowercase()) } else { exact }
}

/// For each of the data's classes or labels, the model's output for it. `None` if none has one.
fn output_places(model: &Model, data: &Dataset) -> Option<Vec<Option<usize>>> {
    let (own, task) = (&model.spec.task, data.task()?);
    let places = match (&model.class_names, data.class_names()) {
        _ if task.name() != own.name() => return None,
        _ if !own.has_classes() => vec![Some(0)],
        (Some(ours), Some(theirs)) => places_by_name(theirs, ours),
        // A model without names calls its outputs by their numbers.
        (None, Some(theirs)) if is_numbering(theirs, own.classes) => {
            places_by_name(theirs, &model.output_names())
        }
        (None, Some(_)) => (task == own).then(|| (0..own.classes).map(Some).collect())?,
        // A class has a number of its own, but a column of a matrix has only its place.
        (_, None) if task != own && data.has_label_matrix() => return None,
        (_, None) => {
            (0..task.classes).map(|class| (class < own.classes).then_some(class)).collect()
        }
    };
    places.iter().any(Option::is_some).then_some(places)
}

fn by_name<'a>(
    ours: &[String],
    theirs: &[String],
    data: &Dataset<'a>,
    warn: &mut dyn FnMut(String),
) -> Result<Dataset<'a>> {
    let places = places_by_name(ours, theirs);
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

/// A few new rows seldom have every value of a group, so one that is missing beside its siblings is
/// off. Any other missing concept is unknown.
fn concepts_by_name<'a>(
    ours: &[String],
    theirs: &[String],
    data: &Dataset<'a>,
    warn: &mut dyn FnMut(String),
) -> Result<Dataset<'a>> {
    let (places, path) = (places_by_name(ours, theirs), data.path().display());
    let group = |name: &String| group_of(name).map(|(group, _)| group.to_lowercase());
    let sibling = |name: &String| {
        group(name)
            .and_then(|own| theirs.iter().position(|other| group(other).as_ref() == Some(&own)))
    };
    let sources: Vec<_> =
        ours.iter().zip(&places).map(|(name, place)| place.ok_or_else(|| sibling(name))).collect();
    let lacked = |is_named: fn(&Result<usize, Option<usize>>) -> bool| -> Vec<_> {
        let lacked = ours.iter().zip(&sources).filter(|(_, source)| is_named(source));
        lacked.map(|(name, _)| name.clone()).collect()
    };
    if let Some(column) = (0..theirs.len()).find(|&column| !places.contains(&Some(column))) {
        let instead =
            listed("concept is", "concepts are", "missing from it", lacked(Result::is_err));
        let instead = instead.map(|text| format!(", and {text}")).unwrap_or_default();
        bail!("{path} has the concept {:?}, which the model lacks{instead}", theirs[column]);
    }
    let problem = format!("missing from {path}, and so unknown");
    listed("concept is", "concepts are", &problem, lacked(|source| *source == Err(None)))
        .into_iter()
        .for_each(warn);
    data.with_concepts(ours, |stored, concept| match sources[concept] {
        Ok(column) => stored[column],
        Err(Some(sibling)) if stored[sibling] >= 0.0 => 0.0,
        Err(_) => f32::NAN,
    })
}

/// Refuses data whose features or concepts are not the ones that the model knows.
fn check_features(model: &Model, data: &Dataset) -> Result<()> {
    let (path, spec) = (data.path().display(), &model.spec);
    let (width, concepts) = (data.columns(), data.named());
    let own = model.columns();
    ensure!(width == own, "the model reads {own} features a row, and {path} has {width}");
    if spec.named() == 0 || concepts == 0 {
        return Ok(());
    }
    let trained_on = spec.file_concepts;
    ensure!(
        concepts == trained_on,
        "the model was trained with {trained_on} concepts, and {path} has {concepts}"
    );
    Ok(())
}

/// Refuses aligned data whose labels cannot be scored against the model's outputs.
pub fn check_labels(model: &Model, data: &Dataset) -> Result<()> {
    let (path, own) = (data.path().display(), &model.spec.task);
    let task = data.task().with_context(|| format!("{path} has no `labels` to score against"))?;
    ensure!(task.name() == own.name(), "the model has {own}, and {path} has {task}");
    same_classes(&model.class_names, data.class_names(), data.path())?;
    ensure!(task == own, "the model has {own}, and {path} has {task}");
    // Without its place among the others, such a row's error cannot be measured.
    if own.metric() == Metric::Rmse
        && let Some(&row) = data.strangers(&Vec::from_iter(0..data.rows())).first()
    {
        let (row, known) = (data.row_name(row), model.output_names().join(", "));
        bail!("in {path}, {row} has another grade than the model's, which are {known}");
    }
    Ok(())
}

fn same_classes(ours: &Option<Vec<String>>, theirs: Option<&[String]>, path: &Path) -> Result<()> {
    let pairs = ours.iter().flatten().zip(theirs.unwrap_or_default());
    match pairs.enumerate().find(|(_, (ours, theirs))| ours != theirs) {
        Some((index, (ours, theirs))) => {
            bail!("class {index} is {ours:?} in the model, and {theirs:?} in {}", path.display())
        }
        None => Ok(()),
    }
}
