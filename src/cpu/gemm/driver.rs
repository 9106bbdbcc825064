//! Multiplies a tile, with any instruction set.
//!
//! A packed block of the right operand stays in the second-level cache, and *bands* of the left one
//! pass over it. A band is one strip, or several where a strip alone is too little work to repay
//! the bookkeeping. Meanwhile the next block of each operand is fetched and packed, an instalment
//! for each band.

use super::lookahead::{Lookahead, Region};
use super::packer::Packer;
use super::packing::{self, Side};
use super::sink::Sink;
use super::strip::Strip;
use super::{Tile, Tiling, Workspace};
use crate::cpu::pool::runs;
use std::ops::Range;

/// The most steps between two prefetches. The end of a longer loop would be mispredicted.
const LONGEST_GAP: usize = 32;

/// Passes each band of the tile's sums to `sink`.
pub fn multiply(tile: &Tile, tiling: &Tiling, workspace: Workspace, sink: &mut Sink) {
    let (routines, stride, band_rows) = (tiling.routines, tiling.stride(), tiling.band_rows);
    let depths = || runs(tile.depth.clone(), tiling.depth);
    let blocks = || {
        runs(tile.cols.clone(), tiling.block_cols)
            .flat_map(|cols| depths().map(move |depth| (cols.clone(), depth)))
    };
    let group_rows = if packing::is_ready(tile.left) { band_rows } else { tiling.packed_rows() };
    let groups = || runs(tile.rows.clone(), group_rows);
    let left_blocks =
        blocks().flat_map(|(_, depth)| groups().map(move |rows| (rows, depth.clone())));
    let mut lefts = Packer::new(routines, Side::Left, tile.left, left_blocks, workspace.left);
    let mut rights = Packer::new(routines, Side::Right, tile.right, blocks(), workspace.right);
    let mut lookahead = Lookahead::new();
    let (multiplier, height) = (routines.multiplier(), routines.strip());

    for (cols, depth) in blocks() {
        let right = rights.next_block(tile.rows.len().div_ceil(band_rows));
        let words = depth.len().div_ceil(routines.per_word());
        let finishes = depth.end == tile.depth.end;
        for group in groups() {
            let left = lefts.next_block(group.len().div_ceil(band_rows));
            for band in runs(group.clone(), band_rows) {
                let first_row = if tiling.keeps_sums() { band.start - tile.rows.start } else { 0 };
                let sums = &mut workspace.sums[first_row * stride..][..band.len() * stride];
                // A symmetric product needs no vector that is wholly below the diagonal.
                let below =
                    if tiling.size.symmetric { band.start.saturating_sub(cols.start) } else { 0 };
                let needed = below / routines.width * routines.width..cols.len();
                let panels = band.len().div_ceil(height) * needed.len().div_ceil(routines.panel());

                lookahead.clear(routines.runs_fetched_during(panels, words));
                lefts.announce(&mut lookahead);
                rights.announce(&mut lookahead);
                if finishes {
                    announce_results(sink, &band, &cols, &mut lookahead);
                }
                let mut ahead = lookahead.runs();
                let gap = (panels * words / ahead.len().max(1) / 2 * 2).clamp(2, LONGEST_GAP);
                for rows in runs(0..band.len(), height) {
                    let mut strip = Strip {
                        left: left.starting_at(band.start - group.start + rows.start),
                        height: rows.len(),
                        words,
                        right,
                        cols: needed.clone(),
                        sums: sums[rows.start * stride..].as_mut_ptr(),
                        stride,
                        accumulates: depth.start > tile.depth.start,
                        ahead,
                        gap,
                    };
                    // SAFETY: packing made these rows and panels, or found the rows in an operand,
                    // which `Program::verify` keeps apart from all that the product writes. `sums`
                    // has the strip's rows, and `stride` is at least the block's width.
                    unsafe { multiplier.multiply(&mut strip) };
                    ahead = strip.ahead;
                }

                if finishes {
                    sink.take(band, &cols, sums, stride);
                }
                lefts.pack_announced();
                rights.pack_announced();
            }
        }
    }
}

/// Lists the memory that `sink` will touch for these sums.
fn announce_results(
    sink: &Sink,
    rows: &Range<usize>,
    cols: &Range<usize>,
    lookahead: &mut Lookahead,
) {
    let first = (sink.first_row + rows.start) * sink.size.n + cols.start;
    // Whole rows follow each other in memory.
    let (rows, cols) = match cols.len() == sink.size.n {
        true => (1, rows.len() * cols.len()),
        false => (rows.len(), cols.len()),
    };
    for tensor in sink.streams().iter().flatten() {
        let size = tensor.dtype.bytes();
        let (start, stride) = (tensor.address(first), sink.size.n * size);
        lookahead.add(Region { start, stride, rows, bytes: cols * size });
    }
}
