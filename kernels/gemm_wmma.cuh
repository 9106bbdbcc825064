// The f16 GEMM for Volta and Turing, through WMMA.
#pragma once

#include "gemm_tiles.cuh"

template <class T, bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
struct WmmaEngine {
    using Left = Operand<uint16_t, T::ROWS, T::THREADS, LEFT_ALONG_K>;
    using Right = Operand<uint16_t, T::COLS, T::THREADS, RIGHT_ALONG_K>;
    static constexpr int SIDE = 16, DOWN = T::WARP_ROWS / SIDE, ACROSS = T::WARP_COLS / SIDE;

    WmmaSums sums[DOWN][ACROSS];

    template <class Side>
    static DEVICE void put(char* stage, int chunk, uint4 words) {
        *Side::slot(stage, chunk) = words;
    }

    DEVICE void multiply(const char* stage) {
        const uint16_t* left = reinterpret_cast<const uint16_t*>(stage);
        const uint16_t* right = reinterpret_cast<const uint16_t*>(stage + T::LEFT_BYTES);
#pragma unroll
        for (int k = 0; k < Left::DEPTH; k += SIDE) {
            WmmaRight<!RIGHT_ALONG_K> rights[ACROSS];
#pragma unroll
            for (int j = 0; j < ACROSS; ++j) {
                wmma_load(rights[j], right + Right::offset(T::warp_col() + j * SIDE, k), Right::STRIDE);
            }
#pragma unroll
            for (int i = 0; i < DOWN; ++i) {
                WmmaLeft<LEFT_ALONG_K> own;
                wmma_load(own, left + Left::offset(T::warp_row() + i * SIDE, k), Left::STRIDE);
#pragma unroll
                for (int j = 0; j < ACROSS; ++j) wmma_multiply(sums[i][j], own, rights[j]);
            }
        }
    }

    DEVICE void run(const Left& left, const Right& right, const Share& share, float* tile) {
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS; ++i) wmma_clear(sums[i / ACROSS][i % ACROSS]);
        pipeline_through_registers<T>(*this, left, right, share);
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS; ++i) {
            const int row = T::warp_row() + i / ACROSS * SIDE, col = T::warp_col() + i % ACROSS * SIDE;
            wmma_store(tile + row * T::SUMS_STRIDE + col, T::SUMS_STRIDE, sums[i / ACROSS][i % ACROSS]);
        }
    }
};
