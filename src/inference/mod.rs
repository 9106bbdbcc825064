//! Runs a trained model, always in f32, and scores it.

mod alignment;
mod applied;
mod corrections;
mod coverage;
mod descriptions;
mod evaluate;
mod labels;
mod pass;
mod predictions;
mod reasoning;
mod rows;
mod summary;

pub use alignment::{align, backbone_of, check_labels};
pub use applied::{Applied, NotFinite, Opened, Purpose, batch_rows, load};
pub use corrections::{Corrections, TRAIN_AGAIN};
pub use coverage::{coverage, usual_limits};
pub use labels::RowLabels;
pub use pass::{Detail, each_row, step};
pub use predictions::{Format, Predicted, write_cells};
pub use reasoning::Reasoning;
pub use rows::{Rows, Selection};
pub use summary::true_concepts_head;
