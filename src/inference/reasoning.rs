//! The terms of eq. 11 for each row. θ does not depend on the concepts, so the host can then work
//! out what any other concept values would give.

use super::forward::{adapted_input, check_finite, each_row};
use super::load;
use crate::data::Dataset;
use crate::graph::Step;
use crate::model::{Model, Network};
use crate::plan::{Device, Session};
use anyhow::{Result, ensure};

const WITH_THETA: usize = 0;
const WITHOUT_THETA: usize = 1;

/// One row's `f[k] = bias[k] + Σ_d θ[d,k]·c[d]`. In a plain CBM, θ is the head's weights.
#[derive(Clone, Copy)]
pub struct Reasoning<'a> {
    pub concepts: &'a [f32],
    pub pre_activations: &'a [f32],
    /// D×K.
    pub relevance: &'a [f32],
    /// Zeros under θ.
    pub bias: &'a [f32],
}

pub fn add_multiple(sums: &mut [f32], values: &[f32], factor: f32) {
    if factor != 0.0 {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
    }
}

impl Reasoning<'_> {
    /// One concept's weight on each output.
    pub fn relevance_of(&self, concept: usize) -> &[f32] {
        &self.relevance[concept * self.bias.len()..][..self.bias.len()]
    }

    pub fn logits(&self) -> Vec<f32> {
        let mut logits = self.bias.to_vec();
        for (concept, &value) in self.concepts.iter().enumerate() {
            add_multiple(&mut logits, self.relevance_of(concept), value);
        }
        logits
    }

    /// Moves `logits` as `concept` goes from its own value to `value`; NaN changes nothing.
    pub fn correct(&self, logits: &mut [f32], concept: usize, value: f32) {
        if !value.is_nan() {
            add_multiple(logits, self.relevance_of(concept), value - self.concepts[concept]);
        }
    }
}

/// Means of the model's own values over some rows.
pub struct Means {
    pub concepts: Vec<f32>,
    /// D×K.
    pub relevance: Vec<f32>,
    /// The share of the rows on which each concept is not 0.
    pub active: Vec<f64>,
}

/// A model with a bottleneck, ready to run on one file.
pub struct Reasoner<'a> {
    pub model: &'a Model,
    pub file: &'a Dataset<'a>,
    session: Session,
    /// A plain CBM's weights, as D×K.
    fixed_relevance: Option<Vec<f32>>,
    bias: Vec<f32>,
}

impl<'a> Reasoner<'a> {
    pub fn new(model: &'a Model, device: &dyn Device, file: &'a Dataset<'a>) -> Result<Self> {
        let (spec, kind) = (&model.spec, model.spec.settings.model);
        ensure!(
            kind.has_bottleneck(),
            "a {kind} model predicts straight from the features, so no concept explains its decisions: \
             `eval` and `predict` serve it, and `train --model cbm-auc` makes one that explains"
        );
        model.check_features(file)?;
        let network = Network::new(spec);
        let h = adapted_input(&network);
        let c = network.encode(&h).expect("a bottleneck has concepts");
        let steps = [network.relevance(&h), network.relevance_input(&h)].map(|theta| {
            let concepts = [("concepts", c.values.clone()), ("z", c.pre_activations.clone())];
            Step::returning(concepts.into_iter().chain(theta.map(|theta| ("theta", theta))))
        });
        let (d, k) = (spec.concepts(), spec.outputs());
        let transposed = |head: &Vec<f32>| (0..d * k).map(|i| head[i % k * d + i / k]).collect();
        Ok(Self {
            model,
            file,
            session: load(model, device, &steps)?,
            fixed_relevance: model.weights.get("head.weight").map(transposed),
            bias: model.weights.get("head.bias").cloned().unwrap_or(vec![0.0; k]),
        })
    }

    pub fn run(
        &mut self,
        rows: &[usize],
        mut visit: impl FnMut(usize, Reasoning) -> Result<()>,
    ) -> Result<()> {
        let Self { file, session, fixed_relevance, bias, .. } = self;
        let (names, fill) =
            (["concepts", "z", "theta"], |row, out: &mut _| file.features_into(row, out));
        each_row(
            session,
            WITH_THETA,
            names,
            rows,
            fill,
            |row, [concepts, pre_activations, theta]| {
                let finite =
                    |values: &[f32]| values.iter().fold(true, |all, x| all & x.is_finite());
                check_finite(finite(concepts) && finite(theta), row)?;
                let relevance = fixed_relevance.as_deref().unwrap_or(theta);
                visit(row, Reasoning { concepts, pre_activations, relevance, bias })
            },
        )
    }

    /// θ is linear in its last hidden layer, so only that is averaged, at a fraction of θ's cost.
    pub fn means(&mut self, rows: &[usize]) -> Result<Means> {
        let (spec, file) = (&self.model.spec, self.file);
        let width = spec.settings.theta_hidden.0.last().copied().unwrap_or(0);
        let mut concepts = vec![0.0; spec.concepts()];
        let (mut active, mut hidden) = (concepts.clone(), vec![0.0; width]);
        let (names, fill) =
            (["concepts", "theta"], |row, out: &mut _| file.features_into(row, out));
        each_row(&mut self.session, WITHOUT_THETA, names, rows, fill, |row, [c, a]| {
            concepts.iter_mut().zip(c).for_each(|(sum, &x)| *sum += f64::from(x));
            active.iter_mut().zip(c).for_each(|(sum, &x)| *sum += f64::from(x != 0.0));
            hidden.iter_mut().zip(a).for_each(|(sum, &x)| *sum += f64::from(x));
            check_finite(c.iter().chain(a).all(|x| x.is_finite()), row)
        })?;
        let sums = concepts.iter_mut().chain(&mut active).chain(&mut hidden);
        sums.for_each(|sum| *sum /= rows.len() as f64);

        let relevance = self.fixed_relevance.clone().unwrap_or_else(|| {
            let weights = &self.model.weights;
            let outputs = weights["theta.out.weight"].chunks(width).zip(&weights["theta.out.bias"]);
            let dot =
                |row: &[f32]| row.iter().zip(&hidden).map(|(&w, a)| f64::from(w) * a).sum::<f64>();
            outputs.map(|(row, bias)| dot(row) as f32 + bias).collect()
        });
        Ok(Means { concepts: concepts.iter().map(|&x| x as f32).collect(), relevance, active })
    }
}
