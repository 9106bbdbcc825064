//! The recorded labels and concept labels that the model believes least.

use crate::inference::{Applied, Detail, Reasoning, RowLabels, check_labels};
use crate::metrics::{argmax, misfit_doubt};
use crate::model::{Model, Network, SHARPNESS, Topic, group_of};
use crate::task::Said;
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::Value;

/// The share of normal errors that are within one standard deviation.
const ONE_DEVIATION: f64 = 0.68;

#[derive(Serialize)]
pub struct Doubted {
    pub row: usize,
    pub id: Option<String>,
    /// `label`, `label:` and the name of one of several, a concept, or a group.
    pub column: String,
    pub recorded: Value,
    pub suggested: Value,
    /// From 0 to 1.
    pub doubt: f32,
}

/// What is recorded and suggested for a column, and the doubt.
type Dispute = (String, [Value; 2], f32);

/// Wherever the model would have answered otherwise, the likeliest mistake first.
pub fn doubts(applied: Applied, rows: &[usize]) -> Result<Vec<Doubted>> {
    let (Applied { model, file, .. }, spec) = (applied, &applied.model.spec);
    let has_concepts = file.named() > 0 && spec.named() > 0;
    ensure!(
        file.task().is_some() || has_concepts,
        "{} has no labels to doubt",
        file.path().display()
    );
    file.task().map(|_| check_labels(model, file)).transpose()?;
    let limits = model.provenance.thresholds.as_ref().and_then(|own| own.limits(ONE_DEVIATION));
    let error = limits.map_or(spec.task.unit().scale as f32, |limits| limits[0]);
    let (topics, mut labels, mut found) = (model.topics(), RowLabels::new(file, spec), Vec::new());
    let has_log_odds = Network::new(spec).has_log_odds();
    applied.run(rows, Detail::Context, |row, own| {
        let labels = labels.read(row);
        let of_task = spec.task.doubts(own.logits, &labels.targets, error).into_iter().map(|own| {
            let column =
                own.label.map_or("label".into(), |k| format!("label:{}", model.class_name(k)));
            let said = [own.recorded, own.suggested].map(|said| match said {
                Said::Class(class) => model.class_name(class).into(),
                Said::Number(number) => plain(number),
            });
            (column, said, own.doubt)
        });
        let of_concepts = topics.iter().flat_map(|topic| match topic.is_categorical(spec) {
            true => Vec::from_iter(of_category(model, topic, own.concepts, &labels.named)),
            false => topic
                .members
                .iter()
                .filter_map(|&d| of_concept((model, has_log_odds), d, own, labels.named[d]))
                .collect(),
        });
        found.extend(of_task.chain(of_concepts).map(|(column, [recorded, suggested], doubt)| {
            Doubted {
                row,
                id: file.ids().map(|ids| ids[row].clone()),
                column,
                recorded,
                suggested,
                doubt,
            }
        }));
        Ok(())
    })?;
    found.sort_by(|a, b| b.doubt.total_cmp(&a.doubt));
    Ok(found)
}

/// With the few digits that it was typed with.
fn plain(number: f32) -> Value {
    let rounded: f32 = format!("{number:.5e}").parse().unwrap_or(number);
    rounded.to_string().parse().unwrap_or_default()
}

fn of_category(model: &Model, topic: &Topic, values: &[f32], labels: &[f32]) -> Option<Dispute> {
    let recorded = *topic.members.iter().find(|&&concept| labels[concept] > 0.5)?;
    let best = topic.members[argmax(&Vec::from_iter(topic.members.iter().map(|&d| values[d])))];
    let word =
        |concept: usize| group_of(&model.concept_name(concept)).map(|(_, value)| value).into();
    (best != recorded)
        .then(|| (topic.name.clone(), [recorded, best].map(word), 1.0 - values[recorded]))
}

fn of_concept(
    (model, has_log_odds): (&Model, bool),
    concept: usize,
    own: Reasoning,
    label: f32,
) -> Option<Dispute> {
    let (scale, value, z) =
        (model.spec.scale_of(concept), own.concepts[concept], own.pre_activations[concept]);
    let (suggested, doubt) = if scale.is_graded() {
        let doubt =
            misfit_doubt(value - label, model.provenance.training.as_ref()?.misfits[concept])?;
        let suggested = scale.outward(value.clamp(0.0, 1.0));
        (if scale.steps { suggested.round() } else { suggested }, doubt)
    } else {
        // A clamped value stops at 0 and 1, but its pre-activation goes on ranking the rows.
        let on =
            if has_log_odds { value } else { 1.0 / (1.0 + (SHARPNESS as f32 * (0.5 - z)).exp()) };
        ((on > 0.5).into(), Some((label - on).abs()).filter(|&doubt| doubt > 0.5)?)
    };
    let said = [scale.outward(label), suggested].map(plain);
    (said[0] != said[1]).then(|| (model.concept_name(concept), said, doubt))
}
