//! Allocates a program's memory on the card, and pinned memory on the host.

use super::addresses::Addresses;
use crate::plan::{ALIGNMENT, Place, Program};
use anyhow::{Context, Result};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, result};
use indicatif::DecimalBytes;
use std::sync::Arc;

pub struct Memory {
    pub stream: Arc<CudaStream>,
    allocations: Vec<CudaSlice<u8>>,
}

/// The bytes of the feed, which all plans share.
pub fn feed_bytes(program: &Program) -> usize {
    program.plans.iter().map(|plan| plan.feed_len).max().unwrap_or(0) * size_of::<f32>()
}

/// The bytes of each of a program's regions: the arena, the feed, and each buffer of its own.
pub fn regions(program: &Program) -> Vec<usize> {
    let own = program.buffers.iter().filter(|buffer| buffer.place == Place::Own);
    [program.arena_bytes, feed_bytes(program)].into_iter().chain(own.map(|b| b.bytes())).collect()
}

/// The buffers' addresses, given those of the [`regions`].
pub fn addresses(program: &Program, starts: &[u64]) -> Addresses {
    let mut own = starts[2..].iter();
    let address = |place| match place {
        Place::Arena(offset) => starts[0] + offset as u64,
        Place::Feed(offset) => starts[1] + offset as u64,
        Place::Own => *own.next().expect("each has a region"),
    };
    let places = program.buffers.iter().map(|buffer| buffer.place);
    Addresses(program.buffers.iter().copied().zip(places.map(address)).collect())
}

/// What regions take when they share an allocation.
pub fn total(sizes: &[usize]) -> usize {
    sizes.iter().map(|bytes| bytes.next_multiple_of(ALIGNMENT)).sum()
}

impl Memory {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, allocations: Vec::new() }
    }

    /// Zeroed, and kept until the memory is dropped.
    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let allocation = self.stream.alloc_zeros::<u8>(bytes.max(1)).with_context(|| {
            let size = DecimalBytes(bytes as u64);
            format!("the card has no room for {size}: see what `nvidia-smi` lists, or lower --batch-size")
        })?;
        let address = allocation.device_ptr(&self.stream).0;
        self.allocations.push(allocation);
        Ok(address)
    }

    /// Unless they must be `apart`, regions share one allocation, since freeing each waits for the card.
    pub fn allocate_all(&mut self, sizes: &[usize], apart: bool) -> Result<Vec<u64>> {
        if apart {
            return sizes.iter().map(|&bytes| self.allocate(bytes)).collect();
        }
        let start = self.allocate(total(sizes))?;
        Ok((0..sizes.len()).map(|index| start + total(&sizes[..index]) as u64).collect())
    }

    pub fn clear(&mut self) -> Result<()> {
        Ok(self.allocations.iter_mut().try_for_each(|bytes| self.stream.memset_zeros(bytes))?)
    }

    /// Follows the work that has been started, without waiting for it.
    pub fn copy_in<T>(&self, address: u64, values: &[T]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: callers match the lengths. The driver has taken its own copy of memory that is
        // not pinned by the time that the call returns.
        Ok(unsafe { result::memcpy_htod_async(address, values, self.stream.cu_stream()) }?)
    }
}

/// Memory on the host that the card can copy to and from while the host goes on.
pub struct Pinned {
    context: Arc<CudaContext>,
    start: *mut u8,
    pub len: usize,
}

impl Pinned {
    pub fn new(context: &Arc<CudaContext>, len: usize) -> Result<Self> {
        context.bind_to_thread()?;
        // SAFETY: the memory is freed once, on drop, and is cleared before anything reads it.
        let start = unsafe {
            let start = result::malloc_host(len.max(1), 0).context("cannot pin host memory")?;
            start.cast::<u8>().write_bytes(0, len);
            start.cast()
        };
        Ok(Self { context: context.clone(), start, len })
    }

    /// # Safety
    /// No copy that uses these bytes may be running.
    pub unsafe fn bytes(&mut self, range: std::ops::Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is inside the allocation, and the caller vouches for the card.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // A failure here follows one that has been reported already.
        self.context.bind_to_thread().ok();
        // SAFETY: its owners wait for their copies before they drop it.
        unsafe { result::free_host(self.start.cast()) }.ok();
    }
}
