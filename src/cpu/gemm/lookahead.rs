//! The memory that will be needed next. The kernel prefetches it a run at a time, between
//! multiplications, so that waiting for memory and computing overlap.

#[cfg(target_arch = "aarch64")]
use std::arch::asm;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
use std::ptr;

/// The bytes in a cache line, and in a run.
pub const LINE: usize = 64;
pub const RUN: usize = 4 * LINE;

const MOST_RUNS: usize = 512;

macro_rules! prefetch {
    ($(#[$doc:meta])* $name:ident, $x86:ident, $arm:literal) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(_address: *const u8) {
            // SAFETY: a prefetch is only a hint, and cannot fault at any address.
            #[cfg(target_arch = "x86_64")]
            unsafe { _mm_prefetch::<$x86>(_address.cast()) };
            // SAFETY: likewise.
            #[cfg(target_arch = "aarch64")]
            unsafe { asm!($arm, in(reg) _address, options(nostack, readonly, preserves_flags)) };
        }
    };
}
prefetch! {
    /// Asks for a line in the first-level cache.
    prefetch_near, _MM_HINT_T0, "prfm pldl1keep, [{}]"
}
prefetch! {
    /// Asks for a line in the second-level cache.
    prefetch_far, _MM_HINT_T1, "prfm pldl2keep, [{}]"
}

/// Rows of `bytes` that start `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: *const u8,
    pub stride: usize,
    pub rows: usize,
    pub bytes: usize,
}

pub struct Lookahead {
    runs: [*const u8; MOST_RUNS],
    len: usize,
    room: usize,
}

impl Lookahead {
    pub fn new() -> Self {
        Self { runs: [ptr::null(); MOST_RUNS], len: 0, room: 0 }
    }

    /// Starts again, for as long as it takes to multiply a strip by this many vectors. Memory
    /// delivers no more than a run in that of about 24, so the rest is left for its reader to fetch.
    pub fn clear(&mut self, vectors: usize) {
        (self.len, self.room) = (0, MOST_RUNS.min(vectors / 24));
    }

    #[inline]
    pub fn add(&mut self, region: Region) {
        let (mut row, mut offset) = (region.start, 0);
        let end = self.room.min(self.len + region.rows * region.bytes.div_ceil(RUN));
        for run in &mut self.runs[self.len..end] {
            *run = row.wrapping_add(offset);
            offset += RUN;
            if offset >= region.bytes {
                (row, offset) = (row.wrapping_add(region.stride), 0);
            }
        }
        self.len = end;
    }

    pub fn runs(&self) -> &[*const u8] {
        &self.runs[..self.len]
    }
}
