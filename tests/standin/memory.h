// Device memory and pinned memory. No address is used twice, and unmapped pages surround each
// allocation, so that a stale or stray pointer faults.
#pragma once

#include <sys/mman.h>

#include <cstring>
#include <vector>

#include "errors.h"
#include "settings.h"

namespace standin {

constexpr size_t PAGE = 4096;

inline size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Maps pages that nothing may touch, in place of those at `address` if it is given.
inline char* reserve(size_t bytes, const void* address = nullptr) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void* start = mmap(const_cast<void*>(address), bytes, PROT_NONE, flags, -1, 0);
    require(start != MAP_FAILED, OUT_OF_MEMORY, "the host has no address space left");
    return static_cast<char*>(start);
}

inline void open_pages(char* start, size_t bytes) {
    require(mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0, OUT_OF_MEMORY, "the host is out of memory");
}

// The owner of pinned memory. Every other owner is a card's number.
constexpr int HOST = -1;

// With no kernel to read it, a card's memory is never touched and reads as zeros, so that the time
// to fill it is not counted as the host's.
inline bool is_kept(int owner) { return owner == HOST || !settings.skip_kernels; }

class Memory {
  public:
    char* allocate(size_t bytes, int owner) {
        require(bytes > 0, INVALID_VALUE, "an allocation of no bytes");
        require(owner == HOST || bytes <= available(owner), OUT_OF_MEMORY, "out of memory");
        size_t first = granules.size() + 1, count = round_up(bytes, GRANULE) / GRANULE;
        require((first + count) * GRANULE < SPAN, OUT_OF_MEMORY, "the stand-in has used all its addresses");
        if (!base) base = reserve(SPAN);
        char* pages = base + first * GRANULE;
        size_t length = round_up(bytes, PAGE);
        open_pages(pages, length);
        if (is_kept(owner)) memset(pages, POISON, length);
        // It ends as near to the unmapped pages as the driver's alignment allows.
        char* start = pages + length - round_up(bytes, ALIGNMENT);
        granules.resize(first);
        granules.resize(first + count, {{start, start + bytes}, owner});
        if (owner != HOST) used[owner] += bytes;
        return start;
    }

    void release(const void* start) {
        size_t first = granule_of(start);
        auto [range, owner] = granules[first];
        size_t length = round_up(range.size(), GRANULE);
        reserve(length, base + first * GRANULE);
        std::fill_n(&granules[first], length / GRANULE, Allocation{});
        if (owner != HOST) used[owner] -= range.size();
    }

    void release_all(int owner) {
        for (Allocation allocation : granules) {
            if (is_start(allocation.range.start, owner)) release(allocation.range.start);
        }
    }

    bool holds(const void* address, size_t bytes, int owner) const {
        size_t granule = granule_of(address);
        if (granule >= granules.size()) return false;
        const Allocation& found = granules[granule];
        return found.owner == owner && found.range.holds(address) &&
               bytes <= size_t(found.range.end - static_cast<const char*>(address));
    }

    bool is_start(const void* address, int owner) const {
        return holds(address, 1, owner) && granules[granule_of(address)].range.start == address;
    }

    bool is_ours(const void* address) const { return base && granule_of(address) < SPAN / GRANULE; }

    size_t available(int card) const { return settings.memory - used[card]; }

  private:
    static constexpr size_t ALIGNMENT = 256, GRANULE = 1 << 20, SPAN = size_t(1) << 40;

    struct Allocation {
        Range range;
        int owner;
    };

    size_t granule_of(const void* address) const { return (uintptr_t(address) - uintptr_t(base)) / GRANULE; }

    char* base = nullptr;
    std::vector<Allocation> granules;
    std::vector<size_t> used = std::vector<size_t>(settings.cards);
};

inline Memory memory;

}  // namespace standin
