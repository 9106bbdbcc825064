//! The `engine` command: one file for each subcommand, and no logic.

pub mod output;
pub mod pack;
