//! Solves the normal equations of least squares.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

/// Solves `(gram + ridge)·x = right`, where the ridge is `share` of each diagonal entry. Only the
/// lower triangle of `gram` is read. `None` if it is not finite.
pub fn solve_ridge(mut gram: Mat<f64>, share: f64, right: &Mat<f64>) -> Option<Mat<f64>> {
    for i in 0..gram.nrows() {
        // An input that is always 0 has no size of its own, and any ridge gives it no weight.
        gram[(i, i)] = if gram[(i, i)] > 0.0 { gram[(i, i)] * (1.0 + share) } else { 1.0 };
    }
    Some(gram.llt(Side::Lower).ok()?.solve(right))
}
