//! The choice that the default recipe leaves to the validation rows, where trying is cheap.

use super::calibration::Outcomes;
use super::{Event, Job, Observer, Run, Trainer};
use crate::data::EMBEDDING_WIDTH;
use crate::metrics::mean;
use crate::model::{Network, two_digits};
use crate::plan::{Device, Dtype};
use crate::settings::Flags;
use anyhow::Result;

const ADAPTER_WIDTH: usize = 64;
/// How many times as long a model with an adapter trains.
const LONGER: usize = 3;
/// More steps than this are not cheap, however small each is.
const MOST_STEPS: usize = 20_000;
/// Beyond these sizes two more runs are no longer cheap, and wide features are usually those of a
/// backbone, which has done an adapter's work already.
const MOST_FEATURES: usize = EMBEDDING_WIDTH - 1;
const MOST_PAIRS: usize = 2048;
const FEWEST_ROWS: usize = 50;
/// The lead that an adapter needs, in standard errors, since a model without one is simpler.
const LEAD: f64 = 1.5;

/// `job`, or the same with an adapter if that predicts the validation rows clearly better. Columns
/// of a table often make a concept only together, in a way that no single layer can follow.
pub fn choose_adapter<'a>(
    job: Job<'a>,
    flags: &Flags,
    device: &dyn Device,
    operands: Dtype,
    observer: &mut dyn Observer,
) -> Result<Job<'a>> {
    let spec = &job.spec;
    let is_open = flags.preset.is_none()
        && flags.adapter.is_none()
        && flags.epochs.is_none()
        && !spec.settings.erase
        && job.origin.is_fresh();
    let steps = spec.settings.epochs * job.splits.train.len().div_ceil(spec.settings.batch_size);
    let is_cheap = steps * LONGER <= MOST_STEPS
        && spec.features <= MOST_FEATURES
        && spec.concepts() * spec.outputs() <= MOST_PAIRS;
    // A linear baseline with an adapter would no longer be what its name says.
    let may_adapt = Network::new(spec).has_bottleneck();
    if !(is_open && is_cheap && may_adapt) || job.calibration_rows().len() < FEWEST_ROWS {
        return Ok(job);
    }
    // Two layers learn more slowly than one, and need their weights held back less.
    let deeper = Flags {
        adapter: Some(ADAPTER_WIDTH),
        epochs: Some(spec.settings.epochs * LONGER),
        lr: Some(0.01),
        weight_decay: Some(two_digits(spec.settings.weight_decay / 10.0)),
        ..Flags::default()
    };
    let adapted = Job::new(&job.data, &flags.or(&deeper))?;
    let mut losses = |job: &Job| {
        let outcome =
            Run::default().train(Trainer::new(job, device, operands)?, &mut Quiet(observer))?;
        anyhow::Ok(Outcomes::of(&outcome.model, job, device)?.losses())
    };
    let (without, with) = (losses(&job)?, losses(&adapted)?);
    let gains: Vec<_> = without.iter().zip(&with).map(|(without, with)| without - with).collect();
    let average = |values: &[f64]| mean(values.iter().copied()).expect("there are rows");
    let lead = average(&gains);
    let squares: Vec<_> = gains.iter().map(|gain| (gain - lead).powi(2)).collect();
    let wins = lead > LEAD * (average(&squares) / gains.len() as f64).sqrt();
    observer.observe(Event::Note(format!(
        "Search: chose --adapter {}; the validation log-loss is {:.3} without one, and {:.3} with",
        if wins { ADAPTER_WIDTH } else { 0 },
        average(&without),
        average(&with)
    )));
    Ok(if wins { adapted } else { job })
}

/// Hides the progress of a trial, and still lets it be cancelled.
struct Quiet<'a, 'b>(&'a mut (dyn Observer + 'b));

impl Observer for Quiet<'_, '_> {
    fn observe(&mut self, _: Event) {}

    fn cancelled(&mut self) -> bool {
        self.0.cancelled()
    }
}
