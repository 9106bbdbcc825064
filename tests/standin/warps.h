// What a warp computes together. The layouts are those of the PTX manual's sections on mma.m16n8k16,
// mma.m8n8k4 and ldmatrix, and tests/cuda/layouts/cute.cpp checks them against CuTe's. In the first
// and the last, a lane is 4·group + member.
#pragma once

#include <immintrin.h>

#include <cstring>

#include "checker.h"
#include "collective.h"

namespace standin {

using Lanes = const Lane[WARP];
using Results = uint32_t[WARP][8];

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

// One operand of one of the four products of mma.m8n8k4, as a vector over its eight rows or columns
// for each step of k. The operand's four numbers are in two words of each member, from `word` on.
template <bool ALONG_K>
inline void gather_steps(__m256 (&steps)[4], const Lane* members, int word) {
    __m256 rows[4];
    for (int t = 0; t < 4; t++) {
        __m128i halves = _mm_unpacklo_epi64(_mm_loadl_epi64((const __m128i*)(members[t].words + word)),
                                            _mm_loadl_epi64((const __m128i*)(members[t + 16].words + word)));
        rows[t] = steps[t] = _mm256_cvtph_ps(halves);
    }
    if (!ALONG_K) return;
    // Each half of the vectors is a 4×4 matrix to transpose.
    __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]), low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]), high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    steps[0] = _mm256_shuffle_ps(low01, low23, 0x44), steps[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    steps[2] = _mm256_shuffle_ps(high01, high23, 0x44), steps[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}

// Member t of a product gets sum v from row t % 2 + (v & 2) + (t & 4), and column v % 2 + (t & 2) + (v & 4).
template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
void multiply_quads(Lanes& lanes, Results& results) {
    for (int first = 0; first < 16; first += 4) {
        __m256 left[4], right[4], rows[8] = {};
        gather_steps<LEFT_ALONG_K>(left, lanes + first, 0);
        gather_steps<RIGHT_ALONG_K>(right, lanes + first, 2);
        if (settings.wrong_tensor_cores) right[3] = __m256{};
#pragma GCC unroll 32
        for (int i = 0; i < 32; i++) rows[i % 8] = _mm256_fmadd_ps(_mm256_set1_ps(left[i / 8][i % 8]), right[i / 8], rows[i % 8]);
#pragma GCC unroll 4
        for (int row : {0, 1, 4, 5}) {
            __m256d upper = _mm256_castps_pd(rows[row]), lower = _mm256_castps_pd(rows[row + 2]);
            int lane = first + row % 2 + row / 4 * 16;
            _mm256_storeu_pd((double*)results[lane], _mm256_unpacklo_pd(upper, lower));
            _mm256_storeu_pd((double*)results[lane + 2], _mm256_unpackhi_pd(upper, lower));
        }
    }
}

Collective* const mma_quads[2][2] = {{multiply_quads<false, false>, multiply_quads<false, true>},
                                     {multiply_quads<true, false>, multiply_quads<true, true>}};

}  // namespace standin
