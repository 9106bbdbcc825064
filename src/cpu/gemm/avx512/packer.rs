//! Packs a series of blocks into two buffers in turn: while one block is in use, the next is
//! fetched and packed in instalments.

use super::lookahead::Lookahead;
use super::packing::{Packed, Packing, Side};
use crate::cpu::gemm::Operand;
use std::mem::swap;
use std::ops::Range;

pub struct Packer<'a, Blocks> {
    side: Side,
    operand: Operand<'a>,
    /// The lines and the depth of each.
    blocks: Blocks,
    in_use: &'a mut [f32],
    filling: &'a mut [f32],
    job: Option<Packing>,
    /// The job's slices before these are packed.
    announced: Range<usize>,
    instalment: usize,
}

impl<'a, Blocks: Iterator<Item = (Range<usize>, Range<usize>)>> Packer<'a, Blocks> {
    pub fn new(side: Side, operand: Operand<'a>, mut blocks: Blocks, room: &'a mut [f32]) -> Self {
        let (filling, in_use) = room.split_at_mut(room.len() / 2);
        let job = blocks.next().map(|block| Packing::new(side, operand, block));
        Self { side, operand, blocks, in_use, filling, job, announced: 0..0, instalment: 0 }
    }

    /// The next block, valid until the next call. The one after it takes `instalments` to pack.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    pub fn next_block(&mut self, instalments: usize) -> Packed {
        let job = self.job.take().expect("there is another block");
        job.pack(self.announced.start..job.slices(), self.filling);
        swap(&mut self.in_use, &mut self.filling);
        self.job = self.blocks.next().map(|block| Packing::new(self.side, self.operand, block));
        self.instalment = self.job.as_ref().map_or(0, |next| next.slices().div_ceil(instalments));
        self.announced = 0..0;
        job.result(self.in_use)
    }

    /// Chooses the next instalment, and lists the memory that it will read.
    #[inline]
    pub fn announce(&mut self, lookahead: &mut Lookahead) {
        if let Some(job) = &self.job {
            self.announced.end = job.slices().min(self.announced.start + self.instalment);
            lookahead.add(job.region(&self.announced));
        }
    }

    #[inline]
    #[target_feature(enable = "avx512bw")]
    pub fn pack_announced(&mut self) {
        if let Some(job) = &self.job {
            job.pack(self.announced.clone(), self.filling);
            self.announced.start = self.announced.end;
        }
    }
}
