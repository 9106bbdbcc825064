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
#if ARCHITECTURE >= 80
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#else
    asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
        : "=r"(pair)
        : "f"(first), "f"(second));
#endif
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

// Multiplies two pairs, half by half, and rounds to nearest even.
template <bool IS_BF16>
DEVICE uint32_t multiply_pairs(uint32_t first, uint32_t second) {
    uint32_t product;
    if constexpr (IS_BF16) {
        // Ampere has only the fused form. Adding −0 changes no number.
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(product) : "r"(first), "r"(second), "r"(0x80008000u));
    } else {
        asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(product) : "r"(first), "r"(second));
    }
    return product;
}

// The card's own approximations, good to two units in the last place. The exact forms each call a
// subroutine for rare inputs, which would put branches between an optimiser's loads and its stores.
DEVICE float quick_sqrt(float value) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE float quick_divide(float dividend, float divisor) { return __fdividef(dividend, divisor); }

// ---- Threads and memory. ----

// Collective: the value of the lane whose number is this lane's XOR `mask`.
DEVICE float shuffle_xor(float value, int mask) { return __shfl_xor_sync(0xffffffffu, value, mask); }

// The launch's dynamic shared memory, aligned to 128 bytes.
DEVICE char* dynamic_shared() {
    extern __shared__ __align__(128) char memory[];
    return memory;
}

// Collective: plain accesses to shared memory. They have names so that tests can count their bank conflicts.
template <class Words>
DEVICE Words load_shared(const char* address) {
    return *reinterpret_cast<const Words*>(address);
}

template <class Words>
DEVICE void store_shared(char* address, Words words) {
    *reinterpret_cast<Words*>(address) = words;
}

// Reads memory that no block of this launch writes. The compiler keeps the load where it is
// written, well ahead of its use.
DEVICE uint4 load_early(const uint4* address) {
    uint4 words;
    asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "l"(__cvta_generic_to_global(address)));
    return words;
}

// Other blocks see this thread's earlier global accesses before they see its later ones.
DEVICE void fence() { __threadfence(); }

// Returns the counter and adds 1 to it, atomically. From `last` it wraps to 0.
DEVICE uint32_t take_ticket(uint32_t* counter, uint32_t last) { return atomicInc(counter, last); }

// Reads past L1, which does not see what other blocks of this launch write.
DEVICE float4 load_fresh(const float4* address) { return __ldcg(address); }

DEVICE uint32_t shared_address(const void* pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

#if ARCHITECTURE >= 80
// ---- Copies from global to shared memory that run in the background. ----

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
#endif

#if ARCHITECTURE >= 75
// ---- The tensor cores from Turing on. ----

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
#if ARCHITECTURE >= 80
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
#else
    // Turing's instruction is half as deep, and its fragments are the halves of these.
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(left[2 * half]), "r"(left[2 * half + 1]), "r"(half ? right_high : right_low));
    }
#endif
}

#else
// ---- Volta's tensor cores. ----

// Collective: four separate products, sums (8×8) += left (8×4) · right (4×8), in the fragments of
// mma.m8n8k4. Lanes 4q to 4q + 3 and the four that are 16 above them make product q, and are its
// members 0 to 7. Along k, member t holds row t of `left`, or column t of `right`. Otherwise it holds
// step t % 4 of k for the four rows or columns from t / 4 · 4 on.
template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
DEVICE void mma_quads(float (&sums)[8], uint2 left, uint2 right) {
#define MMA(layouts)                                                                                        \
    asm volatile("mma.sync.aligned.m8n8k4." layouts ".f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, "   \
                 "{%8, %9}, {%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"                                  \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]), "+f"(sums[5]), \
                   "+f"(sums[6]), "+f"(sums[7])                                                             \
                 : "r"(left.x), "r"(left.y), "r"(right.x), "r"(right.y))
    if constexpr (LEFT_ALONG_K && RIGHT_ALONG_K) {
        MMA("row.col");
    } else if constexpr (LEFT_ALONG_K) {
        MMA("row.row");
    } else if constexpr (RIGHT_ALONG_K) {
        MMA("col.col");
    } else {
        MMA("col.row");
    }
#undef MMA
}
#endif

#endif
