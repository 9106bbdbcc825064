//! The training loop, its checkpoints and its run folder.

mod batches;
mod checkpoint;
mod feeder;
mod folder;
pub mod made_up;
mod profile;
mod progress;
mod run;
mod trainer;

pub use folder::{RunFolder, read_history};
pub use profile::Profile;
pub use progress::{Diverged, Epoch};
pub use run::{Event, Outcome, Run};
pub use trainer::{Job, Trainer};
