//! A table's columns as reasons: an output's lead over that of the average row, split among them
//! by its gradients along the line between the two rows.

use crate::data::{Columns, EMBEDDING_WIDTH, Fences};
use crate::graph::{Shape, Step, Tensor, pull_back};
use crate::inference::{Applied, load};
use crate::model::{Network, Pass, inputs};
use crate::plan::Session;
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

/// The line is followed in this many stretches.
const STRETCHES: usize = 63;
/// 1×K: what each logit counts for in the output.
const CONTRAST: &str = "contrast";

#[derive(Debug, Serialize)]
pub struct ColumnEffect {
    pub column: String,
    /// As the row has it: a number, a word, or null.
    pub value: Value,
    pub effect: f32,
}

#[derive(Debug, Serialize)]
pub struct ColumnEffects {
    pub average_output: f32,
    /// In the table's order. Their effects sum to the output less `average_output`.
    pub columns: Vec<ColumnEffect>,
}

pub struct Splitter<'a> {
    applied: Applied<'a>,
    fences: Fences<'a>,
    session: Session,
}

impl<'a> Splitter<'a> {
    /// `None` for an embedding, and for a model that does not know its average row.
    pub fn new(applied: Applied<'a>) -> Result<Option<Self>> {
        let Applied { model, file, device, .. } = applied;
        let is_table = file.is_table()
            || model.provenance.encoding.is_some()
            || file.columns() < EMBEDDING_WIDTH;
        let Some(fences) = applied.fences().filter(|_| is_table) else { return Ok(None) };
        let network = Network::new(&model.spec);
        let line = Tensor::input(inputs::FEATURES, Shape::new(STRETCHES + 1, model.spec.features));
        let h = network.adapt(&line);
        let concepts = network.concepts(&h, Pass::Inference).map(|concepts| concepts.values);
        let contrast = Tensor::input(CONTRAST, Shape::new(1, model.spec.outputs()));
        let outputs = (network.decide(&h, concepts.as_ref()) * contrast).row_sums();
        let ones = Tensor::constant(1.0, outputs.shape());
        let slopes = pull_back(&[(outputs.clone(), ones)], &[line]).remove(0);
        let step = Step::returning([
            ("outputs", outputs),
            ("slopes", slopes.expect("it reads the features")),
        ]);
        Ok(Some(Self { applied, fences, session: load(model, device, step)? }))
    }

    /// Of one logit, less that of any `rival`.
    pub fn split(
        &mut self,
        row: usize,
        logit: usize,
        rival: Option<usize>,
    ) -> Result<ColumnEffects> {
        let (file, session, Columns { means, deviations, .. }) =
            (self.applied.file, &mut self.session, self.fences.columns);
        let mut way = vec![0.0; means.len()];
        self.applied.read(row, Some(&self.fences), &mut way);
        way.iter_mut().zip(means).for_each(|(x, mean)| *x -= mean);
        let line = session.input(0, inputs::FEATURES).expect("the plan reads it");
        for (point, features) in line.chunks_mut(way.len()).enumerate() {
            let share = point as f32 / STRETCHES as f32;
            features
                .iter_mut()
                .zip(means.iter().zip(&way))
                .for_each(|(x, (mean, way))| *x = mean + share * way);
        }
        let contrast = session.input(0, CONTRAST).expect("the plan reads it");
        (0..)
            .zip(contrast)
            .for_each(|(k, weight)| *weight = f32::from(k == logit) - f32::from(Some(k) == rival));
        session.run(0)?;
        let (outputs, slopes) = (session.output(0, "outputs")?, session.output(0, "slopes")?);

        let (width, mut effects) = (way.len(), vec![0.0; file.columns()]);
        for (stretch, ends) in outputs.windows(2).enumerate() {
            let mean_slope = |at: usize| {
                (slopes[stretch * width + at] + slopes[(stretch + 1) * width + at]) / 2.0
            };
            let parts: Vec<_> =
                (0..width).map(|at| mean_slope(at) * way[at] / STRETCHES as f32).collect();
            // A concept that turns on makes a jump, which no slope shows. The features that move
            // the output in this stretch share it, or else those that move most themselves.
            let claim =
                |at: usize| parts[at].abs() + 1e-12 * way[at].abs() / deviations[at].max(1e-12);
            let (missed, claims) =
                (ends[1] - ends[0] - parts.iter().sum::<f32>(), (0..width).map(claim).sum::<f32>());
            for (at, part) in parts.iter().enumerate().filter(|_| claims > 0.0) {
                effects[file.column_of(at)] += part + missed * (claim(at) / claims);
            }
        }
        let entry = |(column, effect)| ColumnEffect {
            column: file.heading(column),
            value: file.cell(row, column),
            effect,
        };
        Ok(ColumnEffects {
            average_output: outputs[0],
            columns: effects.into_iter().enumerate().map(entry).collect(),
        })
    }
}
