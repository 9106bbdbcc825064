//! The planner, and its plans on the CPU.

#[path = "../common/mod.rs"]
mod common;

mod allocation;
mod conformance;
mod counts;
mod instruction_sets;
mod narrowing;
mod random_graphs;
mod verification;
