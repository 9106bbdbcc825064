//! Gradients against finite differences, and the loss against its definition, all in f64.

mod differences;
mod losses;
mod ops;
