//! Packs a series of blocks into two buffers in turn: while one block is in use, the next is
//! fetched and packed in instalments.

use super::lookahead::Lookahead;
use super::packing::{Packed, Packing, Side};
use super::{Operand, Routines};
use std::mem::swap;
use std::ops::Range;

pub struct Packer<'a, Blocks> {
    routines: &'static Routines,
    side: Side,
    operand: Operand<'a>,
    /// The lines and the depth of each.
    blocks: Blocks,
    in_use: &'a mut [f32],
    filling: &'a mut [f32],
    packing: Option<Packing>,
    /// The packing's slices before these are packed.
    announced: Range<usize>,
    instalment: usize,
}

impl<'a, Blocks: Iterator<Item = (Range<usize>, Range<usize>)>> Packer<'a, Blocks> {
    pub fn new(
        routines: &'static Routines,
        side: Side,
        operand: Operand<'a>,
        mut blocks: Blocks,
        room: &'a mut [f32],
    ) -> Self {
        let (filling, in_use) = room.split_at_mut(room.len() / 2);
        let packing = blocks.next().map(|block| Packing::new(routines, side, operand, block));
        Self {
            routines,
            side,
            operand,
            blocks,
            in_use,
            filling,
            packing,
            announced: 0..0,
            instalment: 0,
        }
    }

    /// The next block, valid until the next call. The one after it takes `instalments` to pack.
    #[inline]
    pub fn next_block(&mut self, instalments: usize) -> Packed {
        let packing = self.packing.take().expect("there is another block");
        packing.pack(self.announced.start..packing.slices(), self.filling);
        swap(&mut self.in_use, &mut self.filling);
        self.packing = self
            .blocks
            .next()
            .map(|block| Packing::new(self.routines, self.side, self.operand, block));
        self.instalment =
            self.packing.as_ref().map_or(0, |next| next.slices().div_ceil(instalments));
        self.announced = 0..0;
        packing.result(self.in_use)
    }

    /// Chooses the next instalment, and lists the memory that it will read.
    #[inline]
    pub fn announce(&mut self, lookahead: &mut Lookahead) {
        if let Some(packing) = &self.packing {
            self.announced.end = packing.slices().min(self.announced.start + self.instalment);
            lookahead.add(packing.region(&self.announced));
        }
    }

    #[inline]
    pub fn pack_announced(&mut self) {
        if let Some(packing) = &self.packing {
            packing.pack(self.announced.clone(), self.filling);
            self.announced.start = self.announced.end;
        }
    }
}
