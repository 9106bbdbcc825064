// The driver's calls that allocate and copy.
#pragma once

#include "api_cards.h"

namespace standin {

inline void require_device_range(const char* start, size_t bytes) {
    require(!bytes || memory.holds(start, bytes, context().card), INVALID_VALUE, "not within a device allocation");
}

inline bool is_pinned(const char* start, size_t bytes) {
    if (!memory.is_ours(start)) return false;
    require(!bytes || memory.holds(start, bytes, HOST), INVALID_VALUE, "not within a pinned allocation");
    return true;
}

inline void release(const char* start, int owner) {
    require(memory.is_start(start, owner), INVALID_VALUE, "not the start of an allocation");
    memory.release(start);
}

// Either end may be freed between the call and the copy.
inline void copy_later(Stream& stream, char* target, int target_owner, const char* source, int source_owner,
                       size_t bytes) {
    stream.push({[=] {
        bool is_live = memory.holds(target, bytes, target_owner) && memory.holds(source, bytes, source_owner);
        require(is_live || !bytes, ILLEGAL_ADDRESS, "memory was freed before a copy that uses it");
        if (is_kept(target_owner)) is_kept(source_owner) ? memcpy(target, source, bytes) : memset(target, 0, bytes);
    }});
}

API cuMemGetInfo_v2(size_t* available, size_t* total) {
    return call(__func__, [&] {
        *available = memory.available(context().card);
        *total = settings.memory;
    });
}

API cuMemAlloc_v2(char** start, size_t bytes) {
    return call(__func__, [&] {
        *start = memory.allocate(bytes, context().card);
    });
}

API cuMemFree_v2(char* start) {
    return call(__func__, [&] {
        synchronise();
        release(start, context().card);
    });
}

API cuMemAllocAsync(char** start, size_t bytes, Stream* handle) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        // It may reuse what the stream is yet to free.
        if (bytes > memory.available(context().card)) stream.end().reach();
        *start = bytes ? memory.allocate(bytes, context().card) : nullptr;
    });
}

API cuMemFreeAsync(char* start, Stream* handle) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        if (start) stream.push({[start, card = context().card] { release(start, card); }});
    });
}

API cuMemHostAlloc(char** start, size_t bytes, unsigned) {
    return call(__func__, [&] {
        context();
        *start = memory.allocate(bytes, HOST);
    });
}

API cuMemFreeHost(char* start) {
    return call(__func__, [&] {
        synchronise();
        release(start, HOST);
    });
}

API cuMemsetD8Async(char* start, unsigned char value, size_t bytes, Stream* stream) {
    return call(__func__, [&] {
        require_device_range(start, bytes);
        stream_of(stream).push({[=, card = context().card] {
            require(!bytes || memory.holds(start, bytes, card), ILLEGAL_ADDRESS, "memory was freed before it was set");
            if (is_kept(card)) memset(start, value, bytes);
        }});
    });
}

// Memory is read when the copy runs. A driver may or may not stage pageable memory before the call
// returns, so the engine must not rely on it.
API cuMemcpyHtoDAsync_v2(char* target, const char* source, size_t bytes, Stream* handle) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        int card = context().card;
        require_device_range(target, bytes);
        log("bytes-in", std::to_string(bytes).c_str());
        require(is_pinned(source, bytes), INVALID_VALUE, "an asynchronous copy from pageable memory");
        copy_later(stream, target, card, source, HOST, bytes);
    });
}

// A copy to pageable memory has ended when the call returns.
API cuMemcpyDtoHAsync_v2(char* target, const char* source, size_t bytes, Stream* handle) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        require_device_range(source, bytes);
        if (is_pinned(target, bytes)) return copy_later(stream, target, HOST, source, context().card, bytes);
        wait_for(stream.end());
        require_device_range(source, bytes);
        memcpy(target, source, bytes);
    });
}

}  // namespace standin
