// Runs a launch: one block at a time, and one fiber to a thread. A fiber runs until it meets a
// barrier or a collective. The checking mode takes blocks and threads from last to first.
#pragma once

#include <signal.h>

#include <string>
#include <vector>

#include "banks.h"
#include "checker.h"
#include "copies.h"

namespace standin {

Block block;

struct Launch {
    std::string name;
    const Kernel* kernel;
    int card;
    Index grid, threads;
    size_t dynamic_shared, shared_limit;
    std::vector<char> parameters;
};

inline size_t volume(Index size) { return size_t(size.x) * size.y * size.z; }

inline Index index_of(size_t number, Index size) {
    return {unsigned(number % size.x), unsigned(number / size.x % size.y), unsigned(number / size.x / size.y)};
}

inline size_t in_order(size_t place, size_t count) { return settings.check ? count - 1 - place : place; }

inline struct {
    const Launch* launch;
    Fiber* end;
    void* host_stack;
    // The __syncthreads at which threads are waiting, if any are.
    SourceLine barrier;
} running;

void diverged() { fault(LAUNCH_FAILED, "not all 32 lanes of the warp make the same collective call"); }

// Goes on with the next thread. After the last, the barrier opens, or else the block has ended.
inline void step_aside() {
    if (block.arrived) diverged();
    Fiber *me = block.current, *next = me;
    do {
        if (++next < running.end) continue;
        if (settings.check) check_banks(running.end - block.fibers);
        if (!running.barrier.file) return switch_stacks(&me->stack_pointer, running.host_stack);
        running.barrier = {};
        checker.pass_barrier();
        next = block.fibers;
    } while (next->exited);
    block.current = next;
    if (next != me) switch_stacks(&me->stack_pointer, next->stack_pointer);
}

void synchronise_block(const char* file, int line) {
    auto [other_file, other_line] = running.barrier;
    if (other_file && other_line != unsigned(line)) {
        fault(LAUNCH_FAILED, "threads wait at different barriers, %s:%d and %s:%u", file, line, other_file, other_line);
    }
    running.barrier = {file, unsigned(line)};
    step_aside();
}

// A fiber is the same thread in every block of a launch.
[[noreturn]] inline void fiber_main() {
    for (;;) {
        copies[block.current->number].pending.clear();
        running.launch->kernel->call(running.launch->parameters.data());
        block.current->exited = true;
        step_aside();
    }
}

constexpr size_t STACK_BYTES = 128 << 10;

inline char* stacks() {
    static char* all = [] {
        char* start = reserve(MAX_THREADS * STACK_BYTES);
        for (int i = 0; i < MAX_THREADS; i++) open_pages(start + i * STACK_BYTES + PAGE, STACK_BYTES - PAGE);
        return start;
    }();
    return all;
}

inline void create_fibers(Index threads) {
    int count = volume(threads);
    Fiber* first_of_warp = block.fibers;
    for (int place = 0; place < count; place++) {
        // Staggered, or the tops of all stacks would compete for the same lines of the cache.
        auto top = reinterpret_cast<void**>(stacks() + (place + 1) * STACK_BYTES - place % 128 * 448);
        // What switch_stacks pops, and then a return address, as the ABI's alignment counts one.
        top[-3] = reinterpret_cast<void*>(fiber_main);
        top[-2] = top[-1] = nullptr;
        int number = in_order(place, count);
        bool ends_warp = place + 1 == count || int(in_order(place + 1, count)) / WARP != number / WARP;
        block.fibers[place] = {top - 3, index_of(number, threads), number, ends_warp, false, first_of_warp};
        if (ends_warp) first_of_warp = &block.fibers[place + 1];
    }
    running.end = block.fibers + count;
}

// Like an allocation, it ends near unmapped pages.
inline Range place_dynamic_shared(size_t bytes) {
    static char* end = [] {
        char* start = reserve(3 * settings.max_shared / PAGE * PAGE);
        open_pages(start, round_up(settings.max_shared, PAGE));
        return start + round_up(settings.max_shared, PAGE);
    }();
    block.dynamic_shared = end - round_up(bytes, 128);
    return {block.dynamic_shared, block.dynamic_shared + bytes};
}

inline void poison(Range range) { memset(const_cast<char*>(range.start), POISON, range.size()); }

__attribute__((noinline)) inline void run_blocks(const Launch& launch) {
    Range dynamic_shared = place_dynamic_shared(launch.dynamic_shared);
    Range parameters{launch.parameters.data(), launch.parameters.data() + launch.parameters.size()};
    if (settings.check) {
        forget_shared_accesses();
        checker.start_launch({launch.card, launch.kernel->image, parameters,
                              {stacks(), stacks() + MAX_THREADS * STACK_BYTES}, launch.kernel->static_shared,
                              dynamic_shared, launch.shared_limit});
    }
    // The static arrays of all kernels lie together, and are too many to poison for each block.
    poison(launch.kernel->static_shared);
    running = {&launch};
    block.grid = launch.grid;
    block.size = launch.threads;
    block.arrived = 0;
    create_fibers(launch.threads);
    for (size_t place = 0, count = volume(launch.grid); place < count; place++) {
        block.index = index_of(in_order(place, count), launch.grid);
        poison(dynamic_shared);
        checker.start_block();
        for (Fiber* fiber = block.fibers; fiber < running.end; fiber++) fiber->exited = false;
        block.current = block.fibers;
        switch_stacks(&running.host_stack, block.current->stack_pointer);
    }
}

inline void on_segmentation_fault(int) {
    last_fault.code = ILLEGAL_ADDRESS;
    strcpy(last_fault.reason, "an illegal address; EMULATE_CHECK=1 says more");
    siglongjmp(last_fault.launch, 1);
}

// Throws if the kernel faults.
inline void run(const Launch& launch) {
    if (settings.skip_kernels) return;
    struct sigaction ours = {}, theirs;
    ours.sa_handler = on_segmentation_fault;
    ours.sa_flags = SA_ONSTACK;
    sigaction(SIGSEGV, &ours, &theirs);
    last_fault.code = SUCCESS;
    if (!sigsetjmp(last_fault.launch, true)) run_blocks(launch);
    sigaction(SIGSEGV, &theirs, nullptr);
    if (last_fault.code == SUCCESS) return;
    char place[80];
    auto [x, y, z] = block.index;
    snprintf(place, sizeof place, ", block (%u, %u, %u), thread %d: ", x, y, z, block.current->number);
    throw Error{last_fault.code, launch.name + place + last_fault.reason};
}

}  // namespace standin
