// What the driver and the kernels, which are two libraries, know of each other.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

namespace standin {

constexpr int WARP = 32;
constexpr int MAX_THREADS = 1024;

struct Index {
    unsigned x, y, z;
};

struct Range {
    const char *start, *end;

    bool holds(const void* address) const { return address >= start && address < end; }
    size_t size() const { return end - start; }
};

// The KERNEL macro exports one of these as `standin_NAME`.
struct Kernel {
    void (*call)(const void* parameters);
    size_t parameter_bytes;
    unsigned max_threads;
    // The whole library, and its zero-initialised part, where __shared__ arrays lie.
    Range image, static_shared;
};

// A thread of the block.
struct Fiber {
    void* stack_pointer;
    Index thread;
    int number;
    bool ends_warp;
    bool exited;
    // Where its warp starts in the order of running.
    Fiber* first_of_warp;
};

// What a lane brings to a collective, and what it takes away.
struct Lane {
    const void* address;
    uint32_t words[6];
};

// Turns every lane's offering into every lane's result.
using Collective = void(const Lane (&lanes)[WARP], uint32_t (&results)[WARP][8]);

// Blocks run one at a time, and between barriers so do warps, so one of these serves them all.
struct Block {
    Fiber* current;
    Index index, size, grid;
    char* dynamic_shared;
    Collective* collective;
    int arrived;
    Lane lanes[WARP];
    alignas(32) uint32_t results[WARP][8];
    Fiber fibers[MAX_THREADS];
};

// Suspends this fiber and resumes another. Naming every register as clobbered lets the compiler
// save only the live ones, which makes a switch a few instructions.
__attribute__((always_inline)) inline void switch_stacks(void** from, void* to) {
    asm volatile(
        "lea 1f(%%rip), %%rax\n"
        "push %%rbp\n"
        "push %%rax\n"
        "mov %%rsp, (%%rdi)\n"
        "mov %%rsi, %%rsp\n"
        "pop %%rax\n"
        "pop %%rbp\n"
        "jmp *%%rax\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
          "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",
          "xmm14", "xmm15", "memory", "cc");
}

EXPORTED extern Block block;

// Blocks and warps.
EXPORTED void synchronise_block(const char* file, int line);
EXPORTED void synchronise_warp();
EXPORTED [[noreturn]] void diverged();

// One lane's part of an access that its whole warp makes to shared memory.
EXPORTED void note_shared_access(const void* address, size_t bytes);

// Asynchronous copies.
EXPORTED void start_copy(void* shared, const void* global, bool wanted);
EXPORTED void commit_copies();
EXPORTED void wait_for_copies(size_t pending_groups);

// Tensor cores.
EXPORTED Collective shuffle_xor, load_matrices, load_matrices_transposed, mma_f16, mma_bf16;
// By whether k runs along the left operand's rows, and along the right one's.
EXPORTED extern Collective* const mma_quads[2][2];

}  // namespace standin
