//! Multiplies a tile with AVX-512.
//!
//! A packed block of the right operand stays in the second-level cache, and strips of the left one
//! pass over it. Meanwhile the next block of each is fetched and packed, an instalment for each strip.

mod kernel;
mod lookahead;
mod packer;
mod packing;
mod source;

use super::sink::Sink;
use super::tiling::STRIP;
use super::{Tile, Tiling, Workspace};
use crate::cpu::pool::runs;
use crate::cpu::simd::LANES;
use kernel::{Call, VECTORS};
use lookahead::{Lookahead, Region};
use packer::Packer;
use packing::Side;
use std::array::from_fn;
use std::ops::Range;

/// Passes each strip of the tile's sums to `sink`.
#[target_feature(enable = "avx512bw")]
pub fn multiply(tile: &Tile, tiling: &Tiling, workspace: Workspace, sink: &mut Sink) {
    let (dtype, stride) = (tile.left.tensor.dtype, tiling.stride());
    let kernels = kernel::kernels(dtype);
    let depths = || runs(tile.depth.clone(), tiling.depth);
    let blocks = || {
        runs(tile.cols.clone(), tiling.block_cols)
            .flat_map(|cols| depths().map(move |depth| (cols.clone(), depth)))
    };
    let group_rows = if packing::is_ready(tile.left) { STRIP } else { tiling.packed_rows() };
    let groups = || runs(tile.rows.clone(), group_rows);
    let left_blocks =
        blocks().flat_map(|(_, depth)| groups().map(move |rows| (rows, depth.clone())));
    let mut lefts = Packer::new(Side::Left, tile.left, left_blocks, workspace.left);
    let mut rights = Packer::new(Side::Right, tile.right, blocks(), workspace.right);
    let mut lookahead = Lookahead::new();

    for (cols, depth) in blocks() {
        let right = rights.next_block(tile.rows.len().div_ceil(STRIP));
        let (pairs, finishes) = (packing::pairs(dtype, depth.len()), depth.end == tile.depth.end);
        for group in groups() {
            let left = lefts.next_block(group.len().div_ceil(STRIP));
            for strip in runs(group.clone(), STRIP) {
                let first_row = if tiling.keeps_sums() { strip.start - tile.rows.start } else { 0 };
                let sums = &mut workspace.sums[first_row * stride..][..strip.len() * stride];
                let vectors = needed_vectors(tiling, &strip, &cols);
                let panels = vectors.start / VECTORS..vectors.end.div_ceil(VECTORS);

                lookahead.clear(panels.len() * pairs);
                lefts.announce(&mut lookahead);
                rights.announce(&mut lookahead);
                if finishes {
                    announce_results(sink, &strip, &cols, &mut lookahead);
                }
                let mut shares = lookahead.shares(panels.len());
                for panel in panels {
                    let first = vectors.start.max(panel * VECTORS);
                    let width = vectors.end.min((panel + 1) * VECTORS) - first;
                    let call = Call {
                        rows: from_fn(|row| left.at(strip.start - group.start + row)),
                        panel: right.at(panel).wrapping_add(first % VECTORS * LANES),
                        pairs,
                        sums: sums[first * LANES..].as_mut_ptr(),
                        stride,
                        accumulates: depth.start > tile.depth.start,
                        ahead: shares.next().unwrap_or_default(),
                    };
                    // SAFETY: packing made these rows and vectors, or found them in an operand,
                    // which `Program::verify` keeps apart from all that the kernel writes. `sums`
                    // holds whole vectors.
                    unsafe { kernels[strip.len() - 1][width - 1](&call) }
                }

                if finishes {
                    sink.take(strip, &cols, sums, stride);
                }
                lefts.pack_announced();
                rights.pack_announced();
            }
        }
    }
}

/// Those of a block's columns. A symmetric product needs none that is wholly below the diagonal.
fn needed_vectors(tiling: &Tiling, strip: &Range<usize>, cols: &Range<usize>) -> Range<usize> {
    let skipped = if tiling.size.symmetric { strip.start.saturating_sub(cols.start) } else { 0 };
    skipped / LANES..cols.len().div_ceil(LANES)
}

/// Lists the memory that `sink` will touch for these sums.
fn announce_results(
    sink: &Sink,
    rows: &Range<usize>,
    cols: &Range<usize>,
    lookahead: &mut Lookahead,
) {
    let first = (sink.first_row + rows.start) * sink.size.n + cols.start;
    for tensor in sink.streams().iter().flatten() {
        let size = tensor.dtype.bytes();
        lookahead.add(Region {
            start: tensor.address(first),
            stride: sink.size.n * size,
            rows: rows.len(),
            bytes: cols.len() * size,
        });
    }
}
