//! The quick check of a device's products that comes before it is trusted with any work.

use crate::graph::{Product, Shape, Step, Tensor};
use crate::host::random;
use crate::host::vectors::add_multiple;
use crate::plan::{Device, Dtype, Options, SCALED_ROWS, Session, Stacked, compile};
use anyhow::{Context, Result};
use rand::Rng;
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

/// (m, n, k). The first is deep enough to go round a card's ring of stages, and wide enough for
/// two of its largest tiles. The second is ragged in every way.
const SIZES: [(usize, usize, usize); 2] = [(136, 72, 168), (37, 21, 45)];

/// Whether every kernel for products in `operands` gives the answers that the host works out for
/// itself. A process checks each device once.
pub fn multiplies_exactly(device: &dyn Device, operands: Dtype) -> Result<bool> {
    static FOUND: LazyLock<Mutex<HashMap<(String, Dtype), bool>>> = LazyLock::new(Mutex::default);
    // The stand-in driver sets this when it is told to run no kernel.
    if std::env::var_os("ENGINE_SKIP_START_UP_CHECK").is_some() {
        return Ok(true);
    }
    let mut found = FOUND.lock().expect("a check does not panic");
    if let Some(&exact) = found.get(&(device.id(), operands)) {
        return Ok(exact);
    }
    let (trial, variants) = (Trial::new(), device.variants());
    let mut devices: Vec<&dyn Device> = variants.iter().map(|variant| &**variant).collect();
    if devices.is_empty() {
        devices.push(device);
    }
    let mut exact = true;
    for device in devices {
        exact &=
            trial.passes(device, operands).context("the start-up check of the kernels failed")?;
    }
    found.insert((device.id(), operands), exact);
    Ok(exact)
}

/// Products of small whole numbers, which every precision must get exactly right.
#[derive(Default)]
struct Trial {
    step: Step,
    inputs: Vec<(String, Vec<f32>)>,
    answers: Vec<Vec<f32>>,
}

impl Trial {
    fn new() -> Self {
        let mut trial = Self::default();
        for (m, n, k) in SIZES {
            let [left, right] = [m * k, k * n].map(whole_numbers);
            let answer = multiply(&left, &right, n);
            // Each operand as it is, and as it is stored when it is transposed.
            let lefts = trial.inputs_of(&left, Shape::new(m, k));
            let rights = trial.inputs_of(&right, Shape::new(k, n));
            for (transpose_left, transpose_right) in
                [(false, false), (false, true), (true, false), (true, true)]
            {
                let product = Product { transpose_left, transpose_right, ..Product::PLAIN };
                let right = &rights[usize::from(transpose_right)];
                trial.expect(
                    lefts[usize::from(transpose_left)].product(right, product),
                    answer.clone(),
                );
                // A card has other kernels for an operand that is scaled as it is loaded, which
                // must be the result of another kernel.
                let stored = lefts[usize::from(!transpose_left)].transpose(1);
                if stored.rows().is_multiple_of(SCALED_ROWS) && Stacked::can_scale(product, 0) {
                    let shape = Shape::new(stored.rows() / SCALED_ROWS, stored.cols());
                    let factor = trial.input(vec![-2.0; shape.elements()], shape);
                    let doubled = answer.iter().map(|x| -2.0 * x).collect();
                    trial.expect((stored * factor).product(right, product), doubled);
                }
            }
        }
        trial
    }

    fn input(&mut self, values: Vec<f32>, shape: Shape) -> Tensor {
        let name = self.inputs.len().to_string();
        let input = Tensor::input(&name, shape);
        self.inputs.push((name, values));
        input
    }

    fn inputs_of(&mut self, values: &[f32], shape: Shape) -> [Tensor; 2] {
        let Shape { rows, cols } = shape;
        let transposed = (0..rows * cols).map(|i| values[i % rows * cols + i / rows]).collect();
        [self.input(values.into(), shape), self.input(transposed, Shape::new(cols, rows))]
    }

    fn expect(&mut self, result: Tensor, answer: Vec<f32>) {
        self.step.outputs.push((self.answers.len().to_string(), result));
        self.answers.push(answer);
    }

    fn passes(&self, device: &dyn Device, operands: Dtype) -> Result<bool> {
        let options = Options { large_stack: 0, ..device.options(operands) };
        let mut session = Session::new(device, compile(std::slice::from_ref(&self.step), options))?;
        for (name, values) in &self.inputs {
            session.input(0, name).into_iter().for_each(|input| input.copy_from_slice(values));
        }
        session.run(0)?;
        let names: Vec<_> = self.step.outputs.iter().map(|(name, _)| name.as_str()).collect();
        Ok(session.outputs_later(0, &names)?()? == self.answers)
    }
}

fn whole_numbers(count: usize) -> Vec<f32> {
    let mut random = random::stream(0, "start-up check", count);
    (0..count).map(|_| random.random_range(-8i8..=8).into()).collect()
}

/// `right` has `n` columns. Every sum is a whole number that f32 holds exactly.
fn multiply(left: &[f32], right: &[f32], n: usize) -> Vec<f32> {
    let row_of_result = |row: &[f32]| {
        let mut sums = vec![0.0; n];
        row.iter().zip(right.chunks(n)).for_each(|(&x, step)| add_multiple(&mut sums, step, x));
        sums
    };
    left.chunks(right.len() / n).flat_map(row_of_result).collect()
}
