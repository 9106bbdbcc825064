//! Multiplies a tile with faer, on the calling thread.

use super::sink::Sink;
use super::{Operand, Tile, Tiling, Workspace};
use crate::cpu::pool::runs;
use crate::cpu::simd::LANES;
use crate::plan::Dtype;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use std::ops::Range;

/// faer allocates its packing buffers in each thread's first product of some size.
pub fn warm_up() {
    let operand = Mat::<f32>::zeros(64, 64);
    matmul(&mut Mat::zeros(64, 64), Accum::Replace, &operand, &operand, 1.0, Par::Seq);
}

/// Passes the tile's sums to `sink`.
pub fn multiply(tile: &Tile, tiling: &Tiling, workspace: Workspace, sink: &mut Sink) {
    let (height, width, stride) = (tile.rows.len(), tile.cols.len(), tiling.stride());
    for depth in runs(tile.depth.clone(), tiling.depth) {
        // faer packs only the right operand, and is slow to walk down the columns of a wide left one.
        let compact_left = !tile.left.stores_lines;
        let left = lines(tile.left, &tile.rows, &depth, compact_left, workspace.left);
        let right = lines(tile.right, &tile.cols, &depth, false, workspace.right);
        // This is the transposed product: faer's own matrices are stored column by column.
        let sums = MatMut::from_column_major_slice_with_stride_mut(
            &mut *workspace.sums,
            width,
            height,
            stride,
        );
        let mode = if depth.start == tile.depth.start { Accum::Replace } else { Accum::Add };
        if tiling.size.symmetric && tile.rows == tile.cols {
            let (half, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(
                sums,
                half,
                mode,
                right,
                full,
                left.transpose(),
                full,
                1.0,
                Par::Seq,
            );
        } else {
            matmul(sums, mode, right, left.transpose(), 1.0, Par::Seq);
        }
    }
    sink.take(tile.rows.clone(), &tile.cols, workspace.sums, stride);
}

/// A block of an operand as an f32 matrix of lines × depth: in place, or else copied to `buffer`.
fn lines<'a>(
    operand: Operand<'a>,
    lines: &Range<usize>,
    depth: &Range<usize>,
    compact: bool,
    buffer: &'a mut [f32],
) -> MatRef<'a, f32> {
    let block = operand.block(lines, depth);
    let (values, stride) = if operand.tensor.dtype == Dtype::F32 && !compact {
        (operand.tensor.slice(block.start, block.span), operand.stride)
    } else {
        let stride = block.cols.next_multiple_of(2 * LANES) + LANES;
        for (row, copy) in buffer.chunks_mut(stride).take(block.rows).enumerate() {
            operand.tensor.load(block.start + row * operand.stride, &mut copy[..block.cols]);
        }
        (&*buffer, stride)
    };
    let stored = MatRef::from_row_major_slice_with_stride(values, block.rows, block.cols, stride);
    if operand.stores_lines { stored } else { stored.transpose() }
}
