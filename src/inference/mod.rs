//! Runs a trained model, always in f32, and scores it.

mod evaluate;
mod forward;

pub use evaluate::{Labels, evaluate};
pub use forward::{Forward, Prediction, load};
