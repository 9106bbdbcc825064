//! The memory that will be needed next. The kernel prefetches it a run at a time, between
//! multiplications, so that waiting for memory and computing overlap.

use std::ptr;

/// The bytes in a cache line, and in a run.
pub const LINE: usize = 64;
pub const RUN: usize = 4 * LINE;

const MOST_RUNS: usize = 512;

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

    /// Starts again, for this many of the kernel's steps. Memory delivers no more than a run in
    /// about six, so the rest is left for its reader to fetch.
    pub fn clear(&mut self, steps: usize) {
        (self.len, self.room) = (0, MOST_RUNS.min(steps / 6));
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

    /// Equal shares for `calls` of the kernel.
    pub fn shares(&self, calls: usize) -> impl Iterator<Item = &[*const u8]> {
        self.runs[..self.len].chunks(self.len.div_ceil(calls).max(1))
    }
}
