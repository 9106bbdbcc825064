// Sums across threads and blocks. Each adds in a fixed order, so a run repeats bit for bit.
#pragma once

#include "arrays.cuh"

// Over each aligned run of `lanes` lanes, a power of two. Collective.
DEVICE float sum_lanes(float value, int lanes) {
    for (int mask = lanes / 2; mask > 0; mask /= 2) value += shuffle_xor(value, mask);
    return value;
}

// Over the block's threads whose numbers agree modulo `stride`, a power of two. All threads call it.
template <int WIDTH>
DEVICE Run<WIDTH> sum_strided(Run<WIDTH> run, int stride) {
    __shared__ float shares[WIDTH][BLOCK];
    for (int mask = WARP / 2; mask >= stride; mask /= 2) {
        UNROLLED(lane, WIDTH) run.at[lane] += shuffle_xor(run.at[lane], mask);
    }
    const int step = stride < WARP ? WARP : stride;
    __syncthreads();
    UNROLLED(lane, WIDTH) shares[lane][threadIdx.x] = run.at[lane];
    __syncthreads();
    Run<WIDTH> total = repeated<WIDTH>(0.0f);
#pragma unroll 1
    for (int thread = threadIdx.x % step; thread < BLOCK; thread += step) {
        UNROLLED(lane, WIDTH) total.at[lane] += shares[lane][thread];
    }
    return total;
}

DEVICE float sum_strided(float value, int stride) { return sum_strided(Run<1>{{value}}, stride).at[0]; }

// All threads call it once their parts are written. True in the one block that may then read all parts.
DEVICE bool arrives_last(const Split& split, int sum) {
    __shared__ bool last;
    fence();
    __syncthreads();
    if (threadIdx.x == 0) last = take_ticket(split.tickets + sum, split.count - 1) == uint32_t(split.count - 1);
    __syncthreads();
    fence();
    return last;
}

// Adds `count` quads that lie `stride` quads apart. Several loads are in flight at once.
DEVICE Quad sum_parts(const float* parts, int count, int first, int stride) {
    Quad total = repeated<QUAD>(0.0f);
#pragma unroll 8
    for (int part = 0; part < count; ++part) {
        const float4 four = load_fresh(reinterpret_cast<const float4*>(parts) + first + part * stride);
        total = {{total.at[0] + four.x, total.at[1] + four.y, total.at[2] + four.z, total.at[3] + four.w}};
    }
    return total;
}
