//! Features, labels and concepts, from a mapped file or a caller's arrays: reading, checking,
//! splitting and describing them.

mod check;
pub mod container;
mod contents;
mod dataset;
mod dealing;
mod file;
mod mapped;
mod number;
mod split;
mod summary;
pub mod synthetic;
mod values;
mod warnings;

pub use check::{MAX_CLASSES, MAX_CONCEPTS, MAX_ROWS, MAX_WIDTH};
pub use contents::{Contents, LabelValues};
pub use dataset::{Dataset, Parts, Task};
pub use number::Number;
pub use split::{Split, Splits};
pub use summary::Summary;
pub use values::Values;
pub use warnings::{listed, warnings};
