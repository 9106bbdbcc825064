//! The report's curves.

use crate::explain::Audit;
use crate::metrics::{Metric, significant};
use crate::train::Epoch;
use crate::writing::chart::{Line, svg};
use anyhow::Result;

pub struct Chart {
    pub title: &'static str,
    pub svg: String,
    /// Where each line starts and ends, for those who cannot see it.
    pub description: String,
}

impl Chart {
    /// `None` if no line has a point.
    fn new(title: &'static str, axes: [&str; 2], lines: Vec<Line>) -> Result<Option<Self>> {
        let [x_title, y_title] = axes;
        let course = lines.iter().filter_map(|line| {
            let (first, last) = (line.points.first()?.y, line.points.last()?.y);
            let [first, last] = [first, last].map(|y| significant(Some(y)));
            Some(format!(" {}: from {first} to {last}.", line.name))
        });
        let description = format!("{y_title}, by {x_title}.{}", course.collect::<String>());
        Ok(svg(x_title, y_title, lines)?.map(|svg| Self { title, svg, description }))
    }
}

/// An axis's title, and what scores are multiplied by on it.
fn axis(metric: Metric) -> (&'static str, f64) {
    match metric {
        Metric::Mf1 => ("mF1", 1.0),
        Metric::Rmse => ("RMSE", 1.0),
        Metric::Accuracy | Metric::BalancedAccuracy => ("accuracy, %", 100.0),
    }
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
        charts.extend(Chart::new(title, [&title.to_lowercase(), y_title], lines.collect())?);
    }
    Ok(charts)
}

pub fn training(history: &[Epoch], metric: Metric) -> Result<Vec<Chart>> {
    let (score_title, scale) = axis(metric);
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
    let mut scores = vec![
        line("Task", scale, |epoch| epoch.val_score),
        line("Concepts (accuracy)", scale, |epoch| Some(1.0 - epoch.val_concept_error?)),
    ];
    // An error in the target's own units cannot share an axis with an accuracy.
    let apart = scores.split_off(if metric == Metric::Rmse { 1 } else { 2 });
    let charts = [
        Chart::new("Training losses, before their weights", ["epoch", "loss"], losses)?,
        Chart::new("Validation scores", ["epoch", score_title], scores)?,
        Chart::new("Validation scores of the concepts", ["epoch", "accuracy"], apart)?,
    ];
    Ok(charts.into_iter().flatten().collect())
}
