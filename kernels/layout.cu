// Kernels that move elements about.
#include "arrays.cuh"

KERNEL(assemble, AssembleParameters, BLOCK, 4) {
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    const int row = index / p.cols, col = index % p.cols;
    if (row >= p.rows) return;
    float total = 0.0f;
    for (int i = 0; i < p.count; ++i) {
        const Piece& piece = p.pieces[i];
        const int down = row - piece.to_row, across = col - piece.to_col;
        if (down >= 0 && down < piece.height && across >= 0 && across < piece.width) {
            total += load(piece.values, (piece.from_row + down) * piece.cols + piece.from_col + across);
        }
    }
    store(p.output, index, total);
}

// A block turns one tile in shared memory, so that it reads and writes along rows.
KERNEL(transpose, RowParameters, BLOCK, 4) {
    __shared__ float tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
    const int across = runs_of(TRANSPOSE_TILE, p.cols), down = runs_of(TRANSPOSE_TILE, p.rows);
    const int left = blockIdx.x % across * TRANSPOSE_TILE, top = blockIdx.x / across % down * TRANSPOSE_TILE;
    const int matrix = blockIdx.x / across / down * p.rows * p.cols;
    const int x = threadIdx.x % TRANSPOSE_TILE;
    for (int y = threadIdx.x / TRANSPOSE_TILE; y < TRANSPOSE_TILE; y += BLOCK / TRANSPOSE_TILE) {
        if (top + y < p.rows && left + x < p.cols) tile[y][x] = load(p.input, matrix + (top + y) * p.cols + left + x);
    }
    __syncthreads();
    for (int y = threadIdx.x / TRANSPOSE_TILE; y < TRANSPOSE_TILE; y += BLOCK / TRANSPOSE_TILE) {
        if (left + y < p.cols && top + x < p.rows) store(p.output, matrix + (left + y) * p.rows + top + x, tile[x][y]);
    }
}
