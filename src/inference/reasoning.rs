//! Each row's logits, taken apart by concept. The logits are linear in the concepts' values, so the
//! host can then work out what any other values would give.

use super::forward::{adapted_input, batch_rows, check_finite, each_row, is_finite, only_features};
use super::{check_features, load};
use crate::data::Dataset;
use crate::graph::{Shape, Step, Tensor};
use crate::model::{Decomposition, Model, Network, Pass};
use crate::plan::{Device, Session};
use crate::vectors::add_multiple;
use anyhow::{Result, ensure};

/// The plans: a row's concepts and decomposition; its concepts and context; and the decomposition
/// of a context that the host gives.
const DECOMPOSE_ROWS: usize = 0;
const CONTEXT_OF_ROWS: usize = 1;
const DECOMPOSE_CONTEXT: usize = 2;
const CONTEXT: &str = "context";
const PARTS: [&str; 4] = ["relevance", "offsets", "bias", "residual"];

/// One row's [`Decomposition`]. A part that the model lacks is empty.
#[derive(Clone, Copy)]
pub struct Reasoning<'a> {
    pub concepts: &'a [f32],
    pub pre_activations: &'a [f32],
    /// D×K.
    pub relevance: &'a [f32],
    /// D×K.
    pub offsets: &'a [f32],
    /// K, and zeros for a model without one.
    pub bias: &'a [f32],
    /// K.
    pub residual: &'a [f32],
}

impl Reasoning<'_> {
    /// One concept's weight on each output.
    pub fn relevance_of(&self, concept: usize) -> &[f32] {
        &self.relevance[concept * self.bias.len()..][..self.bias.len()]
    }

    /// What one concept adds to each output whatever its value. Empty in most models.
    pub fn offsets_of(&self, concept: usize) -> &[f32] {
        self.offsets.chunks(self.bias.len()).nth(concept).unwrap_or_default()
    }

    /// What one concept adds to one logit.
    pub fn contribution(&self, concept: usize, output: usize) -> f32 {
        let pair = concept * self.bias.len() + output;
        self.relevance[pair] * self.concepts[concept] + self.offsets.get(pair).unwrap_or(&0.0)
    }

    /// The part of each logit that belongs to no concept: the bias and any residual.
    pub fn beside_concepts(&self) -> Vec<f32> {
        let mut sums = self.bias.to_vec();
        add_multiple(&mut sums, self.residual, 1.0);
        sums
    }

    pub fn logits(&self) -> Vec<f32> {
        let mut logits = self.beside_concepts();
        for offsets in self.offsets.chunks(self.bias.len()) {
            add_multiple(&mut logits, offsets, 1.0);
        }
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

/// Means of the model's own values over some rows, in the shapes of [`Reasoning`].
pub struct Means {
    pub concepts: Vec<f32>,
    pub relevance: Vec<f32>,
    pub offsets: Vec<f32>,
    pub residual: Vec<f32>,
    /// The share of the rows on which each concept is not 0.
    pub active: Vec<f64>,
}

impl Means {
    /// A row's own concepts, with everything else that the decision reads at its mean.
    pub fn around<'a>(&'a self, own: Reasoning<'a>) -> Reasoning<'a> {
        let Self { relevance, offsets, residual, .. } = self;
        Reasoning { relevance, offsets, residual, ..own }
    }
}

/// A model with a bottleneck, ready to run on data that is aligned with it.
pub struct Reasoner<'a> {
    pub model: &'a Model,
    pub file: &'a Dataset<'a>,
    pub device: &'a dyn Device,
    session: Session,
}

fn named_parts(parts: Decomposition) -> impl Iterator<Item = (&'static str, Tensor)> {
    let tensors = [Some(parts.relevance), parts.offsets, parts.bias, parts.residual];
    PARTS.into_iter().zip(tensors).filter_map(|(name, tensor)| Some((name, tensor?)))
}

impl<'a> Reasoner<'a> {
    pub fn new(model: &'a Model, device: &'a dyn Device, file: &'a Dataset<'a>) -> Result<Self> {
        let (network, kind) = (Network::new(&model.spec), &model.spec.settings.model);
        ensure!(
            network.has_bottleneck(),
            "a {kind} model predicts straight from the features, so no concept explains its decisions: \
             `eval` and `predict` serve it, and `train --model cbm-auc` makes one that explains"
        );
        check_features(model, file)?;
        let start = |rows| {
            let h = adapted_input(&network, rows);
            let c = network.concepts(&h, Pass::Inference).expect("a bottleneck has concepts");
            ([("concepts", c.values), ("z", c.pre_activations)], network.context(&h))
        };
        let parts = |context: Option<&Tensor>| {
            named_parts(network.decompose(context).expect("it has a bottleneck"))
        };
        // A row's decomposition is large, and is copied back, so even a card takes few at a time.
        let rows = batch_rows(&model.spec, device, file.rows());
        let (few_concepts, few_contexts) = start(
            rows.min(4 * model.spec.inference_rows()).min(model.spec.rows_in_memory().max(1)),
        );
        let (concepts, context) = start(rows);
        let given = context.as_ref().map(|own| Tensor::input(CONTEXT, Shape::new(1, own.cols())));
        let steps = [
            Step::returning(few_concepts.into_iter().chain(parts(few_contexts.as_ref()))),
            Step::returning(concepts.into_iter().chain(context.map(|own| (CONTEXT, own)))),
            Step::returning(parts(given.as_ref())),
        ];
        Ok(Self { model, file, device, session: load(model, device, &steps)? })
    }

    pub fn run(
        &mut self,
        rows: &[usize],
        mut visit: impl FnMut(usize, Reasoning) -> Result<()>,
    ) -> Result<()> {
        let (file, zeros) = (self.file, vec![0.0; self.model.spec.outputs()]);
        let names = ["concepts", "z", PARTS[0], PARTS[1], PARTS[2], PARTS[3]];
        let fill = |row, out: &mut _| file.features_into(row, out);
        each_row(
            &mut self.session,
            DECOMPOSE_ROWS,
            names,
            rows,
            (fill, only_features),
            |row, outputs| {
                let [concepts, pre_activations, relevance, offsets, bias, residual] = outputs;
                check_finite(
                    [concepts, relevance, offsets, residual].into_iter().all(is_finite),
                    row,
                )?;
                let bias = if bias.is_empty() { &zeros } else { bias };
                visit(
                    row,
                    Reasoning { concepts, pre_activations, relevance, offsets, bias, residual },
                )
            },
        )
    }

    /// The decomposition is affine in the context, so only that is averaged, which costs far less.
    pub fn means(&mut self, rows: &[usize]) -> Result<Means> {
        let (file, session) = (self.file, &mut self.session);
        let mut concepts = vec![0.0; self.model.spec.concepts()];
        let width = session.input(DECOMPOSE_CONTEXT, CONTEXT).map_or(0, |input| input.len());
        let (mut active, mut context) = (concepts.clone(), vec![0.0; width]);
        let fill = |row, out: &mut _| file.features_into(row, out);
        each_row(
            session,
            CONTEXT_OF_ROWS,
            ["concepts", CONTEXT],
            rows,
            (fill, only_features),
            |row, [c, own]| {
                concepts.iter_mut().zip(c).for_each(|(sum, &x)| *sum += f64::from(x));
                active.iter_mut().zip(c).for_each(|(sum, &x)| *sum += f64::from(x != 0.0));
                context.iter_mut().zip(own).for_each(|(sum, &x)| *sum += f64::from(x));
                check_finite(is_finite(c) && is_finite(own), row)
            },
        )?;
        let sums = concepts.iter_mut().chain(&mut active).chain(&mut context);
        sums.for_each(|sum| *sum /= rows.len() as f64);

        let input = session.input(DECOMPOSE_CONTEXT, CONTEXT).into_iter().flatten();
        input.zip(context).for_each(|(input, mean)| *input = mean as f32);
        session.run(DECOMPOSE_CONTEXT)?;
        let [relevance, offsets, _, residual] = PARTS.map(|name| {
            match session.compiled().outputs[DECOMPOSE_CONTEXT].contains_key(name) {
                true => session.output(DECOMPOSE_CONTEXT, name),
                false => Ok(Vec::new()),
            }
        });
        Ok(Means {
            concepts: concepts.iter().map(|&mean| mean as f32).collect(),
            relevance: relevance?,
            offsets: offsets?,
            residual: residual?,
            active,
        })
    }
}
