//! Two classes, which are one yes-or-no question about the difference of their logits.

use super::calibration::{Case, fit_freely};
use super::{Line, Outcomes, classes};

pub(super) fn calibrate(outcomes: &Outcomes) -> Vec<Line> {
    let case = |(f, y): (&[f32], &[f32])| Case {
        logit: f[1] - f[0],
        target: y[1],
        weight: classes::row_weight(&outcomes.rarity, y),
    };
    let line = fit_freely(outcomes.rows().map(case).collect(), outcomes.shift_spread(0..1));
    vec![Line { shift: 0.0, ..line }, line]
}
