//! The models, their losses and optimisers, written only as graph code, and the file that holds one.

mod architecture;
mod architectures;
mod calibration;
mod concepts;
mod constraints;
mod defaults;
mod file;
mod layers;
mod loss;
mod network;
mod provenance;
mod recipe;
mod scaling;
mod spec;
mod summary;
mod theta;
mod training;
mod weights;

pub use architecture::{Concepts, Decomposition, Kind, Pass, Phase, Swap};
pub use architectures::{KINDS, kind_named};
pub use calibration::Calibration;
pub use constraints::states as constraint_states;
pub use defaults::{ignored_flags, resolve};
pub use file::{MODEL_FILE, Model};
pub use layers::{LOGIT_BIAS, Parameter};
pub use loss::{Batch, Form, Losses};
pub use network::Network;
pub use provenance::{Provenance, SeenRows, TrainingSummary};
pub use recipe::two_digits;
pub use scaling::FeatureScale;
pub use spec::{Problem, Spec};
pub use summary::Summary;
pub use training::{inputs, rates, states, training_step};
pub use weights::{TensorFile, Weights};
