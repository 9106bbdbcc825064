//! A model's decisions on rows of a file, after any corrections to its concepts.

use super::forward::{adapted_input, each_row};
use super::{Corrections, Prediction, batch_rows, load};
use crate::data::Dataset;
use crate::graph::{Shape, Step, Tensor, pull_back};
use crate::model::{Model, Network, Pass};
use crate::plan::{Device, Session};
use anyhow::Result;

/// The inputs that carry corrections, both B×D: 1 where a concept keeps its own value, and the
/// value that it is given where it does not.
const KEPT: &str = "kept";
const GIVEN: &str = "given";
const OUTPUTS: [&str; 5] = ["logits", "concepts", "corrected", "contributions", "stability"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Answers,
    /// With contributions and stability, which cost several times as much.
    Everything,
}

pub(super) struct Decided<'a> {
    /// Its concepts are the model's own, and its logits follow the corrected ones.
    pub prediction: Prediction<'a>,
    pub corrected: &'a [f32],
    /// What each concept adds to the largest logit. Empty for a model without a bottleneck.
    pub contributions: &'a [f32],
}

pub(super) struct Decider<'a> {
    file: &'a Dataset<'a>,
    corrections: Option<&'a Corrections>,
    session: Session,
}

impl<'a> Decider<'a> {
    pub fn new(
        model: &Model,
        device: &dyn Device,
        file: &'a Dataset<'a>,
        corrections: Option<&'a Corrections>,
        detail: Detail,
    ) -> Result<Self> {
        let rows = batch_rows(&model.spec, device, file.rows());
        let step = step(&Network::new(&model.spec), rows, corrections.is_some(), detail);
        Ok(Self { file, corrections, session: load(model, device, &[step])? })
    }

    pub fn run(
        &mut self,
        rows: &[usize],
        mut visit: impl FnMut(usize, Decided) -> Result<()>,
    ) -> Result<()> {
        let (file, corrections) = (self.file, self.corrections);
        let fill = |row, out: &mut _| file.features_into(row, out);
        let give = |session: &mut Session, batch: &[usize]| {
            corrections.into_iter().for_each(|all| give_corrections(all, session, batch));
        };
        each_row(&mut self.session, 0, OUTPUTS, rows, (fill, give), |row, outputs| {
            let [logits, concepts, corrected, contributions, stability] = outputs;
            let prediction = Prediction { logits, concepts, stability: stability.first().copied() };
            prediction.check_finite(row)?;
            let corrected = if corrected.is_empty() { concepts } else { corrected };
            visit(row, Decided { prediction, corrected, contributions })
        })
    }
}

fn give_corrections(corrections: &Corrections, session: &mut Session, batch: &[usize]) {
    let width = session.compiled().inputs[0][KEPT].shape.cols;
    for (name, uncorrected) in [(KEPT, 1.0), (GIVEN, 0.0)] {
        let input = session.input(0, name).expect("the plan takes corrections");
        input.fill(uncorrected);
        for (&row, out) in batch.iter().zip(input.chunks_mut(width)) {
            for (out, &x) in
                out.iter_mut().zip(corrections.of_row(row)).filter(|(_, x)| !x.is_nan())
            {
                *out = if name == KEPT { 0.0 } else { x };
            }
        }
    }
}

fn step(network: &Network, rows: usize, corrects: bool, detail: Detail) -> Step {
    let h = adapted_input(network, rows);
    let own = network.concepts(&h, Pass::Inference).map(|concepts| concepts.values);
    let corrected = (own.as_ref().filter(|_| corrects))
        .map(|c| c * Tensor::input(KEPT, c.shape()) + Tensor::input(GIVEN, c.shape()));
    let c = corrected.as_ref().or(own.as_ref());
    let logits = network.decide(&h, c);
    let (contributions, stability) = match detail {
        Detail::Answers => (None, None),
        Detail::Everything => {
            (c.and_then(|c| contributions(network, &h, c, &logits)), network.stability(&h))
        }
    };
    let outputs = [Some(logits), own, corrected, contributions, stability];
    Step::returning(OUTPUTS.into_iter().zip(outputs).filter_map(|(name, x)| Some((name, x?))))
}

/// B×D. A logit is linear in the concepts, so its gradient by them is their relevance to it. That
/// spares forming every concept's relevance to every other class.
fn contributions(network: &Network, h: &Tensor, c: &Tensor, logits: &Tensor) -> Option<Tensor> {
    let parts = network.decompose(network.context(h).as_ref())?;
    let largest = logits.top_mask(0, 1);
    let seeds = [(logits.clone(), largest.clone())];
    let weighed = pull_back(&seeds, std::slice::from_ref(c)).remove(0)? * c;
    let offsets = parts.offsets.map(|offsets| {
        let by_row = offsets.spread_to(Shape::new(c.rows(), offsets.cols()));
        let by_concept = by_row.reshape(Shape::new(c.rows() * c.cols(), logits.cols()));
        (by_concept * &largest).row_sums().reshape(c.shape())
    });
    Some(offsets.into_iter().fold(weighed, |sum, offsets| sum + offsets))
}
