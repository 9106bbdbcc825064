//! One HTML page that needs nothing beside it.

mod charts;
mod gallery;
mod pictures;
mod samples;
mod survey;

use crate::explain::{Audit, CROP_UNKNOWN, Finding, MAPS_NEEDED, Photos, SHADE};
use crate::inference::{Reasoner, Rows, Selection, evaluate, warn_of_far_rows};
use crate::model::Model;
use crate::train::Epoch;
use anyhow::{Result, ensure};
use askama::Template;
use charts::Chart;
use gallery::{ClassSummary, ConceptCard};
use pictures::Pictures;
use serde_json::json;
use std::path::Path;
use survey::Survey;

pub struct Request<'a> {
    pub title: String,
    /// The rows to describe. A file without labels is described whole.
    pub split: Selection,
    pub images: Option<&'a Path>,
    pub history: &'a [Epoch],
}

pub struct Report {
    pub html: String,
    pub warnings: Vec<String>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    summary: String,
    audit: Option<&'a Audit>,
    /// What was done, the score as text, and as a percentage.
    ablations: Vec<(&'static str, String, f64)>,
    metrics: Vec<(&'static str, String)>,
    interventions: Vec<Chart>,
    training: Vec<Chart>,
    classes: Vec<ClassSummary>,
    concepts: Vec<ConceptCard>,
    shows_maps: bool,
    warnings: &'a [String],
    settings: String,
    /// JSON for the script.
    data: String,
}

impl Page<'_> {
    const STYLE: &'static str = include_str!("page.css");
    const SCRIPT: &'static str = include_str!("page.js");
}

pub fn render(reasoner: &mut Reasoner, request: &Request) -> Result<Report> {
    let (model, file, split) = (reasoner.model, reasoner.file, request.split);
    let photos = request.images.map(|folder| Photos::new(folder, file)).transpose()?;
    let mut warnings = Vec::new();
    let mut warn = |text| warnings.push(text);
    let all: Vec<_> = (0..file.rows()).collect();
    let (rows, audit, scores) = if all.iter().any(|&row| file.has_label(row)) {
        let rows = Rows::choose(model, file, split, &mut warn)?.required(file)?;
        let scores = evaluate(model, reasoner.device, file, std::slice::from_ref(&rows))?.remove(0);
        let audit = Audit::run(reasoner, &rows)?;
        (rows.scored, Some(audit), scores)
    } else {
        warn_of_far_rows(model, file, &all, &mut warn);
        (all, None, None)
    };
    let survey = Survey::of(reasoner, &rows, photos.as_ref())?;
    if let Some((photos, folder)) = photos.as_ref().zip(request.images) {
        let (found, folder) = (survey.candidates.len(), folder.display());
        let example = file.ids().map_or("", |ids| &ids[rows[0]]);
        ensure!(
            found > 0,
            "none of these rows has its image under {folder}: the first id is {example:?}"
        );
        let partly = format!(
            "only {found} of {} rows have a photograph, so the examples come from those",
            rows.len()
        );
        warnings.extend((found < rows.len()).then_some(partly));
        match file.map_size() {
            None => warnings.push(MAPS_NEEDED.into()),
            Some(_) => warnings.extend(photos.crop.is_none().then(|| CROP_UNKNOWN.into())),
        }
    }

    let shows_maps = photos.is_some() && file.map_size().is_some();
    let mut pictures = Pictures::new(photos);
    let samples = samples::gather(reasoner, &survey, &mut pictures)?;
    let concepts = gallery::concepts(reasoner, &survey.profiles, &mut pictures)?;
    warnings.append(&mut pictures.failures);
    let data = json!({
        "classes": model.output_names(),
        "concepts": model.unit_names(),
        "named": model.spec.named(),
        "multilabel": model.spec.task.multilabel,
        "mapSize": file.map_size(),
        "shade": SHADE,
        "photos": pictures.by_row,
        "samples": samples,
    });
    let ablations = audit.iter().flat_map(|audit| {
        let scores = &audit.verdict.scores;
        let lines = scores.lines(&model.spec).into_iter();
        lines.map(|(name, score)| (name, scores.metric.show(score), 100.0 * score))
    });
    let described = match audit {
        Some(_) => Rows::describe(rows.len(), split),
        None => format!("{} unlabelled rows", rows.len()),
    };
    file.check_unchanged()?;
    let file_name = file.path().file_name().unwrap_or_default().to_string_lossy();
    let page = Page {
        title: &request.title,
        summary: format!("{}, on {described} of {file_name}", describe(model)),
        audit: audit.as_ref(),
        ablations: ablations.collect(),
        metrics: scores.map(|scores| scores.lines()).unwrap_or_default(),
        interventions: audit.as_ref().map(charts::interventions).transpose()?.unwrap_or_default(),
        training: charts::training(request.history, model.spec.task.multilabel)?,
        classes: gallery::classes(model, &survey.profiles),
        concepts,
        shows_maps,
        warnings: &warnings,
        settings: toml::to_string(&model.spec.settings)?,
        // So that no name can close the script element.
        data: data.to_string().replace('<', "\\u003c"),
    };
    Ok(Report { html: page.render()?, warnings })
}

fn describe(model: &Model) -> String {
    let settings = &model.spec.settings;
    format!(
        "{} with {} named and {} unsupervised concepts",
        settings.model, settings.named, settings.unsupervised
    )
}

/// The class of the verdict's box.
fn tone(finding: &Finding) -> &'static str {
    match finding {
        Finding::Used => "good",
        Finding::Bypassed | Finding::Leaky | Finding::Unlearned => "bad",
        Finding::Weak | Finding::Unclear | Finding::Unnamed => "unsure",
    }
}
