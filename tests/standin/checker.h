// The checking mode. g++'s sanitizers put a call before each load and store of the kernels, and
// these are the functions that they call, in place of the sanitizers' own.
#pragma once

#include <cstring>
#include <vector>

#include "errors.h"
#include "memory.h"

namespace standin {

enum class Access { Read, Write, StartCopy };

// What the running kernel may touch, besides its card's memory.
struct Surroundings {
    int card;
    Range image, parameters, stacks, static_shared, dynamic_shared;
    // Static and dynamic together.
    size_t shared_limit;
};

// Remembers who last wrote and who first read each byte of shared memory. Two threads race unless a
// barrier lies between their accesses, whichever of them happened to run first.
class Checker {
  public:
    void start_launch(const Surroundings& given) {
        around = given;
        history.resize(std::max(history.size(), around.static_shared.size() + around.dynamic_shared.size()));
    }

    void start_block() {
        pass_barrier();
        block_start = clock;
        static_bytes = 0;
    }

    void pass_barrier() { barrier = warp_barrier = ++clock; }

    void pass_warp_barrier() { warp_barrier = ++clock; }

    bool is_shared(const void* address) const {
        return around.dynamic_shared.holds(address) || around.static_shared.holds(address);
    }

    void touch(const void* address, size_t bytes, Access access, int thread) {
        auto start = static_cast<const char*>(address);
        const char* verb = access == Access::Read ? "read" : "write";
        if (around.stacks.holds(address) || Range{(char*)&block, (char*)(&block + 1)}.holds(address)) return;
        if (around.dynamic_shared.holds(address)) {
            if (start + bytes > around.dynamic_shared.end) {
                fault(ILLEGAL_ADDRESS, "out-of-bounds %s of shared memory", verb);
            }
            touch_shared(around.static_shared.size() + (start - around.dynamic_shared.start), bytes, access, thread);
        } else if (around.static_shared.holds(address)) {
            touch_shared(start - around.static_shared.start, bytes, access, thread);
        } else if (!memory.holds(address, bytes, around.card)) {
            bool is_constant = around.parameters.holds(address) || around.image.holds(address);
            if (is_constant && access == Access::Read) return;
            fault(ILLEGAL_ADDRESS, "out-of-bounds %s of %zu bytes", verb, bytes);
        }
    }

  private:
    struct Stamp {
        uint64_t time : 48;
        uint64_t thread : 15;
        uint64_t is_in_flight : 1;
    };

    struct History {
        Stamp write, read;
    };

    bool races(Stamp earlier, int thread) const {
        bool same_warp = earlier.thread / WARP == thread / WARP;
        return earlier.thread != thread && earlier.time >= (same_warp ? warp_barrier : barrier);
    }

    void touch_shared(size_t offset, size_t bytes, Access access, int thread) {
        Stamp now{clock, uint64_t(thread), access == Access::StartCopy};
        for (size_t i = offset; i < offset + bytes; i++) {
            auto& [write, read] = history[i];
            bool is_written = write.time >= block_start;
            if (is_written && write.is_in_flight && (access != Access::Write || write.thread != thread)) {
                fault(LAUNCH_FAILED, "shared memory is used before thread %d waits for its copy", int(write.thread));
            }
            if (races(write, thread)) race(write, "write");
            if (access == Access::Read) {
                if (!is_written) fault(LAUNCH_FAILED, "a read of shared memory that nothing has written");
                if (!races(read, thread)) read = now;
            } else {
                if (races(read, thread)) race(read, "read");
                if (!is_written && i < around.static_shared.size()) count_static_byte();
                write = now;
            }
        }
    }

    [[noreturn]] static void race(Stamp earlier, const char* verb) {
        fault(LAUNCH_FAILED, "no barrier since a %s of shared memory by thread %d", verb, int(earlier.thread));
    }

    // Only nvcc knows which arrays a kernel declares, but it has at least those that it writes.
    void count_static_byte() {
        if (++static_bytes + around.dynamic_shared.size() > around.shared_limit) {
            fault(LAUNCH_FAILED, "static and dynamic shared memory exceed %zu bytes", around.shared_limit);
        }
    }

    Surroundings around;
    std::vector<History> history;
    uint64_t clock = 0, block_start, barrier, warp_barrier;
    size_t static_bytes;
};

inline Checker checker;

inline void check(const void* address, size_t bytes, Access access, int thread = block.current->number) {
    if (settings.check) checker.touch(address, bytes, access, thread);
}

// For the instructions that address only shared memory, and need alignment.
inline void check_shared(const void* address, size_t bytes, Access access, int thread = block.current->number) {
    require_alignment(address, 16, "row of shared memory");
    if (settings.check && !checker.is_shared(address)) fault(ILLEGAL_ADDRESS, "an address outside shared memory");
    check(address, bytes, access, thread);
}

struct SourceLine {
    const char* file;
    unsigned line;
};

#define ACCESS_HOOKS(bytes)                                                                 \
    EXPORTED void __tsan_read##bytes(void* address) { check(address, bytes, Access::Read); } \
    EXPORTED void __tsan_write##bytes(void* address) { check(address, bytes, Access::Write); }

extern "C" {
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
EXPORTED void __tsan_read_range(void* address, size_t bytes) { check(address, bytes, Access::Read); }
EXPORTED void __tsan_write_range(void* address, size_t bytes) { check(address, bytes, Access::Write); }
EXPORTED void __tsan_init() {}

EXPORTED void __ubsan_handle_type_mismatch_v1(SourceLine* place, void*) {
    fault(MISALIGNED_ADDRESS, "misaligned access at %s:%u", place->file, place->line);
}

EXPORTED void __ubsan_handle_out_of_bounds(SourceLine* place, void*) {
    fault(ILLEGAL_ADDRESS, "out-of-bounds index at %s:%u", place->file, place->line);
}
}

}  // namespace standin
