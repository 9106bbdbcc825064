// The 16-bit GEMM from Ampere on: cp.async fills a ring of stages, and ldmatrix feeds mma.sync.
#pragma once

#include "gemm_tiles.cuh"

template <bool IS_BF16, class T, bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
struct MmaEngine {
    using Left = Operand<uint16_t, T::ROWS, T::THREADS, LEFT_ALONG_K>;
    using Right = Operand<uint16_t, T::COLS, T::THREADS, RIGHT_ALONG_K>;
    static constexpr int DOWN = T::WARP_ROWS / 16, ACROSS = T::WARP_COLS / 8;

    float sums[DOWN][ACROSS][4] = {};

    template <class Side>
    static DEVICE void copy(char* stage, const Side& side, int k, int end_k) {
        if (side.has_whole_chunks()) {
#pragma unroll
            for (int i = 0; i < Side::CHUNKS; ++i) {
                const auto at = Side::place(i);
                const bool wanted = side.available(at, k, end_k) > 0;
                copy_async(Side::slot(stage, i), wanted ? side.address(at, k) : side.corner, wanted);
            }
        } else {
#pragma unroll 1
            for (int i = 0; i < Side::CHUNKS; ++i) *Side::slot(stage, i) = side.fetch(i, k, end_k);
        }
    }

    DEVICE void multiply(const char* stage) {
        const uint16_t* left = reinterpret_cast<const uint16_t*>(stage);
        const uint16_t* right = reinterpret_cast<const uint16_t*>(stage + T::LEFT_BYTES);
        // A lane names one row of one of four 8×8 matrices. The left fragment counts them down m
        // first, and a pair of right fragments counts them along k first.
        const int row = threadIdx.x % 8, first_half = threadIdx.x / 8 % 2 * 8, second_half = threadIdx.x / 16 % 2 * 8;
        left += Left::offset(T::warp_row() + first_half, second_half) + row * Left::STRIDE;
        right += Right::offset(T::warp_col() + second_half, first_half) + row * Right::STRIDE;
#pragma unroll
        for (int k = 0; k < Left::DEPTH; k += 16) {
            uint32_t rights[ACROSS / 2][4];
#pragma unroll
            for (int j = 0; j < ACROSS / 2; ++j) load_matrices<!RIGHT_ALONG_K>(rights[j], right + Right::offset(j * 16, k));
#pragma unroll
            for (int i = 0; i < DOWN; ++i) {
                uint32_t own[4];
                load_matrices<!LEFT_ALONG_K>(own, left + Left::offset(i * 16, k));
#pragma unroll
                for (int j = 0; j < ACROSS; ++j) {
                    mma<IS_BF16>(sums[i][j], own, rights[j / 2][j % 2 * 2], rights[j / 2][j % 2 * 2 + 1]);
                }
            }
        }
    }

    DEVICE void run(const Left& left, const Right& right, const Share& share, float* tile) {
        const int steps = runs_of(Left::DEPTH, share.end_k - share.first_k);
#pragma unroll 1
        for (int step = 1 - ASYNC_STAGES; step < steps; ++step) {
            if (step >= 0) {
                wait_for_copies<ASYNC_STAGES - 2>();
                // This step's stage is now whole, and no warp still reads the one that is refilled next.
                __syncthreads();
            }
            const int ahead = step + ASYNC_STAGES - 1;
            if (ahead < steps) {
                char* stage = dynamic_shared() + ahead % ASYNC_STAGES * T::BYTES;
                copy(stage, left, share.first_k + ahead * Left::DEPTH, share.end_k);
                copy(stage + T::LEFT_BYTES, right, share.first_k + ahead * Left::DEPTH, share.end_k);
            }
            commit_copies();
            if (step >= 0) multiply(dynamic_shared() + step % ASYNC_STAGES * T::BYTES);
        }
        wait_for_copies<0>();
        __syncthreads();
        tile += (T::warp_row() + threadIdx.x % WARP / 4) * T::SUMS_STRIDE + T::warp_col() + threadIdx.x % 4 * 2;
#pragma unroll
        for (int i = 0; i < DOWN * ACROSS * 2; ++i) {
            const int down = i / 2 / ACROSS, across = i / 2 % ACROSS, half = i % 2;
            *reinterpret_cast<float2*>(tile + (down * 16 + half * 8) * T::SUMS_STRIDE + across * 8) =
                float2{sums[down][across][half * 2], sums[down][across][half * 2 + 1]};
        }
    }
};
