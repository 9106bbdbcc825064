//! Why a model decides as it does, and whether the concepts that it shows are the reason.

mod ablation;
mod audit;
mod columns;
mod correction_table;
mod curves;
mod doubts;
mod explanation;
mod finding;
mod groups;
mod information;
mod learning;
mod photos;
mod profiles;
mod question;
mod questions;
mod saliency;
mod verdict;

pub use ablation::{Ablations, CLEAR_FALL};
pub use audit::Audit;
pub use columns::{ColumnEffect, ColumnEffects, Splitter};
pub use correction_table::{Answers, corrections_in, holds_answers, read_corrections};
pub use curves::{Curve, Order, Unit};
pub use doubts::{Doubted, doubts};
pub use explanation::{Contribution, Explanation, Output, Terms};
pub use finding::Finding;
pub use information::{Asker, Stakes};
pub use learning::Learning;
pub use photos::{CROP_UNKNOWN, Photos, SHADE, overlaid};
pub use profiles::{Profiles, UnsupervisedConcept};
pub use question::{Question, name_and_value};
pub use questions::{Asked, ask};
pub use saliency::{MAPS_NEEDED, Mapper, Saliency};
pub use verdict::Verdict;

/// The indices of `values`, largest value first; of equals, the lower index first.
pub fn descending(values: impl IntoIterator<Item = f64>) -> Vec<usize> {
    let values: Vec<_> = values.into_iter().collect();
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}
