//! Runs a trained model, always in f32, and scores it.

mod evaluate;
mod forward;
mod reasoning;

pub use evaluate::{Labels, evaluate};
pub use forward::{Forward, Prediction, load};
pub use reasoning::{Means, Reasoner, Reasoning, add_multiple};
