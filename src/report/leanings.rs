//! Which way each concept pushes each output. Classes and concepts are both described from this one
//! table, so that they cannot disagree.

use super::packing::rounded;
use crate::host::vectors::add_multiple;
use crate::inference::Reasoning;
use crate::model::{Model, Spec};
use serde::Serialize;

/// On each side.
const MOST_SHOWN: usize = 6;
/// Less than this would be shown as 0.00.
const LEAST_POINTS: f64 = 0.005;
/// A sign is said to vary if it is the other one in this share of the rows.
const VARYING: f64 = 0.05;

/// The concept or the output at its other end, its points, and the percentage of the rows in which
/// it has the other sign, or 0 if they are few. A large model has many, so they are kept short.
type Leaning = (usize, f64, u8);

/// The largest of each sign.
#[derive(Serialize)]
pub struct Sides {
    r#for: Vec<Leaning>,
    against: Vec<Leaning>,
}

pub struct Leanings<'a> {
    spec: &'a Spec,
    usual: Vec<f32>,
    /// For each concept, its categorical group.
    groups: Vec<Option<usize>>,
    /// D×K: the sum of the weights, and the rows in which they are positive.
    sums: Vec<f64>,
    rising: Vec<u32>,
    /// For each concept, the rows that count, and the sum of its sizes in them. An unsupervised
    /// concept's weights mean nothing where it is off.
    pub rows: Vec<usize>,
    strengths: Vec<f64>,
    /// The summed sizes of the effects on each answer: of the named concepts, and of all.
    effects: [f64; 2],
    /// Each answer's output with its starting point, and the sum of every output's starting points.
    starts: Vec<(usize, f32)>,
    start_sums: Vec<f64>,
}

impl<'a> Leanings<'a> {
    pub fn new(Model { spec, provenance, .. }: &'a Model) -> Self {
        let (units, pairs) = (spec.concepts(), spec.concepts() * spec.outputs());
        let mut groups = vec![None; units];
        for (group, members) in spec.groups.iter().enumerate() {
            members.iter().for_each(|&concept| groups[concept] = Some(group));
        }
        Self {
            spec,
            usual: provenance
                .training
                .as_ref()
                .map_or(vec![0.0; units], |own| own.concepts.clone()),
            groups,
            sums: vec![0.0; pairs],
            rising: vec![0; pairs],
            rows: vec![0; units],
            strengths: vec![0.0; units],
            effects: [0.0; 2],
            starts: Vec::new(),
            start_sums: vec![0.0; spec.outputs()],
        }
    }

    /// `best` is the row's likeliest class.
    pub fn add(&mut self, own: Reasoning, best: usize) {
        let (spec, width) = (self.spec, own.logits.len());
        let usual_weights = |members: &Vec<usize>| {
            let mut sum = vec![0.0; width];
            members
                .iter()
                .for_each(|&d| add_multiple(&mut sum, own.relevance_of(d), self.usual[d]));
            sum
        };
        let centres: Vec<_> = spec.groups.iter().map(usual_weights).collect();
        let mut weights = vec![0.0; width];
        for (concept, &value) in own.concepts.iter().enumerate() {
            if concept >= spec.named() && value == 0.0 {
                continue;
            }
            weights.copy_from_slice(own.relevance_of(concept));
            // One value of a category can only come in place of the others.
            if let Some(group) = self.groups[concept] {
                let others = (1.0 - self.usual[concept]).max(1e-3);
                weights.iter_mut().zip(&centres[group]).for_each(|(w, c)| *w = (*w - c) / others);
            }
            let (idle, start) = (spec.task.idle_part(&weights), concept * width);
            let cells = self.sums[start..].iter_mut().zip(&mut self.rising[start..]);
            for ((sum, rising), weight) in cells.zip(&weights) {
                *sum += f64::from(weight - idle);
                *rising += u32::from(*weight > idle);
            }
            self.rows[concept] += 1;
            self.strengths[concept] += f64::from(value.abs());
        }
        self.add_effects(own, spec.task.direction(best).0);
    }

    /// As `explain` has them.
    fn add_effects(&mut self, own: Reasoning, logit: usize) {
        let opposite = self.spec.task.opposite(logit);
        let lead = |of: &[f32]| of[logit] - opposite.map_or(0.0, |other| of[other]);
        let mut starts = own.logits.to_vec();
        for (concept, (value, usual)) in own.concepts.iter().zip(&self.usual).enumerate() {
            let size = f64::from(lead(own.relevance_of(concept)) * (value - usual)).abs();
            self.effects[0] += if concept < self.spec.named() { size } else { 0.0 };
            self.effects[1] += size;
            add_multiple(&mut starts, own.relevance_of(concept), usual - value);
        }
        self.starts.push((logit, lead(&starts)));
        self.start_sums.iter_mut().zip(starts).for_each(|(sum, start)| *sum += f64::from(start));
    }

    /// A starting point that varies from row to row is a reason too, and one without a name.
    pub fn named_share(&self) -> f64 {
        let mean = |output: usize| self.start_sums[output] / self.starts.len() as f64;
        let departure = |&(logit, start): &(usize, f32)| {
            let usual = mean(logit) - self.spec.task.opposite(logit).map_or(0.0, mean);
            (f64::from(start) - usual).abs()
        };
        let all = self.effects[1] + self.starts.iter().map(departure).sum::<f64>();
        self.effects[0] / all.max(f64::MIN_POSITIVE)
    }

    pub fn of_output(&self, output: usize) -> Sides {
        self.sides((0..self.spec.concepts()).map(|concept| (concept, output)).collect())
    }

    pub fn of_concept(&self, concept: usize) -> Sides {
        self.sides((0..self.spec.outputs()).map(|output| (concept, output)).collect())
    }

    /// What an output gains as a named concept goes from one end of its scale to the other, or an
    /// unsupervised one from 0 to its mean size.
    fn points(&self, (concept, output): (usize, usize)) -> f64 {
        let (spec, rows) = (self.spec, self.rows[concept].max(1) as f64);
        let reach = if concept < spec.named() { 1.0 } else { self.strengths[concept] / rows };
        // Each of two classes has half of the log-odds.
        let sides = if spec.task.opposite(output).is_some() { 2.0 } else { 1.0 };
        sides * reach * self.sums[concept * spec.outputs() + output] / rows
    }

    /// Each pair is a concept and an output.
    fn sides(&self, pairs: Vec<(usize, usize)>) -> Sides {
        let points: Vec<_> = pairs.iter().map(|&pair| self.points(pair)).collect();
        let least = LEAST_POINTS * self.spec.task.unit().scale;
        let side = |sign: f64| {
            let mut largest: Vec<usize> = Vec::new();
            for other in (0..pairs.len()).filter(|&other| sign * points[other] >= least) {
                let place =
                    largest.partition_point(|&at| sign * points[at] >= sign * points[other]);
                largest.insert(place, other);
                largest.truncate(MOST_SHOWN);
            }
            let leaning = |other: usize| {
                let (concept, output) = pairs[other];
                let rising = f64::from(self.rising[concept * self.spec.outputs() + output]);
                let rising = rising / self.rows[concept] as f64;
                let other_way = if sign > 0.0 { 1.0 - rising } else { rising };
                let percent =
                    if other_way < VARYING { 0 } else { (100.0 * other_way).round() as u8 };
                (other, rounded(points[other]), percent)
            };
            largest.into_iter().map(leaning).collect()
        };
        Sides { r#for: side(1.0), against: side(-1.0) }
    }
}
