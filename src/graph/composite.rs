//! Composite ops, and the expansions that define them.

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
        let share = |z: &Tensor, gain: &Tensor| gain.rows() as f64 / z.rows() as f64;
        let batch_means = |x: &Tensor, gain: &Tensor| x.sum_to(gain.shape()) * share(x, gain);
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
                let mean = batch_means(z, gain);
                let variance = batch_means(&(z - &mean).square(), gain);
                let out = Normalised::by(z, gain, shift, mean, variance);
                vec![out.activation, out.slope, out.mean, out.variance]
            }
            (Self::NormMishGradient, [z, gain, shift, d_activation, d_slope]) => {
                let centred = z - batch_means(z, gain);
                let variance = batch_means(&centred.square(), gain);
                let inverse_deviation = (variance + NORM_EPSILON).apply(Function::Rsqrt);
                let scale = gain * &inverse_deviation;
                let y = &centred * &scale + shift;
                let mish_slope = y.apply(Function::MishSlope);
                let through_slope = d_slope * y.apply(Function::MishCurve) * &scale;
                let d_y = d_activation * &mish_slope + through_slope;
                let d_shift = d_y.sum_to(shift.shape());
                let d_scale = (&d_y * &centred + d_slope * mish_slope).sum_to(gain.shape());
                let d_gain = d_scale * &inverse_deviation;
                // Each row also moves the batch's mean and variance, and so every other row.
                let through_statistics = &d_shift + &d_gain * centred * inverse_deviation;
                let d_z = scale * (d_y - through_statistics * share(z, gain));
                vec![d_z, d_gain, d_shift]
            }
            (Self::GramNorms, [u, w]) => vec![(times_gram(u, w) * u).row_sums()],
            _ => panic!("{self:?} of {} inputs", inputs.len()),
        }
    }
}
