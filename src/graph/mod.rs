//! Tensors as nodes of a graph, and their gradients as further nodes.

mod arithmetic;
mod composite;
mod gradient;
mod op;
mod shape;
mod stack;
mod step;
mod tensor;

pub use composite::{Normalised, gram_norms, jacobian};
pub use gradient::pull_back;
pub use op::*;
pub use shape::Shape;
pub use stack::{Constants, PAUSED};
pub use step::{Change, Step};
pub use tensor::{Key, Node, Tensor, ancestors};
