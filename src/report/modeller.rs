//! The section for whoever trained the model, in the words of the command and its manual.

use super::charts::{self, Chart};
use crate::explain::Audit;
use crate::metrics::{Metric, Scores};
use crate::model::Model;
use crate::train::Epoch;
use anyhow::Result;
use askama::Template;

#[derive(Template)]
#[template(path = "modeller.html")]
pub struct Modeller<'a> {
    description: String,
    audit: Option<&'a Audit>,
    /// What was done, the score as text, and the length of its bar as a percentage.
    ablations: Vec<(&'static str, String, f64)>,
    scores: Vec<(&'static str, String)>,
    interventions: Vec<Chart>,
    training: Vec<Chart>,
    /// Those that only the person who runs the command can act on.
    pub warnings: Vec<String>,
    settings: String,
    pub model_labelled: bool,
}

impl<'a> Modeller<'a> {
    pub fn new(
        model: &Model,
        audit: Option<&'a Audit>,
        scores: Option<&Scores>,
        history: &[Epoch],
    ) -> Result<Self> {
        let (spec, settings) = (&model.spec, &model.spec.settings);
        let ablations = audit.iter().flat_map(|audit| {
            let scores = audit.verdict.judged();
            let alone = match scores.metric {
                Metric::BalancedAccuracy => audit.true_concepts_only_balanced,
                _ => audit.true_concepts_only,
            };
            let alone = alone.map(|score| ("True concepts alone, linear head", score));
            let lines: Vec<_> = scores.lines(spec).into_iter().chain(alone).collect();
            // An error has no upper limit, so the largest fills its bar.
            let least = scores.metric.perfect().max(f64::MIN_POSITIVE);
            let full = lines.iter().fold(least, |full, line| full.max(line.1));
            let bar = move |(name, score)| (name, scores.metric.show(score), 100.0 * score / full);
            lines.into_iter().map(bar)
        });
        Ok(Self {
            description: format!(
                "A {} model with {} named and {} unsupervised concepts.",
                settings.model, settings.named, settings.unsupervised
            ),
            audit,
            ablations: ablations.collect(),
            scores: scores.map(Scores::lines).unwrap_or_default(),
            interventions: audit.map(charts::interventions).transpose()?.unwrap_or_default(),
            training: charts::training(history, spec.task.metric())?,
            warnings: Vec::new(),
            settings: toml::to_string(settings)?,
            model_labelled: false,
        })
    }

    /// The audit calls concept labels true, which those that a model made need not be.
    fn worded(&self, text: &str) -> String {
        if !self.model_labelled {
            return text.into();
        }
        text.replace("True ", "Model-labelled ").replace(" true ", " model-labelled ")
    }
}
