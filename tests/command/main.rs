//! The `engine` command, as people and scripts use it.

#[path = "../common/mod.rs"]
mod common;

mod audit;
mod bad_input;
mod compare;
mod explain;
mod formats;
mod interruptions;
mod predict;
mod released_keys;
mod sandbox;
mod sweep;
mod train;
