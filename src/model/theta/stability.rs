//! The stability loss of eq. 8, `‖∇_h f − θᵀ J^c_h‖`, for each row.
//!
//! By the product rule the residual is `(∂θ/∂h)ᵀ c`, which the closed forms compute directly.

use super::{Statistics, Theta, Weighing, last_activation};
use crate::graph::{Function, Product, Shape, Tensor, gram_norms, jacobian, pull_back};
use crate::model::concepts::ConceptLayer;
use crate::model::{Concepts, Form, Pass};

impl Theta {
    /// B×1. `concepts` are the model's own, with the layer that made them.
    pub fn stability(
        &self,
        h: &Tensor,
        concepts: (&ConceptLayer, &Concepts),
        weighing: &Weighing,
        form: &Form,
    ) -> Tensor {
        let (first, v) = (&self.hidden[0].0.weight, &weighing.sensitivity);
        let squares = match form {
            Form::Exact => return self.stability(h, concepts, weighing, &cheaper_form(first, v)),
            Form::Literal => self.literal_residual(h, concepts, weighing).square(),
            Form::Rows => self.to_first_layer(weighing, v).matmul(first).square(),
            Form::Gram => gram_norms(&self.to_first_layer(weighing, v), first),
            // With one hidden unit, V is a plain B×K matrix and W₁W₁ᵀ a single number. Products
            // that thin would cost more in setting up than in arithmetic.
            Form::Probes(signs)
                if signs.rows() == h.rows() && v.cols() == 1 && first.rows() == 1 =>
            {
                let combined = (signs * v.reshape(signs.shape())).row_sums();
                self.to_first_layer(weighing, &combined).square()
                    * first.square().sum_to(Shape::SCALAR)
            }
            Form::Probes(signs) => {
                let probes = signs.rows() / h.rows();
                let combined = match probes {
                    // A product of one row for each sample would cost more in setting up than in arithmetic.
                    1 => (v * signs.reshape(Shape::new(v.rows(), 1)))
                        .sum_to(Shape::new(h.rows(), v.cols())),
                    _ => signs.product(v, Product { batch: h.rows(), ..Product::PLAIN }),
                };
                self.to_first_layer(weighing, &combined).matmul(first).square()
                    * (1.0 / probes as f64)
            }
        };
        squares.sum_to(Shape::new(h.rows(), 1)).apply(Function::Sqrt)
    }

    /// A stack of B matrices of K×H.
    fn literal_residual(
        &self,
        h: &Tensor,
        (encoder, concepts): (&ConceptLayer, &Concepts),
        weighing: &Weighing,
    ) -> Tensor {
        let (b, d, k) = (h.rows(), concepts.values.cols(), weighing.logits.cols());
        let relevance = self.out.apply(last_activation(&weighing.trunk));
        let theta_transposed = relevance.reshape(Shape::new(b * d, k)).transpose(b);
        let gradient = |seeds: &[(Tensor, Tensor)], by: &Tensor| {
            pull_back(seeds, std::slice::from_ref(by)).remove(0).expect("the seeds depend on it")
        };

        // With one copy of each row for each logit, one backward pass gives all of ∇_h f. The
        // copies are normalised by the batch's statistics, so those are constants in the
        // derivative by h, and still vary with the parameters.
        let copies = h.spread_to(Shape::new(b * k, h.cols())).apply(Function::Identity);
        let c = encoder.apply(&copies, Pass::Training).values;
        let trunk = self.trunk(&copies, Statistics::Of(&weighing.trunk));
        let v = weighing.sensitivity.clone();
        let seeds = [(c, theta_transposed.clone()), (last_activation(&trunk).clone(), v)];
        let logit_gradients = gradient(&seeds, &copies);

        let ones = Tensor::constant(1.0, Shape::SCALAR);
        let slopes = gradient(&[(concepts.values.clone(), ones)], &concepts.pre_activations);
        let concept_jacobians = jacobian(&slopes, &encoder.linear.weight);
        logit_gradients
            - theta_transposed.product(&concept_jacobians, Product { batch: b, ..Product::PLAIN })
    }

    /// `U = ((V ⊙ s_L) W_L ⊙ s_{L−1}) … ⊙ s_1`, where `s_l` is the slope of hidden layer l.
    fn to_first_layer(&self, weighing: &Weighing, v: &Tensor) -> Tensor {
        let layers = self.hidden.iter().zip(&weighing.trunk).skip(1).rev();
        layers.fold(v.clone(), |u, ((fc, _), layer)| (u * &layer.slope).matmul(&fc.weight))
            * &weighing.trunk[0].slope
    }
}

/// Of the two closed forms, for these weights of the first layer and this stack `V`.
fn cheaper_form(first_weights: &Tensor, v: &Tensor) -> Form {
    let (first, h, stacked) = (first_weights.rows(), first_weights.cols(), v.rows());
    // Where H is no wider, the Gram matrix is singular, and rounding swamps the small norms.
    let gram_pays = h > first && first * (stacked + h) < 2 * stacked * h;
    if gram_pays { Form::Gram } else { Form::Rows }
}
