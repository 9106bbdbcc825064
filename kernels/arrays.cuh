// Reads and writes arrays of any type as f32: one element, or a run of four or eight neighbours.
#pragma once

#include "hardware.cuh"
#include "signatures.cuh"

template <int WIDTH>
struct Run {
    float at[WIDTH];
};

using Quad = Run<QUAD>;

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)
#define FOR_QUAD(lane) UNROLLED(lane, QUAD)

DEVICE int smaller(int a, int b) { return a < b ? a : b; }

// Does not overflow near the top of the range, as (count + size - 1) / size would.
DEVICE int runs_of(int size, int count) { return count / size + (count % size != 0); }

DEVICE int divide(int dividend, Divisor by) { return int(uint64_t(uint32_t(dividend)) * by.multiplier >> by.shift); }

template <int WIDTH>
DEVICE Run<WIDTH> repeated(float value) {
    Run<WIDTH> run;
    UNROLLED(lane, WIDTH) run.at[lane] = value;
    return run;
}

DEVICE Array floats(float* data) { return {data, Type::F32}; }

// Cards before Ampere have no bf16, and the host never gives them any.
DEVICE constexpr bool is_offered(Type type) { return ARCHITECTURE >= 80 || type != Type::Bf16; }

DEVICE float widen(Type type, uint32_t bits) {
    return is_offered(Type::Bf16) && type == Type::Bf16 ? float_from_bits(bits << 16) : float_from_f16(uint16_t(bits));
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

// A run of 16-bit numbers, aligned so that it moves in one instruction.
template <int WIDTH>
struct alignas(2 * WIDTH) Pairs {
    uint32_t at[WIDTH / 2];
};

// A whole run, whose index is a multiple of its width.
template <int WIDTH>
DEVICE Run<WIDTH> load_whole(const Array& array, unsigned index) {
    Run<WIDTH> run;
    if (array.type == Type::F32) {
        UNROLLED(quad, WIDTH / QUAD) {
            const float4 four = static_cast<const float4*>(array.data)[index / QUAD + quad];
            float* at = run.at + quad * QUAD;
            at[0] = four.x, at[1] = four.y, at[2] = four.z, at[3] = four.w;
        }
    } else {
        const Pairs<WIDTH> pairs = static_cast<const Pairs<WIDTH>*>(array.data)[index / WIDTH];
        UNROLLED(lane, WIDTH) run.at[lane] = widen(array.type, pairs.at[lane / 2] >> lane % 2 * 16);
    }
    return run;
}

template <int WIDTH>
DEVICE void store_whole(const Array& array, unsigned index, const Run<WIDTH>& run) {
    if (array.type == Type::F32) {
        UNROLLED(quad, WIDTH / QUAD) {
            const float* at = run.at + quad * QUAD;
            static_cast<float4*>(array.data)[index / QUAD + quad] = float4{at[0], at[1], at[2], at[3]};
        }
    } else {
        Pairs<WIDTH> pairs;
        UNROLLED(pair, WIDTH / 2) pairs.at[pair] = narrow(array.type, run.at[2 * pair], run.at[2 * pair + 1]);
        static_cast<Pairs<WIDTH>*>(array.data)[index / WIDTH] = pairs;
    }
}

// Moves runs of `WIDTH` values to and from an array of which `STORAGE` is known at compile time.
// Only `Storage::Any` copes with a run that is unaligned, or cut short after `count` values; the
// host picks another only where rows are whole runs. `NARROW` is the type of a narrow array.
template <Storage STORAGE, int WIDTH, Type NARROW = Type::F32>
struct Access {
    // With the type as a constant, so that the code for other types falls away.
    static DEVICE Array known(const Array& array) {
        return {array.data, STORAGE == Storage::Wide ? Type::F32 : STORAGE == Storage::Narrow ? NARROW : array.type};
    }

    // Arrays start at multiples of 16 bytes, so the index decides alignment.
    static DEVICE bool is_whole(int index, int count) {
        return STORAGE != Storage::Any || (count >= WIDTH && index % WIDTH == 0);
    }

    static DEVICE bool is_present(const Array& array) {
        return STORAGE == Storage::Any ? array.data != nullptr : STORAGE != Storage::Absent;
    }

    // Lanes from `count` on are 0.
    static DEVICE Run<WIDTH> read(const Array& array, int index, int count) {
        if (is_whole(index, count)) return load_whole<WIDTH>(known(array), index);
        Run<WIDTH> run;
        UNROLLED(lane, WIDTH) run.at[lane] = lane < count ? load(array, index + lane) : 0.0f;
        return run;
    }

    static DEVICE Run<WIDTH> read(const Spread& spread, int row, int col, int count) {
        const int own_row = divide(row, spread.run);
        if (STORAGE == Storage::Lone || (STORAGE == Storage::Any && spread.cols == 1)) {
            return repeated<WIDTH>(load(known(spread.values), own_row));
        }
        return read(spread.values, own_row * spread.cols + col, count);
    }

    static DEVICE void write(const Array& array, int index, int count, const Run<WIDTH>& run) {
        if (is_whole(index, count)) return store_whole(known(array), index, run);
        UNROLLED(lane, WIDTH) if (lane < count) store(array, index + lane, run.at[lane]);
    }
};

DEVICE Quad load_quad(const Array& array, int index, int count) {
    return Access<Storage::Any, QUAD>::read(array, index, count);
}

DEVICE void store_quad(const Array& array, int index, int count, const Quad& quad) {
    Access<Storage::Any, QUAD>::write(array, index, count, quad);
}
