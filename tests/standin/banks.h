// Bank conflicts, in the checking mode. Shared memory has 32 banks of four bytes, and serves a warp
// 128 bytes at a time: eight lanes that move 16 bytes each, or sixteen that move 8. Lanes of one such
// turn conflict if they want different words from one bank. Kernels promise that the accesses they
// make through load_shared, store_shared, ldmatrix and cp.async never do, so a conflict is a fault.
#pragma once

#include <vector>

#include "errors.h"

namespace standin {

struct SharedAccess {
    uintptr_t address;
    size_t bytes;
};

// Each thread's, in order, since the last barrier.
inline std::vector<SharedAccess> shared_accesses[MAX_THREADS];

void note_shared_access(const void* address, size_t bytes) {
    shared_accesses[block.current->number].push_back({uintptr_t(address), bytes});
}

inline void forget_shared_accesses() {
    for (auto& accesses : shared_accesses) accesses.clear();
}

inline void check_banks_of_warp(const std::vector<SharedAccess>* lanes) {
    constexpr size_t TURN_BYTES = 128;
    for (int lane = 1; lane < WARP; lane++) {
        if (lanes[lane].size() != lanes[0].size()) diverged();
    }
    for (size_t access = 0; access < lanes[0].size(); access++) {
        size_t bytes = lanes[0][access].bytes, in_turn = TURN_BYTES / bytes;
        for (size_t first = 0; first < WARP; first += in_turn) {
            uintptr_t served[WARP] = {};
            for (size_t lane = first; lane < first + in_turn; lane++) {
                uintptr_t address = lanes[lane][access].address, &other = served[address / bytes % in_turn];
                if (other && other != address) {
                    fault(LAUNCH_FAILED, "a bank conflict in access %zu since the barrier, of %zu bytes", access, bytes);
                }
                other = address;
            }
        }
    }
}

// At a barrier, and at the end of a block.
inline void check_banks(int threads) {
    for (int first = 0; first + WARP <= threads; first += WARP) check_banks_of_warp(shared_accesses + first);
    for (int thread = 0; thread < threads; thread++) shared_accesses[thread].clear();
}

}  // namespace standin
