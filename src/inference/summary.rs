//! Works out what a model keeps of its training rows.

use super::{Applied, Detail, RowLabels, Rows};
use crate::data::Dataset;
use crate::metrics::{Linear, LogisticFit, ProbeFit};
use crate::model::{Network, Spec, TrainingSummary};
use anyhow::Result;
use std::borrow::Cow;

impl<'a> Applied<'a> {
    /// Without the head, which takes long and needs no model: see [`true_concepts_head`].
    pub fn summarise(self, rows: &[usize]) -> Result<TrainingSummary> {
        let (file, spec) = (self.file, &self.model.spec);
        let widths = [spec.concepts(), spec.concepts(), Network::new(spec).context_width()];
        let [mut concepts, mut active, mut context] = widths.map(|width| vec![0.0; width]);
        let is_probed = spec.named() == 0 && spec.concepts() > 0 && file.named() > 0;
        let mut probe = is_probed.then(|| ProbeFit::new(file.named(), spec.concepts()));
        let mut labels = RowLabels::new(file, spec);
        Self { corrections: None, ..self }.run(rows, Detail::Context, |row, own| {
            concepts.iter_mut().zip(own.concepts).for_each(|(sum, &x)| *sum += f64::from(x));
            active.iter_mut().zip(own.concepts).for_each(|(sum, &x)| *sum += f64::from(x != 0.0));
            context.iter_mut().zip(own.context).for_each(|(sum, &x)| *sum += f64::from(x));
            probe.iter_mut().for_each(|fit| fit.add(&labels.read(row).concepts, own.concepts));
            Ok(())
        })?;
        let means =
            |sums: Vec<f64>| sums.iter().map(|sum| (sum / rows.len() as f64) as f32).collect();
        let [concepts, active, context] = [concepts, active, context].map(means);
        Ok(TrainingSummary {
            concepts,
            context,
            active,
            head: None,
            probe: probe.map(ProbeFit::solve),
        })
    }

    /// The model's own. One from before models had it gets it from its training file, and from
    /// other data only the means, since nothing may be scored on the rows that it was fitted to.
    pub fn training_summary(self, rows: &Rows) -> Result<Cow<'a, TrainingSummary>> {
        Ok(match &self.model.provenance.training {
            Some(own) => Cow::Borrowed(own),
            None if rows.training.is_empty() => {
                Cow::Owned(TrainingSummary { probe: None, ..self.summarise(&rows.scored)? })
            }
            None => Cow::Owned(TrainingSummary {
                head: true_concepts_head(self.file, &self.model.spec, &rows.training),
                ..self.summarise(&rows.training)?
            }),
        })
    }
}

/// `None` if none of `rows` has both a concept label and a target.
pub fn true_concepts_head(file: &Dataset, spec: &Spec, rows: &[usize]) -> Option<Linear> {
    let (mut labels, mut fit) = (RowLabels::new(file, spec), LogisticFit::default());
    for &row in rows {
        let labels = labels.read(row);
        fit.add(&labels.named, &labels.targets);
    }
    fit.solve(spec.task.log_loss)
}
