// Reads and writes arrays of any type as f32, one element or a quad at a time.
#pragma once

#include "hardware.cuh"
#include "signatures.cuh"

struct Quad {
    float at[QUAD];
};

#define FOR_QUAD(lane) _Pragma("unroll") for (int lane = 0; lane < QUAD; ++lane)

DEVICE int smaller(int a, int b) { return a < b ? a : b; }

// Does not overflow near the top of the range, as (count + size - 1) / size would.
DEVICE int runs_of(int size, int count) { return count / size + (count % size != 0); }

DEVICE Quad quad_of(float value) { return {{value, value, value, value}}; }

DEVICE Array floats(float* data) { return {data, Type::F32}; }

DEVICE float widen(Type type, uint32_t bits) {
    return type == Type::Bf16 ? float_from_bits(bits << 16) : float_from_f16(uint16_t(bits));
}

DEVICE uint32_t narrow([[maybe_unused]] Type type, float first, float second) {
#if ARCHITECTURE >= 80
    if (type == Type::Bf16) return bf16_pair(first, second);
#endif
    return f16_pair(first, second);
}

DEVICE float load(const Array& array, int index) {
    if (array.type == Type::F32) return static_cast<const float*>(array.data)[index];
    return widen(array.type, static_cast<const uint16_t*>(array.data)[index]);
}

DEVICE void store(const Array& array, int index, float value) {
    if (array.type == Type::F32) {
        static_cast<float*>(array.data)[index] = value;
    } else {
        static_cast<uint16_t*>(array.data)[index] = uint16_t(narrow(array.type, value, value));
    }
}

// Lanes from `count` on are 0. Arrays start at multiples of 16 bytes, so the index decides alignment.
DEVICE Quad load_quad(const Array& array, int index, int count) {
    if (count < QUAD || index % QUAD != 0) {
        Quad quad;
        FOR_QUAD(lane) quad.at[lane] = lane < count ? load(array, index + lane) : 0.0f;
        return quad;
    }
    if (array.type == Type::F32) {
        const float4 four = static_cast<const float4*>(array.data)[index / QUAD];
        return {{four.x, four.y, four.z, four.w}};
    }
    const uint2 pairs = static_cast<const uint2*>(array.data)[index / QUAD];
    return {{widen(array.type, pairs.x), widen(array.type, pairs.x >> 16), widen(array.type, pairs.y),
             widen(array.type, pairs.y >> 16)}};
}

DEVICE void store_quad(const Array& array, int index, int count, const Quad& quad) {
    if (count < QUAD || index % QUAD != 0) {
        FOR_QUAD(lane) if (lane < count) store(array, index + lane, quad.at[lane]);
    } else if (array.type == Type::F32) {
        static_cast<float4*>(array.data)[index / QUAD] = float4{quad.at[0], quad.at[1], quad.at[2], quad.at[3]};
    } else {
        static_cast<uint2*>(array.data)[index / QUAD] =
            uint2{narrow(array.type, quad.at[0], quad.at[1]), narrow(array.type, quad.at[2], quad.at[3])};
    }
}

DEVICE Quad load_spread(const Spread& spread, int row, int col, int count) {
    const int own_row = spread.run == 1 ? row : row / spread.run;
    if (spread.cols == 1) return quad_of(load(spread.values, own_row));
    return load_quad(spread.values, own_row * spread.cols + col, count);
}
