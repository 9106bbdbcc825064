// Checks the stand-in's tensor cores against CuTe's description of the real ones. The kernels are
// checked against the stand-in, so a misreading of the PTX manual that both shared would show here.
//
// Matrices of small whole numbers are dealt to lanes as CuTe says, multiplied by the stand-in, and
// collected as CuTe says. Each instruction's name is printed with `agrees` or `differs`. With an
// argument, a fault is planted: every lane is dealt the share of another.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm70.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>

#include "../../standin/grid.h"
#include "../../standin/warps.h"

using namespace cute;
using standin::WARP;

int swapped = 0;
standin::Lane lanes[WARP];
uint32_t results[WARP][8];

float value(int seed, int index) { return (index * 37 + index / 7 + seed * 11) % 17 - 8; }

void report(const char* name, bool agrees) { printf("%s %s\n", name, agrees ? "agrees" : "differs"); }

// CuTe's layouts map (thread, value) to an index that runs down the rows of M×K, N×K or M×N.
template <class Layout>
void deal(int seed, int thread, int lane, int word, bool is_bf16) {
    auto halves = reinterpret_cast<uint16_t*>(lanes[lane ^ swapped].words + word);
    for (int i = 0; i < size<1>(Layout{}); i++) {
        float number = value(seed, Layout{}(thread, i));
        halves[i] = is_bf16 ? __builtin_bit_cast(uint32_t, number) >> 16 : _cvtss_sh(number, 0);
    }
}

// Volta's instruction makes four products, whose lanes lie four apart.
template <class Instruction>
void check_product(const char* name, standin::Collective* multiply, bool is_bf16 = false) {
    using Traits = MMA_Traits<Instruction>;
    using Left = typename Traits::ALayout;
    using Sums = typename Traits::CLayout;
    const typename Traits::ThrID lane_of;
    const auto [m, n, k] = flatten(typename Traits::Shape_MNK{});
    const int threads = size(lane_of), products = WARP / threads;
    for (int product = 0; product < products; product++) {
        for (int thread = 0; thread < threads; thread++) {
            deal<Left>(product, thread, lane_of(thread) + 4 * product, 0, is_bf16);
            deal<typename Traits::BLayout>(product + 4, thread, lane_of(thread) + 4 * product, size<1>(Left{}) / 2, is_bf16);
        }
    }
    multiply(lanes, results);
    bool agrees = true;
    for (int product = 0; product < products; product++) {
        for (int thread = 0; thread < threads; thread++) {
            for (int i = 0; i < size<1>(Sums{}); i++) {
                int row = Sums{}(thread, i) % m, col = Sums{}(thread, i) / m;
                float sum = 0;
                for (int step = 0; step < k; step++) sum += value(product, row + m * step) * value(product + 4, col + n * step);
                agrees &= sum == __builtin_bit_cast(float, results[lane_of(thread) + 4 * product][i]);
            }
        }
    }
    report(name, agrees);
}

// Turing runs one m16n8k16 as two m16n8k8, on the first and the second half of each fragment.
void check_turing() {
    using Half = MMA_Traits<SM75_16x8x8_F32F16F16F32_TN>;
    using Whole = MMA_Traits<SM80_16x8x16_F32F16F16F32_TN>;
    bool agrees = true;
    for (int lane = 0; lane < WARP; lane++) {
        for (int i = 0; i < 8; i++) {
            agrees &= Whole::ALayout{}(lane ^ swapped, i) == Half::ALayout{}(lane, i % 4) + i / 4 * 16 * 8;
            agrees &= Whole::BLayout{}(lane, i % 4) == Half::BLayout{}(lane, i % 2) + i % 4 / 2 * 8 * 8;
            agrees &= Whole::CLayout{}(lane, i % 4) == Half::CLayout{}(lane, i % 4);
        }
    }
    report("m16n8k8", agrees);
}

// These layouts map (thread, bit) to a bit of the four matrices.
template <class Instruction>
void check_load(const char* name, standin::Collective* load) {
    using Traits = Copy_Traits<Instruction>;
    alignas(16) uint16_t rows[WARP][8];
    for (int lane = 0; lane < WARP; lane++) {
        for (int i = 0; i < 8; i++) rows[lane][i] = typename Traits::SrcLayout{}(lane, 16 * i) / 16;
        lanes[lane ^ swapped].address = rows[lane];
    }
    load(lanes, results);
    bool agrees = true;
    for (int lane = 0; lane < WARP; lane++) {
        for (int i = 0; i < 8; i++) {
            agrees &= uint16_t(results[lane][i / 2] >> i % 2 * 16) == typename Traits::DstLayout{}(lane, 16 * i) / 16;
        }
    }
    report(name, agrees);
}

int main(int count, char**) {
    swapped = count > 1 ? 17 : 0;
    standin::block.current = standin::block.fibers;
    // In CuTe's names, T is PTX's `row` and N is its `col`.
    check_product<SM70_8x8x4_F32F16F16F32_TN>("m8n8k4.row.col", standin::mma_quads[true][true]);
    check_product<SM70_8x8x4_F32F16F16F32_TT>("m8n8k4.row.row", standin::mma_quads[true][false]);
    check_product<SM70_8x8x4_F32F16F16F32_NN>("m8n8k4.col.col", standin::mma_quads[false][true]);
    check_product<SM70_8x8x4_F32F16F16F32_NT>("m8n8k4.col.row", standin::mma_quads[false][false]);
    check_product<SM80_16x8x16_F32F16F16F32_TN>("m16n8k16.f16", standin::mma_f16);
    check_product<SM80_16x8x16_F32BF16BF16F32_TN>("m16n8k16.bf16", standin::mma_bf16, true);
    check_turing();
    check_load<SM75_U32x4_LDSM_N>("ldmatrix", standin::load_matrices);
    check_load<SM75_U16x8_LDSM_T>("ldmatrix.trans", standin::load_matrices_transposed);
}
