//! Composite ops, and the expansions that define them.

use super::gradient::pull_back_through;
use super::{Composite, Function, NORM_EPSILON, Op, Product, Shape, Tensor};

/// The results of [`Composite::NormMish`].
#[derive(Clone)]
pub struct Normalised {
    pub activation: Tensor,
    pub slope: Tensor,
    pub mean: Tensor,
    pub variance: Tensor,
}

impl Normalised {
    /// BatchNorm over the rows of `z`, then Mish.
    pub fn by_batch(z: &Tensor, gain: &Tensor, shift: &Tensor) -> Self {
        let shapes = [z.shape(), z.shape(), gain.shape(), gain.shape()];
        let results =
            Tensor::results(Op::Composite(Composite::NormMish), &[z, gain, shift], &shapes);
        let [activation, slope, mean, variance] = results.try_into().expect("four shapes");
        Self { activation, slope, mean, variance }
    }

    /// The same with given statistics.
    pub fn by(z: &Tensor, gain: &Tensor, shift: &Tensor, mean: Tensor, variance: Tensor) -> Self {
        let scale = gain * (&variance + NORM_EPSILON).apply(Function::Rsqrt);
        let y = (z - &mean) * &scale + shift;
        let slope = y.apply(Function::MishSlope) * scale;
        Self { activation: y.apply(Function::Mish), slope, mean, variance }
    }
}

/// See [`Composite::Jacobian`].
pub fn jacobian(slopes: &Tensor, weights: &Tensor) -> Tensor {
    assert_eq!(slopes.cols(), weights.rows());
    let shape = Shape::new(slopes.shape().elements(), weights.cols());
    Tensor::new(Op::Composite(Composite::Jacobian), &[slopes, weights], shape)
}

/// See [`Composite::GramNorms`].
pub fn gram_norms(u: &Tensor, w: &Tensor) -> Tensor {
    assert_eq!(u.cols(), w.rows());
    Tensor::new(Op::Composite(Composite::GramNorms), &[u, w], Shape::new(u.rows(), 1))
}

/// `U·(W·Wᵀ)`. The planner finds that the expansion and the gradient of `GramNorms` share it.
pub(super) fn times_gram(u: &Tensor, w: &Tensor) -> Tensor {
    u.matmul(&w.product(w, Product { transpose_right: true, symmetric: true, ..Product::PLAIN }))
}

impl Composite {
    pub fn expand(self, inputs: &[Tensor]) -> Vec<Tensor> {
        match (self, inputs) {
            (Self::Jacobian, [slopes, weights]) => {
                let (stacked, size) = (slopes.shape().elements(), weights.shape().elements());
                let copies = weights
                    .reshape(Shape::new(1, size))
                    .spread_to(Shape::new(slopes.rows(), size))
                    .reshape(Shape::new(stacked, weights.cols()));
                vec![copies * slopes.reshape(Shape::new(stacked, 1))]
            }
            (Self::NormMish, [z, gain, shift]) => {
                let mean = z.column_means();
                let variance = (z - &mean).square().column_means();
                let out = Normalised::by(z, gain, shift, mean, variance);
                vec![out.activation, out.slope, out.mean, out.variance]
            }
            (Self::NormMishGradient, [norm @ .., d_activation, d_slope]) => {
                let seeds = [Some(d_activation.clone()), Some(d_slope.clone())];
                let gradients = pull_back_through(|x| Self::NormMish.expand(x), norm, &seeds);
                gradients.into_iter().flatten().collect()
            }
            (Self::GramNorms, [u, w]) => vec![(times_gram(u, w) * u).row_sums()],
            _ => panic!("{self:?} of {} inputs", inputs.len()),
        }
    }
}
