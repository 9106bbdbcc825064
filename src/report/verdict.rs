//! The audit's finding, and the reasons for doubt, in words for a reader who knows the subject and
//! not the method.

use crate::explain::{Ablations, CLEAR_FALL, Finding, Verdict};
use crate::inference::Selection;
use crate::metrics::{Metric, Scores, percent};
use indicatif::HumanCount;

const FEW_ROWS: usize = 100;

pub struct PlainVerdict {
    /// The class of its box.
    pub tone: &'static str,
    pub headline: String,
    pub paragraphs: Vec<String>,
}

impl PlainVerdict {
    pub fn unchecked() -> Self {
        let text = "These rows have no labels. The page shows what the model answers and why, but \
                    not whether it is right, or whether it really decides by its concepts.";
        let headline = "Nothing here checks the model".into();
        Self { tone: "unsure", headline, paragraphs: vec![text.into()] }
    }

    /// `named_share` is the named concepts' part of all effects, and `labels` is what to call their
    /// labels.
    pub fn of(verdict: &Verdict, scores: &Scores, named_share: f64, labels: &str) -> Self {
        let share = format!("{:.0}%", 100.0 * named_share);
        let carried = match named_share {
            ..0.5 => format!("The named concepts matter, but carry only {share} of the reasons"),
            _ => format!("The named concepts matter, and carry {share} of the reasons"),
        };
        let (tone, headline) = match verdict.finding {
            Finding::Used => (if named_share < 0.5 { "unsure" } else { "good" }, &*carried),
            Finding::Weak => ("unsure", "The named concepts tell only part of the story"),
            Finding::Bypassed => ("bad", "Do not trust this model's explanations"),
            Finding::Leaky => ("bad", "Do not trust corrections to this model's concepts"),
            Finding::Unlearned => ("bad", "Do not trust the names of this model's concepts"),
            Finding::Unclear => ("bad", "The model does little better than a guess"),
            Finding::Unnamed => ("unsure", "The model has no named concepts to check"),
        };
        let mut evidence = evidence(verdict, labels);
        if matches!(verdict.finding, Finding::Weak | Finding::Bypassed) {
            evidence += &format!(" By size, they carry {share} of its reasons.");
        }
        Self {
            tone,
            headline: headline.into(),
            paragraphs: vec![how_good(verdict, scores), evidence],
        }
    }
}

/// A score as the end of a sentence.
fn result(scores: &Ablations, score: f64) -> String {
    let verb = if scores.metric == Metric::Rmse { "it is off by" } else { "it gets" };
    format!("{verb} {}", scores.metric.show(score))
}

fn how_good(verdict: &Verdict, scores: &Scores) -> String {
    let (metric, rows) = (verdict.scores.metric, HumanCount(verdict.rows as u64));
    let [own, guess] = [verdict.scores.accuracy, verdict.scores.constant_guess];
    let (own_text, guess_text) = (metric.show(own), metric.show(guess));
    if metric == Metric::Mf1 {
        return format!(
            "On {rows} rows it scores {own_text}, where 1 means no missed label and no false \
             alarm. Saying yes to everything would score {guess_text}."
        );
    } else if metric == Metric::Rmse {
        return format!(
            "On {rows} rows it is typically off by {own_text}. Always answering the average would \
             be off by {guess_text}."
        );
    }
    // Where one class has most of the rows, a high accuracy can hide that the others are missed.
    let checked = scores.per_class.iter().filter_map(|class| Some((class, class.recall?)));
    let weakest = checked.min_by(|a, b| a.1.total_cmp(&b.1));
    let hidden =
        weakest.filter(|&(_, recall)| verdict.balanced.is_some() && recall < own - CLEAR_FALL);
    let hidden = hidden.map(|(class, _)| {
        let (name, found) = (class.name.replace('_', " "), class.counts.hits);
        format!(" But it recognises only {found} of the {} rows of “{name}”.", class.rows)
    });
    format!(
        "It is right on {own_text} of {rows} rows. Always giving the commonest answer would get \
         {guess_text}.{}",
        hidden.unwrap_or_default()
    )
}

/// Hiding the concepts and correcting them are two measurements, and neither follows from the other.
fn evidence(verdict: &Verdict, labels: &str) -> String {
    let (scores, learning) = (verdict.judged(), &verdict.learning);
    let balanced = match scores.metric {
        Metric::BalancedAccuracy => {
            format!(
                "Counting each class equally from here on, {}. ",
                result(scores, scores.accuracy)
            )
        }
        _ => String::new(),
    };
    let hidden = result(scores, scores.named_at_mean.unwrap_or_default());
    let without = format!(
        "{balanced}With its named concepts hidden, {hidden}, and loses {:.0}% of its lead over a guess",
        100.0 * scores.reliance.unwrap_or_default()
    );
    let corrected = scores.true_concepts.map_or(String::new(), |score| {
        let lesson = match scores.fall_to(score) {
            fall if fall < -CLEAR_FALL => "so correcting them helps",
            fall if fall > CLEAR_FALL => "so correcting them can mislead it",
            _ => "so correcting them makes little difference",
        };
        format!(" Given {labels} for them, {}, {lesson}.", result(scores, score))
    });
    match verdict.finding {
        Finding::Used | Finding::Weak => format!("{without}.{corrected}"),
        Finding::Bypassed => format!("{without}, so they are not its main reasons.{corrected}"),
        Finding::Leaky => format!(
            "{balanced}Given {labels} for its concepts, it does worse: {}. So it reads more into \
             them than their names say.",
            result(scores, scores.true_concepts.unwrap_or_default())
        ),
        Finding::Unlearned if learning.unlearned_concepts.is_empty() => format!(
            "Its concepts agree with {labels} little better than chance, so they do not mean \
             what their names say."
        ),
        Finding::Unlearned => format!(
            "It recognises {} of its concepts little better than chance, yet they make up {} of \
             the named reasons that it gives. This page marks them “not learned”.",
            learning.unlearned_concepts.len(),
            percent(learning.unlearned_share)
        ),
        Finding::Unclear => {
            format!("{balanced}It has learned too little for its explanations to be judged.")
        }
        Finding::Unnamed => {
            "It answers from patterns that it found by itself, which nobody can check or correct."
                .into()
        }
    }
}

/// Why training may have told the modeller something else than the page tells the reader.
pub fn disagreement(own: &Verdict, validation: &Verdict) -> Option<String> {
    let finding = validation.finding.headline().to_lowercase();
    (own.finding != validation.finding).then(|| {
        format!(
            "the verdict depends on the rows that are checked. On the {} validation rows, which \
             training goes by, it is that {finding}",
            HumanCount(validation.rows as u64)
        )
    })
}

/// What the reader should know of the rows and the model before trusting a figure.
pub fn cautions(verdict: &Verdict) -> impl Iterator<Item = String> {
    let scores = verdict.judged();
    let [own, fixed] = [scores.accuracy, scores.theta_fixed].map(|score| scores.metric.show(score));
    let all = [
        (
            verdict.split == Selection::Train,
            "the model learned from these very rows, so every figure flatters it".into(),
        ),
        (
            verdict.split == Selection::Val,
            "these rows helped to choose and tune the model, so its figures may flatter it".into(),
        ),
        (verdict.rows < FEW_ROWS, "with so few rows, every figure is rough".into()),
        (
            scores.named_at_mean.is_some() && scores.true_concepts.is_none(),
            "these rows have no concept labels, so nothing checks that the concepts mean what \
             their names say"
                .into(),
        ),
        (
            scores.fall_to(scores.theta_fixed) > CLEAR_FALL,
            format!(
                "part of each answer comes straight from the row, in a way that no concept \
                 explains: without that part, its result worsens from {own} to {fixed}"
            ),
        ),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text))
}
