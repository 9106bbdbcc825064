//! Memory on the host that a card can copy to and from while the host goes on.
//!
//! Pinning is slow, and freeing waits for the whole card, so blocks are handed out again.

use anyhow::{Context, Result};
use cudarc::driver::{CudaContext, result};
use std::ops::Range;
use std::sync::{Arc, Mutex};

const LEAST_BYTES: usize = 64 << 10;
/// A pool frees what it holds beyond this.
const MOST_IDLE_BYTES: usize = 512 << 20;

#[derive(Clone)]
pub struct Pool {
    context: Arc<CudaContext>,
    /// The address and the length of each block that is not in use.
    idle: Arc<Mutex<Vec<(usize, usize)>>>,
}

/// Its owner must wait for every copy that uses it before dropping it.
pub struct Pinned {
    pool: Pool,
    start: *mut u8,
    pub len: usize,
}

impl Pool {
    pub fn new(context: &Arc<CudaContext>) -> Self {
        Self { context: context.clone(), idle: Arc::default() }
    }

    /// A block of at least `len` bytes. Few lengths occur, so that an idle block is likely to suit.
    pub fn take(&self, len: usize) -> Result<Pinned> {
        let len = len.max(LEAST_BYTES).next_power_of_two();
        let mut idle = self.idle.lock().expect("no holder panics");
        if let Some(place) = idle.iter().position(|block| block.1 == len) {
            let start = std::ptr::with_exposed_provenance_mut(idle.swap_remove(place).0);
            return Ok(Pinned { pool: self.clone(), start, len });
        }
        drop(idle);
        self.context.bind_to_thread()?;
        // SAFETY: the memory is cleared before anything reads it, and has one owner at a time.
        let start = unsafe {
            let start = result::malloc_host(len, 0).context("cannot pin host memory")?.cast::<u8>();
            start.write_bytes(0, len);
            start
        };
        Ok(Pinned { pool: self.clone(), start, len })
    }
}

impl Pinned {
    /// # Safety
    /// No copy that uses these bytes may be running.
    pub unsafe fn bytes(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is inside the allocation, and the caller vouches for the card.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let mut idle = self.pool.idle.lock().expect("no holder panics");
        if idle.iter().map(|block| block.1).sum::<usize>() + self.len <= MOST_IDLE_BYTES {
            return idle.push((self.start.expose_provenance(), self.len));
        }
        // A failure here follows one that has been reported already.
        self.pool.context.bind_to_thread().ok();
        // SAFETY: its owner has waited for its copies.
        unsafe { result::free_host(self.start.cast()) }.ok();
    }
}
