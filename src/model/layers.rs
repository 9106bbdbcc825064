//! Layers, with PyTorch's names, layouts and initial values.

use crate::graph::{Function, Shape, Tensor};
use crate::random;
use rand::Rng;

#[derive(Clone)]
pub struct Parameter {
    pub tensor: Tensor,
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

/// Makes layers, and lists their parameters.
#[derive(Default)]
pub(super) struct Registry(pub Vec<Parameter>);

impl Registry {
    fn add(&mut self, name: String, dimensions: &[usize], start: Start, trained: bool) -> Tensor {
        let shape = match *dimensions {
            [rows, cols] => Shape::new(rows, cols),
            _ => Shape::new(1, dimensions[0]),
        };
        let tensor = Tensor::state(&name, shape);
        self.0.push(Parameter {
            tensor: tensor.clone(),
            dimensions: dimensions.into(),
            trained,
            start,
        });
        tensor
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize) -> Linear {
        let start = Start::Within((inputs as f32).sqrt().recip());
        Linear {
            weight: self.add(format!("{name}.weight"), &[outputs, inputs], start, true),
            bias: self.add(format!("{name}.bias"), &[outputs], start, true),
        }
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

    pub fn perceptron(&mut self, name: &str, widths: &[usize]) -> Perceptron {
        let layer =
            |(i, pair): (usize, &[usize])| self.linear(&format!("{name}.{i}"), pair[0], pair[1]);
        Perceptron(widths.windows(2).enumerate().map(layer).collect())
    }
}

pub struct Linear {
    /// Outputs × inputs.
    pub weight: Tensor,
    pub bias: Tensor,
}

impl Linear {
    pub fn apply(&self, x: &Tensor) -> Tensor {
        x.matmul_transposed(&self.weight) + &self.bias
    }
}

pub(super) struct BatchNorm {
    pub gain: Tensor,
    pub shift: Tensor,
    pub running_mean: Tensor,
    pub running_variance: Tensor,
}

/// Linear layers with Mish between them.
pub(super) struct Perceptron(pub Vec<Linear>);

impl Perceptron {
    pub fn apply(&self, x: &Tensor) -> Tensor {
        self.0[1..]
            .iter()
            .fold(self.0[0].apply(x), |x, layer| layer.apply(&x.apply(Function::Mish)))
    }
}
