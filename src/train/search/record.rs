//! What a search tried and chose, as JSON and in words.

use crate::metrics::Metric;
use crate::settings::Settings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The explanations cost much if they add this share to a black box's loss, and two standard errors.
const LARGE_COST: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub search: Vec<Candidate>,
    pub black_box: Option<BlackBox>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// Those that differ from the recipe's, under their flags' names.
    pub settings: Map<String, Value>,
    /// On the held-out rows: the task's, and the named concepts' mean squared error. `None` if it diverged.
    pub loss: Option<f64>,
    pub chosen: bool,
}

/// The best model without concepts, beside the chosen one, on the same held-out rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlackBox {
    pub layers: usize,
    pub metric: Metric,
    pub rows: usize,
    pub score: f64,
    /// The task's alone.
    pub loss: f64,
    pub model_score: f64,
    pub model_loss: f64,
    /// Of the difference between the two losses.
    pub standard_error: f64,
}

pub(super) fn changes(settings: &Settings, recipe: &Settings) -> Map<String, Value> {
    let (own, usual) = (json!(settings), json!(recipe));
    let all = own.as_object().into_iter().flatten();
    all.filter(|(flag, value)| usual[flag] != **value)
        .map(|(flag, value)| (flag.clone(), value.clone()))
        .collect()
}

impl BlackBox {
    pub fn costs_much(&self) -> bool {
        self.model_loss - self.loss > f64::max(LARGE_COST * self.loss, 2.0 * self.standard_error)
            && self.metric.merit(self.score) > self.metric.merit(self.model_score)
    }

    fn scores(&self) -> [String; 2] {
        [self.model_score, self.score].map(|score| self.metric.show(score))
    }
}

impl Search {
    /// For whoever trains: what it chose, and then how that does beside a black box.
    pub fn notes(&self) -> Vec<String> {
        let chosen = self.search.iter().filter(|own| own.chosen).flat_map(|own| &own.settings);
        let flag = |(name, value): (&String, &Value)| {
            format!("--{name}={}", value.to_string().trim_matches(['[', ']', '"']))
        };
        let flags =
            Some(chosen.map(flag).collect::<Vec<_>>().join(" ")).filter(|flags| !flags.is_empty());
        let choice = match (self.search.len(), flags) {
            (1, _) => "Search: kept the recipe as it is".into(),
            (count, flags) => format!(
                "Search: of {count} candidates, chose {}",
                flags.unwrap_or("the recipe as it is".into())
            ),
        };
        let beside = self.black_box.iter().map(|other| {
            let (BlackBox { metric, rows, loss, model_loss, .. }, [own, theirs]) = (other, other.scores());
            format!("        on {rows} held-out rows its {metric} is {own} and its loss {model_loss:.3}; a black box gets {theirs} and {loss:.3}")
        });
        [choice].into_iter().chain(beside).collect()
    }

    pub fn warning(&self) -> Option<String> {
        let other = self.black_box.as_ref().filter(|other| other.costs_much())?;
        let ([own, theirs], metric) = (other.scores(), other.metric);
        Some(format!(
            "the explanations cost much here: the held-out {metric} is {own}, and a black box gets {theirs}"
        ))
    }

    /// For a reader who knows the subject, and not the method.
    pub fn in_plain_words(&self) -> String {
        let mut text = match self.search.len() {
            1 => "Training kept its usual settings.".to_owned(),
            count => format!(
                "Training tried {count} settings, and of those that did best it took the easiest to read."
            ),
        };
        if let Some(other) = &self.black_box {
            let [own, theirs] = other.scores();
            let measure = match other.metric {
                Metric::Rmse => "typical error",
                Metric::Mf1 => "score",
                _ => "share of right answers",
            };
            let cost = match other.model_loss - other.loss {
                _ if other.costs_much() => "So the explanations come at a large cost.",
                excess if excess > other.standard_error => "So the explanations cost a little.",
                _ => "So the explanations cost nothing that those rows can show.",
            };
            text += &format!(
                " On rows that it had not learned from, its {measure} was {own}, and that of a model which explains nothing was {theirs}. {cost}"
            );
        }
        text
    }
}
