//! Runs a plan on the CPU.
