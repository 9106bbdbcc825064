//! Layers, with PyTorch's names, layouts and initial values.

use super::{Decomposition, Weights};
use crate::graph::{Function, Piece, Shape, Tensor};
use crate::host::random;
use rand::Rng;

pub(super) const LEAKY_SLOPE: f64 = 0.01;

/// The parameter that is added to the logits, in a model that has one.
pub const LOGIT_BIAS: &str = "head.bias";

#[derive(Clone)]
pub struct Parameter {
    pub tensor: Tensor,
    /// What the model computes with, and is saved with: `tensor`, unless training constrains it.
    pub in_effect: Tensor,
    /// Its shape in a model file.
    pub dimensions: Vec<usize>,
    /// False for BatchNorm's running statistics.
    pub trained: bool,
    start: Start,
}

#[derive(Clone, Copy)]
enum Start {
    At(f32),
    Within(f32),
}

impl Parameter {
    pub fn name(&self) -> &str {
        self.tensor.name()
    }

    /// The first part of its name, such as `theta`.
    pub fn layer(&self) -> &str {
        self.name().split('.').next().unwrap_or_default()
    }

    pub fn elements(&self) -> usize {
        self.tensor.shape().elements()
    }

    pub fn initial_values(&self, seed: u64) -> Vec<f32> {
        let mut random = random::stream(seed, self.name(), 0);
        let value = |_| match self.start {
            Start::At(value) => value,
            Start::Within(bound) => bound * (2.0 * random.random::<f32>() - 1.0),
        };
        (0..self.elements()).map(value).collect()
    }
}

/// A layer's place in a model, where something outside the graph must adjust its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Its last inputs are the features, so their scaling is folded into it.
    ReadsFeatures,
    /// Its outputs are features, so their scaling is folded out of it.
    WritesFeatures,
    /// Logit k is linear in its outputs k, K + k, 2K + k and so on, and the logits are the sum of
    /// what such layers give. So scaling those outputs scales that logit.
    GivesLogits,
}

/// Makes layers, and lists their parameters.
#[derive(Default)]
pub(super) struct Layers {
    /// Whether constraints apply. A saved model has them in its weights already.
    pub training: bool,
    pub parameters: Vec<Parameter>,
    pub roles: Vec<(Role, Linear)>,
}

impl Layers {
    fn add(&mut self, name: String, dimensions: &[usize], start: Start, trained: bool) -> Tensor {
        let shape = match *dimensions {
            [rows, cols] => Shape::new(rows, cols),
            _ => Shape::new(1, dimensions[0]),
        };
        let tensor = Tensor::state(&name, shape);
        self.parameters.push(Parameter {
            tensor: tensor.clone(),
            in_effect: tensor.clone(),
            dimensions: dimensions.into(),
            trained,
            start,
        });
        tensor
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize, roles: &[Role]) -> Linear {
        let start = Start::Within((inputs as f32).sqrt().recip());
        self.linear_from(start, name, [outputs, inputs], roles)
    }

    /// A layer that adds nothing until it is trained.
    pub fn silent(&mut self, name: &str, inputs: usize, outputs: usize, roles: &[Role]) -> Linear {
        self.linear_from(Start::At(0.0), name, [outputs, inputs], roles)
    }

    fn linear_from(
        &mut self,
        start: Start,
        name: &str,
        size: [usize; 2],
        roles: &[Role],
    ) -> Linear {
        let layer = Linear {
            name: name.into(),
            weight: self.add(format!("{name}.weight"), &size, start, true),
            bias: self.add(format!("{name}.bias"), &size[..1], start, true),
        };
        self.roles.extend(roles.iter().map(|&role| (role, layer.clone())));
        layer
    }

    /// For a model whose last layer has no bias of its own.
    pub fn logit_bias(&mut self, outputs: usize) -> Tensor {
        self.add(LOGIT_BIAS.into(), &[outputs], Start::At(0.0), true)
    }

    /// A parameter that no step changes, and that is filled in by the host. Only a saved model lists it.
    pub fn fitted(&mut self, name: &str, dimensions: &[usize]) -> Tensor {
        let tensor = self.add(name.into(), dimensions, Start::At(0.0), false);
        self.parameters.truncate(self.parameters.len() - usize::from(self.training));
        tensor
    }

    pub fn batch_norm(&mut self, name: &str, width: usize) -> BatchNorm {
        let mut add = |part, start, trained| {
            self.add(format!("{name}.{part}"), &[width], Start::At(start), trained)
        };
        BatchNorm {
            gain: add("weight", 1.0, true),
            shift: add("bias", 0.0, true),
            running_mean: add("running_mean", 0.0, false),
            running_variance: add("running_var", 1.0, false),
        }
    }

    /// Three layers. `role` is the first one's if it reads the features, and else the last one's.
    pub fn perceptron(&mut self, name: &str, widths: [usize; 4], role: Role) -> Perceptron {
        let place = if role == Role::ReadsFeatures { 0 } else { 2 };
        Perceptron(std::array::from_fn(|i| {
            let roles: &[Role] = if i == place { &[role] } else { &[] };
            self.linear(&format!("{name}.{i}"), widths[i], widths[i + 1], roles)
        }))
    }
}

#[derive(Clone)]
pub(super) struct Linear {
    name: String,
    /// Outputs × inputs.
    pub weight: Tensor,
    pub bias: Tensor,
}

impl Linear {
    pub fn inputs(&self) -> usize {
        self.weight.cols()
    }

    pub fn apply(&self, x: &Tensor) -> Tensor {
        x.matmul_transposed(&self.weight) + &self.bias
    }

    /// What its inputs from `first` on add to its outputs, where `x` holds some of them.
    pub fn share_of(&self, x: &Tensor, first: usize) -> Tensor {
        let size = Shape::new(self.weight.rows(), x.cols());
        let columns = Piece { from: (0, first), to: (0, 0), size };
        x.matmul_transposed(&Tensor::assemble(size, &[(&self.weight, columns)]))
    }

    /// For a head that reads the concepts, whose relevances are its weights.
    pub fn as_decomposition(&self) -> Decomposition {
        let relevance =
            self.weight.transpose(1).reshape(Shape::new(1, self.weight.shape().elements()));
        Decomposition { bias: Some(self.bias.clone()), ..Decomposition::of(relevance) }
    }

    /// Its weights and its bias on the host.
    pub fn values_mut<'a>(&self, weights: &'a mut Weights) -> [&'a mut Vec<f32>; 2] {
        let names = ["bias", "weight"].map(|part| format!("{}.{part}", self.name));
        let mut found = weights.iter_mut().filter(|(name, _)| names.contains(name));
        let (bias, matrix) = found.next().zip(found.next()).expect("`bias` sorts before `weight`");
        [matrix.1, bias.1]
    }
}

pub(super) fn leaky_relu(x: &Tensor) -> Tensor {
    x.apply(Function::Relu) * (1.0 - LEAKY_SLOPE) + x * LEAKY_SLOPE
}

pub(super) struct BatchNorm {
    pub gain: Tensor,
    pub shift: Tensor,
    pub running_mean: Tensor,
    pub running_variance: Tensor,
}

/// Linear layers with Mish between them.
pub(super) struct Perceptron([Linear; 3]);

impl Perceptron {
    pub fn apply(&self, x: &Tensor) -> Tensor {
        self.after_first(self.first().apply(x))
    }

    pub fn first(&self) -> &Linear {
        &self.0[0]
    }

    /// The rest of it, given the first layer's outputs.
    pub fn after_first(&self, outputs: Tensor) -> Tensor {
        self.0[1..].iter().fold(outputs, |x, layer| layer.apply(&x.apply(Function::Mish)))
    }
}
