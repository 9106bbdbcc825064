//! What training asks of each row: its smoothed targets, and how much they and its concepts count.

use crate::data::Dataset;
use crate::inference::RowLabels;
use crate::model::Spec;
use crate::settings::ClassWeights;
use crate::task::{Rarity, Smoothing, Task};

/// The most that rarity lets one row count for.
const MOST_WEIGHT: f32 = 100.0;

/// Counts over the training rows, for one output or one concept.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    on: f64,
    off: f64,
    known: f64,
}

impl Counts {
    fn add_each(counts: &mut [Self], labels: &[f32]) {
        for (counts, &label) in counts.iter_mut().zip(labels).filter(|(_, label)| !label.is_nan()) {
            counts.on += f64::from(label);
            counts.off += f64::from(1.0 - label);
            counts.known += 1.0;
        }
    }

    /// The share of the known rows that are on, kept off 0 and 1.
    fn rate(self) -> f32 {
        ((self.on + 0.5) / (self.on + self.off + 1.0)) as f32
    }
}

/// The counts of each output, and of each of the file's concepts.
pub(super) fn count_labels(data: &Dataset, spec: &Spec, rows: &[usize]) -> [Vec<Counts>; 2] {
    let mut counts = [spec.task.classes, data.named()].map(|len| vec![Counts::default(); len]);
    let mut labels = RowLabels::new(data, spec);
    for &row in rows {
        let labels = labels.read(row);
        Counts::add_each(&mut counts[0], &labels.targets);
        Counts::add_each(&mut counts[1], &labels.concepts);
    }
    counts
}

#[derive(PartialEq)]
pub(super) struct Targets {
    task: Task,
    /// Its rates are also those that the bias starts from.
    smoothing: Smoothing,
    pub rarity: Rarity,
    /// The same for each named concept.
    concept_weights: Vec<[f32; 2]>,
    /// Whether some target is unknown, or counts for more than another.
    pub uneven: bool,
}

impl Targets {
    pub fn new(spec: &Spec, [outputs, concepts]: &[Vec<Counts>; 2], rows: usize) -> Self {
        let (task, settings, rows) = (&spec.task, &spec.settings, rows as f64);
        let balanced = settings.class_weights == ClassWeights::Balanced && task.has_classes();
        let options = task.questions().1 as f32;
        let balance = |rate: f32| (1.0 / (options * rate)).min(MOST_WEIGHT);
        // Unknown targets would otherwise weaken the task beside the other losses.
        let fill_in = |counts: &Counts| match settings.weigh_known {
            true => ((rows / counts.known.max(1.0)) as f32).min(MOST_WEIGHT),
            false => 1.0,
        };
        let weight = |counts: &Counts| {
            let rates = [1.0 - counts.rate(), counts.rate()];
            rates.map(|rate| fill_in(counts) * if balanced { balance(rate) } else { 1.0 })
        };
        let concept_weight = |counts: &Counts| {
            let rarity = ((counts.off / counts.on.max(1.0)) as f32).clamp(1.0, MOST_WEIGHT);
            [1.0, if settings.balance_concepts { rarity } else { 1.0 }].map(|w| w * fill_in(counts))
        };
        let rates = outputs.iter().map(|counts| counts.rate()).collect::<Vec<_>>();
        Self {
            task: task.clone(),
            smoothing: Smoothing {
                share: settings.label_smoothing as f32,
                // Balanced weights make every class as likely as any other.
                rates: (settings.base_rates && !balanced && task.has_classes())
                    .then(|| task.base_rates(rates)),
            },
            rarity: Rarity(outputs.iter().map(weight).collect()),
            concept_weights: spec
                .concept_columns
                .iter()
                .map(|&column| concept_weight(&concepts[column]))
                .collect(),
            uneven: balanced || outputs.iter().any(|counts| counts.known < rows),
        }
    }

    /// The logits of a model that knows nothing but the base rates.
    pub fn starting_bias(&self) -> Option<Vec<f32>> {
        self.smoothing.rates.as_deref().map(|rates| self.task.starting_bias(rates))
    }

    /// Fills a row of [`crate::model::Batch::targets`].
    pub fn teach(&self, targets: &[f32], out: &mut [f32]) {
        self.task.teach(targets, &self.smoothing, out);
    }

    /// Fills a row of [`crate::model::Batch::target_weights`].
    pub fn weights_into(&self, targets: &[f32], out: &mut [f32]) {
        self.task.weigh(&self.rarity, targets, out);
    }

    /// What a concept's label counts for; a soft one is between off and on.
    pub fn concept_weight(&self, concept: usize, label: f32) -> f32 {
        let [off, on] = self.concept_weights[concept];
        off + (on - off) * label
    }
}
