// What every GEMM does with a tile of finished sums, which it has left in shared memory.
#pragma once

#include "functions.cuh"
#include "gemm_tiles.cuh"
#include "sums.cuh"
#include "update.cuh"

template <class T>
DEVICE float4& sums_at(float* tile, int quad) {
    return *reinterpret_cast<float4*>(tile + quad / (T::COLS / QUAD) * T::SUMS_STRIDE + quad % (T::COLS / QUAD) * QUAD);
}

// Split-K. True in the block whose tile now holds the whole sums.
template <class T>
DEVICE bool gather_parts(const Split& split, float* tile) {
    constexpr int QUADS = T::ROWS * T::COLS / QUAD;
    const int first = blockIdx.x * split.count * QUADS;
    float4* own = reinterpret_cast<float4*>(split.parts) + first + blockIdx.y * QUADS;
    for (int quad = threadIdx.x; quad < QUADS; quad += T::THREADS) own[quad] = sums_at<T>(tile, quad);
    if (!arrives_last(split, blockIdx.x)) return false;
#pragma unroll 2
    for (int quad = threadIdx.x; quad < QUADS; quad += T::THREADS) {
        const Quad total = sum_parts(split, first + quad, QUADS);
        sums_at<T>(tile, quad) = float4{total.at[0], total.at[1], total.at[2], total.at[3]};
    }
    __syncthreads();
    return true;
}

// Stores the upper triangle and its mirror image, both along rows.
template <class T>
DEVICE void store_symmetric(const GemmParameters& p, const Share& share, const float* tile) {
#pragma unroll 1
    for (int i = threadIdx.x; i < T::ROWS * T::COLS; i += T::THREADS) {
        int down = i / T::COLS, across = i % T::COLS;
        int row = share.row + down, col = share.col + across;
        if (row <= col && col < p.n) store(p.output, row * p.n + col, p.scale * tile[down * T::SUMS_STRIDE + across]);
        down = i % T::ROWS, across = i / T::ROWS;
        row = share.row + down, col = share.col + across;
        if (row < col && col < p.n) store(p.output, col * p.n + row, p.scale * tile[down * T::SUMS_STRIDE + across]);
    }
}

// Does all that follows the product for one quad, and returns its part of a row's dot product.
DEVICE float finish_quad(const GemmParameters& p, int row, int col, Quad y) {
    const int index = row * p.n + col, count = p.n - col;
    const Quad addend = p.addend.values.data ? load_spread(p.addend, row, col, count) : quad_of(0.0f);
    FOR_QUAD(lane) y.at[lane] = fmaf(p.scale, y.at[lane], addend.at[lane]);
    if (p.output.data) store_quad(p.output, index, count, y);
    float dot = 0.0f;
    if (p.tail == Tail::Update) {
        update_quad(p.update, index, count, y);
    } else if (p.tail != Tail::None) {
        Quad other = p.tail_input.values.data ? load_spread(p.tail_input, row, col, count) : y;
        other = apply(p.function, other);
        if (p.tail == Tail::RowDots) {
            FOR_QUAD(lane) if (lane < count) dot = fmaf(y.at[lane], other.at[lane], dot);
        } else {
            FOR_QUAD(lane) other.at[lane] *= p.tail == Tail::Multiply ? y.at[lane] : 1.0f;
            store_quad(p.tail_output, index, count, other);
        }
    }
    return dot;
}

template <class T>
DEVICE void finish_tile(const GemmParameters& p, const Share& share, float* tile) {
    if (p.split.count > 1 && !gather_parts<T>(p.split, tile)) return;
    if (p.symmetric) return store_symmetric<T>(p, share, tile);
#pragma unroll 1
    for (int quad = threadIdx.x; quad < T::ROWS * T::COLS / QUAD; quad += T::THREADS) {
        const int row = share.row + quad / (T::COLS / QUAD), col = share.col + quad % (T::COLS / QUAD) * QUAD;
        const bool inside = row < p.m && col < p.n;
        const float4 sums = sums_at<T>(tile, quad);
        float dot = inside ? finish_quad(p, share.matrix * p.m + row, col, {{sums.x, sums.y, sums.z, sums.w}}) : 0.0f;
        if (p.tail == Tail::RowDots) {
            dot = sum_lanes(dot, DOT_COLUMNS / QUAD);
            if (inside && col % DOT_COLUMNS == 0) {
                store(p.tail_output, (share.matrix * p.m + row) * runs_of(DOT_COLUMNS, p.n) + col / DOT_COLUMNS, dot);
            }
        }
    }
}
