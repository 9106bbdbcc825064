//! What remains possible for each row, and how well that keeps its promise.

use super::{Applied, TRAIN_AGAIN};
use crate::data::listed;
use crate::metrics::{Mean, Metric};
use crate::task::{Possible, Task, USUAL_COVERAGE};
use anyhow::{Context, Result, ensure};

/// Reads a value of `--coverage`.
pub fn coverage(text: &str) -> Result<f64, String> {
    let share = crate::data::text::quantity(text.trim()).filter(|&x| x > 0.0 && x < 1.0);
    share.ok_or_else(|| "expected a share between 0 and 1, such as 0.9".into())
}

impl Applied<'_> {
    /// What [`Kind::possible`](crate::task::Kind::possible) needs: at the coverage that was asked
    /// for, or for a score or a grade at the usual one, if the model can promise that.
    pub fn limits(self) -> Result<Option<Vec<f32>>> {
        let (model, thresholds) = (self.model, self.model.provenance.thresholds.as_ref());
        let Some(coverage) = self.coverage else { return Ok(usual_limits(model)) };
        ensure!(
            coverage > 0.0 && coverage < 1.0,
            "a coverage lies between 0 and 1, unlike {coverage}"
        );
        let thresholds = thresholds.with_context(|| match model.provenance.training {
            Some(_) => "a coverage needs held-out rows, and the model had too few: train it on more rows, or with validation rows".into(),
            None => format!("a coverage needs the quantiles of held-out rows, which this model lacks: {TRAIN_AGAIN}"),
        })?;
        let too_high = || {
            format!(
                "the model had too few held-out rows to promise {coverage}; the most is {}",
                thresholds.most()
            )
        };
        thresholds.limits(coverage).with_context(too_high).map(Some)
    }

    /// Names the classes that have no promise of their own at the coverage that was asked for.
    pub fn warn_of_pooled_classes(self, warn: &mut dyn FnMut(String)) {
        let (model, task) = (self.model, &self.model.spec.task);
        let asked = model.provenance.thresholds.as_ref().zip(self.coverage);
        let cases =
            asked.into_iter().flat_map(|(thresholds, coverage)| thresholds.pooled_cases(coverage));
        let mut names: Vec<_> =
            cases.map(|case| model.class_name(case * task.classes / task.cases())).collect();
        names.dedup();
        let [one, many] = task.words();
        let problem = "too few held-out rows for a coverage of their own, which holds only for all of them together";
        listed(&format!("{one} has"), &format!("{many} have"), problem, names)
            .into_iter()
            .for_each(warn);
    }
}

/// Those of the interval that a score or a grade comes with.
pub fn usual_limits(model: &crate::model::Model) -> Option<Vec<f32>> {
    let thresholds = model.provenance.thresholds.as_ref();
    thresholds.filter(|_| model.spec.task.metric() == Metric::Rmse)?.limits(USUAL_COVERAGE)
}

#[derive(Default)]
pub(super) struct CoverageTally {
    pub covered: Mean,
    pub by_class: std::collections::HashMap<usize, Mean>,
    pub answered: Mean,
}

impl CoverageTally {
    pub fn add(&mut self, task: &Task, possible: &Possible, targets: &[f32], unusual: bool) {
        for (class, is_covered) in task.covered(possible, targets) {
            self.covered.push(is_covered.into());
            self.by_class.entry(class).or_default().push(is_covered.into());
        }
        self.answered.push((possible.settled && !unusual).into());
    }
}
