//! The one pass over rows, a batch at a time, from which every later figure comes.

use super::Reasoning;
use crate::graph::{Piece, Shape, Step, Tensor, pull_back};
use crate::model::{Decomposition, Network, Pass, TrainingSummary, inputs};
use crate::plan::Session;
use anyhow::Result;

/// The inputs that carry corrections, and then a what-if. Each is B×D: the value that a concept is
/// given, and 1 where it keeps its own instead.
pub(super) const EDITS: [[&str; 2]; 2] = [["given", "kept"], ["what-if given", "what-if kept"]];
/// The state that a what-if reads: see [`TrainingSummary::carried`].
pub(super) const CARRIED: &str = "carried";
/// The states that ablations read: the means of the concepts, and of the context.
pub(super) const MEANS: [&str; 2] = ["mean.concepts", "mean.context"];
/// As many as [`Reasoning`] has parts. A plan's outputs are named by their places there.
const PARTS: usize = 15;

/// What a pass gives beside the logits and the concepts.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Answers,
    /// Pre-activations and the context.
    Context,
    /// Contributions and stability, which cost several times as much as the answers.
    Scores,
    /// Pre-activations, and each concept's relevance to each output.
    Reasons,
    /// Pre-activations, contributions, and the logits with one part of the model replaced.
    Ablations(&'a TrainingSummary),
}

/// For a batch of `rows`. `edits` says which of the inputs of [`EDITS`] it takes.
pub fn step(network: &Network, rows: usize, detail: Detail, edits: [bool; 2]) -> Step {
    let shape = Shape::new(rows, network.spec.features);
    let h = network.adapt(&Tensor::input(inputs::FEATURES, shape));
    let (own, z) =
        network.concepts(&h, Pass::Inference).map(|c| (c.values, c.pre_activations)).unzip();
    let corrected =
        own.as_ref().filter(|_| edits.contains(&true)).map(|c| edited(network, c, edits));
    let is_ablation = matches!(detail, Detail::Ablations(_));
    let c = corrected.as_ref().filter(|_| !is_ablation).or(own.as_ref());
    let (logits, context) = (network.decide(&h, c), network.context(&h));
    let reasons = network.decompose(context.as_ref());
    let contributions = c.zip(reasons.as_ref()).map(|(c, parts)| contributions(parts, c, &logits));

    let mut parts = vec![Some(logits), own.clone(), corrected.clone()];
    let listed =
        |parts: Decomposition| [Some(parts.relevance), parts.offsets, parts.bias, parts.residual];
    match detail {
        Detail::Answers => {}
        Detail::Context => parts.extend([z, context]),
        Detail::Scores => parts.extend([None, None, network.stability(&h), contributions]),
        Detail::Reasons => {
            parts.extend(
                [z, None, None, None].into_iter().chain(reasons.into_iter().flat_map(listed)),
            );
        }
        Detail::Ablations(_) => {
            let c = &own.expect("a bottleneck has concepts");
            let mean = |place: usize, like: &Tensor| {
                Tensor::state(MEANS[place], Shape::new(1, like.cols()))
            };
            let fixed = network.decompose(context.map(|own| mean(1, &own)).as_ref());
            let fixed = fixed.expect("it has a bottleneck");
            let named = named_columns(network);
            let at_mean = mean(0, c) * &named + c * (&named * -1.0 + 1.0);
            let variants = [corrected.unwrap_or(c.clone()), at_mean, c * named];
            let variants = variants.map(|c| network.decide(&h, Some(&c)));
            let ablated = variants.into_iter().chain([logits_of(&fixed, c)]).map(Some);
            parts.extend(
                [z, None, None, contributions].into_iter().chain(listed(fixed)).chain(ablated),
            );
        }
    }
    let named =
        parts.into_iter().zip(0..).filter_map(|(part, place)| Some((format!("{place}"), part?)));
    Step { outputs: named.collect(), ..Step::default() }
}

fn edited(network: &Network, own: &Tensor, [corrects, supposes]: [bool; 2]) -> Tensor {
    let edit = |c: &Tensor, names: [&str; 2]| {
        let [given, kept] = names.map(|name| Tensor::input(name, c.shape()));
        network.corrected(c, &kept, &given)
    };
    let before = if corrects { edit(own, EDITS[0]) } else { own.clone() };
    let after = if supposes { edit(&before, EDITS[1]) } else { return before };
    let (named, unsupervised) = (network.spec.named(), network.spec.settings.unsupervised);
    if unsupervised == 0 {
        return after;
    }
    // The row itself would be different, so what the unsupervised concepts see moves too.
    let size = Shape::new(own.rows(), named);
    let moved =
        Tensor::assemble(size, &[(&(&after - before), Piece { from: (0, 0), to: (0, 0), size })]);
    let carried = moved.matmul(&Tensor::state(CARRIED, Shape::new(named, unsupervised)));
    after + Tensor::assemble(own.shape(), &[carried.at((0, named))])
}

/// 1×D, with 1 for each named concept.
fn named_columns(network: &Network) -> Tensor {
    let ones = Tensor::constant(1.0, Shape::new(1, network.spec.concepts()));
    let first = Piece { from: (0, 0), to: (0, 0), size: Shape::new(1, network.spec.named()) };
    Tensor::assemble(ones.shape(), &[(&ones, first)])
}

/// A part of a decomposition as a D×K matrix for each of its rows.
fn by_concept(part: &Tensor, concepts: usize) -> Tensor {
    part.reshape(Shape::new(part.rows() * concepts, part.cols() / concepts))
}

/// B×K, from a decomposition that holds for every row.
fn logits_of(parts: &Decomposition, c: &Tensor) -> Tensor {
    let weighed = c.matmul(&by_concept(&parts.relevance, c.cols()));
    let summed = |offsets| by_concept(offsets, c.cols()).sum_to(Shape::new(1, weighed.cols()));
    let offsets = parts.offsets.as_ref().map(summed);
    offsets.iter().chain(&parts.bias).chain(&parts.residual).fold(weighed, |sum, part| sum + part)
}

/// B×D. A logit is linear in the concepts, so its gradient by them is their relevance to it. That
/// spares forming every concept's relevance to every other class.
fn contributions(parts: &Decomposition, c: &Tensor, logits: &Tensor) -> Tensor {
    let largest = logits.top_mask(0, 1);
    let slopes = pull_back(&[(logits.clone(), largest.clone())], std::slice::from_ref(c)).remove(0);
    let offsets = parts.offsets.iter().map(|offsets| {
        let by_row = offsets.spread_to(Shape::new(c.rows(), offsets.cols()));
        (by_concept(&by_row, c.cols()) * &largest).row_sums().reshape(c.shape())
    });
    offsets.fold(slopes.expect("the logits read the concepts") * c, |sum, offsets| sum + offsets)
}

/// Runs plan 0 of `session`, which was made from [`step`], and passes each row's results to `visit`.
/// `fill` writes a row's features, and `give` writes any other inputs of a batch.
pub fn each_row(
    session: &mut Session,
    rows: &[usize],
    mut fill: impl FnMut(usize, &mut [f32]),
    mut give: impl FnMut(&mut Session, &[usize]),
    mut visit: impl FnMut(usize, Reasoning) -> Result<()>,
) -> Result<()> {
    let shape = session.compiled().inputs[0][inputs::FEATURES].shape;
    let names: [String; PARTS] = std::array::from_fn(|place| place.to_string());
    let outputs = names.each_ref().map(|name| Some(session.compiled().outputs[0].get(name)?.shape));
    let present: Vec<_> =
        names.iter().zip(outputs).filter_map(|(name, o)| o.map(|_| &**name)).collect();
    let mut start = |batch: &[usize]| {
        // Rows do not meet at inference, so the spare ones of a short batch can hold anything.
        if !session.gather(0, inputs::FEATURES, batch) {
            let features = session.input(0, inputs::FEATURES).expect("it has a shape");
            batch
                .iter()
                .zip(features.chunks_mut(shape.cols))
                .for_each(|(&row, out)| fill(row, out));
        }
        give(session, batch);
        session.run(0)?;
        session.outputs_later(0, &present)
    };
    // Looking ahead starts the next batch, which a card computes while the host visits this one.
    let mut started = rows.chunks(shape.rows).map(|batch| (batch, start(batch))).peekable();
    while let Some((batch, reading)) = started.next() {
        started.peek();
        let mut values = reading?()?.into_iter();
        let results = outputs.map(|shape| shape.zip(shape.and_then(|_| values.next())));
        for (index, &row) in batch.iter().enumerate() {
            // An output of a single row holds for every row.
            let parts = results.each_ref().map(|result| match result {
                Some((Shape { rows, cols }, values)) => &values[index % rows * cols..][..*cols],
                None => &[][..],
            });
            visit(row, reasoning_of(parts))?;
        }
    }
    Ok(())
}

fn reasoning_of(parts: [&[f32]; PARTS]) -> Reasoning<'_> {
    let [
        logits,
        concepts,
        corrected,
        pre_activations,
        context,
        stability,
        contributions,
        rest @ ..,
    ] = parts;
    let [relevance, offsets, bias, residual, ablated @ ..] = rest;
    Reasoning {
        logits,
        concepts,
        corrected: if corrected.is_empty() { concepts } else { corrected },
        pre_activations,
        context,
        stability,
        contributions,
        relevance,
        offsets,
        bias,
        residual,
        ablated,
        unusual: false,
    }
}
