//! Evaluates a graph naively in f64. It shares no numerical code with the back ends that it checks.

use crate::graph::{
    ADAM_EPSILON, ADAM_SECOND_DECAY, Change, Function, Key, MOMENTUM, Node, Op, Product, Rule,
    Shape, Step, Tensor, ancestors,
};
use crate::graph::{COIN_BITS, PHILOX_FACTORS, PHILOX_KEY_STEPS, PHILOX_ROUNDS};
use std::collections::HashMap;

/// Inputs, states or outputs, by name.
pub type Values = HashMap<String, Vec<f64>>;

/// Runs a step on `values`, and returns its outputs. A state that `values` lacks is zero.
pub fn run(step: &Step, values: &mut Values) -> Values {
    let mut evaluator = Evaluator { named: values, results: HashMap::new() };
    evaluator.compute(step.roots(), &[]);
    let results = evaluator.results;
    let of = |tensor: &Tensor| &results[&tensor.key()];

    let members = step.members();
    let is_set = |flags: &Tensor, member: usize| of(flags)[member] != 0.0;
    let overflowed = |member: usize| {
        let mut own = step.changes.iter().flat_map(|change| {
            let all = of(&change.value);
            all.chunks(all.len() / members).nth(member).expect("each member has a part")
        });
        step.guard
            .as_ref()
            .is_some_and(|guard| is_set(guard, member) || own.any(|x| !x.is_finite()))
    };
    let guards: Vec<_> = (0..members).map(overflowed).collect();
    if let Some(guard) = &step.guard {
        values.insert(guard.name().into(), guards.iter().map(|&set| f64::from(set)).collect());
    }
    let paused = |member| step.pause.as_ref().is_some_and(|pause| is_set(pause, member));
    let blocked: Vec<_> = (0..members).map(|member| guards[member] || paused(member)).collect();
    for change in &step.changes {
        let names = [&change.state].into_iter().chain(&change.moments).map(|x| x.name().into());
        values.extend(names.zip(changed(change, &results, &blocked)));
    }
    step.outputs.iter().map(|(name, tensor)| (name.clone(), of(tensor).clone())).collect()
}

/// The value of one tensor.
pub fn evaluate(tensor: &Tensor, values: &Values) -> Vec<f64> {
    let mut evaluator = Evaluator { named: values, results: HashMap::new() };
    evaluator.compute([tensor], &[]);
    evaluator.results[&tensor.key()].clone()
}

/// The new state, followed by its new moments. `blocked` has a place for each member.
fn changed(change: &Change, results: &HashMap<Key, Vec<f64>>, blocked: &[bool]) -> Vec<Vec<f64>> {
    let of = |tensor: &Tensor| results[&tensor.key()].clone();
    let mut state = of(&change.state);
    let mut moments: Vec<_> = change.moments.iter().map(of).collect();
    let rates = change.rates.as_ref().map_or(vec![0.0; 4 * blocked.len()], of);
    for (i, value) in of(&change.value).into_iter().enumerate() {
        let member = i / (state.len() / blocked.len());
        if blocked[member] {
            continue;
        }
        let [rate, correction, unscale, decay] = rates.as_chunks().0[member];
        let g = value * unscale + decay * state[i];
        match change.rule {
            Rule::Blend { keep, take } => state[i] = keep * state[i] + take * value,
            Rule::Sgd => {
                moments[0][i] = MOMENTUM * moments[0][i] + g;
                state[i] -= rate * moments[0][i];
            }
            Rule::Adam => {
                moments[0][i] += (1.0 - MOMENTUM) * (g - moments[0][i]);
                moments[1][i] += (1.0 - ADAM_SECOND_DECAY) * (g * g - moments[1][i]);
                state[i] -=
                    rate * moments[0][i] / (moments[1][i].sqrt() * correction + ADAM_EPSILON);
            }
        }
    }
    [vec![state], moments].concat()
}

struct Evaluator<'a> {
    named: &'a Values,
    results: HashMap<Key, Vec<f64>>,
}

impl Evaluator<'_> {
    fn compute<'a>(&mut self, roots: impl IntoIterator<Item = &'a Tensor>, known: &[Tensor]) {
        for node in ancestors(roots, known) {
            if let Op::Composite(composite) = node.op {
                let expansion = composite.expand(&node.inputs);
                self.compute(&expansion, &node.inputs);
                for (result, tensor) in expansion.iter().enumerate() {
                    self.results.insert((node.id, result), self.results[&tensor.key()].clone());
                }
            } else {
                self.results.insert((node.id, 0), self.primitive(&node));
            }
        }
    }

    fn primitive(&self, node: &Node) -> Vec<f64> {
        let shape = node.shapes[0];
        let x: Vec<Matrix> = (node.inputs.iter())
            .map(|input| Matrix { shape: input.shape(), values: &self.results[&input.key()] })
            .collect();
        let spread =
            |input: usize, row, col| x[input].values[spread_index(x[input].shape, shape, row, col)];
        match &node.op {
            Op::Input(name) => self.named[name].clone(),
            Op::State(name) => self.named.get(name).cloned().unwrap_or(vec![0.0; shape.elements()]),
            Op::Constant(value) => vec![*value],
            Op::Apply(function) => x[0].values.iter().map(|&x| apply(*function, x)).collect(),
            Op::Scale(by) => x[0].values.iter().map(|x| x * by).collect(),
            Op::Add => tabulate(shape, |row, col| spread(0, row, col) + spread(1, row, col)),
            Op::Multiply => tabulate(shape, |row, col| spread(0, row, col) * spread(1, row, col)),
            Op::Spread => tabulate(shape, |row, col| spread(0, row, col)),
            Op::Sum => {
                let mut sums = vec![0.0; shape.elements()];
                for (i, value) in x[0].values.iter().enumerate() {
                    let cols = x[0].shape.cols;
                    sums[spread_index(shape, x[0].shape, i / cols, i % cols)] += value;
                }
                sums
            }
            Op::Matmul(product) => matmul(*product, &x[0], &x[1], shape),
            Op::Transpose { .. } => tabulate(shape, |row, col| {
                let (matrix, row) = (row / x[0].shape.cols, row % x[0].shape.cols);
                x[0].at(matrix * shape.cols + col, row)
            }),
            Op::Assemble { batch, pieces } => tabulate(shape, |row, col| {
                let (matrix, row) = (row / (shape.rows / batch), row % (shape.rows / batch));
                let parts = pieces.iter().zip(&x).filter_map(|(piece, input)| {
                    let (row, col) = (row.checked_sub(piece.to.0)?, col.checked_sub(piece.to.1)?);
                    let inside = row < piece.size.rows && col < piece.size.cols;
                    let top = matrix * input.shape.rows / batch + piece.from.0;
                    inside.then(|| input.at(top + row, piece.from.1 + col))
                });
                parts.sum()
            }),
            Op::LogSumExp => tabulate(shape, |row, _| {
                let largest = x[0].row(row).iter().copied().fold(f64::NEG_INFINITY, f64::max);
                largest + x[0].row(row).iter().map(|x| (x - largest).exp()).sum::<f64>().ln()
            }),
            Op::TopMask { first, winners } => tabulate(shape, |row, col| {
                let x = x[0].row(row);
                let beats =
                    |&other: &usize| x[other] > x[col] || (x[other] == x[col] && other < col);
                f64::from(col >= *first && (*first..shape.cols).filter(beats).count() < *winners)
            }),
            Op::Coins => tabulate(shape, |row, col| {
                let each = shape.rows / x[0].shape.rows;
                let (given, i) = (x[0].row(row / each), row % each * shape.cols + col);
                let words = philox([(i / 4) as u32, 0, 0, 0], [given[0] as u32, given[1] as u32]);
                let draw = f64::from(words[i % 4] >> (32 - COIN_BITS));
                f64::from(draw < given[2] * f64::from(1 << COIN_BITS))
            }),
            Op::Composite(_) => unreachable!("composites are expanded"),
        }
    }
}

struct Matrix<'a> {
    shape: Shape,
    values: &'a [f64],
}

impl Matrix<'_> {
    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.shape.cols..][..self.shape.cols]
    }

    fn at(&self, row: usize, col: usize) -> f64 {
        self.values[row * self.shape.cols + col]
    }
}

/// The element of `small` that lands on (row, col) of `large`.
fn spread_index(small: Shape, large: Shape, row: usize, col: usize) -> usize {
    row / (large.rows / small.rows) * small.cols + col % small.cols
}

fn tabulate(shape: Shape, element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..shape.elements()).map(|i| element(i / shape.cols, i % shape.cols)).collect()
}

fn matmul(product: Product, left: &Matrix, right: &Matrix, shape: Shape) -> Vec<f64> {
    let ((m, k), n) = (product.left_size(left.shape), shape.cols);
    tabulate(shape, |row, j| {
        let (b, i) = (row / m, row % m);
        let term = |p| {
            let x =
                if product.transpose_left { left.at(b * k + p, i) } else { left.at(b * m + i, p) };
            x * if product.transpose_right {
                right.at(b * n + j, p)
            } else {
                right.at(b * k + p, j)
            }
        };
        (0..k).map(term).sum()
    })
}

fn philox(mut words: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..PHILOX_ROUNDS {
        let [a, b] = [0, 1].map(|i| u64::from(PHILOX_FACTORS[i]) * u64::from(words[2 * i]));
        let (high_a, high_b) = ((a >> 32) as u32, (b >> 32) as u32);
        words = [high_b ^ words[1] ^ key[0], b as u32, high_a ^ words[3] ^ key[1], a as u32];
        key = [0, 1].map(|i| key[i].wrapping_add(PHILOX_KEY_STEPS[i]));
    }
    words
}

fn apply(function: Function, x: f64) -> f64 {
    let softplus = || x.max(0.0) + (-x.abs()).exp().ln_1p();
    let sigmoid = || 1.0 / (1.0 + (-x).exp());
    let tanh_slope = || sigmoid() / softplus().cosh().powi(2);
    match function {
        Function::Sqrt | Function::Rsqrt | Function::Relu if x <= 0.0 => 0.0,
        Function::Identity | Function::Relu => x,
        Function::Square => x * x,
        Function::Sqrt => x.sqrt(),
        Function::Rsqrt => 1.0 / x.sqrt(),
        Function::Exp => x.exp(),
        Function::Softplus => softplus(),
        Function::Sigmoid => sigmoid(),
        Function::Step => f64::from(x > 0.0),
        Function::Mish => x * softplus().tanh(),
        Function::MishSlope => softplus().tanh() + x * tanh_slope(),
        Function::MishCurve => {
            tanh_slope() * (2.0 + x * (1.0 - sigmoid() * (1.0 + 2.0 * softplus().tanh())))
        }
    }
}

#[test]
fn philox_gives_the_answers_that_its_authors_publish() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(
        philox([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]),
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
    );
}
