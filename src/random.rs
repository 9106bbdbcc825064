//! Seeded randomness, drawn on the host so that every device sees the same.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub type Random = Xoshiro256PlusPlus;

/// An independent stream for each purpose and index, so that a resumed run needs no saved state.
pub fn stream(seed: u64, purpose: &str, index: usize) -> Random {
    Random::seed_from_u64(xxh3_64_with_seed(format!("{purpose} {index}").as_bytes(), seed))
}
