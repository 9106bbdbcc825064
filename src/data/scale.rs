//! The scale of a concept. A model works from 0 to 1, and people read and write the concept's own
//! units, such as a rating from 1 to 5.

use super::Dataset;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The metadata that states the concepts' scales, where their values are not to decide them.
pub const CONCEPT_SCALES: &str = "concept_scales";
/// Whole numbers over a longer range than this are a measure, such as an age.
const LONGEST_RATING: f32 = 10.0;
/// Values are strays if a gap of this many times the range of the others lies before them.
const STRAY_GAP: f32 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub low: f32,
    pub high: f32,
    /// Whether it is a rating, with a few whole steps and fixed ends. A measure has neither.
    #[serde(default)]
    pub steps: bool,
}

/// Whether so few of the `known` values are of another kind that they are likely mistakes.
pub fn are_strays(count: usize, known: usize) -> bool {
    count > 0 && count <= (known / 50).max(2) && 4 * count <= known
}

impl Scale {
    /// That of a concept which is off or on.
    pub const UNIT: Self = Self { low: 0.0, high: 1.0, steps: false };

    /// The scale that a user states.
    pub fn between(low: f32, high: f32) -> Self {
        let is_short = (2.0..=LONGEST_RATING).contains(&(high - low));
        Self { low, high, steps: is_short && low.fract() == 0.0 && high.fract() == 0.0 }
    }

    /// The scale of a column, or the place of a value that does not seem to belong in it. NaN is
    /// unknown, and so is −1 unless other values are negative too.
    pub fn of(column: &[f32]) -> Result<Self, usize> {
        let is_signed = column.iter().any(|&x| x < 0.0 && x != -1.0);
        let is_known = |x: &f32| !x.is_nan() && (is_signed || *x != -1.0);
        let mut known: Vec<_> = column.iter().copied().filter(is_known).collect();
        known.sort_unstable_by(f32::total_cmp);
        let place = |stray: f32| column.iter().position(|&x| x == stray).expect("it is there");
        let mut beyond = known.iter().filter(|&&x| !(0.0..=1.0).contains(&x) && x != -1.0);
        let (Some(&first_beyond), others) = (beyond.next(), beyond.count()) else {
            return Ok(Self::UNIT);
        };
        let has_unit_values = known.iter().any(|x| (0.0..1.0).contains(x));
        if has_unit_values && are_strays(1 + others, known.len()) {
            return Err(place(first_beyond));
        }
        match known.iter().find(|x| x.is_infinite()).copied().or(far_code(&known)) {
            Some(stray) => Err(place(stray)),
            None => Ok(Self::spanning(&known)),
        }
    }

    /// There must be a value.
    fn spanning(values: &[f32]) -> Self {
        let low = values.iter().copied().fold(f32::MAX, f32::min);
        let high = values.iter().copied().fold(f32::MIN, f32::max);
        let low = if low < high { low } else { high - 1.0f32.max(high.abs() / 1024.0) };
        if high - low <= LONGEST_RATING && values.iter().all(|x| x.fract() == 0.0) {
            return Self { low, high, steps: true };
        }
        // Round ends are easier to read, and are no row's own value.
        let step = 10f64.powf((f64::from(high - low) / 3.0).log10().floor());
        let [low, high] = [(f64::from(low) / step).floor(), (f64::from(high) / step).ceil()];
        Self { low: (low * step) as f32, high: (high * step) as f32, steps: false }
    }

    pub fn is_graded(self) -> bool {
        self != Self::UNIT
    }

    pub fn span(self) -> f32 {
        self.high - self.low
    }

    pub fn is_unknown(self, value: f32) -> bool {
        value.is_nan() || (value == -1.0 && self.low >= 0.0)
    }

    pub fn holds(self, value: f32) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// From its own units to 0…1, with NaN for unknown.
    pub fn inward(self, value: f32) -> f32 {
        if self.is_unknown(value) {
            f32::NAN
        } else {
            ((value - self.low) / self.span()).clamp(0.0, 1.0)
        }
    }

    pub fn outward(self, value: f32) -> f32 {
        if self.is_graded() { self.low + value * self.span() } else { value }
    }
}

/// A value far from all the others, as a code for "not rated" is. `sorted` rises.
pub fn far_code(sorted: &[f32]) -> Option<f32> {
    const FEWEST: usize = 8;
    let (first, last, count) = (*sorted.first()?, *sorted.last()?, sorted.len());
    let across = |(below, pair): (usize, &[f32])| {
        let is_far = |range: f32| range > 0.0 && pair[1] - pair[0] > STRAY_GAP * range;
        // A code is one value, and most rows have a real one.
        let low = pair[0] == first && 2 * (below + 1) < count && is_far(last - pair[1]);
        let high = pair[1] == last && 2 * (below + 1) > count && is_far(pair[0] - first);
        low.then_some(first).or(high.then_some(last))
    };
    sorted.windows(2).enumerate().find_map(across).filter(|_| count >= FEWEST)
}

/// As in "from 1 to 5".
impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.low, self.high)
    }
}

impl Dataset<'_> {
    pub(super) fn concept_column(
        &self,
        concept: usize,
        rows: impl Iterator<Item = usize>,
    ) -> Vec<f32> {
        let values = self.parts.concepts.iter();
        rows.flat_map(|row| values.clone().map(move |all| all.value(row, concept) as f32)).collect()
    }

    /// For each concept, or empty if none is graded.
    pub fn concept_scales(&self) -> &[Scale] {
        &self.scales
    }

    /// The scales for a model that learns from `rows`. A measure's ends come from those alone.
    pub fn scales_for(&self, rows: &[usize]) -> Vec<Scale> {
        let is_stated = self.metadata(CONCEPT_SCALES).is_some();
        let fitted = |(concept, &own): (usize, &Scale)| {
            let mut known = self.concept_column(concept, rows.iter().copied());
            known.retain(|&x| !own.is_unknown(x));
            let is_fixed = is_stated || own.steps || !own.is_graded() || known.is_empty();
            if is_fixed { own } else { Scale { steps: false, ..Scale::spanning(&known) } }
        };
        self.scales.iter().enumerate().map(fitted).collect()
    }

    /// The same rows with their concepts on a model's scales, which they must keep to. A measure
    /// has no true ends, so one that passes them counts as being at the end.
    pub fn with_scales(mut self, scales: &[Scale]) -> Result<Self> {
        if self.named() == 0 || *self.scales == *scales {
            return Ok(self);
        }
        for concept in 0..self.named() {
            let scale = scales.get(concept).copied().unwrap_or(Scale::UNIT);
            let slack = if scale.is_graded() && !scale.steps { f32::INFINITY } else { 0.0 };
            let column = self.concept_column(concept, 0..self.rows());
            let fits = |&x: &f32| {
                scale.is_unknown(x) || (scale.low - slack..=scale.high + slack).contains(&x)
            };
            if let Some(row) = column.iter().position(|x| !fits(x)) {
                let name = self
                    .concept_names()
                    .map_or(format!("concept {concept}"), |all| format!("{:?}", all[concept]));
                let (path, place) = (self.path().display(), self.row_name(row));
                bail!(
                    "in {path}, {place} has {} for {name}, whose scale in the model is {scale}",
                    column[row]
                );
            }
        }
        self.scales = scales.into();
        Ok(self)
    }
}
