//! Turns graphs into flat lists of kernels over one arena, and runs them on a device.

mod access;
mod arena;
mod compile;
mod cost;
mod device;
mod draft;
mod epilogues;
mod kernel;
mod lower;
mod merge_maps;
mod order;
mod overflow;
mod padding;
mod precision;
mod products;
mod program;
mod session;
mod stacks;
mod verify;
mod work;

pub use compile::{Compiled, Options, compile};
pub use device::{Device, Executor, Gather, Reading, RowWriter};
pub use kernel::*;
pub use program::*;
pub use session::Session;
pub use work::Work;
