//! How a matrix product is divided among blocks.

use super::card::Card;
use super::launch::{Grid, Launch};
use super::memory::Memory;
use super::signatures::{self as abi, Entry, GemmParameters};
use crate::plan::Dtype;
use anyhow::Result;

#[derive(Clone, Copy)]
pub struct Tile {
    pub rows: usize,
    pub cols: usize,
    threads: usize,
    /// For f32, f16 and bf16.
    entries: [Entry<GemmParameters>; 3],
}

/// kernels/gemm.cu instantiates the same shapes.
const TILES: [Tile; 3] = [
    Tile {
        rows: 32,
        cols: 64,
        threads: 128,
        entries: [abi::GEMM_F32_32X64, abi::GEMM_F16_32X64, abi::GEMM_BF16_32X64],
    },
    Tile {
        rows: 64,
        cols: 64,
        threads: 128,
        entries: [abi::GEMM_F32_64X64, abi::GEMM_F16_64X64, abi::GEMM_BF16_64X64],
    },
    Tile {
        rows: 128,
        cols: 128,
        threads: 256,
        entries: [abi::GEMM_F32_128X128, abi::GEMM_F16_128X128, abi::GEMM_BF16_128X128],
    },
];

/// Below this depth a part's own sums cost more to write and read than to compute.
const SHALLOWEST_PART: usize = 256;

/// The static shared memory of a GEMM kernel, with its alignment.
const RESERVED_SHARED_BYTES: usize = 128;

/// What decides a product's speed.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub dtype: Dtype,
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub transpose_left: bool,
    pub transpose_right: bool,
    pub symmetric: bool,
}

impl Problem {
    /// The tiles that fit on the card, smallest first, without those that would be mostly empty.
    pub fn tiles(&self, card: &Card) -> Vec<Tile> {
        let fits = |tile: &Tile| {
            self.shared_bytes(card, tile) + RESERVED_SHARED_BYTES <= card.shared_bytes
        };
        let filled = |tile: &Tile| 2 * self.m > tile.rows && 2 * self.n > tile.cols - TILES[0].cols;
        let larger = TILES[1..].iter().copied().filter(|tile| fits(tile) && filled(tile));
        [TILES[0]].into_iter().chain(larger).collect()
    }

    /// The part of k that one block sums. It fixes the order of additions, so it follows from the
    /// shape and the card alone, and never from the tile or from a timing.
    fn depth(&self, card: &Card) -> usize {
        let tiles = self.count(&TILES[1]).div_ceil(if self.symmetric { 2 } else { 1 });
        let parts = (4 * card.multiprocessors / tiles).min(self.k / SHALLOWEST_PART).max(1);
        self.k.div_ceil(parts).next_multiple_of(abi::STAGE_BYTES)
    }

    fn count(&self, tile: &Tile) -> usize {
        self.batch * self.m.div_ceil(tile.rows) * self.n.div_ceil(tile.cols)
    }

    fn shared_bytes(&self, card: &Card, tile: &Tile) -> usize {
        let is_async = card.has_mma() && self.dtype != Dtype::F32;
        let stages = if is_async { abi::ASYNC_STAGES } else { abi::REGISTER_STAGES };
        let pipeline = stages * (tile.rows + tile.cols) * (abi::STAGE_BYTES + abi::ROW_PADDING);
        pipeline.max(tile.rows * (tile.cols * size_of::<f32>() + abi::ROW_PADDING))
    }

    /// `operands` holds the arrays and the epilogue. The sizes are filled in here.
    pub fn launch(
        &self,
        card: &Card,
        memory: &mut Memory,
        tile: &Tile,
        operands: GemmParameters,
    ) -> Result<Launch> {
        let depth = self.depth(card);
        let parts = self.k.div_ceil(depth);
        let parameters = GemmParameters {
            m: self.m as i32,
            n: self.n as i32,
            k: self.k as i32,
            symmetric: self.symmetric.into(),
            transpose_left: self.transpose_left.into(),
            transpose_right: self.transpose_right.into(),
            depth: depth.min(self.k) as i32,
            split: memory.split(parts, self.count(tile), tile.rows * tile.cols)?,
            ..operands
        };
        let grid = Grid {
            blocks: (self.count(tile), parts),
            threads: tile.threads,
            shared_bytes: self.shared_bytes(card, tile),
        };
        let [f32, f16, bf16] = tile.entries;
        let entry = match self.dtype {
            Dtype::F32 => f32,
            Dtype::F16 => f16,
            Dtype::Bf16 => bf16,
        };
        Launch::new(&card.module, entry, grid, parameters)
    }
}
