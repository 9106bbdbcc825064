//! The choices that the default recipe leaves to the validation rows, where trying is cheap.

use super::{Diverged, Event, Job, Observer, Outline, Trained, stacks, train_stack};
use crate::cpu;
use crate::data::EMBEDDING_WIDTH;
use crate::host::threads;
use crate::inference::NotFinite;
use crate::metrics::mean;
use crate::model::{Network, Summary, two_digits};
use crate::plan::Dtype;
use crate::settings::Flags;
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Beyond these, more runs are no longer cheap. Wide features are also mostly those of a backbone,
/// which has done an adapter's work already.
const MOST_FEATURES: usize = EMBEDDING_WIDTH - 1;
const MOST_PAIRS: usize = 2048;
const MOST_PARAMETERS: usize = 150_000;
const MOST_STEPS: usize = 7000;
const MOST_ROW_VISITS: usize = 500_000;
/// Of validation rows.
const FEWEST_ROWS: usize = 50;
/// Of training rows.
const MANY_ROWS: usize = 2000;

struct Alternative {
    name: &'static str,
    flags: Flags,
    /// The lead over the recipe that it needs, in standard errors.
    lead: f64,
}

fn alternatives(job: &Job, given: &Flags) -> Vec<Alternative> {
    let settings = &job.spec.settings;
    let decay = |times: f64| Some(two_digits(settings.weight_decay * times));
    // With few rows, or few of a rare class, the unsupervised concepts can fit noise.
    let simpler = Alternative {
        name: "more weight decay",
        flags: Flags { weight_decay: decay(4.0), ..Flags::default() },
        lead: 0.5,
    };
    // Columns often make a concept only together, in a way that no single layer can follow. Two
    // layers learn more slowly, and with few rows they fit noise, so then they need a clear lead.
    let deeper = Alternative {
        name: "an adapter",
        flags: Flags {
            adapter: Some(64),
            epochs: Some(3 * settings.epochs),
            lr: Some(0.01),
            weight_decay: decay(0.1),
            ..Flags::default()
        },
        lead: if job.splits.train.len() < MANY_ROWS { 1.5 } else { 0.5 },
    };
    let simpler = given.weight_decay.is_none().then_some(simpler);
    let deeper = (given.adapter.is_none() && !settings.erase).then_some(deeper);
    simpler.into_iter().chain(deeper).collect()
}

fn may_search(job: &Job, given: &Flags) -> bool {
    let (spec, settings) = (&job.spec, &job.spec.settings);
    // Whoever sets the length of a run expects it to take that long.
    let is_open = given.preset.is_none() && given.epochs.is_none() && job.origin.is_fresh();
    let is_cheap = spec.features <= MOST_FEATURES
        && spec.concepts() * spec.outputs() <= MOST_PAIRS
        && Summary::of(spec).parameters <= MOST_PARAMETERS
        && settings.epochs * job.splits.train.len() <= MOST_ROW_VISITS
        && settings.epochs * job.splits.train.len().div_ceil(settings.batch_size) <= MOST_STEPS;
    // A linear baseline with an adapter would no longer be what its name says.
    is_open
        && is_cheap
        && Network::new(spec).has_bottleneck()
        && job.calibration_rows().len() >= FEWEST_ROWS
}

/// `job`, or an alternative to it with a lower log-loss on the validation rows. `given` are the
/// flags that it was made from, which no alternative changes.
pub fn search<'a>(
    job: Job<'a>,
    given: &Flags,
    threads: usize,
    observer: &mut dyn Observer,
) -> Result<Job<'a>> {
    // Only this thread may ask the observer, so it waits while others train.
    let (stop, (sender, receiver)) = (&AtomicBool::new(false), mpsc::channel());
    let Searched { job, note, .. } = std::thread::scope(|scope| {
        scope.spawn(move || {
            sender.send(search_all(vec![(job, given)], threads, &|| stop.load(Relaxed)))
        });
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) => stop.fetch_or(observer.cancelled(), Relaxed),
                ended => break ended.expect("the search does not panic"),
            };
        }
    })?
    .remove(0);
    note.into_iter().for_each(|note| observer.observe(Event::Note(note)));
    Ok(job)
}

/// A job after its search.
pub struct Searched<'a> {
    pub job: Job<'a>,
    /// What was tried, if anything was.
    pub note: Option<String>,
    /// What the job gave when it was tried, on the CPU in f32.
    pub trained: Option<Trained>,
}

/// A candidate's training, and the loss of each validation row.
type Tried = (Trained, Vec<f64>);

/// [`search`] for many jobs, whose candidates all train in stacks.
pub fn search_all<'a>(
    jobs: Vec<(Job<'a>, &Flags)>,
    threads: usize,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<Vec<Searched<'a>>> {
    let mut contests = Vec::new();
    for (job, given) in jobs {
        let mut rivals = Vec::new();
        let is_open = may_search(&job, given);
        for alternative in alternatives(&job, given).into_iter().filter(|_| is_open) {
            let mut rival = Job::new(&job.data, &given.or(&alternative.flags))?;
            rival.share_survey(&job);
            rivals.push((alternative, rival));
        }
        contests.push((job, rivals));
    }
    let contested = contests.iter().filter(|(_, rivals)| !rivals.is_empty());
    let candidates: Vec<_> = contested
        .flat_map(|(job, rivals)| [job].into_iter().chain(rivals.iter().map(|(_, rival)| rival)))
        .collect();
    let mut tried = try_all(&candidates, threads, cancelled)?.into_iter();
    let decide = |(job, rivals): (Job<'a>, Vec<_>)| match rivals.is_empty() {
        true => Searched { job, note: None, trained: None },
        false => choose(job, rivals, &mut tried),
    };
    Ok(contests.into_iter().map(decide).collect())
}

/// A candidate that diverges has an infinite loss.
fn try_all(
    candidates: &[&Job],
    threads: usize,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<Vec<Tried>> {
    // Steps this small gain little from a card, and this way every device makes the same choice.
    let device = &*cpu::open(Some(1))?;
    let outlines: Vec<_> = candidates.iter().map(|job| Outline::of(job)).collect();
    let try_stack = |stack: Vec<usize>| -> Result<Vec<(usize, Tried)>> {
        let jobs: Vec<_> = stack.iter().map(|&place| candidates[place]).collect();
        let trained = train_stack(&jobs, device, Dtype::F32, cancelled)?;
        let judge = |(place, trained): (usize, Trained)| {
            let job = candidates[place];
            let weights = trained.weights.clone().map_err(Into::into);
            let model = weights.and_then(|weights| job.calibrated(weights, device));
            let losses = match model.and_then(|model| job.outcomes(&model, device)) {
                Err(error) if error.is::<Diverged>() || error.is::<NotFinite>() => {
                    vec![f64::INFINITY; job.calibration_rows().len()]
                }
                outcomes => outcomes?.losses(job.spec.task),
            };
            Ok((place, (trained, losses)))
        };
        stack.into_iter().zip(trained).map(judge).collect()
    };
    let mut all = BTreeMap::new();
    for found in threads::map(stacks(&outlines, device.stack_bytes()), threads, try_stack) {
        all.extend(found?);
    }
    Ok(all.into_values().collect())
}

/// `tried` gives the results of `job`, and then those of each rival.
fn choose<'a>(
    job: Job<'a>,
    rivals: Vec<(Alternative, Job<'a>)>,
    tried: &mut impl Iterator<Item = Tried>,
) -> Searched<'a> {
    let average = |values: &[f64]| mean(values.iter().copied()).expect("there are rows");
    let (trained, own) = tried.next().expect("each candidate was tried");
    let mut losses = format!("{:.3} as it is", average(&own));
    let (mut best, mut best_gain) = (("the recipe as it is", job, trained), 0.0);
    for ((Alternative { name, lead, .. }, rival), (trained, theirs)) in
        rivals.into_iter().zip(tried)
    {
        losses += &format!(", {:.3} with {name}", average(&theirs));
        let gains: Vec<_> = own.iter().zip(&theirs).map(|(own, theirs)| own - theirs).collect();
        let gain = average(&gains);
        let squares: Vec<_> = gains.iter().map(|each| (each - gain).powi(2)).collect();
        if gain > f64::max(best_gain, lead * (average(&squares) / gains.len() as f64).sqrt()) {
            (best, best_gain) = ((name, rival, trained), gain);
        }
    }
    let (name, job, trained) = best;
    let note = format!("Search: chose {name}; the validation log-loss is {losses}");
    Searched { job, note: Some(note), trained: Some(trained) }
}
