//! What the page needs to work with an expert: the promise of coverage, and the what-if.

use super::packing::Weights;
use super::survey::Survey;
use crate::metrics::Scores;
use crate::model::Model;
use crate::task::USUAL_COVERAGE;
use serde_json::{Value, json};

/// The most weights that the page holds for a what-if.
const MOST_CARRIED: usize = 250_000;

pub const OLDER_MODEL: &str = "the model was trained by an older release, so the page cannot show \
    which rows it can settle alone, what to check next, or a what-if, and it counts each reason \
    from a concept's absence and not from its usual value. Training it again adds these";

/// `limits` are the model's at the usual coverage.
pub fn promise(model: &Model, limits: &[f32], survey: &Survey, scores: Option<&Scores>) -> Value {
    let pooled =
        model.provenance.thresholds.iter().flat_map(|own| own.pooled_cases(USUAL_COVERAGE));
    let task = &model.spec.task;
    let mut pooled: Vec<_> = pooled.map(|case| case * task.classes / task.cases()).collect();
    pooled.dedup();
    json!({
        "share": USUAL_COVERAGE,
        "limits": limits,
        "kept": scores.and_then(|scores| scores.coverage),
        "settled": survey.settled,
        "settledAndRight": survey.settled_and_right,
        "pooled": pooled.len(),
    })
}

/// `None` if the page cannot work one out. `carried` is null in a model with nothing to carry.
pub fn what_if(model: &Model) -> Option<Value> {
    let (named, unsupervised) = (model.spec.named(), model.spec.settings.unsupervised);
    let carried = model.provenance.training.as_ref().map_or(&[][..], |own| &own.carried);
    (carried.len() == named * unsupervised && carried.len() <= MOST_CARRIED).then(|| {
        let columns = Vec::from_iter(0..unsupervised);
        json!({"carried": Weights::of(carried, unsupervised.max(1), &columns)})
    })
}
