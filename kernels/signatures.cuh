// The kernels and their parameters, declared once. build.rs reads this file to write the Rust side,
// so it holds only these forms, one declaration to a line: constants, enums, structs and the list.
#pragma once

#include <stdint.h>

constexpr int MAX_TENSORS = 40;
constexpr int BLOCK = 256;

enum class Type : int32_t {
    F32,
    Bf16,
    F16,
};

// An absent array has no data.
struct Array {
    void* data;
    Type type;
};

struct Flagged {
    Array values;
    int32_t elements;
};

struct FlagParameters {
    Flagged inputs[MAX_TENSORS];
    float* flag;
};

#define FOR_EACH_KERNEL(X) \
    X(flag_non_finite, FlagParameters)
