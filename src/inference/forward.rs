//! The forward pass over any number of rows, a batch at a time.

use crate::data::Dataset;
use crate::graph::{Shape, Step, Tensor};
use crate::model::{Model, Network, Pass, Spec, inputs};
use crate::plan::{Device, Dtype, Session, Work, compile};
use anyhow::{Context, Result};

/// Compiles `steps`, which become plans 0, 1 and so on, and gives them the model's weights.
pub fn load(model: &Model, device: &dyn Device, steps: &[Step]) -> Result<Session> {
    let compiled = compile(steps, device.options(Dtype::F32));
    let mut session = Session::new(device, compiled).context("cannot run the model")?;
    model.weights.iter().try_for_each(|(name, values)| session.set_state(name, values))?;
    Ok(session)
}

/// What a model is applied for, which decides how much work that is.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    OneRow,
    Answers,
    Scores,
}

impl Purpose {
    /// To choose a device by.
    pub fn work(self, model: &Model, data: &Dataset) -> Work {
        let rows = if self == Self::OneRow { 1 } else { data.rows() };
        let batch = model.spec.inference_rows().min(rows).max(1);
        let step = Forward::step(&Network::new(&model.spec), batch, self == Self::Scores);
        Work::of(&step).times(rows.div_ceil(batch))
    }
}

/// The rows in one batch, for a pass over about `rows`. A card takes few, large batches of equal
/// size, since each costs it a copy and a wait.
pub fn batch_rows(spec: &Spec, device: &dyn Device, rows: usize) -> usize {
    const MOST_ROWS: usize = 2048;
    const MOST_FEATURE_VALUES: usize = 1 << 22;
    if !device.is_remote() {
        return spec.inference_rows();
    }
    let most =
        (4 * spec.rows_in_memory()).min(MOST_FEATURE_VALUES / spec.features).clamp(1, MOST_ROWS);
    rows.div_ceil(rows.div_ceil(most).max(1)).max(1)
}

/// One row's results.
pub struct Prediction<'a> {
    pub logits: &'a [f32],
    /// Empty for the linear baseline.
    pub concepts: &'a [f32],
    pub stability: Option<f32>,
}

/// Names a plan that was made from [`Forward::step`].
#[derive(Clone, Copy)]
pub struct Forward {
    pub plan: usize,
}

impl Forward {
    /// Stability costs many times the rest.
    pub fn step(network: &Network, rows: usize, with_stability: bool) -> Step {
        let h = adapted_input(network, rows);
        let concepts = network.concepts(&h, Pass::Inference).map(|concepts| concepts.values);
        let outputs = [
            ("logits", Some(network.decide(&h, concepts.as_ref()))),
            ("concepts", concepts),
            ("stability", with_stability.then(|| network.stability(&h)).flatten()),
        ];
        Step::returning(outputs.into_iter().filter_map(|(name, tensor)| Some((name, tensor?))))
    }

    /// `fill` writes a row's features, and `visit` gets that row's results.
    pub fn run(
        self,
        session: &mut Session,
        rows: &[usize],
        fill: impl FnMut(usize, &mut [f32]),
        mut visit: impl FnMut(usize, Prediction) -> Result<()>,
    ) -> Result<()> {
        let names = ["logits", "concepts", "stability"];
        each_row(
            session,
            self.plan,
            names,
            rows,
            (fill, only_features),
            |row, [logits, concepts, stability]| {
                visit(row, Prediction { logits, concepts, stability: stability.first().copied() })
            },
        )
    }
}

/// Passes each row's part of the named outputs to `visit`; an output that the plan lacks is
/// empty, and one of a single row holds for every row. `fill` writes a row's features, and
/// `give` writes any other inputs of a batch.
pub(super) fn each_row<const N: usize>(
    session: &mut Session,
    plan: usize,
    names: [&str; N],
    rows: &[usize],
    (mut fill, mut give): (impl FnMut(usize, &mut [f32]), impl FnMut(&mut Session, &[usize])),
    mut visit: impl FnMut(usize, [&[f32]; N]) -> Result<()>,
) -> Result<()> {
    let shape = session.compiled().inputs[plan][inputs::FEATURES].shape;
    let outputs =
        names.map(|name| session.compiled().outputs[plan].get(name).map(|view| view.shape));
    let present: Vec<_> =
        names.into_iter().zip(outputs).filter_map(|(name, o)| o.map(|_| name)).collect();
    let mut start = |batch: &[usize]| {
        // Rows do not meet at inference, so the spare ones of a short batch can hold anything.
        if !session.gather(plan, inputs::FEATURES, batch) {
            let features = session.input(plan, inputs::FEATURES).expect("it has a shape");
            batch
                .iter()
                .zip(features.chunks_mut(shape.cols))
                .for_each(|(&row, out)| fill(row, out));
        }
        give(session, batch);
        session.run(plan)?;
        session.outputs_later(plan, &present)
    };
    // Looking ahead starts the next batch, which a card computes while the host visits this one.
    let mut started = rows.chunks(shape.rows).map(|batch| (batch, start(batch))).peekable();
    while let Some((batch, reading)) = started.next() {
        started.peek();
        let mut values = reading?()?.into_iter();
        let results = outputs.map(|shape| shape.zip(shape.and_then(|_| values.next())));
        for (index, &row) in batch.iter().enumerate() {
            let parts = results.each_ref().map(|result| match result {
                Some((Shape { rows, cols }, values)) => &values[index % rows * cols..][..*cols],
                None => &[][..],
            });
            visit(row, parts)?;
        }
    }
    Ok(())
}

/// For [`each_row`], with a plan that has no other input.
pub(super) fn only_features(_: &mut Session, _: &[usize]) {}

/// `h` for one batch of raw features.
pub(super) fn adapted_input(network: &Network, rows: usize) -> Tensor {
    let shape = Shape::new(rows, network.spec.features);
    network.adapt(&Tensor::input(inputs::FEATURES, shape))
}

/// The row whose results overflowed.
#[derive(Debug)]
pub struct NotFinite(usize);

impl std::fmt::Display for NotFinite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "the model's results for row {} are not finite: are its features on the scale of the training rows?",
            self.0
        )
    }
}

impl std::error::Error for NotFinite {}

pub(super) fn check_finite(finite: bool, row: usize) -> Result<()> {
    if finite { Ok(()) } else { Err(NotFinite(row).into()) }
}

pub(super) fn is_finite(values: &[f32]) -> bool {
    // Without an early exit the loop vectorises.
    values.iter().fold(true, |all, x| all & x.is_finite())
}

impl Prediction<'_> {
    pub fn is_finite(&self) -> bool {
        [self.logits, self.concepts, self.stability.as_slice()].into_iter().all(is_finite)
    }

    pub fn check_finite(&self, row: usize) -> Result<()> {
        check_finite(self.is_finite(), row)
    }
}
