//! Allocates a program's memory on the card, and copies values to it.

use super::addresses::Addresses;
use super::card::Card;
use super::pinned::Pinned;
use crate::plan::{ALIGNMENT, Place, Program};
use anyhow::{Context, Result};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};
use indicatif::DecimalBytes;
use std::sync::Arc;

const STAGING_BYTES: usize = 4 << 20;

pub struct Memory {
    pub stream: Arc<CudaStream>,
    allocations: Vec<CudaSlice<u8>>,
    staging: Pinned,
    /// The bytes of it that copies may still be reading.
    staged: usize,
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
    pub fn new(card: &Card) -> Result<Self> {
        let (stream, staging) = (card.context.new_stream()?, card.pinned.take(STAGING_BYTES)?);
        Ok(Self { stream, allocations: Vec::new(), staging, staged: 0 })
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

    /// Follows the work that has been started. The values go by way of pinned memory, since the
    /// caller may free its own before the copy runs. It waits only when that memory is full.
    pub fn copy_in<T>(&mut self, mut address: u64, values: &[T]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        for piece in values.chunks(self.staging.len / size_of::<T>()) {
            let bytes = size_of_val(piece);
            if self.staged + bytes > self.staging.len {
                self.stream.synchronize()?;
                self.staged = 0;
            }
            // SAFETY: no copy has used these bytes since the last wait, and callers match the lengths.
            unsafe {
                let staged = self.staging.bytes(self.staged..self.staged + bytes);
                std::ptr::copy_nonoverlapping(piece.as_ptr().cast(), staged.as_mut_ptr(), bytes);
                result::memcpy_htod_async(address, staged, self.stream.cu_stream())?;
            }
            self.staged += bytes.next_multiple_of(ALIGNMENT);
            address += bytes as u64;
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Work in flight uses what is about to be freed. A failure has been reported already.
        self.stream.synchronize().ok();
    }
}
