//! Each row's logits with one part of the model taken away or replaced.
//!
//! A row has a relevance for each concept and output, far more numbers than the host needs, so the
//! device sums them up for every ablation.

use super::forward::{adapted_input, batch_rows, check_finite, each_row, is_finite};
use super::{Means, RowLabels, load};
use crate::data::Dataset;
use crate::graph::{Piece, Shape, Step, Tensor};
use crate::model::{Decomposition, Model, Network, Pass};
use crate::plan::{Device, Session};
use anyhow::Result;

/// Inputs, both B×D: 1 where a concept has a label, and that label.
const KNOWN: &str = "known";
const LABELS: &str = "labels";
/// States that hold the [`Means`]: the concepts, the relevances, the offsets and the residual.
const MEANS: [&str; 4] = ["mean.concepts", "mean.relevance", "mean.offsets", "mean.residual"];
const OUTPUTS: [&str; 8] =
    ["concepts", "z", "contributions", "logits", "true", "at mean", "off", "fixed"];

pub struct Ablated<'a> {
    pub concepts: &'a [f32],
    pub pre_activations: &'a [f32],
    /// What each concept adds to the largest logit.
    pub contributions: &'a [f32],
    /// As trained; with the true concepts where they are known; with the named ones at their
    /// means; with the unsupervised ones off; and with all but the concepts' values at its mean.
    pub logits: [&'a [f32]; 5],
}

/// Passes each of `rows` to `visit`. The model must have a bottleneck.
pub fn ablate(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    (rows, means): (&[usize], &Means),
    mut visit: impl FnMut(usize, Ablated) -> Result<()>,
) -> Result<()> {
    let spec = &model.spec;
    let batch = batch_rows(spec, device, rows.len()).min(spec.rows_in_memory().max(1));
    let mut session = load(model, device, &[step(&Network::new(spec), batch)])?;
    let values = [&means.concepts, &means.relevance, &means.offsets, &means.residual];
    MEANS.iter().zip(values).try_for_each(|(name, values)| session.set_state(name, values))?;

    let mut labels = RowLabels::new(file, spec);
    let give_labels = |session: &mut Session, batch: &[usize]| {
        let mut inputs = session.inputs(0, &[KNOWN, LABELS]);
        for (index, &row) in batch.iter().enumerate() {
            let named = &labels.read(row).named;
            for (name, input) in &mut inputs {
                let is_flag = *name == KNOWN;
                for (out, &label) in input[index * spec.concepts()..].iter_mut().zip(named) {
                    let value = if is_flag { 1.0 } else { label };
                    *out = if label.is_nan() { 0.0 } else { value };
                }
            }
        }
    };
    let fill = |row, out: &mut _| file.features_into(row, out);
    each_row(&mut session, 0, OUTPUTS, rows, (fill, give_labels), |row, outputs| {
        let [concepts, pre_activations, contributions, logits @ ..] = outputs;
        check_finite(is_finite(concepts) && is_finite(logits[0]), row)?;
        visit(row, Ablated { concepts, pre_activations, contributions, logits })
    })
}

fn step(network: &Network, rows: usize) -> Step {
    let h = adapted_input(network, rows);
    let concepts = network.concepts(&h, Pass::Inference).expect("a bottleneck has concepts");
    let own = network.decompose(network.context(&h).as_ref()).expect("it has a bottleneck");
    let c = &concepts.values;
    let mean =
        |place: usize, like: &Tensor| Tensor::state(MEANS[place], Shape::new(1, like.cols()));
    let fixed = Decomposition {
        relevance: mean(1, &own.relevance),
        offsets: own.offsets.as_ref().map(|offsets| mean(2, offsets)),
        bias: own.bias.clone(),
        residual: own.residual.as_ref().map(|residual| mean(3, residual)),
    };
    let ones = Tensor::constant(1.0, Shape::new(1, c.cols()));
    let first = Piece { from: (0, 0), to: (0, 0), size: Shape::new(1, network.spec.named()) };
    let named = Tensor::assemble(ones.shape(), &[(&ones, first)]);
    let replaced = |by: Tensor, wherever: &Tensor| by * wherever + c * (wherever * -1.0 + 1.0);
    let [known, labels] = [KNOWN, LABELS].map(|name| Tensor::input(name, c.shape()));

    let logits = logits_of(&own, c);
    let outputs = [
        c.clone(),
        concepts.pre_activations,
        contributions(&own, c, &logits.top_mask(0, 1)),
        logits,
        logits_of(&own, &replaced(labels, &known)),
        logits_of(&own, &replaced(mean(0, c), &named)),
        logits_of(&own, &(c * &named)),
        logits_of(&fixed, c),
    ];
    Step::returning(OUTPUTS.into_iter().zip(outputs))
}

/// A part of a decomposition as one D×K matrix, or as a stack of one for each row.
fn by_concept(part: &Tensor, concepts: usize) -> Tensor {
    part.reshape(Shape::new(part.rows() * concepts, part.cols() / concepts))
}

/// B×K.
fn logits_of(parts: &Decomposition, c: &Tensor) -> Tensor {
    let relevance = by_concept(&parts.relevance, c.cols());
    let summed = |each: Tensor| each.sum_to(Shape::new(each.rows() / c.cols(), each.cols()));
    let weighed = match parts.relevance.rows() {
        1 => c.matmul(&relevance),
        _ => summed(&relevance * c.reshape(Shape::new(relevance.rows(), 1))),
    };
    let offsets = parts.offsets.as_ref().map(|offsets| summed(by_concept(offsets, c.cols())));
    offsets.iter().chain(&parts.bias).chain(&parts.residual).fold(weighed, |sum, part| sum + part)
}

/// B×D: what each concept adds to the output that `chosen` marks in each row.
fn contributions(parts: &Decomposition, c: &Tensor, chosen: &Tensor) -> Tensor {
    let of_chosen = |part: &Tensor| match part.rows() {
        1 => chosen.matmul_transposed(&by_concept(part, c.cols())),
        _ => (by_concept(part, c.cols()) * chosen).row_sums().reshape(c.shape()),
    };
    parts
        .offsets
        .iter()
        .fold(of_chosen(&parts.relevance) * c, |sum, offsets| sum + of_chosen(offsets))
}
