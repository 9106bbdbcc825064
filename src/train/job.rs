//! What to train, and on which rows.

use super::Origin;
use super::fitness::{check_scores, labelled_concepts, unvaried_concepts};
use super::judging::Judge;
use super::survey::{FEWEST_HELD_OUT, Survey, categorical_groups, concept_support};
use crate::data::lookup::find_class;
use crate::data::{Dataset, Encoding, Split, Splits};
use crate::error::usage;
use crate::inference::{align, check_labels};
use crate::model::{Problem, SeenRows, Spec, ignored_flags, resolve};
use crate::settings::Flags;
use crate::task::Task;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::sync::Arc;

/// Fewer validation rows than this judge too roughly, and folds of the training rows join them.
const MANY_HELD_OUT: usize = 800;
const INNER_FOLDS: usize = 3;

#[derive(Clone)]
pub struct Job<'a> {
    pub data: Dataset<'a>,
    pub splits: Splits,
    pub spec: Spec,
    pub(super) origin: Origin,
    /// What the flags and the starting weights gave cause for.
    pub(super) cautions: Vec<String>,
    /// The flags, with what the origin and the split have settled.
    pub(super) flags: Flags,
    pub(super) problem: Problem,
    /// The data's concepts that may be named.
    pub(super) nameable: Vec<usize>,
    /// The data's concepts whose training labels are all the same.
    pub(super) constant: Vec<usize>,
    pub(super) survey: Arc<Survey>,
    /// The models of its inner folds, once they are trained.
    pub(super) folds: Vec<Judge>,
}

impl<'a> Job<'a> {
    /// With weights that the seed decides.
    pub fn new(data: &Dataset<'a>, flags: &Flags) -> Result<Self> {
        Self::from_origin(data, flags, Origin::default())
    }

    pub fn from_origin(data: &Dataset<'a>, given: &Flags, mut origin: Origin) -> Result<Self> {
        let (mut cautions, mut flags) = (Vec::new(), origin.complete(given, data.named()));
        let data = read(data, &flags, &mut origin, &mut cautions)?;
        let (seed, path) = (flags.seed.unwrap_or(0), data.path().display().to_string());
        let mut splits = divide(&data, seed, origin.inheritance.rows.as_ref(), &mut cautions);
        if origin.weights.is_some() {
            // Their θ is not blank.
            flags.steady_theta = Some(0.0);
        }
        let usual_folds =
            if origin.weights.is_none() { inner_folds(&data, &splits, &flags) } else { 0 };
        if *flags.inner_folds.get_or_insert(usual_folds) == 1 {
            usage!("--inner-folds is 0 for the validation rows alone, or else 2 or more");
        }
        if flags.calibrates() && flags.inner_folds == Some(0) {
            data.hold_out_for_calibration(&mut splits, seed);
        }
        let (rows, train_rows) = (&splits.train, splits.train.len());
        ensure!(
            train_rows >= 2,
            "training needs two rows whose `split` is 0, and {path} has {train_rows}"
        );
        ensure!(
            rows.iter().any(|&row| data.has_label(row)),
            "none of the training rows of {path} has a label"
        );

        check_scores(&data, rows)?;

        // Weights that exist already have their encoding, their scales and their settings.
        match origin.is_fresh() {
            true => origin.inheritance.encoding = Encoding::fit(&data, rows)?,
            false => flags.search = Some(false),
        }
        let scales = origin.inheritance.scales.clone().unwrap_or_else(|| data.scales_for(rows));
        let data =
            data.with_encoding(origin.inheritance.encoding.as_ref())?.with_scales(&scales)?;
        let [unlabelled, constant] = unvaried_concepts(&data, rows);
        let nameable = labelled_concepts(&data, &unlabelled, &flags, &mut cautions);
        let problem = Problem {
            train_rows,
            features: data.width(),
            concepts: nameable.len(),
            concept_support: concept_support(&data, rows),
            task: origin.inheritance.task.clone().unwrap_or_else(|| fitted_task(&data, rows)),
        };
        let (spec, survey) =
            (Spec::new(resolve(&flags, &problem)?, &problem), Survey::of(rows).into());
        let model = &spec.settings.model;
        let ignored =
            ignored_flags(&Flags { search: None, ..given.clone() }, &spec.settings).into_iter();
        cautions.extend(
            ignored.map(|flag| format!("{flag} does not apply to {model}, and is ignored")),
        );
        let mut job = Self {
            data,
            splits,
            spec,
            origin,
            cautions,
            flags,
            problem,
            nameable,
            constant,
            survey,
            folds: Vec::new(),
        };
        job.complete_spec();
        job.positive_class()?;
        Ok(job)
    }

    /// Adds what the data and the origin say of the concepts.
    fn complete_spec(&mut self) {
        let Self { data, spec, origin, nameable, constant, .. } = self;
        spec.file_concepts = data.named();
        spec.concept_columns.iter_mut().for_each(|column| *column = nameable[*column]);
        let fits = |columns: &&Vec<usize>| {
            columns.len() == spec.named() && columns.iter().all(|&column| column < data.named())
        };
        if let Some(columns) = origin.inheritance.concept_columns.as_ref().filter(fits) {
            spec.concept_columns = columns.clone();
        }
        spec.scales = data.concept_scales().into();
        let is_constant = |&concept: &usize| constant.contains(&spec.concept_columns[concept]);
        spec.inert = (0..spec.named()).filter(is_constant).collect();
        if origin.inheritance.rows.is_some() {
            // The starting weights have learned the others from other rows.
            spec.inert.retain(|concept| origin.inheritance.inert.contains(concept));
        }
        if spec.settings.categorical {
            spec.groups = categorical_groups(data, spec, &self.splits.train);
        }
    }

    /// The job on the same rows that `flags` make, in place of its own.
    pub(super) fn with_flags(&self, flags: Flags) -> Result<Self> {
        let spec = Spec::new(resolve(&flags, &self.problem)?, &self.problem);
        let mut job = Self { spec, flags, folds: Vec::new(), ..self.clone() };
        job.complete_spec();
        Ok(job)
    }

    /// Of two classes, the one of `--positive`, or else the rarer among the training rows.
    pub(super) fn positive_class(&self) -> Result<Option<usize>> {
        let (task, typed) = (&self.spec.task, &self.spec.settings.positive);
        match (task.has_positive_class(), typed.is_empty()) {
            (false, true) => Ok(None),
            (false, false) => usage!("--positive is for two classes, and the data has {task}"),
            (true, false) => {
                let names = self.data.class_names().map_or(vec!["0".into(), "1".into()], Vec::from);
                find_class(typed, &names).context("in --positive").map(Some)
            }
            (true, true) => {
                let counts = self.data.class_counts(self.splits.train.iter().copied());
                Ok(Some(usize::from(counts[1] <= counts[0])))
            }
        }
    }

    /// Lets each of `jobs` use what an earlier one finds out about the same rows.
    pub fn share_surveys(jobs: &mut [Self]) {
        let rows = |job: &Self| (job.data.path().to_owned(), job.data.fingerprint());
        for later in 1..jobs.len() {
            let (earlier, [job, ..]) = jobs.split_at_mut(later) else { continue };
            let is_alike = |other: &&Self| {
                let are_fresh = job.origin.is_fresh() && other.origin.is_fresh();
                are_fresh && job.splits == other.splits && rows(job) == rows(other)
            };
            if let Some(other) = earlier.iter().find(is_alike) {
                job.survey = other.survey.clone();
            }
        }
    }

    /// Whether the two are known to make the same of each row, given the same settings.
    pub(super) fn shares_survey(&self, other: &Job) -> bool {
        Arc::ptr_eq(&self.survey, &other.survey)
    }
}

/// The data with the task of the flags, as any starting model reads it.
fn read<'a>(
    data: &Dataset<'a>,
    flags: &Flags,
    origin: &mut Origin,
    cautions: &mut Vec<String>,
) -> Result<Dataset<'a>> {
    let path = data.path().display();
    let mut read = data.with_task(flags.task.unwrap_or_default())?;
    if let (Some(model), Some(weights)) = (&origin.model, &origin.weights) {
        let aligned = align(model, &read, &mut |text| cautions.push(text)).and_then(|data| {
            check_labels(model, &data)?;
            let all: Vec<_> = (0..data.rows()).collect();
            ensure!(data.strangers(&all).is_empty(), "{path} has a class that the model lacks");
            Ok(data)
        });
        read = aligned.with_context(|| format!("cannot start from {}", weights.display()))?;
        if let Some(rows) = origin.inheritance.rows.as_mut().filter(|rows| rows.is_elsewhere()) {
            // The training file itself says which part each row had.
            *rows = match rows.fingerprint == Some(read.fingerprint()) {
                true => SeenRows::of(&read, &model.own_splits(&read), None),
                false => SeenRows::unknown(),
            };
        }
    }
    let task = read.task().with_context(|| format!("{path} has no `labels` to train on"))?;
    ensure!(
        origin.inheritance.task.iter().all(|own| own == task),
        "the run began with other labels than those of {path}"
    );
    if let Some(names) =
        read.class_names().filter(|_| read.task() != data.task() && !read.has_numbered_classes())
    {
        cautions.push(format!(
            "the grades are taken in the order of the class names, {}; for another, pack with --class-names",
            names.join(" < ")
        ));
    }
    if origin.inheritance.ignores_groups && read.has_groups() {
        read = read.without_groups();
        cautions.push(
            "this run began without regard to `groups`, and goes on without them: \
             a group may be in several splits, which flatters the scores"
                .into(),
        );
    }
    Ok(read)
}

fn fitted_task(data: &Dataset, rows: &[usize]) -> Task {
    let task = data.task().expect("the data has labels");
    let targets = |&row: &usize| {
        let mut targets = vec![0.0; task.classes];
        data.targets_into(row, &mut targets);
        targets
    };
    task.fitted(&mut rows.iter().map(targets)).unwrap_or(task.clone())
}

/// Where no flag says. Data without validation rows can spare a tenth of many training rows.
fn inner_folds(data: &Dataset, splits: &Splits, flags: &Flags) -> usize {
    let [train, val] = [&splits.train, &splits.val].map(|rows| data.labelled(rows));
    let spare = if val.is_empty() { train.len() / 10 } else { val.len() };
    let groups: HashSet<_> = train.iter().chain(&val).map(|&row| data.group(row)).collect();
    let has_use = flags.preset.is_none() && (flags.calibrates() || flags.searches());
    let can_fold = groups.len() >= INNER_FOLDS && train.len() + val.len() >= FEWEST_HELD_OUT;
    if has_use && can_fold && spare < MANY_HELD_OUT { INNER_FOLDS } else { 0 }
}

/// The data's split. Where the seed draws it, a row keeps the part that it had for the starting
/// weights, so that another seed cannot move a training row into the test rows.
fn divide(
    data: &Dataset,
    seed: u64,
    earlier: Option<&SeenRows>,
    cautions: &mut Vec<String>,
) -> Splits {
    let drawn = data.split(seed);
    let Some(earlier) = earlier else { return drawn };
    if earlier.incomplete {
        cautions.push(
            "the weights of --init do not record the rows that they were trained on, so any of \
             those that are held out here will flatter the scores"
                .into(),
        );
    }
    if data.has_split() {
        return drawn;
    }
    let mut parts = earlier.parts(data);
    for split in Split::ALL {
        for &row in drawn.rows(split) {
            parts[row].get_or_insert(split);
        }
    }
    Splits::of(&parts.into_iter().flatten().collect::<Vec<_>>())
}
