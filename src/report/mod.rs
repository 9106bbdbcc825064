//! One HTML page that needs nothing beside it. The verdict and the modeller's section are written
//! here; the page's script, under `page/script`, draws the rest from data that the page holds.

mod by_column;
mod charts;
mod entries;
mod examples;
mod exhibits;
mod expert;
mod fit;
mod grades;
mod leanings;
mod modeller;
mod packing;
mod previews;
mod survey;
mod verdict;

use crate::data::Dataset;
use crate::explain::{Asker, Audit, CROP_UNKNOWN, MAPS_NEEDED, Photos, SHADE, Verdict};
use crate::inference::{Applied, Selection, align};
use crate::metrics::Metric;
use crate::task::USUAL_COVERAGE;
use crate::train::Epoch;
use anyhow::{Result, ensure};
use askama::Template;
use entries::Checks;
use indicatif::HumanCount;
use modeller::Modeller;
use previews::Previews;
use serde_json::json;
use std::path::Path;
use survey::{Survey, Yardsticks};
use verdict::PlainVerdict;

pub struct Request<'a> {
    pub title: String,
    /// The rows to describe. A file without labels is described whole.
    pub split: Selection,
    pub images: Option<&'a Path>,
    pub history: &'a [Epoch],
    /// A sentence or two on what training chose, and what the explanations cost beside a black box.
    pub search: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    subtitle: String,
    /// What the outputs are called.
    outputs: &'static str,
    verdict: PlainVerdict,
    search: Option<&'a str>,
    cautions: Vec<String>,
    modeller: Modeller<'a>,
    /// JSON for the script.
    data: String,
}

macro_rules! joined {
    ($folder:literal, $extension:literal, $($name:literal)*) => {
        concat!($(include_str!(concat!($folder, $name, $extension))),*)
    };
}

impl Page<'_> {
    const STYLE: &'static str = joined!("page/style/", ".css", "base" "cards" "example");
    /// Each file uses only those before it.
    const SCRIPT: &'static str = joined!("page/script/", ".js",
        "dom" "tasks" "words" "grades" "router" "lists" "rows" "plots" "leanings" "classes" "estimates"
        "concepts" "concept" "summary" "decision" "examples" "answer" "question" "columns" "choices"
        "controls" "reasons" "reason_list" "example" "main"
    );
}

/// The page's HTML.
pub fn render(applied: Applied, request: &Request, warn: &mut dyn FnMut(String)) -> Result<String> {
    let Applied { model, file, .. } = applied.explainable()?;
    let photos = request.images.map(|folder| Photos::new(folder, file)).transpose()?;
    let mut warnings = Vec::new();
    let limits = model.provenance.thresholds.as_ref().and_then(|own| own.limits(USUAL_COVERAGE));
    let promising = Applied { coverage: limits.as_ref().map(|_| USUAL_COVERAGE), ..applied };
    let (rows, checks) = check(promising, request.split, &mut |text| warnings.push(text))?;
    let (audit, scores) = checks.as_ref().map(|(audit, scores)| (audit, scores)).unzip();
    let has_errors = model.spec.task.metric() == Metric::Rmse;
    let typical_error = scores.filter(|_| has_errors).and_then(|scores| scores.task.headline());
    let yardsticks = Yardsticks { limits: limits.as_deref(), typical_error };
    let survey = Survey::of(applied, &rows, photos.as_ref(), yardsticks)?;
    let mut modeller = Modeller::new(model, audit, scores, request.history)?;
    if let Some((photos, folder)) = photos.as_ref().zip(request.images) {
        warnings.extend(missing_photos(file, folder, &rows, survey.candidates.len())?);
        match file.map_size() {
            None => modeller.warnings.push(MAPS_NEEDED.into()),
            Some(_) => modeller.warnings.extend(photos.crop.is_none().then(|| CROP_UNKNOWN.into())),
        }
    }

    let mut previews = Previews::new(model, file, photos);
    let summary = model.provenance.training.as_ref();
    let asker = summary.map(|summary| Asker::new(model, summary));
    let examples = examples::gather(applied, &survey.candidates, asker.as_ref(), &mut previews)?;
    let [of_outputs, of_concepts] = exhibits::gather(applied, &survey, &mut previews)?;
    modeller.warnings.append(&mut previews.failures);
    let labelled_by = file.metadata("concepts_labelled_by");
    modeller.model_labelled = labelled_by.is_some();
    let data = json!({
        "kind": model.spec.task.words()[1],
        "task": model.spec.task,
        "classNames": model.output_names(),
        "named": model.spec.named(),
        "labelledBy": labelled_by,
        "labelsFollowClass": audit.is_some_and(|audit| audit.labels_follow_class),
        "scored": scores.is_some(),
        "rowCount": rows.len(),
        "wrongRows": survey.wrong,
        "calibration": scores.and_then(grades::calibration),
        "fit": scores.and_then(|scores| fit::of(&survey.pairs, scores)),
        "promise": limits.as_ref().map(|limits| expert::promise(model, limits, &survey, scores)),
        "usual": summary.map(|summary| packing::packed(&summary.concepts)),
        "whatIf": expert::what_if(model),
        "outputs": entries::outputs(model, &survey, scores, of_outputs),
        "leastSure": scores.and_then(grades::least_sure_answer),
        "concepts": entries::concepts(model, &survey, checks.as_ref(), of_concepts),
        "topics": entries::topics(model, asker.as_ref(), checks.as_ref()),
        "examples": examples,
        "rows": previews.rows,
        "rowsAreCut": previews.is_cut,
        "columns": previews.columns,
        "width": file.columns(),
        "mapSize": file.map_size(),
        "shade": SHADE,
    });

    let mut cautions: Vec<_> = audit.iter().flat_map(|a| verdict::cautions(&a.verdict)).collect();
    if let Some(audit) = audit.filter(|_| request.split == Selection::Test) {
        let validation = applied.any_rows(Selection::Val, &mut drop)?;
        if !validation.scored.is_empty() {
            cautions
                .extend(verdict::disagreement(&audit.verdict, &Verdict::on(applied, &validation)?));
        }
    }
    cautions.extend(summary.is_none().then(|| expert::OLDER_MODEL.into()));
    cautions.extend(labelled_by.map(|labeller| {
        format!(
            "the concepts are model-labelled, by {labeller}. The page measures agreement with \
             that model, which can itself be wrong"
        )
    }));
    // The caller heard these when it aligned the data, but the reader did not.
    align(model, file, &mut |text| cautions.push(text))?;
    cautions.extend(warnings.iter().cloned());
    warnings.into_iter().chain(modeller.warnings.iter().cloned()).for_each(warn);
    file.check_unchanged()?;
    let labels =
        if labelled_by.is_some() { "another model's labels" } else { "the recorded values" };
    let page = Page {
        title: &request.title,
        subtitle: subtitle(file, rows.len(), scores.map(|_| request.split)),
        outputs: model.spec.task.words()[1],
        verdict: audit.zip(scores).map_or_else(PlainVerdict::unchecked, |(audit, scores)| {
            PlainVerdict::of(&audit.verdict, scores, survey.leanings.named_share(), labels)
        }),
        search: request.search,
        cautions,
        modeller,
        // So that no name can close the script element.
        data: data.to_string().replace('<', "\\u003c"),
    };
    Ok(page.render()?)
}

/// The rows to describe, and how the model does on them if they have labels.
fn check(
    applied: Applied,
    split: Selection,
    warn: &mut dyn FnMut(String),
) -> Result<(Vec<usize>, Option<Checks>)> {
    let all: Vec<_> = (0..applied.file.rows()).collect();
    if applied.file.labelled(&all).is_empty() {
        applied.warn_of_unusual_rows(&all, warn);
        return Ok((all, None));
    }
    let rows = applied.rows(split, warn)?;
    let checks = (Audit::run(applied, &rows)?, applied.evaluate(&rows)?);
    Ok((rows.scored, Some(checks)))
}

/// A warning if some of `rows` have no photograph, and an error if all lack one.
fn missing_photos(
    file: &Dataset,
    folder: &Path,
    rows: &[usize],
    found: usize,
) -> Result<Option<String>> {
    let (folder, example) = (folder.display(), file.ids().map_or("", |ids| &ids[rows[0]]));
    ensure!(
        found > 0,
        "none of these rows has its image under {folder}: the first id is {example:?}"
    );
    Ok((found < rows.len()).then(|| {
        format!(
            "only {found} of {} rows have a photograph, so the examples come from those",
            rows.len()
        )
    }))
}

/// `split` is `None` for rows without labels.
fn subtitle(file: &Dataset, rows: usize, split: Option<Selection>) -> String {
    let kind = match split {
        None => "unlabelled ",
        Some(Selection::All) => "",
        Some(Selection::Train) => "training ",
        Some(Selection::Val) => "validation ",
        Some(Selection::Test) => "test ",
    };
    let name = file.path().file_name().unwrap_or_default().to_string_lossy();
    format!("How the model does on {} {kind}rows of {name}", HumanCount(rows as u64))
}
