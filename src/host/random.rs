//! Seeded randomness: streams on the host, and keys for the draws that a device makes itself.

use crate::graph::COIN_BITS;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub type Random = Xoshiro256PlusPlus;

/// An independent stream for each purpose and index, so that a resumed run needs no saved state.
pub fn stream(seed: u64, purpose: &str, index: usize) -> Random {
    Random::seed_from_u64(xxh3_64_with_seed(format!("{purpose} {index}").as_bytes(), seed))
}

/// A row of the input of [`Op::Coins`](crate::graph::Op::Coins), likewise independent of all others.
pub fn coins(seed: u64, purpose: &str, index: usize, chance: f64) -> [f32; 3] {
    let key = xxh3_64_with_seed(
        &(index as u64).to_le_bytes(),
        xxh3_64_with_seed(purpose.as_bytes(), seed),
    );
    let part = |bits: u64| (bits % (1 << COIN_BITS)) as f32;
    [part(key), part(key >> COIN_BITS), chance as f32]
}
