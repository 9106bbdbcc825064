//! Reverse-mode differentiation. A gradient is made of ordinary nodes, so it differentiates again.

use super::composite::times_gram;
use super::{Composite, Function, Key, Op, Piece, Product, Shape, Tensor, ancestors};
use std::collections::{HashMap, HashSet};

/// The gradient of `Σ seed ⊙ output` over the (output, seed) pairs by each of `variables`;
/// `None` for one that no output depends on.
pub fn pull_back(seeds: &[(Tensor, Tensor)], variables: &[Tensor]) -> Vec<Option<Tensor>> {
    let nodes = ancestors(seeds.iter().map(|(output, _)| output), variables);
    let mut varying: HashSet<Key> = variables.iter().map(Tensor::key).collect();
    for node in &nodes {
        if node.inputs.iter().any(|input| varying.contains(&input.key())) {
            varying.extend((0..node.shapes.len()).map(|result| (node.id, result)));
        }
    }
    let mut sums = Sums { varying, gradients: HashMap::new() };
    for (output, seed) in seeds {
        sums.add(output, seed.spread_to(output.shape()));
    }
    for node in nodes.iter().rev() {
        let results = Tensor::all_of(node);
        let upstream: Vec<_> = results.iter().map(|result| sums.of(result)).collect();
        let gradients = match (&node.op, upstream.as_slice()) {
            _ if upstream.iter().all(Option::is_none) => continue,
            (Op::Composite(composite), _) => composite_rule(*composite, &node.inputs, &upstream),
            (op, [Some(g)]) => rule(op, &node.inputs, &results[0], g),
            _ => unreachable!("only composites have several results"),
        };
        for (input, gradient) in node.inputs.iter().zip(gradients) {
            gradient.into_iter().for_each(|gradient| sums.add(input, gradient));
        }
    }
    variables.iter().map(|variable| sums.of(variable)).collect()
}

/// The gradients by `inputs` of what `body` makes of them, with a seed for some of its results.
fn pull_back_through(
    body: impl FnOnce(&[Tensor]) -> Vec<Tensor>,
    inputs: &[Tensor],
    seeds: &[Option<Tensor>],
) -> Vec<Option<Tensor>> {
    // Copies are independent variables, even where one input is computed from another.
    let copies: Vec<_> = inputs.iter().map(|input| input.apply(Function::Identity)).collect();
    let pairs = body(&copies).into_iter().zip(seeds);
    let seeded: Vec<_> = pairs.filter_map(|(result, seed)| Some((result, seed.clone()?))).collect();
    pull_back(&seeded, &copies)
}

struct Sums {
    varying: HashSet<Key>,
    gradients: HashMap<Key, Tensor>,
}

impl Sums {
    fn add(&mut self, tensor: &Tensor, gradient: Tensor) {
        if self.varying.contains(&tensor.key()) {
            let sum = match self.gradients.get(&tensor.key()) {
                Some(earlier) => earlier + gradient.reshape(earlier.shape()),
                None => gradient,
            };
            self.gradients.insert(tensor.key(), sum);
        }
    }

    fn of(&self, tensor: &Tensor) -> Option<Tensor> {
        self.gradients.get(&tensor.key()).map(|gradient| gradient.reshape(tensor.shape()))
    }
}

/// The gradient of each input `x` of `y = op(x)`, given the gradient `g` of `y`.
fn rule(op: &Op, x: &[Tensor], y: &Tensor, g: &Tensor) -> Vec<Option<Tensor>> {
    let gradients = match op {
        Op::Input(_) | Op::State(_) | Op::Constant(_) | Op::TopMask { .. } | Op::Coins => vec![],
        Op::Apply(function) => return vec![function_rule(*function, &x[0], y, g)],
        Op::Scale(by) => vec![g * *by],
        Op::Add | Op::Spread => x.iter().map(|x| g.sum_to(x.shape())).collect(),
        Op::Multiply => vec![(g * &x[1]).sum_to(x[0].shape()), (g * &x[0]).sum_to(x[1].shape())],
        Op::Sum => vec![g.spread_to(x[0].shape())],
        Op::Matmul(product) => matmul_rule(*product, &x[0], &x[1], g),
        Op::Transpose { batch } => vec![g.transpose(*batch)],
        Op::Assemble { batch, pieces } => return assemble_rule(*batch, pieces, x, g),
        Op::LogSumExp => vec![g * (&x[0] - y).apply(Function::Exp)],
        Op::Composite(_) => unreachable!("composites have rules of their own"),
    };
    gradients.into_iter().map(Some).collect()
}

fn function_rule(function: Function, x: &Tensor, y: &Tensor, g: &Tensor) -> Option<Tensor> {
    Some(match function {
        Function::Identity => g.clone(),
        Function::Square => g * x * 2.0,
        Function::Sqrt => g * x.apply(Function::Rsqrt) * 0.5,
        Function::Rsqrt => g * y * y.square() * -0.5,
        Function::Exp => g * y,
        Function::Softplus => g * x.apply(Function::Sigmoid),
        Function::Sigmoid => g * (y - y.square()),
        Function::Relu => g * x.apply(Function::Step),
        Function::Step => return None,
        Function::Mish => g * x.apply(Function::MishSlope),
        Function::MishSlope => g * x.apply(Function::MishCurve),
        Function::MishCurve => {
            let body = |x: &[Tensor]| vec![mish_curve(&x[0])];
            return pull_back_through(body, std::slice::from_ref(x), &[Some(g.clone())]).remove(0);
        }
    })
}

/// mish″ in terms of simpler functions, which closes the set under differentiation.
fn mish_curve(x: &Tensor) -> Tensor {
    let sigmoid = x.apply(Function::Sigmoid);
    let tanh = (x.apply(Function::Softplus) * 2.0).apply(Function::Sigmoid) * 2.0 + -1.0;
    let tanh_slope = (tanh.square() * -1.0 + 1.0) * &sigmoid;
    tanh_slope * (x * (&sigmoid * (tanh * -2.0 + -1.0) + 1.0) + 2.0)
}

fn matmul_rule(product: Product, left: &Tensor, right: &Tensor, g: &Tensor) -> Vec<Tensor> {
    let times = |a: &Tensor, transpose_left, b: &Tensor, transpose_right| {
        a.product(b, Product { transpose_left, transpose_right, symmetric: false, ..product })
    };
    let (left_flipped, right_flipped) = (product.transpose_left, product.transpose_right);
    let d_left = match left_flipped {
        false => times(g, false, right, !right_flipped),
        true => times(right, right_flipped, g, true),
    };
    let d_right = match right_flipped {
        false => times(left, !left_flipped, g, false),
        true => times(g, true, left, left_flipped),
    };
    vec![d_left, d_right]
}

/// The pieces of one input go back together, as the gradient of the first of them.
fn assemble_rule(
    batch: usize,
    pieces: &[Piece],
    inputs: &[Tensor],
    g: &Tensor,
) -> Vec<Option<Tensor>> {
    let same = |a: &Tensor, b: &Tensor| a.key() == b.key() && a.shape() == b.shape();
    let gradient = |(index, input): (usize, &Tensor)| {
        let own = pieces.iter().zip(inputs).filter(|(_, other)| same(input, other));
        let back: Vec<_> = own.map(|(p, _)| (g, Piece { from: p.to, to: p.from, ..*p })).collect();
        let first = !inputs[..index].iter().any(|other| same(input, other));
        first.then(|| Tensor::assemble_each(batch, input.shape(), &back))
    };
    inputs.iter().enumerate().map(gradient).collect()
}

/// Two composites have a gradient that is cheaper than their expansion's.
fn composite_rule(composite: Composite, x: &[Tensor], g: &[Option<Tensor>]) -> Vec<Option<Tensor>> {
    match (composite, x, g) {
        (Composite::NormMish, [z, gain, shift], [d_activation, d_slope, None, None]) => {
            let zero = || Tensor::constant(0.0, z.shape());
            let [d_activation, d_slope] =
                [d_activation, d_slope].map(|d| d.clone().unwrap_or_else(zero));
            let inputs = [z, gain, shift, &d_activation, &d_slope];
            let shapes: [Shape; 3] = [z.shape(), gain.shape(), shift.shape()];
            let op = Op::Composite(Composite::NormMishGradient);
            Tensor::results(op, &inputs, &shapes).into_iter().map(Some).collect()
        }
        (Composite::GramNorms, [u, w], [Some(g)]) => {
            let symmetric = Product { transpose_left: true, symmetric: true, ..Product::PLAIN };
            let d_gram = (g * u).product(u, symmetric);
            vec![Some(g * 2.0 * times_gram(u, w)), Some(d_gram.matmul(w) * 2.0)]
        }
        _ => pull_back_through(|x| composite.expand(x), x, g),
    }
}
