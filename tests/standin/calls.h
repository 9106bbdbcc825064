// What every driver call does first and last.
#pragma once

#include <map>
#include <mutex>

#include "streams.h"

namespace standin {

inline std::mutex one_call_at_a_time;
// Empty before cuInit.
inline std::deque<Context> contexts;
inline thread_local Context* current;
inline thread_local std::map<Result, std::string> last_reasons;

inline Context& context_of(int card) {
    require(!contexts.empty(), NOT_INITIALIZED, "cuInit has not been called");
    require(card >= 0 && card < settings.cards, INVALID_DEVICE, "invalid device ordinal");
    return contexts[card];
}

inline Context& context() {
    require(current && current->references, INVALID_CONTEXT, "this thread has no current context");
    throw_fault(*current);
    return *current;
}

template <class Handle>
Handle& owned(Handle* handle) {
    require(handle && handle->context == &context(), INVALID_HANDLE, "the handle is not the current context's");
    return *handle;
}

inline Stream& stream_of(Stream* handle) {
    Stream& stream = handle ? owned(handle) : context().streams.front();
    require(!stream.is_destroyed, INVALID_HANDLE, "the stream has been destroyed");
    return stream;
}

// Whether a correct program can meet the error. Others are printed, as a destructor may drop them.
inline bool is_expected(const Error& error) {
    Result expected[] = {OUT_OF_MEMORY, NO_DEVICE, INVALID_DEVICE, NO_BINARY_FOR_GPU, UNSUPPORTED_PTX_VERSION, NOT_READY};
    bool is_printed_fault = current && error.code == current->fault.code;
    return is_printed_fault || std::count(std::begin(expected), std::end(expected), error.code);
}

// `body` throws an Error to fail.
inline Result call(const char* name, const Work& body) {
    std::lock_guard lock(one_call_at_a_time);
    log(name);
    try {
        body();
        return SUCCESS;
    } catch (const Error& error) {
        if (!is_expected(error)) fprintf(stderr, "stand-in: %s: %s\n", name, error.reason.c_str());
        last_reasons[error.code] = error.reason;
        return error.code;
    }
}

}  // namespace standin

#define API extern "C" EXPORTED Result
