//! Fills each run's feed on the card, while earlier runs still compute.
//!
//! The host writes a message into a ring of pinned memory: the inputs that it made itself, and row
//! numbers for those that come from tables on the card. A second stream copies the message to the
//! same place in a ring on the card. Then one kernel, just before the run's graph, builds the feed.

use super::card::Card;
use super::launch::{Grid, Launch};
use super::memory::{Memory, feed_bytes};
use super::pinned::Pinned;
use super::signatures::{self as abi, BLOCK, MAX_DELIVERIES, QUAD};
use crate::graph::Shape;
use crate::plan::{ALIGNMENT, Gather, Place, Program};
use anyhow::{Result, ensure};
use bytemuck::{Zeroable, cast_slice};
use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
use cudarc::driver::{CudaEvent, CudaStream, result};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// The most runs that the host may be ahead of the card.
pub const MOST_AHEAD: usize = 256;

/// Each gathered input takes one delivery, and may cut the rest of the feed in two.
const MAX_TABLES: usize = (MAX_DELIVERIES - 1) / 2;

const FLOAT: usize = size_of::<f32>();

/// The bytes of the card's ring, which can take a program's whole feed in each message.
pub fn ring_bytes(program: &Program) -> usize {
    room_for(feed_bytes(program))
}

/// Room for many small messages of this length, or for two large ones.
fn room_for(length: usize) -> usize {
    const ENOUGH: usize = 2 << 20;
    (MOST_AHEAD * length).min(ENOUGH).max(2 * length)
}

pub struct Feeder {
    copies: Arc<CudaStream>,
    /// It grows with the messages, which are far shorter than the feed where the card keeps the rows.
    pinned: Pinned,
    ring_bytes: usize,
    /// The addresses of the card's ring, and of the feed that the graphs read.
    landing: u64,
    feed: u64,
    /// Where the next message goes in both rings, if it fits.
    next: usize,
    /// Oldest first, each with the event that follows its delivery.
    messages: VecDeque<(Range<usize>, CudaEvent)>,
    landed: CudaEvent,
    tables: Vec<(u64, Shape)>,
    /// For the next message.
    pub gathers: Vec<Gather>,
}

impl Feeder {
    pub fn new(
        card: &Card,
        memory: &Memory,
        program: &Program,
        landing: u64,
        feed: u64,
    ) -> Result<Self> {
        let context = memory.stream.context();
        let (copies, landed) =
            (context.new_stream()?, context.new_event(Some(CU_EVENT_DISABLE_TIMING))?);
        // The other stream must not write the ring before it is allocated and cleared.
        landed.record(&memory.stream)?;
        copies.wait(&landed)?;
        let (pinned, ring_bytes) = (card.pinned.take(0)?, ring_bytes(program));
        let (messages, tables, gathers) = Default::default();
        Ok(Self {
            copies,
            pinned,
            ring_bytes,
            landing,
            feed,
            next: 0,
            messages,
            landed,
            tables,
            gathers,
        })
    }

    /// Declines a table that would take over half of the card's free memory, which other runs may need.
    pub fn keep_table(
        &mut self,
        memory: &mut Memory,
        shape: Shape,
        fill: &mut dyn FnMut(usize, &mut [f32]),
    ) -> Result<Option<usize>> {
        const PIECE_BYTES: usize = 4 << 20;
        let stride = shape.cols.next_multiple_of(QUAD);
        let (bytes, free) =
            (shape.rows * stride * FLOAT, memory.stream.context().mem_get_info()?.0);
        if bytes > free / 2 || shape.rows > i32::MAX as usize || self.tables.len() == MAX_TABLES {
            return Ok(None);
        }
        // Another process may have taken the room since. The rows can still come from the host.
        let Ok(start) = memory.allocate(bytes) else { return Ok(None) };
        let at_once = (PIECE_BYTES / (stride * FLOAT)).clamp(1, shape.rows);
        let mut piece = vec![0.0; at_once * stride];
        for first in (0..shape.rows).step_by(at_once) {
            let piece = &mut piece[..at_once.min(shape.rows - first) * stride];
            piece
                .chunks_mut(stride)
                .zip(first..)
                .for_each(|(out, row)| fill(row, &mut out[..shape.cols]));
            memory.copy_in(start + (first * stride * FLOAT) as u64, piece)?;
        }
        self.tables.push((start, shape));
        Ok(Some(self.tables.len() - 1))
    }

    /// Puts the feed in place for whatever is next started on `stream`. It waits only while the
    /// ring is full, or the host is `most_ahead` runs ahead.
    pub fn send(
        &mut self,
        (card, stream): (&Card, &CudaStream),
        program: &Program,
        feed: &[f32],
        most_ahead: usize,
    ) -> Result<()> {
        if feed.is_empty() {
            return Ok(());
        }
        let gathers = std::mem::take(&mut self.gathers);
        let pieces = self.pieces(program, feed, &gathers)?;
        let length = pieces.iter().map(|(_, bytes)| bytes.len().next_multiple_of(ALIGNMENT)).sum();
        let (range, delivered) = self.make_room(card, length, most_ahead)?;
        let mut parameters = abi::DeliveryParameters::zeroed();
        let (mut offset, mut most_quads) = (range.start, 0);
        for (slot, (delivery, bytes)) in parameters.deliveries.iter_mut().zip(&pieces) {
            // SAFETY: `make_room` has waited for the last message that used these bytes.
            unsafe { self.pinned.bytes(offset..offset + bytes.len()) }.copy_from_slice(bytes);
            let landing = self.landing + offset as u64;
            *slot = match delivery.source {
                0 => abi::Delivery { source: landing, ..*delivery },
                _ => abi::Delivery { rows: landing, ..*delivery },
            };
            offset += bytes.len().next_multiple_of(ALIGNMENT);
            let (rows, width) = ((slot.elements / slot.width) as usize, slot.width as usize);
            most_quads = most_quads.max(rows * width.div_ceil(QUAD));
        }
        card.context.bind_to_thread()?;
        // SAFETY: both rings hold the range, and nothing else uses it until `delivered`.
        unsafe {
            let (landing, message) =
                (self.landing + range.start as u64, self.pinned.bytes(range.clone()));
            result::memcpy_htod_async(landing, message, self.copies.cu_stream())
        }?;
        self.landed.record(&self.copies)?;
        stream.wait(&self.landed)?;
        let grid = Grid::of_blocks(most_quads.div_ceil(BLOCK), pieces.len());
        Launch::new(abi::DELIVER, grid, parameters).start(card, stream)?;
        delivered.record(stream)?;
        self.messages.push_back((range, delivered));
        Ok(())
    }

    /// Each stretch of the feed, with the bytes that the host sends for it. A delivery still lacks
    /// the address of those bytes: its source if that is 0, and otherwise its rows.
    fn pieces<'a>(
        &self,
        program: &Program,
        feed: &'a [f32],
        gathers: &'a [Gather],
    ) -> Result<Vec<(abi::Delivery, &'a [u8])>> {
        let delivery = |first: usize, source, shape: Shape| abi::Delivery {
            target: self.feed + (first * FLOAT) as u64,
            source,
            rows: 0,
            width: shape.cols as i32,
            elements: shape.elements() as i32,
        };
        let (mut pieces, mut gathered) = (Vec::new(), Vec::new());
        for Gather { input, table, rows } in gathers {
            let (start, kept) = self.tables[*table];
            let Place::Feed(offset) = program.buffers[input.buffer.0].place else {
                unreachable!("inputs are in the feed")
            };
            let inside = rows.iter().all(|&row| (row as usize) < kept.rows);
            ensure!(
                inside && input.shape == Shape::new(rows.len(), kept.cols),
                "no such rows are kept"
            );
            let first = offset / FLOAT;
            pieces.push((delivery(first, start, input.shape), cast_slice(rows)));
            gathered
                .push(first..first + input.shape.elements().next_multiple_of(ALIGNMENT / FLOAT));
        }
        gathered.sort_by_key(|range| range.start);
        let mut first = 0;
        for range in gathered.into_iter().chain(std::iter::once(feed.len()..feed.len())) {
            if first < range.start {
                let values = &feed[first..range.start];
                pieces.push((delivery(first, 0, Shape::new(1, values.len())), cast_slice(values)));
            }
            first = range.end;
        }
        Ok(pieces)
    }

    /// A free range of the rings, and an event to mark its delivery.
    fn make_room(
        &mut self,
        card: &Card,
        length: usize,
        most_ahead: usize,
    ) -> Result<(Range<usize>, CudaEvent)> {
        if self.pinned.len < room_for(length) {
            self.finish_copies();
            self.pinned = card.pinned.take(room_for(length))?;
        }
        let start =
            if self.next + length <= self.pinned.len.min(self.ring_bytes) { self.next } else { 0 };
        self.next = start + length;
        let in_the_way =
            self.messages.iter().rposition(|(old, _)| old.start < self.next && start < old.end);
        let too_many = (self.messages.len() + 1).saturating_sub(most_ahead);
        let ended = in_the_way.map_or(0, |last| last + 1).max(too_many);
        // Messages are delivered in order, so the newest of those speaks for all.
        let event = match self.messages.drain(..ended).next_back() {
            Some((_, event)) if event.is_complete() => event,
            Some((_, event)) => event.synchronize().map(|()| event)?,
            None => self.copies.context().new_event(Some(CU_EVENT_DISABLE_TIMING))?,
        };
        Ok((start..self.next, event))
    }

    /// A copy may still be reading the pinned memory. A failure is reported by the next reading.
    fn finish_copies(&self) {
        if !self.landed.is_complete() {
            self.copies.synchronize().ok();
        }
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.finish_copies();
    }
}
