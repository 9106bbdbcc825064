//! Features, labels and concepts, from a mapped file or a caller's arrays: reading, checking,
//! splitting and describing them.

mod check;
mod columns;
pub mod container;
mod contents;
mod dataset;
mod dealing;
mod destination;
mod drift;
mod encoding;
mod file;
mod labels;
pub mod lookup;
mod mapped;
mod number;
mod scale;
mod split;
mod summary;
pub mod synthetic;
mod table;
pub mod text;
mod values;
mod warnings;

pub use check::{MAX_CLASSES, MAX_CONCEPTS, MAX_ROWS, MAX_WIDTH};
pub use columns::{Columns, EMBEDDING_WIDTH, Fences, Outlier, quantile};
pub use contents::{Contents, LabelValues};
pub use dataset::{CONCEPTS_LABELLED_BY, Dataset, Parts};
pub use destination::{Holding, check_destination};
pub use drift::FeatureSummary;
pub use encoding::{Coding, Encoding, FAR_FROM_ZERO, MAX_WORDS};
pub use file::{VERSION_KEY, mark_version, tensor_name};
pub use labels::{MAX_GRADES, in_order, numbers_in};
pub use number::Number;
pub use scale::{CONCEPT_SCALES, Scale, are_strays, far_code};
pub use split::{Split, Splits};
pub use summary::Summary;
pub use table::{FEATURE_WORDS, names_a_table};
pub use values::Values;
pub use warnings::{listed, warnings};
