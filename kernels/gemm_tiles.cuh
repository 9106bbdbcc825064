// How a GEMM divides its work, and how operands travel from global to shared memory.
//
// Every tile adds an element's products in the same order, so the tile never changes a result's bits.
#pragma once

#include "arrays.cuh"

constexpr int CHUNK_BYTES = 16;

template <int TILE_ROWS, int TILE_COLS, int TILE_THREADS>
struct Tile {
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, THREADS = TILE_THREADS;
    // Warps lie in two rows, and each takes 32 columns.
    static constexpr int WARP_ROWS = ROWS / 2, WARP_COLS = 32;
    static constexpr int LEFT_BYTES = ROWS * (STAGE_BYTES + ROW_PADDING);
    static constexpr int BYTES = (ROWS + COLS) * (STAGE_BYTES + ROW_PADDING);
    // The finished sums replace the stages in shared memory, in rows of this many floats.
    static constexpr int SUMS_STRIDE = COLS + ROW_PADDING / 4;
    static_assert(THREADS == 2 * WARP * (COLS / WARP_COLS));

    static DEVICE int warp_row() { return threadIdx.x / WARP % 2 * WARP_ROWS; }
    static DEVICE int warp_col() { return threadIdx.x / WARP / 2 * WARP_COLS; }
};

// The part of the product that this block computes.
struct Share {
    int matrix, row, col, first_k, end_k;
};

template <class T>
DEVICE Share find_share(const GemmParameters& p) {
    // Neighbouring blocks share the larger operand's tile while it is in L2.
    const int down = runs_of(T::ROWS, p.m), across = runs_of(T::COLS, p.n);
    const int tile = blockIdx.x % (down * across);
    const int row = down <= across ? tile % down : tile / across;
    const int col = down <= across ? tile / down : tile % across;
    const int first_k = blockIdx.y * p.depth;
    return {int(blockIdx.x) / (down * across), row * T::ROWS, col * T::COLS, first_k,
            first_k + smaller(p.depth, p.k - first_k)};
}

// One operand's part of a stage: EXTENT rows or columns of the product, by DEPTH steps of k.
// ALONG_K says that k runs along the stored rows.
template <class Element, int EXTENT, int THREADS, bool ALONG_K>
struct Operand {
    static constexpr int PER_CHUNK = CHUNK_BYTES / sizeof(Element), DEPTH = STAGE_BYTES / sizeof(Element);
    static constexpr int SPAN = EXTENT;
    static constexpr bool K_IS_CONTIGUOUS = ALONG_K;
    static constexpr int CHUNKS = EXTENT * STAGE_BYTES / CHUNK_BYTES / THREADS;
    static constexpr int STRIDE = (ALONG_K ? DEPTH : EXTENT) + ROW_PADDING / sizeof(Element);

    const Element* corner;
    int stride, extent_left;

    DEVICE Operand(const Array& array, int matrix, int first, int extent, int k)
        : corner(static_cast<const Element*>(array.data) + matrix * extent * k + first * (ALONG_K ? k : 1)),
          stride(ALONG_K ? k : extent),
          extent_left(extent - first) {}

    struct Place {
        int row, col;
    };

    // Where this thread's chunk lies in the stored tile. The orders keep stores off each other's banks.
    static DEVICE Place place(int chunk) {
        const int id = chunk * THREADS + threadIdx.x;
        if (!ALONG_K) return {id / (EXTENT / PER_CHUNK), id % (EXTENT / PER_CHUNK) * PER_CHUNK};
        if (sizeof(Element) == 4) return {id / 2 % EXTENT, (id % 2 + id / (2 * EXTENT) * 2) * PER_CHUNK};
        return {id / 32 * 8 + id / 4 % 2 * 4 + id / 8 % 4, id % 4 * PER_CHUNK};
    }

    static DEVICE int offset(int along_extent, int along_k) {
        return ALONG_K ? along_extent * STRIDE + along_k : along_k * STRIDE + along_extent;
    }

    // How many elements from `at` onwards are inside the matrix.
    DEVICE int available(Place at, int k, int end_k) const {
        if (ALONG_K) return at.row < extent_left ? end_k - k - at.col : 0;
        return at.row < end_k - k ? extent_left - at.col : 0;
    }

    DEVICE const Element* address(Place at, int k) const {
        return corner + (ALONG_K ? at.row * stride + k + at.col : (k + at.row) * stride + at.col);
    }

    // Then every chunk is aligned, and lies wholly inside the matrix or wholly outside.
    DEVICE bool has_whole_chunks() const { return stride % PER_CHUNK == 0; }

    DEVICE uint4 fetch(int chunk, int k, int end_k) const {
        const Place at = place(chunk);
        const int count = available(at, k, end_k);
        if (count <= 0) return uint4{0, 0, 0, 0};
        const Element* source = address(at, k);
        if (has_whole_chunks()) return *reinterpret_cast<const uint4*>(source);
        uint32_t words[4] = {};
#pragma unroll
        for (int i = 0; i < PER_CHUNK; ++i) {
            if (i < count) words[i * 4 / PER_CHUNK] |= uint32_t(source[i]) << (i % (PER_CHUNK / 4) * 16);
        }
        return uint4{words[0], words[1], words[2], words[3]};
    }

    static DEVICE uint4* slot(char* stage, int chunk) {
        const Place at = place(chunk);
        return reinterpret_cast<uint4*>(reinterpret_cast<Element*>(stage) + at.row * STRIDE + at.col);
    }
};

// Two stages, the next passing through registers while `engine` multiplies the current one.
template <class T, class Engine, class Left, class Right>
DEVICE void pipeline_through_registers(Engine& engine, const Left& left, const Right& right, const Share& share) {
    uint4 lefts[Left::CHUNKS] = {}, rights[Right::CHUNKS] = {};
    int current = 0;
#pragma unroll 1
    for (int k = share.first_k - Left::DEPTH; k < share.end_k; k += Left::DEPTH) {
        const bool more = share.end_k - k > Left::DEPTH;
        if (more) {
#pragma unroll
            for (int i = 0; i < Left::CHUNKS; ++i) lefts[i] = left.fetch(i, k + Left::DEPTH, share.end_k);
#pragma unroll
            for (int i = 0; i < Right::CHUNKS; ++i) rights[i] = right.fetch(i, k + Left::DEPTH, share.end_k);
        }
        if (k >= share.first_k) engine.multiply(dynamic_shared() + current * T::BYTES);
        current = (current + 1) % REGISTER_STAGES;
        if (more) {
            char* stage = dynamic_shared() + current * T::BYTES;
#pragma unroll
            for (int i = 0; i < Left::CHUNKS; ++i) Engine::template put<Left>(stage, i, lefts[i]);
#pragma unroll
            for (int i = 0; i < Right::CHUNKS; ++i) Engine::template put<Right>(stage + T::LEFT_BYTES, i, rights[i]);
        }
        __syncthreads();
    }
}
