//! What the host works out for itself, outside any plan.

pub mod random;
pub mod threads;
pub mod vectors;
