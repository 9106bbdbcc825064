//! L-BFGS, for small smooth convex problems.

use crate::host::vectors::{add_multiple, dot};
use std::collections::VecDeque;

const REMEMBERED_STEPS: usize = 8;
/// It stops at a step that lowers the loss by less than this share, which is a little more than
/// the rounding of a loss that comes from f32.
const TOLERANCE: f64 = 1e-6;

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// `objective` gives the loss at a point, and its gradient there.
pub fn minimise(
    mut point: Vec<f64>,
    most_steps: usize,
    objective: impl Fn(&[f64]) -> (f64, Vec<f64>),
) -> Vec<f64> {
    let (mut loss, mut gradient) = objective(&point);
    let mut history = VecDeque::new();
    for _ in 0..most_steps {
        let uphill = newton_step(&gradient, &history);
        let slope = dot(&uphill, &gradient);
        let attempt = |halvings: i32| {
            let (mut next, length) = (point.clone(), 0.5_f64.powi(halvings));
            add_multiple(&mut next, &uphill, -length);
            let (next_loss, next_gradient) = objective(&next);
            (next_loss < loss - 1e-4 * length * slope).then_some((next, next_loss, next_gradient))
        };
        let Some((next, next_loss, next_gradient)) = (0..20).find_map(attempt) else { break };
        history.push_front([difference(&next, &point), difference(&next_gradient, &gradient)]);
        history.truncate(REMEMBERED_STEPS);
        let settled = loss - next_loss < TOLERANCE * loss.abs();
        (point, loss, gradient) = (next, next_loss, next_gradient);
        if settled {
            break;
        }
    }
    point
}

/// The gradient times an estimate of the inverse Hessian. `history` holds the latest moves, newest
/// first, each with the change in the gradient that it made.
fn newton_step(gradient: &[f64], history: &VecDeque<[Vec<f64>; 2]>) -> Vec<f64> {
    let (mut step, mut passes) = (gradient.to_vec(), Vec::new());
    for [moved, change] in history {
        let curvature = dot(moved, change);
        let along = dot(moved, &step) / curvature;
        add_multiple(&mut step, change, -along);
        passes.push((curvature, along));
    }
    let scale = match history.front() {
        Some([_, change]) => passes[0].0 / dot(change, change),
        None => 1.0 / dot(gradient, gradient).sqrt(),
    };
    step.iter_mut().for_each(|x| *x *= scale);
    for ([moved, change], (curvature, along)) in history.iter().zip(passes).rev() {
        let back = dot(change, &step) / curvature;
        add_multiple(&mut step, moved, along - back);
    }
    step
}
