//! What to train: the flags that users give, and the settings that those resolve to.

mod choices;
mod config;
#[macro_use]
mod declare;
mod flags;
mod table;

pub use choices::*;
pub use config::{arguments_of, read_toml};
pub use flags::parse_arguments;
pub use table::{Flags, Settings};
