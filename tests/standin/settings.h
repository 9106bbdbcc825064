// The cards that the stand-in poses as. scripts/emulate describes the variables.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace standin {

inline long setting(const char* name, long otherwise) {
    const char* text = getenv(name);
    return text && *text ? atol(text) : otherwise;
}

// The most that a block can ask for, from the programming guide's table of compute capabilities.
inline size_t shared_kilobytes(int sm) {
    switch (sm) {
        case 70: case 72: return 96;
        case 75: return 64;
        case 80: case 87: return 163;
        case 90: case 100: case 103: return 227;
        // 86, 89 and 120.
        default: return sm < 70 ? 48 : 99;
    }
}

// The newest PTX that a driver can compile, as 87 for 8.7. It is that of the toolkit of the same version.
inline int newest_ptx(int driver_version) {
    int major = driver_version / 1000, minor = driver_version % 1000 / 10;
    return major == 12 ? 80 + minor - (minor >= 6) : (major - 4) * 10 + minor;
}

inline const struct {
    int sm = setting("EMULATE_SM", 80);
    size_t max_shared = shared_kilobytes(sm) << 10;
    int cards = setting("EMULATE_CARDS", 1);
    int multiprocessors = setting("EMULATE_MULTIPROCESSORS", 8);
    size_t memory = setting("EMULATE_MEMORY_MB", 16384) << 20;
    int driver_version = setting("EMULATE_DRIVER", 12090);
    bool check = setting("EMULATE_CHECK", 0);
    bool wrong_tensor_cores = setting("EMULATE_WRONG_TENSOR_CORES", 0);
    bool skip_kernels = setting("EMULATE_SKIP_KERNELS", 0);
    FILE* log = getenv("EMULATE_LOG") ? fopen(getenv("EMULATE_LOG"), "ae") : nullptr;
} settings;

// What a block gets without asking.
constexpr size_t DEFAULT_SHARED = 48 << 10;

// It reads as NaN in every floating-point type, and as -1 in every integer.
constexpr char POISON = char(0xff);

inline void log(const char* word, const char* detail = "") {
    if (!settings.log) return;
    fprintf(settings.log, "%s%s%s\n", word, *detail ? " " : "", detail);
    fflush(settings.log);
}

}  // namespace standin
