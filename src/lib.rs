//! Trains concept bottleneck models with additional unsupervised concepts on frozen features.
//!
//! ```
//! use cbm_auc::{Features, Model};
//!
//! let features = Features::demo(); // or Features::open("birds.bin")?
//! let model = Model::train(&features, &["--epochs", "2"])?;
//! let predictions = model.predict(&features)?;
//! assert_eq!(predictions.len(), features.rows());
//! println!("{}", model.class_names()[predictions[0].class]);
//! # Ok::<(), cbm_auc::Error>(())
//! ```
//!
//! [`Data::from_arrays`] trains on arrays in memory. The `engine` command does the rest: packing,
//! comparing and reporting.

mod api;
pub use api::{
    Arrays, Data, Device, Edits, Error, Features, Model, Observer, Page, Prediction, Split,
};
pub use explain::Question;
pub use export::Extras;

// The hidden modules serve the binary, the tests and the benchmarks. They are not public API.
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod cuda;
#[doc(hidden)]
pub mod data;
#[doc(hidden)]
pub mod doctor;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod experiments;
#[doc(hidden)]
pub mod explain;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod hardware;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod inference;
#[doc(hidden)]
pub mod metrics;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod pack;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod reference;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod task;
#[doc(hidden)]
pub mod train;
#[doc(hidden)]
pub mod writing;
