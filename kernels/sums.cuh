// Sums across threads and blocks. Each adds in a fixed order, so a run repeats bit for bit.
#pragma once

#include "arrays.cuh"

// Over each aligned run of `lanes` lanes, a power of two. Collective.
DEVICE float sum_lanes(float value, int lanes) {
    for (int mask = lanes / 2; mask > 0; mask /= 2) value += shuffle_xor(value, mask);
    return value;
}

// Over the block's threads whose numbers agree modulo `stride`, a power of two. All threads call it.
DEVICE float sum_strided(float value, int stride) {
    __shared__ float shares[BLOCK];
    for (int mask = WARP / 2; mask >= stride; mask /= 2) value += shuffle_xor(value, mask);
    const int step = stride < WARP ? WARP : stride;
    __syncthreads();
    shares[threadIdx.x] = value;
    __syncthreads();
    float total = 0.0f;
    for (int thread = threadIdx.x % step; thread < BLOCK; thread += step) total += shares[thread];
    return total;
}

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

// Adds `split.count` quads that lie `stride` quads apart.
DEVICE Quad sum_parts(const Split& split, int first, int stride) {
    Quad total = quad_of(0.0f);
    for (int part = 0; part < split.count; ++part) {
        const float4 four = load_fresh(reinterpret_cast<const float4*>(split.parts) + first + part * stride);
        total = {{total.at[0] + four.x, total.at[1] + four.y, total.at[2] + four.z, total.at[3] + four.w}};
    }
    return total;
}
