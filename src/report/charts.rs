//! The report's curves.

use crate::chart::{Line, svg};
use crate::explain::{Audit, Metric};
use crate::train::Epoch;
use anyhow::Result;

pub struct Chart {
    pub title: &'static str,
    pub svg: String,
}

/// An axis's title, and what scores are multiplied by on it.
fn axis(metric: Metric) -> (&'static str, f64) {
    if metric == Metric::Mf1 { ("mF1", 1.0) } else { ("accuracy, %", 100.0) }
}

pub fn interventions(audit: &Audit) -> Result<Vec<Chart>> {
    let (y_title, scale) = axis(audit.verdict.scores.metric);
    let mut charts = Vec::new();
    for curves in audit.interventions.chunk_by(|a, b| a.by == b.by) {
        let lines = curves.iter().map(|curve| {
            let scores = curve.scores.iter().map(|score| scale * score);
            Line::through(curve.order.label(), curve.corrected.iter().copied().zip(scores))
        });
        let title = curves[0].by.title();
        charts.extend(
            svg(&title.to_lowercase(), y_title, lines.collect())?.map(|svg| Chart { title, svg }),
        );
    }
    Ok(charts)
}

pub fn training(history: &[Epoch], multilabel: bool) -> Result<Vec<Chart>> {
    let (score_title, scale) = axis(if multilabel { Metric::Mf1 } else { Metric::Accuracy });
    let line = |name, scale: f64, value: fn(&Epoch) -> Option<f64>| {
        Line::through(
            name,
            history.iter().filter_map(|epoch| Some((epoch.epoch, scale * value(epoch)?))),
        )
    };
    let losses = vec![
        line("Task", 1.0, |epoch| epoch.task_loss),
        line("Concepts", 1.0, |epoch| epoch.concept_loss),
        line("Stability", 1.0, |epoch| epoch.stability_loss),
        line("Discriminator or decoder", 1.0, |epoch| epoch.discriminator_loss),
    ];
    let scores = vec![
        line("Task", scale, |epoch| epoch.val_score),
        line("Concepts (accuracy)", scale, |epoch| Some(1.0 - epoch.val_concept_error?)),
    ];
    let charts = [
        ("Training losses, before their weights", svg("epoch", "loss", losses)?),
        ("Validation scores", svg("epoch", score_title, scores)?),
    ];
    Ok(charts.into_iter().filter_map(|(title, svg)| Some(Chart { title, svg: svg? })).collect())
}
