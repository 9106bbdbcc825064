//! Many trainings at once: models side by side, and searches over settings.

mod compare;
mod comparison;
mod grid;
mod store;
mod sweep;
mod trial;
mod workers;

pub use compare::Design;
pub use comparison::Comparison;
pub use grid::Grid;
pub use store::Store;
pub use sweep::{Ranking, Sweep};
pub use trial::{LIBRARY, Record, Trial};
pub use workers::{Progress, Shard, run_all};
