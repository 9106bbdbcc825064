// How a product is divided among blocks and warps, and where things lie in shared memory.
//
// A block's tile is a grid of squares of 64×64. Each of its four warps owns the same 32×32 quarter
// of every square, so a warp of the largest tile holds 64×64 sums, and the epilogue takes one
// square at a time whatever the tile. Every tile adds an element's products in the same order.
#pragma once

#include "arrays.cuh"

constexpr int QUARTER = SQUARE / 2;

template <int TILE_ROWS, int TILE_COLS, int TILE_STAGES>
struct Tile {
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS;
    static constexpr int DOWN = ROWS / SQUARE, ACROSS = COLS / SQUARE;
    static constexpr int STAGES = ARCHITECTURE >= 80 ? TILE_STAGES : REGISTER_STAGES;
    // A stage holds the left operand's part and then the right one's.
    static constexpr int LEFT_BYTES = ROWS * STAGE_BYTES, BYTES = (ROWS + COLS) * STAGE_BYTES;
};

// A thread's place in its block.
struct Seat {
    unsigned thread;

    DEVICE int lane() const { return thread % WARP; }
    DEVICE int quarter_row() const { return thread / WARP % 2 * QUARTER; }
    DEVICE int quarter_col() const { return thread / WARP / 2 % 2 * QUARTER; }
};

// Collective. The same seat, by a route that the compiler cannot see through. It would otherwise
// compute every epilogue's addresses before the main loop, and run out of registers to hold them.
DEVICE Seat seat_from_now_on() { return {bits_of_float(shuffle_xor(float_from_bits(threadIdx.x), 0))}; }

// The part of the product that this block computes.
struct Share {
    int matrix, row, col, first_k, end_k;
};

template <int ROWS, int COLS>
DEVICE Share find_share(const GemmParameters& p) {
    // Neighbouring blocks share the larger operand's tile while it is in L2.
    const unsigned down = runs_of(ROWS, p.m), across = runs_of(COLS, p.n);
    const unsigned matrix = blockIdx.x / (down * across), tile = blockIdx.x - matrix * down * across;
    const unsigned fewer = down <= across ? down : across, slow = tile / fewer, fast = tile - slow * fewer;
    const int row = down <= across ? fast : slow, col = down <= across ? slow : fast;
    const int first_k = blockIdx.y * p.depth;
    return {int(matrix), row * ROWS, col * COLS, first_k, first_k + smaller(p.depth, p.k - first_k)};
}

// One operand's part of a stage: `EXTENT` rows or columns of the product, by one stage of k. It keeps
// the orientation that it has in global memory. Rows are not padded. Instead the chunks of each are
// shuffled, by an XOR with `Engine::twist(row)`, so that what a warp reads at once is in different banks.
template <class Engine, int EXTENT, bool ALONG_K>
struct Staged {
    static constexpr int PER_CHUNK = CHUNK_BYTES / Engine::ELEMENT_BYTES;
    static constexpr int DEPTH = STAGE_BYTES / Engine::ELEMENT_BYTES;
    static constexpr int ROW_CHUNKS = (ALONG_K ? DEPTH : EXTENT) / PER_CHUNK;
    static constexpr int ROW_BYTES = ROW_CHUNKS * CHUNK_BYTES;

    static DEVICE int offset(int row, int chunk) {
        return row * ROW_BYTES + (chunk ^ Engine::template twist<ALONG_K>(row)) * CHUNK_BYTES;
    }

    // The offset `rows` and `chunks` further on, in one instruction at most. The step must leave the
    // twist as it is, and `chunks` must share no bit with the chunk that it starts from.
    static DEVICE int moved(int offset, int rows, int chunks) {
        return (offset ^ chunks % 8 * CHUNK_BYTES) + chunks / 8 * 8 * CHUNK_BYTES + rows * ROW_BYTES;
    }
};

// A square of finished sums takes the place of the stages. Its chunks are shuffled too, in a way
// that suits the stores of all three engines, and the epilogue's loads of four or eight sums.
DEVICE char* sum_at(int row, int col) {
    const int chunk = col / QUAD, twist = (row & 3) << 1 ^ (row & 4) ^ (row >> 4 & 1) ^ chunk >> 3;
    return dynamic_shared() + (row * SQUARE + (chunk ^ twist) * QUAD + col % QUAD) * int(sizeof(float));
}
