//! Every op, to second order.

use crate::differences::{check, disagreement, gradients, noise, projection};
use approx::assert_relative_eq;
use cbm_auc::graph::{Function, Normalised, Piece, Product, Shape, Tensor, gram_norms, jacobian};
use cbm_auc::reference::{Values, evaluate};

fn variables<const N: usize>(shapes: [(usize, usize); N]) -> ([Tensor; N], Values) {
    let tensors: [Tensor; N] = std::array::from_fn(|i| {
        Tensor::input(&format!("x{i}"), Shape::new(shapes[i].0, shapes[i].1))
    });
    let values =
        tensors.iter().map(|x| (x.name().into(), noise(x.name(), x.shape().elements()))).collect();
    (tensors, values)
}

#[track_caller]
fn twice<const N: usize>(
    what: &str,
    shapes: [(usize, usize); N],
    build: impl Fn(&[Tensor; N]) -> Vec<Tensor>,
) {
    let (inputs, mut values) = variables(shapes);
    // Squaring gives a linear op a second derivative to get wrong.
    let squares: Vec<_> = build(&inputs).iter().map(|y| y.square() + y).collect();
    check(what, 2, projection("result", &squares, &mut values), &inputs, values);
}

fn of(function: Function, x: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let input = Tensor::input("x", Shape::new(1, x.len()));
    let (y, values) = (input.apply(function), Values::from([("x".into(), x.into())]));
    let slope = gradients(&y.sum_to(Shape::SCALAR), &[input]).remove(0).unwrap();
    (evaluate(&y, &values), evaluate(&slope, &values))
}

#[test]
fn the_check_notices_a_gradient_that_is_slightly_wrong() {
    let ([x], values) = variables([(3, 4)]);
    let (scalar, x) = (x.apply(Function::Exp).sum_to(Shape::SCALAR), [x]);
    let wrong = gradients(&(&scalar * 1.001), &x);
    assert!(disagreement(&scalar, &wrong, &x, &values).0 > 5e-4);
}

#[test]
fn functions() {
    for function in Function::ALL {
        let positive = matches!(function, Function::Sqrt | Function::Rsqrt);
        twice(&format!("{function:?}"), [(3, 5)], |[x]| {
            vec![if positive { x + 1.5 } else { x * 4.0 }.apply(function)]
        });
    }
}

#[test]
fn arithmetic_that_spreads_its_operands() {
    for other in [(6, 4), (1, 4), (6, 1), (1, 1), (3, 4), (2, 1)] {
        twice(&format!("with {other:?}"), [(6, 4), other], |[a, b]| {
            vec![a + b, a - b, b * a, a * 0.3, b + 2.0]
        });
        let small = Shape::new(other.0, other.1);
        twice(&format!("to and from {other:?}"), [(6, 4), other], |[a, b]| {
            vec![a.sum_to(small), b.spread_to(a.shape())]
        });
    }
}

#[test]
fn products() {
    for batch in [1, 3] {
        for (transpose_left, transpose_right) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let stack = |rows, cols, transposed| {
                if transposed { (batch * cols, rows) } else { (batch * rows, cols) }
            };
            let product = Product { batch, transpose_left, transpose_right, symmetric: false };
            let shapes = [stack(2, 5, transpose_left), stack(5, 3, transpose_right)];
            twice(&format!("{product:?}"), shapes, |[a, b]| vec![a.product(b, product)]);
        }
    }
    let symmetric = Product { transpose_right: true, symmetric: true, ..Product::PLAIN };
    twice("symmetric", [(3, 5)], |[w]| vec![w.product(w, symmetric)]);
}

#[test]
fn layouts_and_rows() {
    twice("transpose", [(6, 4)], |[x]| {
        vec![x.transpose(1), x.transpose(3), x.reshape(Shape::new(3, 8))]
    });
    twice("assemble", [(2, 3), (4, 4)], |[a, b]| {
        let piece = Piece { from: (1, 2), to: (1, 2), size: Shape::new(3, 2) };
        vec![Tensor::assemble(Shape::new(5, 6), &[a.at((0, 1)), (b, piece)])]
    });
    twice("log-sum-exp", [(4, 7)], |[x]| vec![(x * 5.0).log_sum_exp()]);
    twice("k-WTA", [(4, 7)], |[x]| vec![x * x.top_mask(2, 3)]);
}

#[test]
fn composites() {
    twice("jacobian", [(3, 4), (4, 5)], |[slopes, weights]| vec![jacobian(slopes, weights)]);
    twice("gram norms", [(6, 3), (3, 5)], |[u, w]| vec![gram_norms(u, w)]);
    twice("BatchNorm and Mish", [(5, 3), (1, 3), (1, 3)], |[z, gain, shift]| {
        let Normalised { activation, slope, mean, variance } = Normalised::by_batch(z, gain, shift);
        vec![activation, slope, mean, variance]
    });
}

#[test]
fn mish_at_a_hundred_either_way() {
    let (values, slopes) = of(Function::Mish, &[-100.0, 100.0]);
    assert_relative_eq!(values[..], [0.0, 100.0], epsilon = 1e-30);
    assert_relative_eq!(slopes[..], [0.0, 1.0], epsilon = 1e-30);
    assert_relative_eq!(
        of(Function::MishSlope, &[-100.0, 100.0]).1[..],
        [0.0, 0.0],
        epsilon = 1e-30
    );
}

#[test]
fn a_norm_of_zero_has_the_gradient_zero() {
    assert_eq!(of(Function::Sqrt, &[0.0, 4.0]), (vec![0.0, 2.0], vec![0.0, 0.25]));
}

#[test]
fn ties_go_to_the_lower_index_and_there_may_be_no_winners() {
    let x = Tensor::input("x", Shape::new(1, 6));
    let values = Values::from([("x".into(), vec![9.0, 1.0, 2.0, 1.0, 1.0, -3.0])]);
    assert_eq!(evaluate(&x.top_mask(1, 3), &values), [0.0, 1.0, 1.0, 1.0, 0.0, 0.0]);
    assert_eq!(evaluate(&x.top_mask(1, 0), &values), [0.0; 6]);
}
