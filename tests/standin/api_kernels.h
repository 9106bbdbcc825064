// The driver's calls that load and launch kernels. A fatbin must hold code for the card, but what
// runs is the same source as g++ compiled it, which scripts/emulate puts on the library path.
#pragma once

#include <dlfcn.h>

#include "calls.h"
#include "grid.h"

namespace standin {

struct Function {
    Context* context;
    std::string name;
    const Kernel* kernel;
    size_t max_dynamic_shared = DEFAULT_SHARED;
    bool has_opted_in = false;
};

struct Module {
    Context* context;
    void* library;
    std::map<std::string, Function> functions;
};

template <class Number>
Number read_at(const char* bytes, size_t offset) {
    Number number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

// Machine code runs on later cards of its major version. PTX runs on every later card, if the driver
// knows its version of the language.
inline void require_code_for_card(const char* fatbin) {
    constexpr uint16_t PTX = 1;
    require(read_at<uint32_t>(fatbin, 0) == 0xba55ed50, INVALID_IMAGE, "not a fatbin");
    const char* entry = fatbin + read_at<uint16_t>(fatbin, 6);
    const char* end = entry + read_at<uint64_t>(fatbin, 8);
    int ptx_version = 0;
    for (; entry < end; entry += read_at<uint32_t>(entry, 4) + read_at<uint64_t>(entry, 8)) {
        int sm = read_at<uint32_t>(entry, 28);
        if (sm > settings.sm) continue;
        if (read_at<uint16_t>(entry, 0) == PTX) {
            ptx_version = read_at<uint16_t>(entry, 26) * 10 + read_at<uint16_t>(entry, 24);
        } else if (sm / 10 == settings.sm / 10) {
            return;
        }
    }
    require(ptx_version, NO_BINARY_FOR_GPU, "no kernel image is available for the device");
    require(ptx_version <= newest_ptx(settings.driver_version), UNSUPPORTED_PTX_VERSION,
            "the provided PTX was compiled with an unsupported toolchain");
}

API cuModuleLoadData(Module** loaded, const char* image) {
    return call(__func__, [&] {
        require_code_for_card(image);
        void* library = dlopen("libstandin_kernels.so", RTLD_NOW);
        if (!library) throw Error{INVALID_IMAGE, dlerror()};
        *loaded = new Module{&context(), library};
    });
}

API cuModuleUnload(Module* module) {
    return call(__func__, [&] { delete module; });
}

API cuModuleGetFunction(Function** found, Module* module, const char* name) {
    return call(__func__, [&] {
        auto kernel = static_cast<const Kernel*>(dlsym(module->library, ("standin_" + std::string(name)).c_str()));
        if (!kernel) throw Error{NOT_FOUND, "there is no kernel named " + std::string(name)};
        *found = &module->functions.try_emplace(name, Function{module->context, name, kernel}).first->second;
    });
}

API cuFuncSetAttribute(Function* function, int attribute, int value) {
    enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8, PREFERRED_SHARED_MEMORY_CARVEOUT = 9 };
    return call(__func__, [&] {
        if (attribute == PREFERRED_SHARED_MEMORY_CARVEOUT) {
            return require(value >= -1 && value <= 100, INVALID_VALUE, "the carve-out is a percentage");
        }
        require(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES, INVALID_VALUE, "the attribute cannot be set");
        require(size_t(value) <= settings.max_shared, INVALID_VALUE, "the card has less shared memory");
        function->max_dynamic_shared = value;
        function->has_opted_in = true;
    });
}

inline Launch checked_launch(Function* handle, Index grid, Index threads, unsigned shared, char** arguments, void** extra) {
    const Function& function = owned(handle);
    const Kernel* kernel = function.kernel;
    log("kernel", function.name.c_str());
    require(volume(grid) && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535, INVALID_VALUE,
            "the grid is empty or too large");
    require(volume(threads) && volume(threads) <= MAX_THREADS && threads.z <= 64, INVALID_VALUE,
            "the block is empty or too large");
    require(volume(threads) <= kernel->max_threads, INVALID_VALUE, "the block exceeds the launch bounds");
    require(shared <= function.max_dynamic_shared, INVALID_VALUE, "more shared memory than was opted into");
    require(kernel->parameter_bytes <= 4096, INVALID_VALUE, "the parameters exceed 4 KB");
    require(arguments && !extra, NOT_SUPPORTED, "the stand-in takes one argument, by pointer");
    return {function.name, kernel, context().card, grid, threads, shared,
            function.has_opted_in ? settings.max_shared : DEFAULT_SHARED,
            {arguments[0], arguments[0] + kernel->parameter_bytes}};
}

API cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared, Stream* stream, char** arguments,
                   void** extra) {
    return call(__func__, [&] {
        Index grid{grid_x, grid_y, grid_z}, threads{threads_x, threads_y, threads_z};
        Launch launch = checked_launch(function, grid, threads, shared, arguments, extra);
        stream_of(stream).push({[launch] { run(launch); }});
    });
}

}  // namespace standin
