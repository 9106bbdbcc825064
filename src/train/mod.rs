//! The training loop, its checkpoints and its run folder.

mod batches;
mod checkpoint;
mod erasure;
mod feeder;
mod finish;
mod folder;
mod job;
pub mod made_up;
mod member;
mod observer;
mod origin;
mod plans;
mod profile;
mod progress;
mod pruning;
mod resume;
mod run;
mod scaling;
mod search;
mod selection;
mod stacks;
mod start;
mod targets;
mod timetable;
mod trainer;

pub use folder::{RunFolder, read_history};
pub use job::Job;
pub use observer::{Cancelled, Event, Observer};
pub use origin::Origin;
pub use profile::Profile;
pub use progress::{Diverged, Epoch};
pub use run::{Outcome, Run};
pub use search::{Searched, search, search_all};
pub use stacks::{Outline, Trained, stacks, train_stack};
pub use trainer::Trainer;
