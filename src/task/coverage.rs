//! Split conformal prediction: how far from the model's answer the truth may be, if it is to be
//! within reach in a promised share of the rows.

use super::Outcomes;
use crate::writing::packed;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// That of a score's interval, where none is asked for.
pub const USUAL_COVERAGE: f64 = 0.9;
/// With fewer held-out groups than this, a case has no limits of its own at any coverage.
const FEWEST_GROUPS: usize = 9;

/// What cannot be ruled out for a row.
#[derive(Default)]
pub struct Possible {
    pub classes: Vec<usize>,
    /// Of several labels, those that cannot be off.
    pub certain: Vec<usize>,
    /// Of a score or a grade.
    pub interval: Option<[f32; 2]>,
    /// Whether that leaves a single answer.
    pub settled: bool,
}

/// The coverages that a model keeps limits for. One in between gets the next higher.
fn levels() -> impl Iterator<Item = f64> {
    (1..100).map(|percent| f64::from(percent) / 100.0).chain([0.995, 0.999])
}

/// A limit for each of [`levels`], as far as there were rows enough to keep that promise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Limits(#[serde(with = "packed")] Vec<f32>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thresholds {
    /// For each case.
    own: Vec<Limits>,
    /// For the cases whose own limits do not reach a level.
    pooled: Limits,
}

/// Held-out surprises in rising order, and how many groups they come from. The rows of a group
/// are not independent, so it is the groups that say how far a quantile can be trusted.
struct Sample(Vec<f32>, usize);

impl Sample {
    fn of<'a>(seen: impl Iterator<Item = &'a (f32, u64)>) -> Self {
        let (mut surprises, groups): (Vec<_>, HashSet<_>) = seen.copied().unzip();
        surprises.sort_unstable_by(f32::total_cmp);
        Self(surprises, groups.len())
    }

    /// `None` if it is too small to promise that.
    fn limit(&self, level: f64) -> Option<f32> {
        let share = level * (self.1 + 1) as f64 / self.1.max(1) as f64;
        let place = ((share * self.0.len() as f64 - 1e-9).ceil() as usize).max(1) - 1;
        self.0.get(place).map(|&surprise| rounded_up(surprise))
    }
}

/// To eight bits, so that a limit is no row's own figure.
fn rounded_up(surprise: f32) -> f32 {
    f32::from_bits(surprise.max(0.0).to_bits() | 0xFFFF)
}

impl Thresholds {
    pub fn fit(outcomes: &Outcomes) -> Self {
        let mut seen = vec![Vec::new(); outcomes.task.cases()];
        for ((logits, targets), &group) in outcomes.rows().zip(&outcomes.groups) {
            for (case, surprise) in outcomes.task.surprises(logits, targets) {
                seen[case].push((surprise, group));
            }
        }
        let limits = |seen: &Vec<_>| match Sample::of(seen.iter()) {
            Sample(_, ..FEWEST_GROUPS) => Limits::default(),
            sample => Limits(levels().map_while(|level| sample.limit(level)).collect()),
        };
        let own: Vec<_> = seen.iter().map(limits).collect();
        let (all, mut rest) = (Sample::of(seen.iter().flatten()), None);
        let pooled = levels().enumerate().map_while(|(place, level)| {
            let lacking = || seen.iter().zip(&own).filter(|(_, own)| own.0.len() <= place);
            rest.take_if(|(cases, _)| *cases != lacking().count());
            let gather = || (lacking().count(), Sample::of(lacking().flat_map(|(seen, _)| seen)));
            let (_, rest) = rest.get_or_insert_with(gather);
            // Where even the pool is too small, its worst row is at least covered.
            let worst = rest.0.last().map_or(0.0, |&surprise| rounded_up(surprise));
            rest.limit(level).or_else(|| Some(all.limit(level)?.max(worst)))
        });
        Self { pooled: Limits(pooled.collect()), own }
    }

    pub fn cases(&self) -> usize {
        self.own.len()
    }

    /// For each case. `None` if there were too few held-out rows to promise that much.
    pub fn limits(&self, coverage: f64) -> Option<Vec<f32>> {
        let place = levels().position(|level| level >= coverage - 1e-9)?;
        self.own.iter().map(|own| own.0.get(place).or(self.pooled.0.get(place)).copied()).collect()
    }

    /// The highest coverage that has limits.
    pub fn most(&self) -> f64 {
        levels().take(self.pooled.0.len()).last().unwrap_or(0.0)
    }

    /// The cases that share one promise at this coverage, for want of rows.
    pub fn pooled_cases(&self, coverage: f64) -> Vec<usize> {
        let place = levels().take_while(|&level| level < coverage - 1e-9).count();
        (0..self.own.len()).filter(|&case| self.own[case].0.len() <= place).collect()
    }
}
