//! How far predicted numbers are from recorded ones.

use super::{GradeScores, TaskScores, ratio};

/// A recorded number is doubted from this many of the model's usual errors away.
const DOUBTED_ERRORS: f32 = 2.0;

/// Sums over the rows whose number is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Errors {
    rows: usize,
    squares: f64,
    sizes: f64,
    /// Of the predicted and of the recorded numbers: their sum, and the sum of their squares.
    moments: [[f64; 2]; 2],
}

impl Errors {
    pub fn add(&mut self, predicted: f32, recorded: f32) {
        if recorded.is_nan() {
            return;
        }
        let both = [predicted, recorded].map(f64::from);
        self.rows += 1;
        self.squares += (both[0] - both[1]).powi(2);
        self.sizes += (both[0] - both[1]).abs();
        for ([sum, squares], x) in self.moments.iter_mut().zip(both) {
            (*sum, *squares) = (*sum + x, *squares + x * x);
        }
    }

    pub fn without(&self, part: &Self) -> Self {
        Self {
            rows: self.rows - part.rows,
            squares: (self.squares - part.squares).max(0.0),
            sizes: self.sizes - part.sizes,
            moments: [0, 1].map(|i| [0, 1].map(|j| self.moments[i][j] - part.moments[i][j])),
        }
    }

    pub fn rmse(&self) -> Option<f64> {
        ratio(self.squares, self.rows).map(f64::sqrt)
    }

    /// That of always answering the mean of the recorded numbers.
    pub fn constant_rmse(&self) -> Option<f64> {
        let [sum, squares] = self.moments[1];
        Some((ratio(squares, self.rows)? - ratio(sum, self.rows)?.powi(2)).max(0.0).sqrt())
    }

    /// Cohen's kappa with quadratic weights: the squared error against that of chance pairings.
    pub fn agreement(&self) -> Option<f64> {
        let [[sum, squares], [other_sum, other_squares]] = self.moments;
        let by_chance = squares + other_squares - 2.0 * ratio(sum * other_sum, self.rows)?;
        (by_chance > 0.0).then(|| 1.0 - self.squares / by_chance)
    }

    pub fn scores(&self, grades: Option<GradeScores>) -> TaskScores {
        let (rmse, constant) = (self.rmse(), self.constant_rmse().filter(|&rmse| rmse > 0.0));
        let target_r2 = rmse.zip(constant).map(|(own, constant)| 1.0 - (own / constant).powi(2));
        TaskScores::Estimate { rmse, mae: ratio(self.sizes, self.rows), target_r2, grades }
    }
}

/// One less the likelihood of a recorded number that is `off` from the predicted one, beside that
/// of the predicted one itself. Its tails are long, so that gross errors still differ in it. `None` if it is unknown, or near enough.
pub fn misfit_doubt(off: f32, usual_error: f32) -> Option<f32> {
    let errors = off.abs() / usual_error.max(f32::MIN_POSITIVE);
    (errors > DOUBTED_ERRORS).then(|| 1.0 - (1.0 + errors * errors).powf(-1.5))
}
