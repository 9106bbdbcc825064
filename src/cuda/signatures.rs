//! The kernels' names and parameters, which build.rs writes from kernels/signatures.cuh.

use std::marker::PhantomData;

/// A kernel that takes a `P`, so that a launch with other parameters does not compile.
#[derive(Clone, Copy)]
pub struct Entry<P> {
    pub name: &'static str,
    parameters: PhantomData<P>,
}

impl<P> Entry<P> {
    const fn new(name: &'static str) -> Self {
        Self { name, parameters: PhantomData }
    }
}

#[allow(dead_code, reason = "some constants serve only the kernels")]
mod generated {
    use super::Entry;
    include!(concat!(env!("OUT_DIR"), "/signatures.rs"));
}
pub use generated::*;

/// Empty in a build without nvcc.
pub const FATBIN: &[u8] = include_bytes!(env!("ENGINE_FATBIN"));
