//! Brings buffers back to the host through pinned memory: many for one wait, and while later runs compute.

use super::card::Card;
use super::pinned::Pinned;
use crate::plan::{ALIGNMENT, Buffer, Dtype, Reading};
use anyhow::{Context, Result};
use bytemuck::{cast_slice, cast_slice_mut};
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
use cudarc::driver::{CudaEvent, CudaStream, result};
use half::{bf16, f16};
use std::ops::Range;
use std::sync::Arc;

/// Pinning more than this would take longer than the copies that it speeds up.
const MOST_PINNED_BYTES: usize = 64 << 20;

const FAILED: &str = "a kernel failed; `engine doctor` checks each one";

/// A pinned block that the card may still be writing.
struct InFlight {
    block: Pinned,
    arrived: CudaEvent,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        // A reading that was abandoned must still end before its block is used again.
        if !self.arrived.is_complete() {
            self.arrived.synchronize().ok();
        }
    }
}

fn widen(dtype: Dtype, bytes: &[u8]) -> Vec<f32> {
    match dtype {
        Dtype::F32 => cast_slice(bytes).to_vec(),
        Dtype::Bf16 => cast_slice(bytes).iter().map(|&x: &bf16| x.to_f32()).collect(),
        Dtype::F16 => cast_slice(bytes).iter().map(|&x: &f16| x.to_f32()).collect(),
    }
}

/// Starts to read each buffer at its address, after the work that is in the stream.
pub fn start(card: &Card, stream: &Arc<CudaStream>, buffers: &[(Buffer, u64)]) -> Result<Reading> {
    let mut end = 0usize;
    let mut place = |(buffer, _): &(Buffer, u64)| {
        let start = end.next_multiple_of(ALIGNMENT);
        end = start + buffer.bytes();
        (buffer.dtype, start..end)
    };
    let places: Vec<(Dtype, Range<usize>)> = buffers.iter().map(&mut place).collect();
    stream.context().bind_to_thread()?;
    if end > MOST_PINNED_BYTES {
        let all = buffers.iter().map(|&(buffer, address)| read_unpinned(stream, buffer, address));
        let all = all.collect::<Result<Vec<_>>>()?;
        return Ok(Box::new(|| Ok(all)));
    }
    let mut block = card.pinned.take(end)?;
    let arrived = stream.context().new_event(Some(CU_EVENT_DISABLE_TIMING))?;
    for ((_, range), (_, address)) in places.iter().zip(buffers) {
        // SAFETY: the block was idle, the ranges are disjoint, and each is its buffer's size.
        unsafe {
            result::memcpy_dtoh_async(block.bytes(range.clone()), *address, stream.cu_stream())
        }
        .context(FAILED)?;
    }
    arrived.record(stream).context(FAILED)?;
    let in_flight = InFlight { block, arrived };
    Ok(Box::new(move || {
        let mut in_flight = in_flight;
        in_flight.arrived.synchronize().context(FAILED)?;
        // SAFETY: the copies have ended.
        let values = |(dtype, range)| widen(dtype, unsafe { in_flight.block.bytes(range) });
        Ok(places.into_iter().map(values).collect())
    }))
}

fn read_unpinned(stream: &CudaStream, buffer: Buffer, address: u64) -> Result<Vec<f32>> {
    let mut words = vec![0.0f32; buffer.bytes().div_ceil(size_of::<f32>())];
    let bytes: &mut [u8] = &mut cast_slice_mut(&mut words)[..buffer.bytes()];
    // SAFETY: the lengths match, and the copy ends before `words` is used.
    unsafe { result::memcpy_dtoh_async(bytes, address, stream.cu_stream()) }.context(FAILED)?;
    stream.synchronize().context(FAILED)?;
    Ok(if buffer.dtype == Dtype::F32 { words } else { widen(buffer.dtype, bytes) })
}
