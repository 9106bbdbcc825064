//! The `engine` command, as people and scripts use it.

#[path = "../common/mod.rs"]
mod common;
#[path = "../autograd/differences.rs"]
mod differences;
#[path = "../standin/mod.rs"]
mod standin;

mod audit;
mod bad_input;
mod compare;
mod contract;
mod corrections;
mod expert;
mod explain;
mod formats;
mod held_out;
mod interruptions;
mod invented;
mod library;
mod other_data;
mod predict;
mod reasons;
mod recipe;
mod released_keys;
mod sandbox;
mod scores;
mod search;
mod sweep;
mod tables;
mod train;
mod trust;
