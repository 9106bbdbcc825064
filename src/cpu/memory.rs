//! A program's memory, and typed access to it.
//!
//! All threads share every [`SharedMatrix`], and write through it. Two facts make that sound.
//! [`Memory::new`] takes only a program that passes [`Program::verify`], so a kernel's outputs
//! overlap neither its inputs nor each other. And each kernel in this module cuts its outputs into
//! tasks that share no element. Bounds are checked again on every access.

use super::denormals::flushed;
use super::halves::{from_bf16, narrow_to_bf16};
use super::simd;
use crate::graph::Shape;
use crate::plan::{ALIGNMENT, BufferId, Dtype, Place, Program, View};
use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;
use memmap2::{MmapMut, MmapRaw};
use std::marker::PhantomData;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use sysinfo::System;

pub const HUGE_PAGE: usize = 2 << 20;

/// The bytes that the process may still take, within its control group's limit.
pub fn free_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    // The group's own figure for free memory counts cached files as used, though they give way.
    let in_group = system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss));
    system.available_memory().min(in_group.unwrap_or(u64::MAX))
}

/// Zeroed pages, huge ones where the system grants them: strided reads would miss the TLB otherwise.
pub fn allocate(bytes: usize) -> Result<MmapMut> {
    let pages = MmapMut::map_anon(bytes)
        .with_context(|| format!("cannot allocate {}", DecimalBytes(bytes as u64)))?;
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

#[derive(Clone, Copy)]
struct Slot {
    /// Whether `offset` counts from the start of the feed, and not of the pages.
    in_feed: bool,
    offset: usize,
    elements: usize,
    dtype: Dtype,
}

pub struct Memory {
    pages: MmapRaw,
    arena_bytes: usize,
    buffers: Vec<Slot>,
    /// The host's values, while a plan runs. Kernels read them where they are.
    feed: AtomicPtr<u8>,
    partial_sums: Slot,
}

impl Memory {
    /// Places every buffer, and a workspace of `partial_sums` numbers.
    pub fn new(program: &Program, partial_sums: usize) -> Result<Self> {
        program.verify().context("the engine planned this run wrongly, which is a bug")?;
        let mut end = program.arena_bytes.next_multiple_of(ALIGNMENT);
        let mut append = |elements: usize, dtype: Dtype| {
            let slot = Slot { in_feed: false, offset: end, elements, dtype };
            // The gap keeps a weight and its moments, often powers of two, in different cache sets.
            end += (elements * dtype.bytes()).next_multiple_of(ALIGNMENT) + 5 * ALIGNMENT;
            slot
        };
        let partial_sums = append(partial_sums, Dtype::F32);
        let buffers = program.buffers.iter().map(|buffer| {
            let (elements, dtype) = (buffer.elements, buffer.dtype);
            match buffer.place {
                Place::Own => append(elements, dtype),
                Place::Arena(offset) => Slot { in_feed: false, offset, elements, dtype },
                Place::Feed(offset) => Slot { in_feed: true, offset, elements, dtype },
            }
        });
        let buffers: Vec<Slot> = buffers.collect();

        // Linux would grant the mapping, and kill the process once it was used.
        let (needed, free) = (DecimalBytes(end as u64), DecimalBytes(free_bytes()));
        ensure!(needed.0 <= free.0, "this needs {needed} of memory, and only {free} is free");
        Ok(Self {
            pages: allocate(end)?.into(),
            arena_bytes: program.arena_bytes,
            buffers,
            feed: AtomicPtr::default(),
            partial_sums,
        })
    }

    /// Gives the arena's pages back to the system, which supplies zeros when they are next touched.
    pub fn release_arena(&mut self) {
        #[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix takes pages back"))]
        let whole_pages = self.arena_bytes / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the arena starts the mapping, and `&mut self` means that no tensor is borrowed.
        #[cfg(unix)]
        let _ = unsafe {
            self.pages.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, 0, whole_pages)
        };
    }

    pub fn tensor(&self, view: View) -> SharedMatrix<'_> {
        let whole = self.buffer(view.buffer);
        assert!(view.shape.elements() <= whole.shape.elements());
        SharedMatrix { shape: view.shape, ..whole }
    }

    /// A buffer as one row.
    pub fn buffer(&self, buffer: BufferId) -> SharedMatrix<'_> {
        self.row(self.buffers[buffer.0])
    }

    /// A buffer that the host means to read or write as `len` values.
    pub fn whole(&self, buffer: BufferId, len: usize) -> Result<SharedMatrix<'_>> {
        let Slot { elements, in_feed, .. } = self.buffers[buffer.0];
        ensure!(!in_feed, "buffer {} is in the feed", buffer.0);
        ensure!(len == elements, "buffer {} holds {elements} values, not {len}", buffer.0);
        Ok(self.buffer(buffer))
    }

    /// Lends `feed` to the kernels of a plan, whose `feed_len` must be its length. `Program::verify`
    /// proves that they read nothing past that, and write to none of it.
    pub fn with_feed(&mut self, feed: &[f32], run_plan: impl FnOnce(&Self)) {
        *self.feed.get_mut() = feed.as_ptr().cast_mut().cast();
        run_plan(self);
    }

    pub fn partial_sums(&self) -> SharedMatrix<'_> {
        self.row(self.partial_sums)
    }

    fn row(&self, slot: Slot) -> SharedMatrix<'_> {
        let region = if slot.in_feed { self.feed.load(Relaxed) } else { self.pages.as_mut_ptr() };
        SharedMatrix {
            start: region.wrapping_add(slot.offset),
            shape: Shape::new(1, slot.elements),
            dtype: slot.dtype,
            memory: PhantomData,
        }
    }
}

/// A matrix of f32 or bf16 that reads and writes as f32. An index `at` counts elements row by row.
#[derive(Clone, Copy)]
pub struct SharedMatrix<'a> {
    start: *mut u8,
    pub shape: Shape,
    pub dtype: Dtype,
    memory: PhantomData<&'a Memory>,
}

// SAFETY: `Program::verify` and the kernels' tasks keep threads apart: see the head of this file.
unsafe impl Sync for SharedMatrix<'_> {}

impl<'a> SharedMatrix<'a> {
    /// The address of `len` elements as they are stored: `T` is f32, or u16 for bf16.
    #[inline(always)]
    pub fn pointer<T>(self, at: usize, len: usize) -> *mut T {
        assert!(size_of::<T>() == self.dtype.bytes() && at + len <= self.shape.elements());
        self.start.cast::<T>().wrapping_add(at)
    }

    /// Where an element is, for prefetching.
    #[inline(always)]
    pub fn address(self, at: usize) -> *const u8 {
        self.start.wrapping_add(at * self.dtype.bytes())
    }

    #[inline(always)]
    pub fn slice<T: bytemuck::Pod>(self, at: usize, len: usize) -> &'a [T] {
        // SAFETY: `pointer` checks the bounds. `Program::verify` proves that the buffer is aligned,
        // and that no output of the running kernel overlaps an input.
        unsafe { slice::from_raw_parts(self.pointer(at, len), len) }
    }

    /// # Safety
    /// The elements must belong to an output of the running kernel and to the calling task, and no
    /// other slice of them may be in use.
    #[inline(always)]
    pub unsafe fn slice_mut<T: bytemuck::Pod>(self, at: usize, len: usize) -> &'a mut [T] {
        // SAFETY: `pointer` checks the bounds. `Program::verify` proves that the buffer is aligned,
        // and that the kernel reaches these bytes through no other buffer.
        unsafe { slice::from_raw_parts_mut(self.pointer(at, len), len) }
    }

    #[inline]
    pub fn get(self, at: usize) -> f32 {
        match self.dtype {
            Dtype::F32 => self.slice(at, 1)[0],
            _ => from_bf16(self.slice(at, 1)[0]),
        }
    }

    #[inline]
    pub fn set(self, at: usize, value: f32) {
        self.store(at, &[value]);
    }

    /// Replaces each of `values` with `combine(value, element)`.
    #[inline]
    pub fn fold(self, at: usize, values: &mut [f32], combine: impl Fn(f32, f32) -> f32) {
        let len = values.len();
        match self.dtype {
            Dtype::F32 => simd::zip(values, self.slice(at, len), combine),
            _ => simd::zip(values, self.slice(at, len), move |old, x| combine(old, from_bf16(x))),
        }
    }

    pub fn load(self, at: usize, values: &mut [f32]) {
        self.fold(at, values, |_, x| x);
    }

    /// Writes elements that belong to the calling task. Denormal values become zero.
    #[inline]
    pub fn store(self, at: usize, values: &[f32]) {
        let len = values.len();
        // SAFETY: only outputs are stored to, which `Program::verify` keeps apart from `values`
        // and from all that other tasks read. The slice ends with this call.
        unsafe {
            match self.dtype {
                Dtype::F32 => simd::zip(self.slice_mut(at, len), values, |_, x| flushed(x)),
                _ => narrow_to_bf16(values, self.slice_mut(at, len)),
            }
        }
    }
}
