//! Central differences along random directions.

use cbm_auc::graph::{Shape, Tensor, pull_back};
use cbm_auc::host::random;
use cbm_auc::reference::{Values, evaluate};
use rand::Rng;

const STEP: f64 = 1e-6;

pub fn noise(name: &str, count: usize) -> Vec<f64> {
    let mut random = random::stream(7, name, 0);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// A weighted sum of all the elements, so that no error can cancel against another.
pub fn projection(name: &str, tensors: &[Tensor], values: &mut Values) -> Tensor {
    let each = tensors.iter().enumerate().map(|(index, tensor)| {
        let name = format!("{name} {index}");
        values.insert(name.clone(), noise(&name, tensor.shape().elements()));
        (tensor * Tensor::input(&name, tensor.shape())).sum_to(Shape::SCALAR)
    });
    each.reduce(|a, b| a + b).unwrap_or(Tensor::constant(0.0, Shape::SCALAR))
}

pub fn gradients(scalar: &Tensor, variables: &[Tensor]) -> Vec<Option<Tensor>> {
    pull_back(&[(scalar.clone(), Tensor::constant(1.0, Shape::SCALAR))], variables)
}

/// The largest disagreement over the variables, relative to the size of the slope.
pub fn disagreement(
    scalar: &Tensor,
    gradients: &[Option<Tensor>],
    variables: &[Tensor],
    values: &Values,
) -> (f64, String) {
    let errors = variables.iter().zip(gradients).map(|(variable, gradient)| {
        let name = variable.name();
        let direction = noise(&format!("along {name}"), variable.shape().elements());
        let at = |distance: f64| {
            let mut moved = values.clone();
            moved
                .get_mut(name)
                .unwrap()
                .iter_mut()
                .zip(&direction)
                .for_each(|(x, d)| *x += distance * d);
            evaluate(scalar, &moved)[0]
        };
        let measured = (at(STEP) - at(-STEP)) / (2.0 * STEP);
        let derived: f64 = gradient
            .iter()
            .flat_map(|g| evaluate(g, values))
            .zip(&direction)
            .map(|(g, d)| g * d)
            .sum();
        let error = (measured - derived).abs() / (measured.abs() + 1e-2);
        (
            if error.is_nan() { f64::INFINITY } else { error },
            format!("{name}: {derived}, not {measured}"),
        )
    });
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

/// Checks the gradient of `scalar`, the gradient of that, and so on up to `order`.
#[track_caller]
pub fn check(
    what: &str,
    order: usize,
    mut scalar: Tensor,
    variables: &[Tensor],
    mut values: Values,
) {
    for order in 1..=order {
        let found = gradients(&scalar, variables);
        let (error, detail) = disagreement(&scalar, &found, variables, &values);
        assert!(error < 2e-5, "{what}, order {order}, by {detail}");
        let found: Vec<_> = found.into_iter().flatten().collect();
        scalar = projection(&format!("order {order}"), &found, &mut values);
    }
}
