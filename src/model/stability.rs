//! The stability loss of eq. 8, `‖∇_h f − θᵀ J^c_h‖`, for each row.
//!
//! By the product rule the residual is `(∂θ/∂h)ᵀ c`, which the closed forms compute directly.

use super::network::{Head, Parametrizer, last_activation};
use super::{Concepts, Decision, Network, Statistics};
use crate::graph::{Function, Product, Shape, Tensor, gram_norms, jacobian, pull_back};

#[derive(Clone, Debug)]
pub enum Form {
    /// The Jacobians, as the paper writes them.
    Literal,
    /// The K rows of the residual.
    Rows,
    /// Their norms by way of `W₁W₁ᵀ`.
    Gram,
    /// M random combinations of those rows, from a stack of B matrices of M×K signs.
    Probes(Tensor),
}

impl Network {
    /// The cheaper closed form for a batch of `rows`.
    pub fn exact_form(&self, rows: usize) -> Form {
        let (h, first) = (self.spec.adapted_width(), self.spec.settings.theta_hidden.0[0]);
        let stacked = rows * self.spec.outputs();
        // Where H is no wider, the Gram matrix is singular, and rounding swamps the small norms.
        let gram_pays = h > first && first * (stacked + h) < 2 * stacked * h;
        if gram_pays { Form::Gram } else { Form::Rows }
    }

    /// B×1; `None` for a model without θ.
    pub fn stability(
        &self,
        h: &Tensor,
        concepts: &Concepts,
        decision: &Decision,
        form: &Form,
    ) -> Option<Tensor> {
        let (Head::Theta(theta), Some(v)) = (&self.head, &decision.sensitivity) else {
            return None;
        };
        let first = &theta.hidden[0].0.weight;
        let squares = match form {
            Form::Literal => self.literal_residual(theta, h, concepts, decision, v).square(),
            Form::Rows => to_first_layer(theta, decision, v).matmul(first).square(),
            Form::Gram => gram_norms(&to_first_layer(theta, decision, v), first),
            Form::Probes(signs) => {
                let combined = signs.product(v, Product { batch: h.rows(), ..Product::PLAIN });
                let probes = signs.rows() / h.rows();
                to_first_layer(theta, decision, &combined).matmul(first).square()
                    * (1.0 / probes as f64)
            }
        };
        Some(squares.sum_to(Shape::new(h.rows(), 1)).apply(Function::Sqrt))
    }

    /// A stack of B matrices of K×H.
    fn literal_residual(
        &self,
        theta: &Parametrizer,
        h: &Tensor,
        concepts: &Concepts,
        decision: &Decision,
        v: &Tensor,
    ) -> Tensor {
        let (b, d, k) = (h.rows(), self.spec.concepts(), self.spec.outputs());
        let relevance = theta.out.apply(last_activation(&decision.trunk));
        let theta_transposed = relevance.reshape(Shape::new(b * d, k)).transpose(b);
        let gradient = |seeds: &[(Tensor, Tensor)], by: &Tensor| {
            pull_back(seeds, std::slice::from_ref(by)).remove(0).expect("the seeds depend on it")
        };

        // One copy of each row for each logit lets one backward pass give all of ∇_h f. The copies
        // use the batch's statistics, which so are constants by h and not by the parameters.
        let copies = h.spread_to(Shape::new(b * k, h.cols())).apply(Function::Identity);
        let c = self.encode(&copies).expect("θ weighs concepts").values;
        let trunk = theta.trunk(&copies, Statistics::Of(&decision.trunk));
        let seeds = [(c, theta_transposed.clone()), (last_activation(&trunk).clone(), v.clone())];
        let logit_gradients = gradient(&seeds, &copies);

        let ones = Tensor::constant(1.0, Shape::SCALAR);
        let slopes = gradient(&[(concepts.values.clone(), ones)], &concepts.pre_activations);
        let weights = &self.encoder.as_ref().expect("θ weighs concepts").weight;
        logit_gradients
            - theta_transposed
                .product(&jacobian(&slopes, weights), Product { batch: b, ..Product::PLAIN })
    }
}

/// `U = ((V ⊙ s_L) W_L ⊙ s_{L−1}) … ⊙ s_1`.
fn to_first_layer(theta: &Parametrizer, decision: &Decision, v: &Tensor) -> Tensor {
    let layers = theta.hidden.iter().zip(&decision.trunk).skip(1).rev();
    layers.fold(v.clone(), |u, ((fc, _), layer)| (u * &layer.slope).matmul(&fc.weight))
        * &decision.trunk[0].slope
}
