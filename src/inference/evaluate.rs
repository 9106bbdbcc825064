//! Every score of a model on some rows of a file.

use super::{Forward, Prediction, RowLabels, Rows, load};
use crate::data::Dataset;
use crate::metrics::{
    ConceptScores, ConceptTally, Correlations, Probe, ProbeFit, Scores, TaskTally,
};
use crate::model::{Model, Network, Spec};
use crate::plan::{Device, Session};
use anyhow::Result;

const WITH_STABILITY: Forward = Forward { plan: 0 };
const PLAIN: Forward = Forward { plan: 1 };

/// The scores on each of `selections`; `None` for one without rows.
pub fn evaluate(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    selections: &[Rows],
) -> Result<Vec<Option<Scores>>> {
    let (spec, network) = (&model.spec, Network::new(&model.spec));
    let mut session =
        load(model, device, &[Forward::step(&network, true), Forward::step(&network, false)])?;
    let training = selections.first().map_or(&[][..], |rows| &rows.training);
    let needs_probe =
        spec.named() == 0 && spec.concepts() > 0 && file.named() > 0 && !training.is_empty();
    let probe = needs_probe.then(|| fit_probe(&mut session, spec, file, training)).transpose()?;
    let scores = selections.iter().map(|Rows { scored, .. }| {
        let score = || score(&mut session, spec, file, scored, probe.as_ref());
        (!scored.is_empty()).then(score).transpose()
    });
    scores.collect()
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
