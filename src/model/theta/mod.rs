//! The parametrizer θ: a network that reads the features, and gives each concept a relevance to
//! each output.

mod stability;

use super::layers::{BatchNorm, Layers, Linear, Role};
use super::{Decomposition, Spec};
use crate::graph::{Change, Normalised, Shape, Tensor};

const NORM_MOMENTUM: f64 = 0.1;

pub(super) struct Theta {
    hidden: Vec<(Linear, BatchNorm)>,
    /// Its output `d·K + k` is `θ[d,k]`.
    out: Linear,
    /// The paper has none. Without it, a row with no concept on can only have logits of 0.
    bias: Option<Tensor>,
}

/// Where BatchNorm takes its mean and variance from.
#[derive(Clone, Copy)]
pub(super) enum Statistics<'a> {
    Batch,
    Running,
    /// Those of another pass.
    Of(&'a [Normalised]),
}

/// The logits, and the steps towards them that the stability loss uses again.
pub(super) struct Weighing {
    /// B×K.
    pub logits: Tensor,
    /// The hidden layers.
    trunk: Vec<Normalised>,
    /// A stack of B matrices `V[k,:] = Σ_d c[d]·W_o[d,k,:]`: the logits' gradients by the last
    /// hidden layer.
    sensitivity: Tensor,
}

fn last_activation(trunk: &[Normalised]) -> &Tensor {
    &trunk.last().expect("θ has a hidden layer").activation
}

impl Theta {
    pub fn new(spec: &Spec, layers: &mut Layers) -> Self {
        let (mut hidden, mut inputs) = (Vec::new(), spec.adapted_width());
        for (i, &width) in spec.settings.theta_hidden.0.iter().enumerate() {
            let roles: &[Role] = if i == 0 { &[Role::ReadsFeatures] } else { &[] };
            let fc = layers.linear(&format!("theta.fc.{i}"), inputs, width, roles);
            hidden.push((fc, layers.batch_norm(&format!("theta.bn.{i}"), width)));
            inputs = width;
        }
        let pairs = spec.concepts() * spec.outputs();
        let make = if spec.settings.blank_theta { Layers::silent } else { Layers::linear };
        let mut out = make(layers, "theta.out", inputs, pairs, &[Role::GivesLogits]);
        if spec.masks() {
            out = layers.mask_relevances(out);
        }
        Self {
            hidden,
            out,
            bias: spec.settings.base_rates.then(|| layers.logit_bias(spec.outputs())),
        }
    }

    /// FC, BatchNorm and Mish for each hidden layer.
    fn trunk(&self, h: &Tensor, statistics: Statistics) -> Vec<Normalised> {
        let mut layers: Vec<Normalised> = Vec::new();
        for (i, (fc, norm)) in self.hidden.iter().enumerate() {
            let z = fc.apply(layers.last().map_or(h, |layer| &layer.activation));
            let by = |mean: &Tensor, variance: &Tensor| {
                Normalised::by(&z, &norm.gain, &norm.shift, mean.clone(), variance.clone())
            };
            layers.push(match statistics {
                Statistics::Batch => Normalised::by_batch(&z, &norm.gain, &norm.shift),
                Statistics::Running => by(&norm.running_mean, &norm.running_variance),
                Statistics::Of(other) => by(&other[i].mean, &other[i].variance),
            });
        }
        layers
    }

    /// At inference. θ is affine in it.
    pub fn last_hidden_layer(&self, h: &Tensor) -> Tensor {
        last_activation(&self.trunk(h, Statistics::Running)).clone()
    }

    pub fn decompose(&self, last_hidden_layer: &Tensor) -> Decomposition {
        Decomposition {
            bias: self.bias.clone(),
            ..Decomposition::of(self.out.apply(last_hidden_layer))
        }
    }

    /// `f[k] = Σ_d θ[d,k]·c[d]`, summed over d first so that θ itself is never formed.
    pub fn weigh(&self, h: &Tensor, c: &Tensor, statistics: Statistics) -> Weighing {
        let trunk = self.trunk(h, statistics);
        let a = last_activation(&trunk);
        let (b, d, width) = (c.rows(), c.cols(), a.cols());
        let k = self.out.bias.cols() / d;
        let v = c
            .matmul(&self.out.weight.reshape(Shape::new(d, k * width)))
            .reshape(Shape::new(b * k, width));
        let varying = match width {
            // A matrix of one column is slow to sum along its rows, and there is nothing to sum.
            1 => v.reshape(Shape::new(b, k)) * a,
            _ => (&v * a).row_sums().reshape(Shape::new(b, k)),
        };
        let logits = varying + c.matmul(&self.out.bias.reshape(Shape::new(d, k)));
        let logits = self.bias.iter().fold(logits, |logits, bias| logits + bias);
        Weighing { logits, trunk, sensitivity: v }
    }

    /// The same logits, as long as the last layer's weights are still blank.
    pub fn weigh_steadily(&self, c: &Tensor) -> Tensor {
        let outputs = self.out.bias.cols() / c.cols();
        let logits = c.matmul(&self.out.bias.reshape(Shape::new(c.cols(), outputs)));
        self.bias.iter().fold(logits, |logits, bias| logits + bias)
    }

    /// Moves BatchNorm's running statistics towards those of a batch.
    pub fn running_statistics(&self, weighing: &Weighing) -> Vec<Change> {
        let rows = weighing.logits.rows() as f64;
        let (keep, unbiased) = (1.0 - NORM_MOMENTUM, NORM_MOMENTUM * (rows / (rows - 1.0)));
        let changes = |((_, norm), batch): (&(Linear, BatchNorm), &Normalised)| {
            [
                Change::blend(&norm.running_mean, keep, &batch.mean, NORM_MOMENTUM),
                Change::blend(&norm.running_variance, keep, &batch.variance, unbiased),
            ]
        };
        self.hidden.iter().zip(&weighing.trunk).flat_map(changes).collect()
    }
}
