//! Runs a trained model, always in f32, and scores it.

mod ablated;
mod alignment;
mod answer;
mod corrections;
mod decider;
mod evaluate;
mod forward;
mod labels;
mod predictions;
mod reasoning;
mod rows;

pub use ablated::{Ablated, ablate};
pub use alignment::{align, backbone_of, check_features, check_labels, warn_of_far_rows};
pub use answer::Answer;
pub use corrections::Corrections;
pub use evaluate::{evaluate, evaluate_corrected};
pub use forward::{Forward, NotFinite, Prediction, Purpose, batch_rows, load};
pub use labels::RowLabels;
pub use predictions::{Format, Predictions, predict, predict_corrected};
pub use reasoning::{Means, Reasoner, Reasoning};
pub use rows::{Rows, Selection};
