//! Every score of a model on some rows of a file.

use super::{Forward, Prediction, load};
use crate::data::{Dataset, Split};
use crate::metrics::{
    ConceptScores, ConceptTally, Correlations, Probe, ProbeFit, Scores, TaskTally,
};
use crate::model::{Model, Network, Spec};
use crate::plan::{Device, Session};
use anyhow::Result;

const WITH_STABILITY: Forward = Forward { plan: 0 };
const PLAIN: Forward = Forward { plan: 1 };

/// One row's labels, in buffers that are reused from row to row.
pub struct RowLabels<'a> {
    file: &'a Dataset<'a>,
    columns: &'a [usize],
    /// As many as the file has outputs.
    pub targets: Vec<f32>,
    /// All the file's concepts; NaN where unknown.
    pub concepts: Vec<f32>,
    /// The model's named concepts; all NaN if the file has none.
    pub named: Vec<f32>,
}

impl<'a> RowLabels<'a> {
    pub fn new(file: &'a Dataset<'a>, spec: &'a Spec) -> Self {
        let targets = vec![0.0; file.task().map_or(0, |task| task.outputs)];
        let (concepts, named) = (vec![0.0; file.named()], vec![f32::NAN; spec.named()]);
        Self { file, columns: &spec.concept_columns, targets, concepts, named }
    }

    pub fn read(&mut self, row: usize) -> &Self {
        if !self.targets.is_empty() {
            self.file.targets_into(row, &mut self.targets);
        }
        if !self.concepts.is_empty() {
            self.file.concepts_into(row, &mut self.concepts);
            self.named
                .iter_mut()
                .zip(self.columns)
                .for_each(|(value, &column)| *value = self.concepts[column]);
        }
        self
    }

    /// The row's class, or its labels that are on.
    pub fn classes(&self) -> Vec<usize> {
        (0..self.targets.len()).filter(|&class| self.targets[class] > 0.0).collect()
    }
}

/// The scores on each of `splits`; `None` for one without rows.
pub fn evaluate<const N: usize>(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    splits: [Split; N],
) -> Result<[Option<Scores>; N]> {
    model.check_features(file)?;
    model.check_labels(file)?;
    let (spec, network) = (&model.spec, Network::new(&model.spec));
    let mut session =
        load(model, device, &[Forward::step(&network, true), Forward::step(&network, false)])?;
    let rows = file.split(spec.settings.seed);
    let needs_probe =
        spec.named() == 0 && spec.concepts() > 0 && file.named() > 0 && !rows.train.is_empty();
    let probe =
        needs_probe.then(|| fit_probe(&mut session, spec, file, &rows.train)).transpose()?;
    let mut scores = [const { None }; N];
    for (scores, split) in
        scores.iter_mut().zip(splits).filter(|(_, split)| !rows.rows(*split).is_empty())
    {
        *scores = Some(score(&mut session, spec, file, rows.rows(split), probe.as_ref())?);
    }
    Ok(scores)
}

fn fit_probe(session: &mut Session, spec: &Spec, file: &Dataset, rows: &[usize]) -> Result<Probe> {
    let (mut labels, mut fit) =
        (RowLabels::new(file, spec), ProbeFit::new(file.named(), spec.concepts()));
    let visit = |row, prediction: Prediction| {
        fit.add(&labels.read(row).concepts, prediction.concepts);
        prediction.check_finite(row)
    };
    PLAIN.run(session, rows, |row, out| file.features_into(row, out), visit)?;
    Ok(fit.solve())
}

fn score(
    session: &mut Session,
    spec: &Spec,
    file: &Dataset,
    rows: &[usize],
    probe: Option<&Probe>,
) -> Result<Scores> {
    let mut labels = RowLabels::new(file, spec);
    let mut task = TaskTally::new(spec.task);
    let mut concepts = ConceptTally::new(if probe.is_some() { file.named() } else { spec.named() });
    let mut correlations = Correlations::new(file.named(), spec.concepts());
    let mut stability_sum = None;
    let visit = |row, prediction: Prediction| {
        let labels = labels.read(row);
        task.add(prediction.logits, &labels.targets);
        match probe {
            Some(probe) => concepts.add(&probe.predict(prediction.concepts), &labels.concepts),
            None => concepts.add(prediction.concepts, &labels.named),
        }
        correlations.add(&labels.concepts, prediction.concepts);
        stability_sum =
            prediction.stability.map(|norm| stability_sum.unwrap_or(0.0) + f64::from(norm));
        prediction.check_finite(row)
    };
    WITH_STABILITY.run(session, rows, |row, out| file.features_into(row, out), visit)?;
    Ok(Scores {
        rows: rows.len(),
        task: task.scores(),
        concepts: if file.named() > 0 { concepts.scores() } else { ConceptScores::default() },
        concepts_probed: probe.is_some(),
        r2: correlations.mean_best_square(),
        stability: stability_sum.map(|sum| sum / rows.len() as f64),
    })
}
