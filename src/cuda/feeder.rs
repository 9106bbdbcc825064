//! Streams batches to the card through pinned memory, while earlier steps still compute.

use super::memory::Memory;
use anyhow::Result;
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
use cudarc::driver::{CudaEvent, CudaStream, PinnedHostSlice, result};
use std::sync::Arc;

/// How many steps the host may be ahead of the card.
const SLOTS: usize = 4;

struct Slot {
    pinned: PinnedHostSlice<f32>,
    /// On the card. The graph reads one fixed address, which the step before may still be using.
    landing: u64,
    landed: CudaEvent,
    taken: CudaEvent,
}

pub struct Feeder {
    copies: Arc<CudaStream>,
    slots: Vec<Slot>,
    next: usize,
}

impl Feeder {
    pub fn new(memory: &mut Memory, longest: usize) -> Result<Self> {
        let context = memory.stream.context().clone();
        let event = || context.new_event(Some(CU_EVENT_DISABLE_TIMING));
        let mut slot = || -> Result<Slot> {
            Ok(Slot {
                // SAFETY: only what `send` has written is read.
                pinned: unsafe { context.alloc_pinned(longest.max(1)) }?,
                landing: memory.allocate(longest * size_of::<f32>())?,
                landed: event()?,
                taken: event()?,
            })
        };
        let slots = (0..SLOTS).map(|_| slot()).collect::<Result<_>>()?;
        // The other stream must not write a landing before it is allocated and cleared.
        memory.stream.synchronize()?;
        Ok(Self { copies: context.new_stream()?, slots, next: 0 })
    }

    /// Puts `feed` in place for whatever is next started on the memory's stream.
    pub fn send(&mut self, memory: &Memory, feed: &[f32]) -> Result<()> {
        if feed.is_empty() {
            return Ok(());
        }
        let slot = &mut self.slots[self.next];
        self.next = (self.next + 1) % SLOTS;
        if !slot.taken.is_complete() {
            slot.taken.synchronize()?;
        }
        memory.stream.context().bind_to_thread()?;
        // SAFETY: nothing uses the slot between `taken` and now, and the slice bounds the length.
        let pinned = &mut slot.pinned.as_mut_slice()?[..feed.len()];
        pinned.copy_from_slice(feed);
        unsafe { result::memcpy_htod_async(slot.landing, pinned, self.copies.cu_stream()) }?;
        slot.landed.record(&self.copies)?;
        memory.stream.wait(&slot.landed)?;
        let stream = memory.stream.cu_stream();
        // SAFETY: both ends hold the longest feed.
        unsafe { result::memcpy_dtod_async(memory.feed, slot.landing, size_of_val(feed), stream) }?;
        Ok(slot.taken.record(&memory.stream)?)
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        // A copy may still be reading the pinned memory. A failure has been reported already.
        self.copies.synchronize().ok();
    }
}
