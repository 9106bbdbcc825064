// The GEMM kernels: an engine for each operand type, at each tile shape, before one epilogue.
#include "gemm_epilogue.cuh"
#include "gemm_f32.cuh"

#if ARCHITECTURE >= 80
#include "gemm_mma.cuh"
template <class T, bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
using F16Engine = MmaEngine<false, T, LEFT_ALONG_K, RIGHT_ALONG_K>;
template <class T, bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
using Bf16Engine = MmaEngine<true, T, LEFT_ALONG_K, RIGHT_ALONG_K>;
#else
#include "gemm_wmma.cuh"
#define F16Engine WmmaEngine
#endif

template <class Engine>
DEVICE void run_engine(const GemmParameters& p, const Share& share, float* tile) {
    const typename Engine::Left left(p.left, share.matrix, share.row, p.m, p.k);
    const typename Engine::Right right(p.right, share.matrix, share.col, p.n, p.k);
    Engine engine;
    engine.run(left, right, share, tile);
}

template <template <class, bool, bool> class Engine, class T>
DEVICE void gemm(const GemmParameters& p) {
    const Share share = find_share<T>(p);
    if (p.symmetric && share.col + T::COLS <= share.row) return;
    float* tile = reinterpret_cast<float*>(dynamic_shared());
    if (p.transpose_left) {
        if (p.transpose_right) run_engine<Engine<T, false, true>>(p, share, tile);
        else run_engine<Engine<T, false, false>>(p, share, tile);
    } else {
        if (p.transpose_right) run_engine<Engine<T, true, true>>(p, share, tile);
        else run_engine<Engine<T, true, false>>(p, share, tile);
    }
    __syncthreads();
    finish_tile<T>(p, share, tile);
}

// src/cuda/gemm.rs lists the same shapes.
#define GEMMS(type, Engine, LARGE_BLOCKS)                                                        \
    KERNEL(gemm_##type##_32x64, GemmParameters, 128, 4) { gemm<Engine, Tile<32, 64, 128>>(p); } \
    KERNEL(gemm_##type##_64x64, GemmParameters, 128, 4) { gemm<Engine, Tile<64, 64, 128>>(p); } \
    KERNEL(gemm_##type##_128x128, GemmParameters, 256, LARGE_BLOCKS) { gemm<Engine, Tile<128, 128, 256>>(p); }

// Two large f32 tiles on one SM would spill registers.
GEMMS(f32, F32Engine, 1)
#if ARCHITECTURE >= 80
GEMMS(f16, F16Engine, 2)
GEMMS(bf16, Bf16Engine, 2)
#else
// Only one large tile fits in Volta's shared memory.
GEMMS(f16, F16Engine, 1)
#endif
