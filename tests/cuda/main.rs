//! The CUDA back end: its own source and host code under the stand-in driver, and its machine code.

#[path = "../common/mod.rs"]
mod common;
#[path = "../standin/mod.rs"]
mod standin;

mod choosing;
mod commands;
mod conformance;
mod division;
mod folder;
mod forms;
mod layouts;
mod machine_code;
mod planted_faults;
mod toolkit;
mod transfers;
