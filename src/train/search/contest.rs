//! One job's search: what to try next, and which of those that were tried to take.

use super::Searched;
use super::bench::{Entry, Losses, Tried};
use super::candidates::{AXES, Axis, MOST_ROW_VISITS, black_boxes, opacity};
use super::record::{BlackBox, Candidate, Search, changes};
use crate::metrics::mean;
use crate::model::{Network, ROW_VISITS};
use crate::settings::Flags;
use crate::train::survey::FEWEST_HELD_OUT;
use crate::train::{Job, Outline};
use anyhow::Result;
use std::collections::BTreeMap;

/// Work is counted in the seconds that one core is expected to take for [`ROW_VISITS`] rows. A job
/// of less than this is light, and is always searched. Any other is searched only while a black
/// box is ahead of it.
const LIGHT: f64 = 0.4;
/// Beside a heavy job, the black boxes get this share of its work, and a candidate this multiple.
const BLACK_BOX_SHARE: f64 = 0.5;
const MOST_WORK: f64 = 8.0;
/// Losses within this share of each other are level, however many rows tell them apart.
const LEVEL: f64 = 0.025;

pub(super) struct Contest<'a> {
    /// With the settings of the recipe.
    start: Job<'a>,
    work: f64,
    searches: bool,
    /// How many rounds have begun. The first is for the recipe and the black boxes.
    rounds: usize,
    /// Each candidate's changes to the recipe. Those at the end may still be on the bench.
    changes: Vec<Flags>,
    tried: Vec<Tried<'a>>,
    boxes: Vec<Tried<'a>>,
    /// Whether the caller can use the black boxes and the history of the first training.
    is_for_a_run: bool,
}

fn work_of(job: &Job) -> f64 {
    let visits = job.spec.settings.epochs * job.splits.train.len();
    Outline::of(job).work.seconds_on_cpu(1) * ROW_VISITS as f64 / visits as f64
}

/// By how much the first rows' losses exceed the second's on average, and the standard error of
/// that. Rows of one group are not independent, so they count as one.
fn excess(first: &[f64], second: &[f64], groups: &[u64]) -> (f64, f64) {
    let differences = || first.iter().zip(second).map(|(a, b)| a - b);
    let (excess, mut by_group) = (mean(differences()).unwrap_or(0.0), BTreeMap::<_, f64>::new());
    differences()
        .zip(groups)
        .for_each(|(own, group)| *by_group.entry(group).or_default() += own - excess);
    (excess, by_group.values().map(|sum| sum * sum).sum::<f64>().sqrt() / first.len() as f64)
}

fn average(losses: &[f64]) -> f64 {
    mean(losses.iter().copied()).unwrap_or(f64::INFINITY)
}

fn is_level(own: &[f64], best: &[f64], groups: &[u64]) -> bool {
    let (excess, error) = excess(own, best, groups);
    excess <= error.max(LEVEL * average(best))
}

/// The place of the lowest loss, and its losses.
fn lowest<'t>(all: &'t [Tried], of: fn(&Losses) -> &[f64]) -> Option<(usize, &'t Losses)> {
    let judged =
        all.iter().enumerate().filter_map(|(place, tried)| Some((place, tried.losses.as_ref()?)));
    judged.min_by(|a, b| average(of(a.1)).total_cmp(&average(of(b.1))))
}

impl<'a> Contest<'a> {
    pub fn new(job: Job<'a>, is_for_a_run: bool) -> Result<Self> {
        let searches = job.spec.settings.search && job.held_out_rows().len() >= FEWEST_HELD_OUT;
        // What is saved is the choice, so that a config file or a resumed run does not search again.
        let start = job.with_flags(Flags { search: Some(false), ..job.flags.clone() })?;
        let (changes, tried, boxes) = Default::default();
        Ok(Self {
            work: work_of(&start),
            start,
            searches,
            rounds: 0,
            changes,
            tried,
            boxes,
            is_for_a_run,
        })
    }

    /// What is to be tried in the next round, which may be nothing. `None` once it has ended.
    pub fn next_round(&mut self) -> Option<Vec<Entry<'a>>> {
        self.rounds += 1;
        if self.rounds == 1 {
            return Some(self.first_round());
        }
        let axis = *AXES.get(self.rounds - 2).filter(|_| self.searches)?;
        let (best, _) = lowest(&self.tried, |own| &own.total)?;
        let is_behind = self
            .black_box(best)
            .is_some_and(|(own, other)| !is_level(&own.task, &other.task, &own.groups));
        if self.work > LIGHT && !is_behind {
            return None;
        }
        let starts = match axis {
            // What was best without room may only have been making up for the lack of it.
            Axis::Room => vec![0, best],
            Axis::Leaning => vec![self.choice()?],
            _ => vec![best],
        };
        let changes_from = |start: usize| {
            let earlier = &self.changes[start];
            let changes = self.candidate(earlier).map(|job| axis.changes(&job, is_behind));
            changes.unwrap_or_default().into_iter().map(|change| change.or(earlier))
        };
        let mut entries = Vec::<Entry>::new();
        for change in Vec::from_iter(starts.into_iter().flat_map(changes_from)) {
            // One that contradicts a flag is no candidate, and one that a flag undoes has been tried.
            let Ok(entry) = self.candidate(&change).and_then(|job| self.entry(job)) else {
                continue;
            };
            let others =
                self.tried.iter().map(|own| &own.job).chain(entries.iter().map(|own| &own.job));
            let is_new =
                others.into_iter().all(|other| other.spec.settings != entry.job.spec.settings);
            if is_new && work_of(&entry.job) <= MOST_WORK * self.work.max(LIGHT) {
                self.changes.push(change);
                entries.push(entry);
            }
        }
        Some(entries)
    }

    fn first_round(&mut self) -> Vec<Entry<'a>> {
        let has_folds = self.start.spec.settings.inner_folds > 0;
        let Some(mut first) =
            self.entry(self.start.clone()).ok().filter(|_| self.searches || has_folds)
        else {
            return Vec::new();
        };
        self.changes.push(Flags::default());
        let is_whole = first.job.spec.settings == self.start.spec.settings;
        first.may_be_the_run = self.is_for_a_run && is_whole && !has_folds;
        let (mut entries, mut spent) = (vec![first], 0.0);
        let has_rival =
            self.searches && (self.is_for_a_run || Network::new(&self.start.spec).has_bottleneck());
        for flags in black_boxes(&self.start).into_iter().filter(|_| has_rival) {
            let Ok(entry) = self.start.with_flags(flags).and_then(|job| self.entry(job)) else {
                continue;
            };
            spent += work_of(&entry.job);
            if self.work <= LIGHT || entries.len() == 1 || spent <= BLACK_BOX_SHARE * self.work {
                entries.push(entry);
            }
        }
        entries
    }

    /// A flag that was given is never changed.
    fn candidate(&self, change: &Flags) -> Result<Job<'a>> {
        self.start.with_flags(self.start.flags.or(change))
    }

    /// On many rows a candidate gets fewer epochs than its run would, so the search stops growing.
    fn entry(&self, mut job: Job<'a>) -> Result<Entry<'a>> {
        let epochs = MOST_ROW_VISITS.div_ceil(job.splits.train.len());
        if epochs < job.spec.settings.epochs && job.spec.settings.inner_folds == 0 {
            job = job.with_flags(Flags { epochs: Some(epochs), ..job.flags.clone() })?;
        }
        Ok(Entry { job, is_light: self.work <= LIGHT, may_be_the_run: false })
    }

    /// Takes the results of the entries of the last round.
    pub fn record(&mut self, results: impl Iterator<Item = Tried<'a>>) {
        for tried in results {
            if self.tried.len() < self.changes.len() { &mut self.tried } else { &mut self.boxes }
                .push(tried);
        }
    }

    /// The losses of a candidate, and of the best black box.
    fn black_box(&self, candidate: usize) -> Option<(&Losses, &Losses)> {
        let (own, (_, other)) =
            (self.tried[candidate].losses.as_ref()?, lowest(&self.boxes, |own| &own.task)?);
        (own.task.len() == other.task.len()).then_some((own, other))
    }

    /// Of those that are level with the best, the easiest to read.
    fn choice(&self) -> Option<usize> {
        let (_, best) = lowest(&self.tried, |own| &own.total)?;
        let judged = self
            .tried
            .iter()
            .enumerate()
            .filter_map(|(place, own)| Some((place, &own.job, own.losses.as_ref()?)));
        let level = judged.filter(|(.., own)| is_level(&own.total, &best.total, &best.groups));
        let ranks = level.map(|(place, job, own)| (opacity(job), average(&own.total), place));
        ranks.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|rank| rank.2)
    }

    pub fn finish(mut self) -> Result<Searched<'a>> {
        let Some(chosen) = self.choice() else {
            return Ok(Searched { job: self.start, search: None, trained: None });
        };
        let mut job = self.candidate(&self.changes[chosen])?;
        let search = self.searches.then(|| self.summary(chosen)).transpose()?;
        let Tried { job: tried, trained, .. } = self.tried.swap_remove(chosen);
        let trained = trained.filter(|_| tried.spec.settings == job.spec.settings);
        job.folds = tried.folds;
        Ok(Searched { job, search, trained })
    }

    fn summary(&self, chosen: usize) -> Result<Search> {
        let recipe = &self.start.spec.settings;
        let candidate = |(place, (change, tried)): (usize, (&Flags, &Tried))| {
            Ok(Candidate {
                settings: changes(&self.candidate(change)?.spec.settings, recipe),
                loss: tried.losses.as_ref().map(|own| average(&own.total)),
                chosen: place == chosen,
            })
        };
        let best_box =
            lowest(&self.boxes, |own| &own.task).map(|(place, _)| &self.boxes[place].job);
        let black_box = self.black_box(chosen).zip(best_box).map(|((own, other), job)| BlackBox {
            layers: 1 + usize::from(job.spec.settings.adapter > 0),
            metric: job.spec.task.metric(),
            rows: own.task.len(),
            score: other.score,
            loss: average(&other.task),
            model_score: own.score,
            model_loss: average(&own.task),
            standard_error: excess(&own.task, &other.task, &own.groups).1,
        });
        let search = self
            .changes
            .iter()
            .zip(&self.tried)
            .enumerate()
            .map(candidate)
            .collect::<Result<_>>()?;
        Ok(Search { search, black_box })
    }
}
