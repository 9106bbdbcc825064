// Kernels that move elements about.
#include "arrays.cuh"

// One thread for each quad of the output, which adds up the pieces that cover it.
KERNEL(assemble, AssembleParameters, BLOCK, 4) {
    const int quads = runs_of(QUAD, p.cols);
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    const int row = index / quads, col = index % quads * QUAD;
    if (row >= p.rows) return;
    const int matrix = row / p.matrix_rows;
    Quad total = repeated<QUAD>(0.0f);
#pragma unroll 1
    for (int i = 0; i < p.count; ++i) {
        const Piece& piece = p.pieces[i];
        const int down = row - matrix * p.matrix_rows - piece.to_row, across = col - piece.to_col;
        if (down < 0 || down >= piece.height || across <= -QUAD || across >= piece.width) continue;
        const int first = (matrix * piece.rows + piece.from_row + down) * piece.cols + piece.from_col + across;
        if (across >= 0) {
            const Quad quad = load_quad(piece.values, first, piece.width - across);
            FOR_QUAD(lane) total.at[lane] += quad.at[lane];
        } else {
            FOR_QUAD(lane) {
                if (across + lane >= 0 && across + lane < piece.width) total.at[lane] += load(piece.values, first + lane);
            }
        }
    }
    store_quad(p.output, row * p.cols + col, p.cols - col, total);
}

// Fills a run's feed. blockIdx.y picks the stretch, and a thread moves one quad of it.
KERNEL(deliver, DeliveryParameters, BLOCK, 4) {
    const Delivery& own = p.deliveries[blockIdx.y];
    const int quads = runs_of(QUAD, own.width);
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    const int row = index / quads, col = index % quads * QUAD;
    if (row >= own.elements / own.width) return;
    // A table may hold more values than 32 bits can count. Its rows are padded to whole quads.
    float* source = own.source + (own.rows ? int64_t(own.rows[row]) * quads * QUAD : 0);
    store_quad(floats(own.target), row * own.width + col, own.width - col, load_whole<QUAD>(floats(source), col));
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
