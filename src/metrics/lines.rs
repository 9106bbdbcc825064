//! Scores in words, for people.

use super::{Scores, TaskScores, decimal, mean, percent, significant};

impl Scores {
    /// (name, value), leaving out the groups that the model or the file has no part in.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines = vec![("rows", self.rows.to_string())];
        match self.task {
            TaskScores::Single { accuracy, top5, .. } => {
                lines.push(("accuracy", percent(accuracy)));
                lines.extend((self.per_class.len() > 5).then(|| ("top-5 accuracy", percent(top5))));
                lines.push(("balanced accuracy", percent(self.balanced_accuracy)));
                lines.push(("macro-F1", decimal(self.macro_f1)));
            }
            TaskScores::Multi { mf1, f1_all, .. } => {
                lines.extend([("mF1", decimal(mf1)), ("F1_all", decimal(f1_all))]);
            }
            TaskScores::Estimate { rmse, mae, target_r2, grades } => {
                lines.extend([
                    ("RMSE", significant(rmse)),
                    ("  of a constant guess", significant(self.constant_guess)),
                    ("mean absolute error", significant(mae)),
                    ("R²", decimal(target_r2)),
                ]);
                lines.extend(grades.map(|own| ("quadratic kappa", decimal(own.quadratic_kappa))));
                lines.extend(grades.map(|own| ("exact grade", percent(own.accuracy))));
            }
        }
        if !self.per_class.is_empty() {
            lines.push(("ROC-AUC", decimal(self.roc_auc)));
            lines.push(("average precision", decimal(self.average_precision)));
            lines.extend(self.positive_class.clone().map(|name| ("  of the class", name)));
            lines.extend([
                ("log-loss", decimal(self.nll)),
                ("calibration error", decimal(self.ece)),
            ]);
        }
        lines.extend(self.coverage.map(|share| ("coverage", percent(Some(share)))));
        lines.extend(self.answered.map(|share| ("settled alone", percent(Some(share)))));
        lines.extend(self.explanation_size.map(|size| ("explanation size", format!("{size:.1}"))));
        let concepts = &self.concepts;
        if !concepts.concept_f1.is_empty() {
            let error =
                if self.concepts_probed { "concept error (probe)" } else { "concept error" };
            lines.extend([
                (error, percent(concepts.concept_error)),
                ("concept RMSE", decimal(concepts.concept_rmse)),
                ("concept ROC-AUC", decimal(concepts.concept_auc)),
                ("concept mF1", decimal(concepts.concept_mf1)),
                ("concept F1_all", decimal(concepts.concept_f1_all)),
                ("r²", decimal(self.r2)),
            ]);
        }
        let groups = mean(concepts.per_group.iter().filter_map(|group| group.macro_f1));
        lines.extend(groups.map(|f1| ("attribute macro-F1", decimal(Some(f1)))));
        lines.extend(self.withheld_r2.map(|r2| ("r² of withheld ones", decimal(Some(r2)))));
        lines.extend(self.stability.map(|stability| ("stability", decimal(Some(stability)))));
        lines
    }

    /// What to say before any score, if one answer for all of `rows` would do as well.
    pub fn no_better_than_guessing(&self, rows: &str) -> Option<String> {
        let (own, guess) = (self.task.headline(), self.constant_guess);
        let comparison = match self.task {
            TaskScores::Single { .. } if own? <= guess? => format!(
                "its accuracy is {}, and always answering {:?} gets {}",
                percent(own),
                self.per_class.iter().rev().max_by_key(|class| class.rows)?.name,
                percent(guess)
            ),
            TaskScores::Multi { .. } if own? <= guess? => format!(
                "its mF1 is {}, and calling every label on gets {}",
                decimal(own),
                decimal(guess)
            ),
            TaskScores::Estimate { .. } if own? >= guess? => format!(
                "its RMSE is {}, and always answering the mean gets {}",
                significant(own),
                significant(guess)
            ),
            _ => return None,
        };
        Some(format!("On {rows}, the model is no better than a constant guess: {comparison}."))
    }
}
