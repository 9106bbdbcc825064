// Takes the place of kernels/hardware.cuh, and of CUDA's additions to C++, when g++ compiles kernels.
#define HARDWARE_CUH

#include <math.h>

#include "interface.h"

#define ARCHITECTURE (__CUDA_ARCH__ / 10)
#define DEVICE inline
#define DEVICE_CALL inline __attribute__((noinline))

extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], __bss_start[], _end[];

// `p` is a reference, or every fiber would copy it.
#define KERNEL(name, Parameters, threads, blocks)                                             \
    static void name(const Parameters& p);                                                    \
    extern "C" EXPORTED constexpr standin::Kernel standin_##name = {                          \
        [](const void* p) { name(*static_cast<const Parameters*>(p)); }, sizeof(Parameters), \
        threads, {__ehdr_start, _end}, {__bss_start, _end}};                                  \
    static void name(const Parameters& p)

// ---- The language. ----

// Blocks run one at a time.
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() standin::synchronise_block(__FILE__, __LINE__)
#define __syncwarp() standin::synchronise_warp()
#define threadIdx (standin::block.current->thread)
#define blockIdx (standin::block.index)
#define blockDim (standin::block.size)
#define gridDim (standin::block.grid)

struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};
struct alignas(8) uint2 {
    uint32_t x, y;
};
struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

// ---- Numbers. ----

DEVICE float float_from_bits(uint32_t bits) { return __builtin_bit_cast(float, bits); }

DEVICE uint32_t bits_of_float(float value) { return __builtin_bit_cast(uint32_t, value); }

// The built-ins spare the second that <immintrin.h> takes to compile.
typedef short EightHalves __attribute__((vector_size(16)));
typedef float FourFloats __attribute__((vector_size(16)));

DEVICE float float_from_f16(uint16_t bits) { return __builtin_ia32_vcvtph2ps(EightHalves{short(bits)})[0]; }

DEVICE uint32_t f16_pair(float first, float second) {
    constexpr int TO_NEAREST_EVEN = 0;
    EightHalves halves = __builtin_ia32_vcvtps2ph(FourFloats{first, second}, TO_NEAREST_EVEN);
    return __builtin_bit_cast(uint4, halves).x;
}

#if ARCHITECTURE >= 80
DEVICE uint32_t bf16_pair(float first, float second) {
    auto round = [](float value) -> uint32_t {
        uint32_t bits = bits_of_float(value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return round(first) | round(second) << 16;
}
#endif

// The product of two 16-bit numbers is exact in f32, so it is rounded only once here too.
template <bool IS_BF16>
DEVICE uint32_t multiply_pairs(uint32_t first, uint32_t second) {
    auto widen = [](uint32_t bits) { return IS_BF16 ? float_from_bits(bits << 16) : float_from_f16(bits); };
    float low = widen(first) * widen(second), high = widen(first >> 16) * widen(second >> 16);
#if ARCHITECTURE >= 80
    if (IS_BF16) return bf16_pair(low, high);
#endif
    return f16_pair(low, high);
}

DEVICE float quick_sqrt(float value) { return sqrtf(value); }

DEVICE float quick_divide(float dividend, float divisor) { return dividend / divisor; }

// ---- Threads and memory. ----

#include "collective.h"

DEVICE float shuffle_xor(float value, int mask) {
    uint32_t* words = standin::my_lane().words;
    words[0] = bits_of_float(value);
    words[1] = mask;
    return float_from_bits(standin::take_part(standin::shuffle_xor)[0]);
}

DEVICE char* dynamic_shared() { return standin::block.dynamic_shared; }

// Only the checking mode pays to count bank conflicts.
DEVICE void count_banks([[maybe_unused]] const void* address, [[maybe_unused]] size_t bytes) {
#ifdef __SANITIZE_THREAD__
    standin::note_shared_access(address, bytes);
#endif
}

template <class Words>
DEVICE Words load_shared(const char* address) {
    count_banks(address, sizeof(Words));
    return *reinterpret_cast<const Words*>(address);
}

template <class Words>
DEVICE void store_shared(char* address, Words words) {
    count_banks(address, sizeof(Words));
    *reinterpret_cast<Words*>(address) = words;
}

// The card makes the load even if nothing uses it, so it must be checked even then.
DEVICE uint4 load_early(const uint4* address) {
    const uint4 words = *address;
    asm volatile("" ::"r"(words.x), "r"(words.w));
    return words;
}

DEVICE void fence() {}

DEVICE uint32_t take_ticket(uint32_t* counter, uint32_t last) {
    uint32_t ticket = *counter;
    *counter = ticket >= last ? 0 : ticket + 1;
    return ticket;
}

DEVICE float4 load_fresh(const float4* address) { return *address; }

#if ARCHITECTURE >= 80
// ---- Copies that run in the background. ----

DEVICE void copy_async(void* shared, const void* global, bool wanted) {
    count_banks(shared, 16);
    standin::start_copy(shared, global, wanted);
}

DEVICE void commit_copies() { standin::commit_copies(); }

template <int PENDING>
DEVICE void wait_for_copies() {
    standin::wait_for_copies(PENDING);
}
#endif

#if ARCHITECTURE >= 75
// ---- The tensor cores from Turing on. ----

template <bool TRANSPOSE>
DEVICE void load_matrices(uint32_t (&pairs)[4], const void* row) {
    count_banks(row, 16);
    standin::my_lane().address = row;
    const uint32_t* loaded =
        standin::take_part(TRANSPOSE ? standin::load_matrices_transposed : standin::load_matrices);
    __builtin_memcpy(pairs, loaded, sizeof pairs);
}

template <bool IS_BF16>
DEVICE void mma(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low, uint32_t right_high) {
    uint32_t* words = standin::my_lane().words;
    __builtin_memcpy(words, left, sizeof left);
    words[4] = right_low;
    words[5] = right_high;
    const uint32_t* products = standin::take_part(IS_BF16 ? standin::mma_bf16 : standin::mma_f16);
    for (int i = 0; i < 4; i++) sums[i] += float_from_bits(products[i]);
}

#else
// ---- Volta's tensor cores. ----

template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
DEVICE void mma_quads(float (&sums)[8], uint2 left, uint2 right) {
    uint32_t* words = standin::my_lane().words;
    words[0] = left.x, words[1] = left.y, words[2] = right.x, words[3] = right.y;
    const uint32_t* products = standin::take_part(standin::mma_quads[LEFT_ALONG_K][RIGHT_ALONG_K]);
    for (int i = 0; i < 8; i++) sums[i] += float_from_bits(products[i]);
}
#endif
