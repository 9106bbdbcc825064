// The matrix products: one kernel for each operand type and tile, which holds a main loop for each
// of the four ways that the operands can be stored, and one epilogue after them. Two more kernels
// scale their operands as they load them.
//
// A product with too few tiles to fill the card is also split along k. Its blocks then only store
// their sums, and a second kernel adds those in a fixed order and runs the epilogue, in small
// patches so that many SMs share the work.
#include "gemm_epilogue.cuh"
#include "gemm_f32.cuh"
#include "gemm_pipeline.cuh"
#include "gemm_scaled.cuh"

#if ARCHITECTURE >= 75
#include "gemm_mma.cuh"
template <class T, Type OPERANDS>
using TensorEngine = MmaEngine<T, OPERANDS == Type::Bf16>;
#else
#include "gemm_volta.cuh"
template <class T, Type>
using TensorEngine = VoltaEngine<T>;
#endif

constexpr int QUADS_IN_ROW = SQUARE / QUAD;

DEVICE Patch patch_at(const GemmParameters& p, int matrix, int row, int col, int rows) {
    return {matrix, row, col, smaller(rows, p.m - row), smaller(SQUARE, p.n - col)};
}

// Whether it has no sum to store: it is outside the matrix, or below a symmetric one's diagonal.
DEVICE bool is_idle(const GemmParameters& p, const Patch& patch) {
    return patch.rows <= 0 || patch.cols <= 0 || (p.symmetric && patch.col + SQUARE <= patch.row);
}

// The place of one of the patch's quads in a part, in quads.
DEVICE int place_in_part(const GemmParameters& p, const Patch& patch, int down, int across) {
    return (patch.matrix * p.m + patch.row + down) * runs_of(QUAD, p.n) + (patch.col + across) / QUAD;
}

DEVICE void store_part(const GemmParameters& p, const Patch& patch, unsigned thread) {
    const int across = thread % QUADS_IN_ROW * QUAD;
#pragma unroll 2
    for (int first = 0; first < SQUARE; first += GEMM_THREADS / QUADS_IN_ROW) {
        const int down = first + thread / QUADS_IN_ROW;
        const Quad sums = read_sums<QUAD>(down, across);
        if (down >= patch.rows || across >= patch.cols) continue;
        store_whole(floats(p.parts), blockIdx.y * p.part_floats + place_in_part(p, patch, down, across) * QUAD, sums);
    }
}

template <class T, bool SCALED, class Engine>
DEVICE void multiply_in_own_layout(Engine& engine, const GemmParameters& p, const Share& share) {
    using RightAlongK = Fetcher<Engine, T::COLS, true>;
    using RightAcrossK = Fetcher<Engine, T::COLS, false>;
    if constexpr (SCALED) {
        // The three layouts that the plan may scale.
        using LeftAlongK = ScaledFetcher<Engine, T::ROWS, true>;
        using LeftAcrossK = ScaledFetcher<Engine, T::ROWS, false>;
        if (!p.left.along_k) multiply_share<T, LeftAcrossK, ScaledFetcher<Engine, T::COLS, false>>(engine, p, share);
        else if (p.right.along_k) multiply_share<T, LeftAlongK, RightAlongK>(engine, p, share);
        else multiply_share<T, LeftAlongK, RightAcrossK>(engine, p, share);
    } else if (p.left.along_k) {
        using Left = Fetcher<Engine, T::ROWS, true>;
        if (p.right.along_k) multiply_share<T, Left, RightAlongK>(engine, p, share);
        else multiply_share<T, Left, RightAcrossK>(engine, p, share);
    } else {
        using Left = Fetcher<Engine, T::ROWS, false>;
        if (p.right.along_k) multiply_share<T, Left, RightAlongK>(engine, p, share);
        else multiply_share<T, Left, RightAcrossK>(engine, p, share);
    }
}

template <Type OPERANDS, class T, bool SCALED, class Engine>
DEVICE void multiply_and_finish(const GemmParameters& p) {
    const Share share = find_share<T::ROWS, T::COLS>(p);
    if (p.symmetric && share.col + T::COLS <= share.row) return;
    Engine engine;
    multiply_in_own_layout<T, SCALED>(engine, p, share);
#pragma unroll 1
    for (int square = 0; square < T::DOWN * T::ACROSS; ++square) {
        const int row = share.row + square / T::ACROSS * SQUARE, col = share.col + square % T::ACROSS * SQUARE;
        const Patch patch = patch_at(p, share.matrix, row, col, SQUARE);
        const Seat seat = seat_from_now_on();
        Engine::hand_over(seat, engine.quarters[0]);
        // Registers cannot be indexed, so the other squares move up instead.
        UNROLLED(i, T::DOWN * T::ACROSS - 1) engine.quarters[i] = engine.quarters[i + 1];
        __syncthreads();
        if (!is_idle(p, patch)) {
            if (p.part_count > 1) store_part(p, patch, seat.thread);
            else finish_patch<OPERANDS, 4 * QUAD>(p, patch, seat.thread);
        }
        __syncthreads();
    }
}

template <Type OPERANDS, class T, bool SCALED = false>
DEVICE void gemm(const GemmParameters& p) {
    if constexpr (OPERANDS == Type::F32) multiply_and_finish<OPERANDS, T, SCALED, F32Engine<T>>(p);
    else if constexpr (is_offered(OPERANDS)) multiply_and_finish<OPERANDS, T, SCALED, TensorEngine<T, OPERANDS>>(p);
}

// One thread adds up each quad of the patch.
template <Type OPERANDS>
DEVICE void add_parts(const GemmParameters& p) {
    static_assert(PATCH_ROWS * QUADS_IN_ROW == GEMM_THREADS);
    if constexpr (is_offered(OPERANDS)) {
        const Share share = find_share<PATCH_ROWS, SQUARE>(p);
        const Patch patch = patch_at(p, share.matrix, share.row, share.col, PATCH_ROWS);
        if (is_idle(p, patch)) return;
        const int down = threadIdx.x / QUADS_IN_ROW, across = threadIdx.x % QUADS_IN_ROW * QUAD;
        const int count = down < patch.rows && across < patch.cols ? p.part_count : 0;
        const Quad sums = sum_parts(p.parts, count, place_in_part(p, patch, down, across), p.part_floats / QUAD);
        store_shared(sum_at(down, across), float4{sums.at[0], sums.at[1], sums.at[2], sums.at[3]});
        __syncthreads();
        finish_patch<OPERANDS, QUAD>(p, patch, threadIdx.x);
    }
}

#define GEMM(name, OPERANDS, rows, cols, blocks, stages)                      \
    KERNEL(gemm_##name##_##rows##x##cols, GemmParameters, GEMM_THREADS, blocks) { \
        gemm<Type::OPERANDS, Tile<rows, cols, stages>>(p);                    \
    }
#define GEMMS(...) GEMM(f32, F32, __VA_ARGS__) GEMM(f16, F16, __VA_ARGS__) GEMM(bf16, Bf16, __VA_ARGS__)
FOR_EACH_TILE(GEMMS)

// The host gives these the largest tile.
using ScaledTile = Tile<2 * SQUARE, 2 * SQUARE, REGISTER_STAGES>;
KERNEL(gemm_f16_scaled, GemmParameters, GEMM_THREADS, 2) { gemm<Type::F16, ScaledTile, true>(p); }
KERNEL(gemm_bf16_scaled, GemmParameters, GEMM_THREADS, 2) { gemm<Type::Bf16, ScaledTile, true>(p); }

KERNEL(add_parts_f32, GemmParameters, GEMM_THREADS, 4) { add_parts<Type::F32>(p); }
KERNEL(add_parts_f16, GemmParameters, GEMM_THREADS, 4) { add_parts<Type::F16>(p); }
KERNEL(add_parts_bf16, GemmParameters, GEMM_THREADS, 4) { add_parts<Type::Bf16>(p); }
