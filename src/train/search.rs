//! The choices that the default recipe leaves to the validation rows, where trying is cheap.

use super::calibration::Outcomes;
use super::{Event, Job, Observer, Run, Trainer};
use crate::cpu;
use crate::data::EMBEDDING_WIDTH;
use crate::metrics::mean;
use crate::model::{Network, Summary, two_digits};
use crate::plan::Dtype;
use crate::settings::Flags;
use anyhow::Result;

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
pub fn search<'a>(job: Job<'a>, given: &Flags, observer: &mut dyn Observer) -> Result<Job<'a>> {
    let alternatives = alternatives(&job, given);
    if alternatives.is_empty() || !may_search(&job, given) {
        return Ok(job);
    }
    // Steps this small gain nothing from a card, and this way every device makes the same choice.
    let device = &*cpu::open(Some(1))?;
    let mut losses = |job: &Job| {
        let trainer = Trainer::new(job, device, Dtype::F32)?;
        let outcome = Run::default().train(trainer, &mut Quiet(observer))?;
        anyhow::Ok(Outcomes::of(&outcome.model, job, device)?.losses())
    };
    let average = |values: &[f64]| mean(values.iter().copied()).expect("there are rows");
    let own = losses(&job)?;
    let mut tried = format!("{:.3} as it is", average(&own));
    let (mut best, mut best_gain) = (None, 0.0);
    for Alternative { name, flags, lead } in alternatives {
        let other = Job::new(&job.data, &given.or(&flags))?;
        let theirs = losses(&other)?;
        tried += &format!(", {:.3} with {name}", average(&theirs));
        let gains: Vec<_> = own.iter().zip(&theirs).map(|(own, theirs)| own - theirs).collect();
        let gain = average(&gains);
        let squares: Vec<_> = gains.iter().map(|each| (each - gain).powi(2)).collect();
        if gain > f64::max(best_gain, lead * (average(&squares) / gains.len() as f64).sqrt()) {
            (best, best_gain) = (Some((name, other)), gain);
        }
    }
    let (name, chosen) = best.unwrap_or(("the recipe as it is", job));
    observer
        .observe(Event::Note(format!("Search: chose {name}; the validation log-loss is {tried}")));
    Ok(chosen)
}

/// Hides the progress of a trial, and still lets it be cancelled.
struct Quiet<'a, 'b>(&'a mut (dyn Observer + 'b));

impl Observer for Quiet<'_, '_> {
    fn observe(&mut self, _: Event) {}

    fn cancelled(&mut self) -> bool {
        self.0.cancelled()
    }
}
