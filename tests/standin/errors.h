// CUDA's error codes, and the two ways in which the stand-in comes to return one.
#pragma once

#include <setjmp.h>

#include <cstdarg>
#include <cstdio>
#include <string>

#include "interface.h"

namespace standin {

#define FOR_EACH_ERROR(X)                                                                              \
    X(INVALID_VALUE, 1) X(OUT_OF_MEMORY, 2) X(NOT_INITIALIZED, 3) X(NO_DEVICE, 100)                    \
    X(INVALID_DEVICE, 101) X(INVALID_IMAGE, 200) X(INVALID_CONTEXT, 201) X(NO_BINARY_FOR_GPU, 209)     \
    X(UNSUPPORTED_PTX_VERSION, 222) X(INVALID_HANDLE, 400) X(NOT_FOUND, 500) X(NOT_READY, 600)         \
    X(ILLEGAL_ADDRESS, 700) X(MISALIGNED_ADDRESS, 716) X(LAUNCH_FAILED, 719) X(NOT_SUPPORTED, 801)

#define ENUMERATOR(name, code) name = code,
enum Result : int { SUCCESS = 0, FOR_EACH_ERROR(ENUMERATOR) };

// Thrown by a call that the real driver would refuse.
struct Error {
    Result code = SUCCESS;
    std::string reason;
};

inline void require(bool condition, Result code, const char* reason) {
    if (!condition) throw Error{code, reason};
}

// An exception cannot leave a fiber, so a kernel's fault is a jump to where its launch began.
inline struct {
    sigjmp_buf launch;
    Result code;
    char reason[256];
} last_fault;

[[noreturn]] __attribute__((format(printf, 2, 3))) inline void fault(Result code, const char* format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(last_fault.reason, sizeof last_fault.reason, format, values);
    va_end(values);
    last_fault.code = code;
    siglongjmp(last_fault.launch, 1);
}

inline void require_alignment(const void* address, size_t bytes, const char* what) {
    if (uintptr_t(address) % bytes) fault(MISALIGNED_ADDRESS, "misaligned %s", what);
}

}  // namespace standin
