//! Tensors as nodes of a graph, and their gradients as further nodes.

mod op;
mod shape;

pub use op::*;
pub use shape::Shape;
