//! The forward pass of every model. Equation numbers are those of Sawada and Nakamura (2022).

use super::Spec;
use super::layers::{BatchNorm, Linear, Parameter, Perceptron, Registry};
use crate::graph::{Function, Normalised, Shape, Tensor};
use crate::settings::ConceptLoss;

const LEAKY_SLOPE: f64 = 0.01;

pub struct Network {
    pub spec: Spec,
    pub parameters: Vec<Parameter>,
    pub(super) adapter: Option<Linear>,
    /// Absent in the linear baseline.
    pub(super) encoder: Option<Linear>,
    pub(super) head: Head,
    pub(super) critic: Option<Critic>,
}

pub(super) enum Head {
    Theta(Parametrizer),
    /// From the concepts in a CBM, and from the features in the baselines.
    Linear(Linear),
}

pub(super) struct Parametrizer {
    pub hidden: Vec<(Linear, BatchNorm)>,
    pub out: Linear,
}

/// What makes the concepts keep the information in the features.
pub(super) enum Critic {
    Discriminator(Perceptron),
    Decoder(Perceptron),
}

/// Where BatchNorm takes its mean and variance from.
#[derive(Clone, Copy)]
pub enum Statistics<'a> {
    Batch,
    Running,
    /// Those of another pass.
    Of(&'a [Normalised]),
}

/// Each is B×D.
pub struct Concepts {
    pub pre_activations: Tensor,
    pub values: Tensor,
}

pub struct Decision {
    /// B×K.
    pub logits: Tensor,
    /// θ's hidden layers; empty under a linear head.
    pub(super) trunk: Vec<Normalised>,
    /// Under θ, a stack of B matrices `V[k,:] = Σ_d c[d]·W_o[d,k,:]`: the logits' gradients by the
    /// last hidden layer.
    pub(super) sensitivity: Option<Tensor>,
}

impl Network {
    pub fn new(spec: &Spec) -> Self {
        let settings = &spec.settings;
        let (h, d, k) = (spec.adapted_width(), spec.concepts(), spec.outputs());
        let mut registry = Registry::default();
        let adapter = (settings.adapter > 0).then(|| registry.linear("adapter", spec.features, h));
        let encoder = (d > 0).then(|| registry.linear("concepts", h, d));
        let head = match settings.model.has_theta() {
            true => {
                Head::Theta(Parametrizer::new(&mut registry, h, &settings.theta_hidden.0, d * k))
            }
            false => Head::Linear(registry.linear(
                "head",
                if settings.model.has_bottleneck() { d } else { h },
                k,
            )),
        };
        let hidden = settings.discriminator_hidden;
        let critic = settings.model.has_theta().then(|| match settings.decoder {
            true => Critic::Decoder(registry.perceptron("decoder", &[d, hidden, hidden, h])),
            false => Critic::Discriminator(
                registry.perceptron("discriminator", &[d + h, hidden, hidden, 1]),
            ),
        });
        Self { spec: spec.clone(), parameters: registry.0, adapter, encoder, head, critic }
    }

    /// `h`, which everything else reads.
    pub fn adapt(&self, features: &Tensor) -> Tensor {
        self.adapter
            .as_ref()
            .map_or(features.clone(), |fc| fc.apply(features).apply(Function::Relu))
    }

    /// `c`: the named concepts, then the unsupervised ones after k-WTA.
    pub fn encode(&self, h: &Tensor) -> Option<Concepts> {
        let z = self.encoder.as_ref()?.apply(h);
        let (named, settings) = (self.spec.named(), &self.spec.settings);
        let activated = match settings.concept_loss {
            ConceptLoss::Bce => z.apply(Function::Sigmoid),
            ConceptLoss::Mse => z.apply(Function::Relu) * (1.0 - LEAKY_SLOPE) + &z * LEAKY_SLOPE,
        };
        let winners = &z * z.top_mask(named, settings.winners);
        let values = match (named, settings.unsupervised) {
            (0, _) => winners,
            (_, 0) => activated,
            _ => {
                let ones = Tensor::constant(1.0, Shape::new(1, named));
                activated * Tensor::assemble(Shape::new(1, z.cols()), &[ones.at((0, 0))]) + winners
            }
        };
        Some(Concepts { pre_activations: z, values })
    }

    /// The logits, from `h` and from concepts that need not be the model's own.
    pub fn decide(&self, h: &Tensor, c: Option<&Tensor>, statistics: Statistics) -> Decision {
        let c = c.filter(|_| self.spec.settings.model.has_bottleneck());
        match &self.head {
            Head::Linear(fc) => {
                Decision { logits: fc.apply(c.unwrap_or(h)), trunk: vec![], sensitivity: None }
            }
            Head::Theta(theta) => theta.decide(h, c.expect("θ weighs concepts"), statistics),
        }
    }

    /// θ at inference, B×(D·K) with `θ[d,k]` in column `d·K + k`; `None` under a linear head.
    pub fn relevance(&self, h: &Tensor) -> Option<Tensor> {
        let Head::Theta(theta) = &self.head else { return None };
        Some(theta.out.apply(&self.relevance_input(h)?))
    }

    /// θ's last hidden layer at inference, in which θ is linear.
    pub fn relevance_input(&self, h: &Tensor) -> Option<Tensor> {
        let Head::Theta(theta) = &self.head else { return None };
        Some(last_activation(&theta.trunk(h, Statistics::Running)).clone())
    }
}

pub(super) fn last_activation(trunk: &[Normalised]) -> &Tensor {
    &trunk.last().expect("θ has a hidden layer").activation
}

impl Parametrizer {
    fn new(registry: &mut Registry, mut inputs: usize, widths: &[usize], outputs: usize) -> Self {
        let mut hidden = Vec::new();
        for (i, &width) in widths.iter().enumerate() {
            let fc = registry.linear(&format!("theta.fc.{i}"), inputs, width);
            hidden.push((fc, registry.batch_norm(&format!("theta.bn.{i}"), width)));
            inputs = width;
        }
        Self { hidden, out: registry.linear("theta.out", inputs, outputs) }
    }

    /// FC, BatchNorm and Mish for each hidden layer.
    pub fn trunk(&self, h: &Tensor, statistics: Statistics) -> Vec<Normalised> {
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

    /// Eq. 11, `f[k] = Σ_d θ[d,k]·c[d]`, summed over d first so that θ itself is never formed.
    fn decide(&self, h: &Tensor, c: &Tensor, statistics: Statistics) -> Decision {
        let trunk = self.trunk(h, statistics);
        let a = last_activation(&trunk);
        let (b, d, width) = (c.rows(), c.cols(), a.cols());
        let k = self.out.bias.cols() / d;
        let v = c
            .matmul(&self.out.weight.reshape(Shape::new(d, k * width)))
            .reshape(Shape::new(b * k, width));
        let varying = (&v * a).row_sums().reshape(Shape::new(b, k));
        let logits = varying + c.matmul(&self.out.bias.reshape(Shape::new(d, k)));
        Decision { logits, trunk, sensitivity: Some(v) }
    }
}
