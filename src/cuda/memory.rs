//! A program's buffers on the card, and how kernels' parameters point to them.

use super::signatures as abi;
use crate::graph::{Rule, Shape};
use crate::plan::{Buffer, BufferId, Dtype, Place, Program, Update, View};
use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable, cast_slice_mut};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr, result};
use half::{bf16, f16};
use std::sync::Arc;

pub struct Memory {
    pub stream: Arc<CudaStream>,
    /// Where each run's feed must be before its graph starts.
    pub feed: u64,
    buffers: Vec<(Buffer, u64)>,
    allocations: Vec<CudaSlice<u8>>,
    /// Launches on one stream never overlap, so they share the largest of these.
    parts: (u64, usize),
    tickets: (u64, usize),
}

impl Memory {
    pub fn new(stream: Arc<CudaStream>, program: &Program) -> Result<Self> {
        let mut memory = Self {
            stream,
            feed: 0,
            buffers: Vec::new(),
            allocations: Vec::new(),
            parts: (0, 0),
            tickets: (0, 0),
        };
        let arena = memory.allocate(program.arena_bytes)?;
        memory.feed = memory.allocate(longest_feed(program) * size_of::<f32>())?;
        for buffer in &program.buffers {
            let address = match buffer.place {
                Place::Own => memory.allocate(buffer.elements * buffer.dtype.bytes())?,
                Place::Arena(offset) => arena + offset as u64,
                Place::Feed(offset) => memory.feed + offset as u64,
            };
            memory.buffers.push((*buffer, address));
        }
        Ok(memory)
    }

    /// Zeroed, and kept until the memory is dropped.
    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let allocation = self.stream.alloc_zeros::<u8>(bytes.max(1)).with_context(|| {
            format!("the card has no room for {} MB more: lower --batch", bytes.div_ceil(1 << 20))
        })?;
        let address = allocation.device_ptr(&self.stream).0;
        self.allocations.push(allocation);
        Ok(address)
    }

    pub fn upload<T: DeviceRepr>(&mut self, values: &[T]) -> Result<u64> {
        let address = self.allocate(size_of_val(values))?;
        self.copy_in(address, values)?;
        Ok(address)
    }

    /// Room for `count` blocks to leave `floats` each, for each of `sums` sums.
    pub fn split(&mut self, count: usize, sums: usize, floats: usize) -> Result<abi::Split> {
        if count > 1 {
            let part_bytes = (count * sums * floats * size_of::<f32>()).next_power_of_two();
            if part_bytes > self.parts.1 {
                self.parts = (self.allocate(part_bytes)?, part_bytes);
            }
            let ticket_bytes = (sums * size_of::<u32>()).next_power_of_two();
            if ticket_bytes > self.tickets.1 {
                self.tickets = (self.allocate(ticket_bytes)?, ticket_bytes);
            }
        }
        Ok(abi::Split { parts: self.parts.0, tickets: self.tickets.0, count: count as i32 })
    }

    pub fn write(&self, buffer: BufferId, values: &[f32]) -> Result<()> {
        let (Buffer { elements, dtype, .. }, address) = self.buffers[buffer.0];
        ensure!(values.len() == elements, "{} values for a buffer of {elements}", values.len());
        let narrowed = |round: fn(f32) -> u16| values.iter().map(|&x| round(x)).collect::<Vec<_>>();
        match dtype {
            Dtype::F32 => self.copy_in(address, values),
            Dtype::Bf16 => self.copy_in(address, &narrowed(|x| bf16::from_f32(x).to_bits())),
            Dtype::F16 => self.copy_in(address, &narrowed(|x| f16::from_f32(x).to_bits())),
        }
    }

    pub fn read(&self, buffer: BufferId, values: &mut [f32]) -> Result<()> {
        let (Buffer { elements, dtype, .. }, address) = self.buffers[buffer.0];
        ensure!(values.len() == elements, "{} values from a buffer of {elements}", values.len());
        let widen = match dtype {
            Dtype::F32 => return self.copy_out(address, values),
            Dtype::Bf16 => |bits| bf16::from_bits(bits).to_f32(),
            Dtype::F16 => |bits| f16::from_bits(bits).to_f32(),
        };
        let mut narrow = vec![0u16; elements];
        self.copy_out(address, &mut narrow)?;
        values.iter_mut().zip(narrow).for_each(|(value, bits)| *value = widen(bits));
        Ok(())
    }

    fn copy_in<T>(&self, address: u64, values: &[T]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: callers match the lengths, and the copy ends before `values` is released.
        unsafe { result::memcpy_htod_async(address, values, self.stream.cu_stream()) }?;
        Ok(self.stream.synchronize()?)
    }

    pub fn copy_out<T: Pod>(&self, address: u64, values: &mut [T]) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        let bytes: &mut [u8] = cast_slice_mut(values);
        // SAFETY: as in `copy_in`.
        unsafe { result::memcpy_dtoh_async(bytes, address, self.stream.cu_stream()) }?;
        self.stream.synchronize().context("a kernel failed; `engine doctor` checks each one")
    }

    /// 0 for a buffer that is absent.
    pub fn address(&self, buffer: Option<BufferId>) -> u64 {
        buffer.map_or(0, |buffer| self.buffers[buffer.0].1)
    }

    pub fn dtype(&self, view: View) -> Dtype {
        self.buffers[view.buffer.0].0.dtype
    }

    pub fn array(&self, view: View) -> abi::Array {
        self.array_of(view.buffer)
    }

    fn array_of(&self, buffer: BufferId) -> abi::Array {
        let (Buffer { dtype, .. }, data) = self.buffers[buffer.0];
        abi::Array { data, r#type: type_of(dtype) }
    }

    pub fn spread(&self, view: View, domain: Shape) -> abi::Spread {
        let run = domain.rows / view.shape.rows;
        abi::Spread { values: self.array(view), run: run as i32, cols: view.shape.cols as i32 }
    }

    pub fn update(&self, update: &Update) -> abi::Update {
        let (rule, keep, take) = match update.rule {
            Rule::Blend { keep, take } => (abi::Rule::Blend, keep as f32, take as f32),
            Rule::Sgd => (abi::Rule::Sgd, 0.0, 0.0),
            Rule::Adam => (abi::Rule::Adam, 0.0, 0.0),
        };
        abi::Update {
            rule,
            keep,
            take,
            state: self.array(update.state),
            copy: update.copy.map_or(Zeroable::zeroed(), |copy| self.array_of(copy)),
            first_moment: self.address(update.moments.first().copied()),
            second_moment: self.address(update.moments.get(1).copied()),
            rates: self.address(update.rates),
            guard: self.address(update.guard),
        }
    }
}

fn type_of(dtype: Dtype) -> abi::Type {
    match dtype {
        Dtype::F32 => abi::Type::F32,
        Dtype::Bf16 => abi::Type::Bf16,
        Dtype::F16 => abi::Type::F16,
    }
}

pub fn longest_feed(program: &Program) -> usize {
    program.plans.iter().map(|plan| plan.feed_len).max().unwrap_or(0)
}
