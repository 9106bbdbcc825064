//! The memory that will be needed next. The kernel prefetches it a run at a time, between
//! multiplications, so that waiting for memory and computing overlap.

use crate::cpu::prefetch::LINE;
use std::ptr;

/// The bytes in a run.
pub const RUN: usize = 4 * LINE;

const MOST_RUNS: usize = 1024;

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

    /// Starts again, with room for this many runs. The rest is left for its reader to fetch.
    pub fn clear(&mut self, runs: usize) {
        (self.len, self.room) = (0, MOST_RUNS.min(runs));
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
