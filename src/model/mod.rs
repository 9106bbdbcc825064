//! The networks, losses and optimisers, written only as graph code, and the file that holds a model.

mod file;
mod layers;
mod loss;
mod network;
mod spec;
mod stability;
mod summary;
mod training;
mod weights;

pub use file::{MODEL_FILE, Model};
pub use layers::{Linear, Parameter};
pub use loss::{Batch, Losses};
pub use network::{Concepts, Decision, Network, Statistics};
pub use spec::Spec;
pub use stability::Form;
pub use summary::Summary;
pub use training::{Stage, inputs, rates, states, training_step};
pub use weights::{FeatureScale, TensorFile, Weights};
