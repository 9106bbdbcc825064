//! What the search tries. Each candidate is the flags that it changes.

use crate::model::{Network, ROW_VISITS, decay_for, epochs_for, two_digits};
use crate::settings::{Flags, Widths};
use crate::train::Job;

/// One step along a penalty. A few of them cover a range of hundreds.
const STEP: f64 = 5.0;
/// A lasso turns columns off for good, so it bears only smaller ones.
const LASSO_STEP: f64 = 2.0;
const ADAPTER: usize = 64;
/// Against the summed loss of all rows, as the weight decay is.
const LASSO: f64 = 25.0;
/// With an adapter, a model sees each row about so often, within these many rows in all.
const ADAPTER_EPOCHS: usize = 30;
pub(super) const MOST_ROW_VISITS: usize = 200_000;

/// The search goes through these in order, each time from the best candidate so far.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    /// More weight decay, and an adapter with and without a lasso.
    Shape,
    /// Dense, signed unsupervised concepts, one for each output, that no row goes without.
    Room,
    /// A step up and a step down in the lasso, or else in the weight decay.
    Penalty,
    /// A θ that may vary from row to row.
    FreeTheta,
    /// More of the rows without their unsupervised concepts, and then more with true named ones too.
    Leaning,
}

pub(super) const AXES: [Axis; 6] =
    [Axis::Shape, Axis::Room, Axis::Penalty, Axis::Penalty, Axis::FreeTheta, Axis::Leaning];

/// Two layers learn more slowly than one, and with a third the same decay weighs more.
fn with_adapter(job: &Job, lasso: bool) -> Flags {
    let (problem, decay) = (&job.problem, job.spec.settings.weight_decay);
    let visits = (ADAPTER_EPOCHS * problem.train_rows).clamp(ROW_VISITS, MOST_ROW_VISITS);
    Flags {
        adapter: Some(ADAPTER),
        epochs: Some(epochs_for(visits, problem).max(job.spec.settings.epochs)),
        logit_gain: Some(job.spec.settings.logit_gain.max(2.0)),
        weight_decay: Some(if lasso {
            decay_for(0.1, problem)
        } else {
            decay.min(decay_for(3.0, problem))
        }),
        lasso: lasso.then(|| decay_for(LASSO, problem)),
        ..Flags::default()
    }
}

fn with_decay(job: &Job, times: f64) -> Flags {
    Flags {
        weight_decay: Some(two_digits(job.spec.settings.weight_decay * times)),
        ..Flags::default()
    }
}

impl Axis {
    /// Changes to `job`. `is_behind` says whether a black box clearly beats it.
    pub fn changes(self, job: &Job, is_behind: bool) -> Vec<Flags> {
        let (spec, settings, none) = (&job.spec, &job.spec.settings, Flags::default);
        match self {
            // A linear baseline with an adapter would no longer be what its name says.
            Self::Shape if !Network::new(spec).has_bottleneck() => vec![with_decay(job, STEP)],
            Self::Shape => {
                vec![with_decay(job, STEP), with_adapter(job, false), with_adapter(job, true)]
            }
            Self::Room if is_behind => {
                let units = Some(settings.unsupervised.max(spec.outputs()));
                vec![Flags {
                    unsupervised: units,
                    winners: units,
                    nonnegative: Some(false),
                    drop_unsupervised: Some(0.0),
                    ..none()
                }]
            }
            Self::Room => Vec::new(),
            Self::Penalty if settings.lasso > 0.0 => {
                let lasso = |times: f64| Flags {
                    lasso: Some(two_digits(settings.lasso * times)),
                    ..none()
                };
                vec![lasso(LASSO_STEP), lasso(1.0 / LASSO_STEP)]
            }
            Self::Penalty => vec![with_decay(job, STEP), with_decay(job, 1.0 / STEP)],
            Self::FreeTheta if is_behind || spec.task.questions().0 > 1 => {
                let beta = Some(two_digits(settings.beta / 50.0));
                vec![Flags { theta_hidden: Some(Widths(vec![32])), beta, ..none() }]
            }
            Self::Leaning if spec.named() > 0 && settings.unsupervised > 0 => {
                let lean = |(share, swap)| Flags { drop_unsupervised: Some(share), swap, ..none() };
                [(0.6, None), (0.8, Some(0.4))].map(lean).into()
            }
            Self::FreeTheta | Self::Leaning => Vec::new(),
        }
    }
}

/// Models without concepts, from the cheapest. They take nothing from the flags but how the rows are read.
pub(super) fn black_boxes(job: &Job) -> Vec<Flags> {
    let own = &job.spec.settings;
    let linear = Flags {
        model: Some("linear".into()),
        task: Some(own.task),
        class_weights: Some(own.class_weights),
        inner_folds: Some(own.inner_folds),
        seed: Some(own.seed),
        search: Some(false),
        ..Flags::default()
    };
    let Ok(job) = &job.with_flags(linear.clone()) else { return Vec::new() };
    // One layer has learned all that it can in half the time.
    let brief = Flags { epochs: Some(job.spec.settings.epochs.div_ceil(2)), ..Flags::default() };
    let changes = [
        brief.clone(),
        with_decay(job, STEP * STEP).or(&brief),
        with_adapter(job, false),
        with_adapter(job, true),
    ];
    changes.iter().map(|own| own.or(&linear)).collect()
}

/// Of candidates that are level, the one for which this is lowest is the easiest to read.
pub(super) fn opacity(job: &Job) -> f64 {
    let own = &job.spec.settings;
    let varies = own.theta_hidden.0 != [1];
    let flaws = [(varies, 4.0), (!own.nonnegative, 2.0), (own.adapter > 0, 1.0)];
    flaws.iter().map(|&(has, weight)| f64::from(has) * weight).sum::<f64>() - own.drop_unsupervised
}
