//! `+`, `-` and `*` on tensors and numbers, element by element. Operands spread to fit each other.

use super::{Op, Shape, Tensor};
use std::borrow::Borrow;
use std::ops::{Add, Mul, Sub};

fn binary(op: Op, a: &Tensor, b: &Tensor) -> Tensor {
    let shape = Shape::new(a.rows().max(b.rows()), a.cols().max(b.cols()));
    let fits = a.shape().spreads_to(shape) && b.shape().spreads_to(shape);
    assert!(fits, "{op:?} of {} and {}", a.shape(), b.shape());
    Tensor::new(op, &[a, b], shape)
}

fn add(a: &Tensor, b: &Tensor) -> Tensor {
    binary(Op::Add, a, b)
}

fn scale(a: &Tensor, by: f64) -> Tensor {
    Tensor::new(Op::Scale(by), &[a], a.shape())
}

/// Implements an operator for owned and borrowed left operands alike.
macro_rules! operator {
    ($trait:ident::$method:ident, $($right:ty),+ => $body:expr) => {$(
        impl $trait<$right> for &Tensor {
            type Output = Tensor;
            fn $method(self, right: $right) -> Tensor {
                $body(self, right.borrow())
            }
        }
        impl $trait<$right> for Tensor {
            type Output = Tensor;
            fn $method(self, right: $right) -> Tensor {
                $body(&self, right.borrow())
            }
        }
    )+};
}

operator!(Add::add, Tensor, &Tensor => add);
operator!(Sub::sub, Tensor, &Tensor => |a, b| add(a, &scale(b, -1.0)));
operator!(Mul::mul, Tensor, &Tensor => |a, b| binary(Op::Multiply, a, b));
operator!(Add::add, f64 => |a, b: &f64| add(a, &Tensor::constant(*b, Shape::SCALAR)));
operator!(Mul::mul, f64 => |a, b: &f64| scale(a, *b));
