//! The kernels' names and parameters, which build.rs writes from signatures.cuh and forms.cuh.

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

/// The part of a product that one block computes.
pub struct Tile {
    pub rows: usize,
    pub cols: usize,
    /// How many blocks should share an SM.
    pub blocks: usize,
    /// The stages of its pipeline on a card with cp.async.
    pub stages: usize,
    /// For f32, f16 and bf16.
    pub entries: [Entry<GemmParameters>; 3],
}

/// A product's own output, its tail, the tail's function, its input and its output, and the
/// other array of its column dots.
#[derive(Debug, PartialEq)]
pub struct Epilogue(pub Storage, pub Tail, pub Function, pub Storage, pub Storage, pub Storage);

/// A kernel that does the work of `kernel` for one formula.
pub struct MapForm {
    pub entry: Entry<MapParameters>,
    pub kernel: &'static str,
    pub formula: &'static str,
}

#[allow(dead_code, reason = "some constants serve only the kernels")]
mod generated {
    use super::{Entry, Epilogue, MapForm, Tile};
    include!(concat!(env!("OUT_DIR"), "/signatures.rs"));
}
pub use generated::*;

impl Divisor {
    /// Exact for every dividend below 2³¹.
    pub fn new(divisor: usize) -> Self {
        let shift = 31 + divisor.next_power_of_two().ilog2();
        Self { multiplier: (1u64 << shift).div_ceil(divisor as u64) as u32, shift: shift as i32 }
    }
}

/// Empty in a build without nvcc.
pub const FATBIN: &[u8] = include_bytes!(env!("ENGINE_FATBIN"));

#[test]
fn a_divisor_is_exact_at_every_edge() {
    const LARGEST: u64 = i32::MAX as u64;
    for divisor in (1..300).chain([65_535, 65_537, 1 << 30, (1 << 30) + 1, LARGEST]) {
        let Divisor { multiplier, shift } = Divisor::new(divisor as usize);
        let last = LARGEST / divisor * divisor;
        for dividend in [0, divisor - 1, divisor, last - 1, last, LARGEST] {
            assert_eq!((dividend * u64::from(multiplier)) >> shift, dividend / divisor);
        }
    }
}
