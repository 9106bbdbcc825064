//! Every score of a model on some rows of a file.

use super::decider::{Decided, Decider, Detail};
use super::{Corrections, RowLabels, Rows};
use crate::data::Dataset;
use crate::metrics::{
    BestMatches, ConceptScores, ConceptTally, ProbabilityTally, Probe, ProbeFit, Scores, TaskTally,
    explanation_size, mean,
};
use crate::model::Model;
use crate::plan::Device;
use anyhow::Result;

/// The scores on each of `selections`; `None` for one without rows.
pub fn evaluate(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    selections: &[Rows],
) -> Result<Vec<Option<Scores>>> {
    evaluate_corrected(model, device, file, selections, None)
}

/// As [`evaluate`]. The task's scores follow the corrections; the concepts' scores stay those of
/// the model's own values.
pub fn evaluate_corrected(
    model: &Model,
    device: &dyn Device,
    file: &Dataset,
    selections: &[Rows],
    corrections: Option<&Corrections>,
) -> Result<Vec<Option<Scores>>> {
    let spec = &model.spec;
    let training = selections.first().map_or(&[][..], |rows| &rows.training);
    let needs_probe =
        spec.named() == 0 && spec.concepts() > 0 && file.named() > 0 && !training.is_empty();
    let probe = needs_probe.then(|| fit_probe(model, device, file, training)).transpose()?;
    let mut decider = Decider::new(model, device, file, corrections, Detail::Everything)?;
    let scores = selections.iter().map(|Rows { scored, .. }| {
        let score = || score(&mut decider, model, file, scored, probe.as_ref());
        (!scored.is_empty()).then(score).transpose()
    });
    scores.collect()
}

fn fit_probe(model: &Model, device: &dyn Device, file: &Dataset, rows: &[usize]) -> Result<Probe> {
    let mut labels = RowLabels::new(file, &model.spec);
    let mut fit = ProbeFit::new(file.named(), model.spec.concepts());
    Decider::new(model, device, file, None, Detail::Answers)?.run(rows, |row, decided| {
        fit.add(&labels.read(row).concepts, decided.prediction.concepts);
        Ok(())
    })?;
    Ok(fit.solve())
}

fn score(
    decider: &mut Decider,
    model: &Model,
    file: &Dataset,
    rows: &[usize],
    probe: Option<&Probe>,
) -> Result<Scores> {
    let spec = &model.spec;
    let mut labels = RowLabels::new(file, spec);
    let (mut task, mut odds) = (TaskTally::new(spec.task), ProbabilityTally::new(spec.task));
    let mut concepts = ConceptTally::new(if probe.is_some() { file.named() } else { spec.named() });
    let (mut matches, mut sizes, mut stabilities) = (BestMatches::default(), vec![], vec![]);
    decider.run(rows, |row, Decided { prediction, contributions, .. }| {
        let labels = labels.read(row);
        task.add(prediction.logits, &labels.targets);
        odds.add(prediction.logits, &labels.targets);
        match probe {
            Some(probe) => concepts.add(&probe.predict(prediction.concepts), &labels.concepts),
            None => concepts.add(prediction.concepts, &labels.named),
        }
        if file.named() > 0 {
            matches.add(&labels.concepts, prediction.concepts);
        }
        sizes.extend((!contributions.is_empty()).then(|| explanation_size(contributions) as f64));
        stabilities.extend(prediction.stability.map(f64::from));
        Ok(())
    })?;

    let concept_name = |concept: usize| match (probe, file.concept_names()) {
        (None, _) => model.concept_name(concept),
        (Some(_), Some(names)) => names[concept].clone(),
        (Some(_), None) => format!("concept_{concept}"),
    };
    let own_unit = |column: usize| spec.concept_columns.binary_search(&column).ok();
    let columns: Vec<_> = (0..file.named()).collect();
    let withheld: Vec<_> = (0..file.named()).filter(|&column| own_unit(column).is_none()).collect();
    let per_class = odds.per_class(&task, &model.output_names());
    Ok(Scores {
        rows: rows.len(),
        task: task.scores(),
        constant_guess: task.constant_guess(),
        balanced_accuracy: task.balanced_accuracy(),
        macro_f1: task.macro_f1(),
        roc_auc: odds.overall(&per_class, |class| class.roc_auc),
        average_precision: odds.overall(&per_class, |class| class.average_precision),
        nll: odds.nll(),
        ece: odds.ece(),
        reliability: odds.reliability(),
        explanation_size: mean(sizes),
        per_class,
        concepts: match file.named() {
            0 => ConceptScores::default(),
            _ => concepts.scores(concept_name),
        },
        concepts_probed: probe.is_some(),
        r2: matches.mean_square(&columns, 0..spec.concepts(), own_unit),
        withheld_r2: matches.mean_square(&withheld, spec.named()..spec.concepts(), own_unit),
        stability: mean(stabilities),
    })
}
