//! How a matrix product is divided among blocks: its tile, and the parts of its depth.

use super::card::Chip;
use super::signatures::{REGISTER_STAGES, SQUARE, STAGE_BYTES, TILES, Tile};
use crate::plan::Gemm;

impl Tile {
    pub fn shared_bytes(&self, chip: Chip) -> usize {
        let stages = if chip.is_ampere_or_later() { self.stages } else { REGISTER_STAGES };
        let sums = SQUARE * SQUARE * size_of::<f32>();
        (stages * (self.rows + self.cols) * STAGE_BYTES).max(sums)
    }

    /// The blocks of one part. Those below a symmetric product's diagonal end at once.
    pub fn count(&self, gemm: &Gemm) -> usize {
        gemm.product.batch * gemm.m.div_ceil(self.rows) * gemm.n.div_ceil(self.cols)
    }

    fn busy_blocks(&self, gemm: &Gemm) -> usize {
        let diagonal = gemm.m.div_ceil(self.rows);
        if gemm.product.symmetric { (self.count(gemm) + diagonal) / 2 } else { self.count(gemm) }
    }

    /// Whether the product is large enough that every square of the tile has work.
    fn suits(&self, gemm: &Gemm) -> bool {
        gemm.m + SQUARE > self.rows && gemm.n + SQUARE > self.cols
    }

    /// The parts that fill the card with this tile. Each must be deep enough that computing its
    /// sums takes longer than storing them and reading them back, and a larger tile computes faster.
    fn parts(&self, gemm: &Gemm, chip: Chip) -> usize {
        let shallowest = self.rows * self.cols / 16;
        let room = self.blocks * chip.multiprocessors / self.busy_blocks(gemm);
        room.min(gemm.k / shallowest).max(1)
    }
}

pub struct Division {
    /// All give the same bits, so timing may choose among them. The likely best is last.
    pub tiles: Vec<&'static Tile>,
    /// The steps of k that one block sums.
    pub depth: usize,
}

impl Division {
    /// The depth fixes the order of additions, so it follows from the shape and the card alone. It is
    /// sized for one tile, and so a split product has no choice of tiles.
    pub fn of(gemm: &Gemm, chip: Chip) -> Self {
        let is_scaled = gemm.stacked.factors != [None; 2];
        let tiles = if is_scaled { &TILES[TILES.len() - 1..] } else { TILES };
        let mut suited = tiles.iter().filter(|tile| is_scaled || tile.suits(gemm));
        // Column dots need a whole square of finished sums in one block.
        let is_whole = gemm.stacked.column_dots.is_some();
        if is_whole || tiles[0].busy_blocks(gemm) >= 2 * chip.multiprocessors {
            return Self { tiles: suited.collect(), depth: gemm.k };
        }
        let fills_card = |tile: &&Tile| {
            4 * tile.busy_blocks(gemm) * tile.parts(gemm, chip) >= 3 * chip.multiprocessors
        };
        let tile = suited.rfind(fills_card).unwrap_or(&tiles[0]);
        // A stage is at most this many steps, in any type, and only a part's last may be ragged.
        let stage = STAGE_BYTES / 2;
        let depth = gemm.k.div_ceil(tile.parts(gemm, chip)).next_multiple_of(stage);
        Self { tiles: vec![tile], depth: depth.min(gemm.k) }
    }
}
