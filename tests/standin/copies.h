// cp.async. A copy poisons its target when it starts and lands only when it is waited for, which is
// the worst that a card may do.
#pragma once

#include <cstring>
#include <vector>

#include "checker.h"

namespace standin {

constexpr size_t COPY_BYTES = 16;

struct Copy {
    void* target;
    char bytes[COPY_BYTES];
    size_t group;
};

// One thread's, oldest first.
struct Copies {
    std::vector<Copy> pending;
    size_t groups;
};

inline Copies copies[MAX_THREADS];

void start_copy(void* shared, const void* global, bool wanted) {
    Copies& mine = copies[block.current->number];
    Copy copy{shared, {}, mine.groups};
    check_shared(shared, COPY_BYTES, Access::StartCopy);
    if (wanted) {
        require_alignment(global, COPY_BYTES, "source of cp.async");
        check(global, COPY_BYTES, Access::Read);
        memcpy(copy.bytes, global, COPY_BYTES);
    }
    memset(shared, POISON, COPY_BYTES);
    mine.pending.push_back(copy);
}

void commit_copies() { copies[block.current->number].groups++; }

void wait_for_copies(size_t pending_groups) {
    auto& [pending, groups] = copies[block.current->number];
    auto copy = pending.begin();
    for (; copy != pending.end() && copy->group + pending_groups < groups; ++copy) {
        check(copy->target, COPY_BYTES, Access::Write);
        memcpy(copy->target, copy->bytes, COPY_BYTES);
    }
    pending.erase(pending.begin(), copy);
}

}  // namespace standin
