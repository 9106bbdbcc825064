// Everything that only nvcc can compile: inline PTX, CUDA's headers and its intrinsics.
// The other kernel files are plain C++17 with CUDA's built-in variables and __syncthreads.
//
// "Collective" means that all 32 lanes of a warp make the same call together.
#ifndef HARDWARE_CUH
#define HARDWARE_CUH

#include <math.h>
#include <stdint.h>

// 70 for sm_70.
#define ARCHITECTURE (__CUDA_ARCH__ / 10)

#define DEVICE __device__ __forceinline__
// For long code that is seldom run, or that several callers would each have a copy of.
#define DEVICE_CALL __device__ __noinline__

// Opens a kernel, whose one parameter is `p`. Registers are rationed so that `blocks` blocks of
// `threads` fit on an SM, and __grid_constant__ lets `p` be indexed without a copy on the stack.
#define KERNEL(name, Parameters, threads, blocks) \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const __grid_constant__ Parameters p)

// ---- Numbers. A pair is two 16-bit numbers in a word, the first in its low half. ----

DEVICE float float_from_bits(uint32_t bits) { return __uint_as_float(bits); }

DEVICE uint32_t bits_of_float(float value) { return __float_as_uint(value); }

DEVICE float float_from_f16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// Rounds to nearest even, and overflows to infinity.
DEVICE uint32_t f16_pair(float first, float second) {
    uint32_t pair;
    asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
        : "=r"(pair)
        : "f"(first), "f"(second));
    return pair;
}

#if ARCHITECTURE >= 80
// Rounds to nearest even.
DEVICE uint32_t bf16_pair(float first, float second) {
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    return pair;
}
#endif

// ---- Threads and memory. ----

// Collective: the value of the lane whose number is this lane's XOR `mask`.
DEVICE float shuffle_xor(float value, int mask) { return __shfl_xor_sync(0xffffffffu, value, mask); }

// The launch's dynamic shared memory, aligned to 128 bytes.
DEVICE char* dynamic_shared() {
    extern __shared__ __align__(128) char memory[];
    return memory;
}

// Other blocks see this thread's earlier global accesses before they see its later ones.
DEVICE void fence() { __threadfence(); }

// Returns the counter and adds 1 to it, atomically. From `last` it wraps to 0.
DEVICE uint32_t take_ticket(uint32_t* counter, uint32_t last) { return atomicInc(counter, last); }

// Reads past L1, which does not see what other blocks of this launch write.
DEVICE float4 load_fresh(const float4* address) { return __ldcg(address); }

#if ARCHITECTURE >= 80
// ---- mma.sync and its feeders. ----

DEVICE uint32_t shared_address(const void* pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

// Starts to copy 16 bytes, aligned at both ends. Unless `wanted`, it reads nothing and writes zeros.
DEVICE void copy_async(void* shared, const void* global, bool wanted) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(__cvta_generic_to_global(global)), "r"(wanted ? 16 : 0)
                 : "memory");
}

// Makes a group, possibly empty, of the copies that this thread has started since its last group.
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this thread's newest PENDING groups.
template <int PENDING>
DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Collective: loads four 8×8 matrices from shared memory. Lane 8i + r names row r of matrix i, which
// is 16 aligned bytes. Lane 4r + c receives columns 2c and 2c + 1 of row r of each, or of its transpose.
template <bool TRANSPOSE>
DEVICE void load_matrices(uint32_t (&pairs)[4], const void* row) {
    if constexpr (TRANSPOSE) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(shared_address(row))
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(shared_address(row))
                     : "memory");
    }
}

// Collective: sums (16×8) += left (16×16) · right (16×8), in the fragments of mma.m16n8k16.
template <bool IS_BF16>
DEVICE void mma(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low, uint32_t right_high) {
#define MMA(type)                                                                                 \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                   \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                     \
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high))
    if constexpr (IS_BF16) {
        MMA("bf16");
    } else {
        MMA("f16");
    }
#undef MMA
}

#else
// ---- WMMA on 16×16 matrices in shared memory. Every call is collective. ----
//
// A matrix starts at a multiple of 32 bytes. Its stride, in elements, is a multiple of 16 bytes.
#include <mma.h>

#include <type_traits>

template <bool ROW_MAJOR>
using WmmaLayout = std::conditional_t<ROW_MAJOR, nvcuda::wmma::row_major, nvcuda::wmma::col_major>;
// m×k, of f16.
template <bool ROW_MAJOR>
using WmmaLeft = nvcuda::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 16, __half, WmmaLayout<ROW_MAJOR>>;
// k×n, of f16.
template <bool ROW_MAJOR>
using WmmaRight = nvcuda::wmma::fragment<nvcuda::wmma::matrix_b, 16, 16, 16, __half, WmmaLayout<ROW_MAJOR>>;
using WmmaSums = nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float>;

DEVICE void wmma_clear(WmmaSums& sums) { nvcuda::wmma::fill_fragment(sums, 0.0f); }

template <class Operand>
DEVICE void wmma_load(Operand& operand, const uint16_t* matrix, int stride) {
    nvcuda::wmma::load_matrix_sync(operand, reinterpret_cast<const __half*>(matrix), stride);
}

// sums += left · right.
template <class Left, class Right>
DEVICE void wmma_multiply(WmmaSums& sums, const Left& left, const Right& right) {
    nvcuda::wmma::mma_sync(sums, left, right, sums);
}

// Row-major.
DEVICE void wmma_store(float* matrix, int stride, const WmmaSums& sums) {
    nvcuda::wmma::store_matrix_sync(matrix, sums, stride, nvcuda::wmma::mem_row_major);
}
#endif

#endif
