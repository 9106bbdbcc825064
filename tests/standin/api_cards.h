// The driver's calls for errors, cards and contexts.
#pragma once

#include "calls.h"
#include "memory.h"

namespace standin {

API cuGetErrorName(Result code, const char** name) {
#define NAME_OF(error, number) if (code == error) *name = "CUDA_ERROR_" #error;
    *name = code == SUCCESS ? "CUDA_SUCCESS" : nullptr;
    FOR_EACH_ERROR(NAME_OF)
    return *name ? SUCCESS : INVALID_VALUE;
}

API cuGetErrorString(Result code, const char** text) {
    *text = last_reasons[code].c_str();
    return SUCCESS;
}

API cuDriverGetVersion(int* version) {
    return call(__func__, [&] { *version = settings.driver_version; });
}

API cuInit(unsigned flags) {
    return call(__func__, [&] {
        require(flags == 0, INVALID_VALUE, "the flags must be 0");
        require(settings.cards > 0, NO_DEVICE, "no CUDA-capable device is detected");
        for (int card = contexts.size(); card < settings.cards; card++) {
            Context& created = contexts.emplace_back(Context{card});
            created.streams.push_back({&created});
        }
    });
}

API cuDeviceGetCount(int* count) {
    return call(__func__, [&] {
        context_of(0);
        *count = settings.cards;
    });
}

API cuDeviceGet(int* card, int ordinal) {
    return call(__func__, [&] { *card = context_of(ordinal).card; });
}

API cuDeviceGetName(char* name, int length, int card) {
    return call(__func__, [&] { snprintf(name, length, "CPU stand-in %d", context_of(card).card); });
}

API cuDeviceTotalMem_v2(size_t* bytes, int card) {
    return call(__func__, [&] {
        context_of(card);
        *bytes = settings.memory;
    });
}

API cuDeviceGetAttribute(int* value, int attribute, int card) {
    enum {
        MULTIPROCESSOR_COUNT = 16,
        COMPUTE_CAPABILITY_MAJOR = 75,
        COMPUTE_CAPABILITY_MINOR = 76,
        MEMORY_POOLS_SUPPORTED = 115,
    };
    return call(__func__, [&] {
        context_of(card);
        switch (attribute) {
            case MULTIPROCESSOR_COUNT: *value = settings.multiprocessors; break;
            case COMPUTE_CAPABILITY_MAJOR: *value = settings.sm / 10; break;
            case COMPUTE_CAPABILITY_MINOR: *value = settings.sm % 10; break;
            // cudarc allocates in two ways, and so both are tested.
            case MEMORY_POOLS_SUPPORTED: *value = settings.sm >= 80; break;
            default: throw Error{NOT_SUPPORTED, "the stand-in lacks attribute " + std::to_string(attribute)};
        }
    });
}

API cuDevicePrimaryCtxRetain(Context** retained, int card) {
    return call(__func__, [&] {
        *retained = &context_of(card);
        (*retained)->references++;
    });
}

API cuDevicePrimaryCtxRelease_v2(int card) {
    return call(__func__, [&] {
        Context& released = context_of(card);
        require(released.references > 0, INVALID_CONTEXT, "the context is not retained");
        if (--released.references) return;
        released.finish();
        released.fault = {};
        memory.release_all(card);
    });
}

API cuCtxGetCurrent(Context** found) {
    *found = current;
    return SUCCESS;
}

API cuCtxSetCurrent(Context* chosen) {
    current = chosen;
    return SUCCESS;
}

// Waits for the whole card.
inline void synchronise() {
    log("wait");
    context().finish();
    throw_fault(*current);
}

API cuCtxSynchronize() { return call(__func__, synchronise); }

}  // namespace standin
