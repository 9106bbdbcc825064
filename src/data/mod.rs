//! The feature file: reading, checking, splitting and describing it.

mod check;
pub mod container;
mod contents;
mod file;
mod number;
mod split;
mod summary;
pub mod synthetic;
mod warnings;

pub use check::{MAX_CLASSES, MAX_CONCEPTS, MAX_ROWS, MAX_WIDTH};
pub use contents::{Contents, Labels};
pub use file::{FeatureFile, Task};
pub use number::Number;
pub use split::{Split, Splits};
pub use summary::Summary;
pub use warnings::warnings;
