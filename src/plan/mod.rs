//! Turns graphs into flat lists of kernels over one arena, and runs them on a device.

mod device;
mod kernel;
mod program;

pub use device::{Device, Executor};
pub use kernel::*;
pub use program::*;
