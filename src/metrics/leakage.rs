//! The two leakage scores of Parisini et al. (arXiv 2504.14094): how much more the predicted
//! concepts say than the true ones do, about the task (`ctl`) and about each other (`icl`).
//!
//! The estimator counts. A concept's predicted values are cut at their eighths and at 0.5, with
//! equal values always together, and its labels at 0.5. Entropies are those of the counts, with
//! Miller and Madow's correction for their bias.

use super::mean;
use crate::host::random;
use serde::Serialize;

const QUANTILES: usize = 8;
/// A mean over more pairs than this many for each variable is taken over a sample of the pairs.
const PAIRS_FOR_EACH: usize = 16;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Leakage {
    pub ctl: Option<f64>,
    pub icl: Option<f64>,
}

/// Each holds a column of values for each variable, with NaN where the label is unknown.
pub struct LeakageTally {
    /// Of each of the task's questions.
    options: usize,
    predicted: Vec<Vec<f32>>,
    labels: Vec<Vec<f32>>,
    /// For each question, the number of its option.
    targets: Vec<Vec<f32>>,
}

impl LeakageTally {
    pub fn new((questions, options): (usize, usize), concepts: usize) -> Self {
        let [predicted, labels, targets] = [concepts, concepts, questions].map(|n| vec![vec![]; n]);
        Self { options, predicted, labels, targets }
    }

    pub fn add(&mut self, predicted: &[f32], labels: &[f32], targets: &[f32]) {
        for (concept, &label) in labels.iter().enumerate() {
            self.labels[concept].push(label);
            self.predicted[concept].push(if label.is_nan() { label } else { predicted[concept] });
        }
        self.targets.iter_mut().zip(targets).for_each(|(column, &target)| column.push(target));
    }

    pub fn scores(self) -> Leakage {
        let class_edges: Vec<_> = (1..self.options).map(|class| class as f32 - 0.5).collect();
        let targets: Vec<_> = self.targets.iter().map(|y| Binned::new(y, &class_edges)).collect();
        let labels: Vec<_> = self.labels.into_iter().map(|c| Binned::new(&c, &[0.5])).collect();
        let predicted: Vec<_> =
            self.predicted.into_iter().map(|c| Binned::new(&c, &quantile_edges(&c))).collect();
        let concepts = labels.len();

        let to_task = |pair: usize| {
            let (concept, y) = (pair % concepts, &targets[pair / concepts]);
            let (found, due) = (predicted[concept].with(y), labels[concept].with(y));
            let task_entropy = due.entropies[1];
            (task_entropy > 0.0)
                .then(|| ((found.mutual - due.mutual) / task_entropy).clamp(0.0, 1.0))
        };
        // Pairing each concept with those up to half way round a ring gives every pair once.
        let between = |pair: usize| {
            let (i, j) = (pair % concepts, (pair + 1 + pair / concepts) % concepts);
            let (found, due) = (predicted[i].with(&predicted[j]), labels[i].with(&labels[j]));
            Some((found.normalised().unwrap_or(0.0) - due.normalised()?).max(0.0))
        };
        let task_pairs = sample(concepts * targets.len(), concepts.max(targets.len()));
        let concept_pairs = sample(concepts * concepts.saturating_sub(1) / 2, concepts);
        Leakage {
            ctl: mean(task_pairs.filter_map(to_task)),
            icl: mean(concept_pairs.filter_map(between)),
        }
    }
}

fn sample(pairs: usize, variables: usize) -> impl Iterator<Item = usize> {
    let count = pairs.min(PAIRS_FOR_EACH * variables);
    rand::seq::index::sample(&mut random::stream(0, "leakage", 0), pairs, count).into_iter()
}

fn quantile_edges(values: &[f32]) -> Vec<f32> {
    let mut known: Vec<_> = values.iter().copied().filter(|x| !x.is_nan()).collect();
    known.sort_unstable_by(f32::total_cmp);
    let quantile = |part| known.get(part * known.len() / QUANTILES).copied();
    let mut edges: Vec<_> = (1..QUANTILES).filter_map(quantile).chain([0.5]).collect();
    edges.sort_unstable_by(f32::total_cmp);
    edges
}

/// A variable as each row's bin. The unknown rows are in one more bin, which comes last.
struct Binned {
    bins: usize,
    of_rows: Vec<u32>,
}

struct Information {
    mutual: f64,
    entropies: [f64; 2],
}

impl Binned {
    fn new(values: &[f32], edges: &[f32]) -> Self {
        let bins = edges.len() + 1;
        let bin =
            |&x: &f32| if x.is_nan() { bins } else { edges.partition_point(|&edge| edge < x) };
        Self { bins, of_rows: values.iter().map(|x| bin(x) as u32).collect() }
    }

    /// Over the rows on which both are known.
    fn with(&self, other: &Self) -> Information {
        let width = other.bins + 1;
        let mut table = vec![0_u32; (self.bins + 1) * width];
        for (&a, &b) in self.of_rows.iter().zip(&other.of_rows) {
            table[a as usize * width + b as usize] += 1;
        }
        let known: Vec<_> =
            table.chunks(width).take(self.bins).map(|row| &row[..other.bins]).collect();
        let entropies = [
            entropy(known.iter().map(|row| row.iter().sum())),
            entropy((0..other.bins).map(|bin| known.iter().map(|row| row[bin]).sum())),
        ];
        let joint = entropy(known.iter().copied().flatten().copied());
        Information { mutual: (entropies[0] + entropies[1] - joint).max(0.0), entropies }
    }
}

impl Information {
    fn normalised(&self) -> Option<f64> {
        let scale = (self.entropies[0] * self.entropies[1]).sqrt();
        (scale > 0.0).then(|| self.mutual / scale)
    }
}

fn entropy(counts: impl Iterator<Item = u32>) -> f64 {
    let filled: Vec<_> = counts.filter(|&count| count > 0).map(f64::from).collect();
    let rows: f64 = filled.iter().sum();
    let bias = filled.len().saturating_sub(1) as f64 / (2.0 * rows.max(1.0));
    filled.iter().map(|count| count / rows * (rows / count).ln()).sum::<f64>() + bias
}
