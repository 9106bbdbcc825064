// What a warp computes together. The layouts are those of the PTX manual's "Matrix Fragments for
// mma.m16n8k16 with floating point type" and "ldmatrix", where a lane is 4·group + member.
#pragma once

#include <immintrin.h>

#include <cstring>

#include "checker.h"
#include "collective.h"

namespace standin {

using Lanes = const Lane[WARP];
using Results = uint32_t[WARP][4];

void converge(Lanes&, Results&) {}

void synchronise_warp() {
    take_part([](Lanes&, Results&) { checker.pass_warp_barrier(); });
}

void shuffle_xor(Lanes& lanes, Results& results) {
    for (int lane = 0; lane < WARP; lane++) {
        results[lane][0] = lanes[(lane ^ lanes[lane].words[1]) % WARP].words[0];
    }
}

// Lane 8i + r names row r of matrix i. A lane receives columns 2·member and the next of row `group`.
template <bool TRANSPOSE>
void gather_matrices(Lanes& lanes, Results& results) {
    uint16_t matrices[4][8][8];
    for (int lane = 0; lane < WARP; lane++) {
        check_shared(lanes[lane].address, 16, Access::Read, block.current->number / WARP * WARP + lane);
        memcpy(matrices[lane / 8][lane % 8], lanes[lane].address, 16);
    }
#pragma GCC unroll 32
    for (int lane = 0; lane < WARP; lane++) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            auto at = [&](int column) -> uint32_t {
                return TRANSPOSE ? matrices[i][column][lane / 4] : matrices[i][lane / 4][column];
            };
            results[lane][i] = at(lane % 4 * 2) | at(lane % 4 * 2 + 1) << 16;
        }
    }
}

void load_matrices(Lanes& lanes, Results& results) { gather_matrices<false>(lanes, results); }

void load_matrices_transposed(Lanes& lanes, Results& results) { gather_matrices<true>(lanes, results); }

inline __m256 widen_f16(const void* eight) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)eight)); }

inline __m256 widen_bf16(const void* eight) {
    __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i*)eight));
    return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
}

// Faulty tensor cores leave out the last term of every sum.
inline int depth() { return settings.wrong_tensor_cores ? 15 : 16; }

template <__m256 widen(const void*)>
void multiply_fragments(Lanes& lanes, Results& results) {
    alignas(32) float left[WARP][8];
    uint16_t right[16][8];
    for (int lane = 0; lane < WARP; lane++) {
        _mm256_store_ps(left[lane], widen(lanes[lane].words));
        for (int i = 0; i < 4; i++) {
            right[lane % 4 * 2 + i % 2 + i / 2 * 8][lane / 4] = lanes[lane].words[4 + i / 2] >> i % 2 * 16;
        }
    }
    __m256 right_rows[16] = {};
    for (int k = 0; k < depth(); k++) right_rows[k] = widen(right[k]);
    for (int group = 0; group < 8; group++) {
        // Rows `group` and `group` + 8.
        __m256 sums[2] = {};
#pragma GCC unroll 16
        for (int k = 0; k < 16; k++) {
            const float* elements = &left[4 * group + k % 8 / 2][k / 8 * 4 + k % 2];
            sums[0] = _mm256_fmadd_ps(_mm256_set1_ps(elements[0]), right_rows[k], sums[0]);
            sums[1] = _mm256_fmadd_ps(_mm256_set1_ps(elements[2]), right_rows[k], sums[1]);
        }
        for (int member = 0; member < 4; member++) {
            for (int half = 0; half < 2; half++) {
                memcpy(&results[4 * group + member][2 * half], (const float*)&sums[half] + 2 * member, 8);
            }
        }
    }
}

void mma_f16(Lanes& lanes, Results& results) { multiply_fragments<widen_f16>(lanes, results); }

void mma_bf16(Lanes& lanes, Results& results) { multiply_fragments<widen_bf16>(lanes, results); }

template <class Element>
void check_tile(const Element* matrix, int stride, Access access) {
    require_alignment(matrix, 32, "WMMA matrix");
    for (int row = 0; row < 16; row++) check_shared(matrix + row * stride, 16 * sizeof(Element), access);
}

void load_tile(Tile& tile, const uint16_t* matrix, int stride, bool row_major) {
    check_tile(matrix, stride, Access::Read);
    Tile stored;
    for (int row = 0; row < 16; row++) {
        for (int column : {0, 8}) {
            _mm256_store_ps(&(row_major ? tile : stored).at[row][column], widen_f16(matrix + row * stride + column));
        }
    }
    if (row_major) return;
    for (int row = 0; row < 16; row++) {
#pragma GCC unroll 16
        for (int column = 0; column < 16; column++) tile.at[row][column] = stored.at[column][row];
    }
}

void multiply_tiles(Tile& sums, const Tile& left, const Tile& right) {
    // Eight sums at a time, so that no FMA waits for the one before.
    for (int top = 0; top < 16; top += 4) {
        __m256 rows[8];
        memcpy(rows, sums.at[top], sizeof rows);
        for (int k = 0, end = depth(); k < end; k++) {
#pragma GCC unroll 8
            for (int i = 0; i < 8; i++) {
                __m256 factor = _mm256_set1_ps(left.at[top + i / 2][k]);
                rows[i] = _mm256_fmadd_ps(factor, _mm256_load_ps(&right.at[k][i % 2 * 8]), rows[i]);
            }
        }
        memcpy(sums.at[top], rows, sizeof rows);
    }
}

void store_tile(float* matrix, int stride, const Tile& sums) {
    check_tile(matrix, stride, Access::Write);
    for (int row = 0; row < 16; row++) memcpy(matrix + row * stride, sums.at[row], sizeof sums.at[row]);
}

}  // namespace standin
