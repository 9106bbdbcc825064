//! Runs a trained model, always in f32, and scores it.

mod answer;
mod evaluate;
mod forward;
mod predictions;
mod reasoning;

pub use answer::Answer;
pub use evaluate::{RowLabels, evaluate};
pub use forward::{Forward, NotFinite, Prediction, load};
pub use predictions::{Format, predict, write_predictions};
pub use reasoning::{Means, Reasoner, Reasoning, add_multiple};
