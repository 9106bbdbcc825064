// The f32 GEMM, on the ordinary cores. It is also what the tensor cores are checked against.
#pragma once

#include "gemm_tiles.cuh"

// Shared memory has a row for each k, whichever way an operand is stored, so the inner loop reads quads.
template <class T, bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
struct F32Engine {
    using Left = Operand<uint32_t, T::ROWS, T::THREADS, LEFT_ALONG_K>;
    using Right = Operand<uint32_t, T::COLS, T::THREADS, RIGHT_ALONG_K>;
    // Threads lie 16 across, and each owns blocks of 4×4 that are a whole grid of threads apart.
    static constexpr int COL_STEP = 16 * QUAD, ROW_STEP = T::THREADS / 16 * QUAD;
    static constexpr int OWN_ROWS = T::ROWS / ROW_STEP * QUAD, OWN_COLS = T::COLS / COL_STEP * QUAD;

    float sums[OWN_ROWS][OWN_COLS] = {};

    template <class Side>
    static DEVICE void put(char* stage, int chunk, uint4 words) {
        if constexpr (Side::K_IS_CONTIGUOUS) {
            constexpr int STRIDE = Side::SPAN + ROW_PADDING / 4;
            const auto at = Side::place(chunk);
            float* first = reinterpret_cast<float*>(stage) + at.col * STRIDE + at.row;
            first[0] = float_from_bits(words.x);
            first[STRIDE] = float_from_bits(words.y);
            first[2 * STRIDE] = float_from_bits(words.z);
            first[3 * STRIDE] = float_from_bits(words.w);
        } else {
            *Side::slot(stage, chunk) = words;
        }
    }

    template <int COUNT>
    static DEVICE void read(float (&values)[COUNT], const float* first, int step) {
#pragma unroll
        for (int i = 0; i < COUNT; i += QUAD) {
            const float4 four = *reinterpret_cast<const float4*>(first + i / QUAD * step);
            values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
        }
    }

    DEVICE void multiply(const char* stage) {
        const float* left = reinterpret_cast<const float*>(stage) + threadIdx.x / 16 * QUAD;
        const float* right = reinterpret_cast<const float*>(stage + T::LEFT_BYTES) + threadIdx.x % 16 * QUAD;
#pragma unroll 4
        for (int k = 0; k < Left::DEPTH; ++k) {
            float lefts[OWN_ROWS], rights[OWN_COLS];
            read(lefts, left + k * (T::ROWS + ROW_PADDING / 4), ROW_STEP);
            read(rights, right + k * (T::COLS + ROW_PADDING / 4), COL_STEP);
#pragma unroll
            for (int i = 0; i < OWN_ROWS; ++i) {
#pragma unroll
                for (int j = 0; j < OWN_COLS; ++j) sums[i][j] = fmaf(lefts[i], rights[j], sums[i][j]);
            }
        }
    }

    DEVICE void run(const Left& left, const Right& right, const Share& share, float* tile) {
        pipeline_through_registers<T>(*this, left, right, share);
#pragma unroll
        for (int i = 0; i < OWN_ROWS; ++i) {
            float* row = tile + (i / QUAD * ROW_STEP + threadIdx.x / 16 * QUAD + i % QUAD) * T::SUMS_STRIDE;
#pragma unroll
            for (int j = 0; j < OWN_COLS; j += QUAD) {
                *reinterpret_cast<float4*>(row + j / QUAD * COL_STEP + threadIdx.x % 16 * QUAD) =
                    float4{sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]};
            }
        }
    }
};
