// Sums of products, element by element, and their reductions.
#include "functions.cuh"
#include "sums.cuh"

// The quad that starts at (row, col) of the domain, with zeros beyond the row's end.
DEVICE Quad sum_terms(const MapParameters& p, int row, int col) {
    const int count = p.cols - col;
    Quad total = quad_of(0.0f);
#pragma unroll 1
    for (int t = 0; t < p.count; ++t) {
        const Term& term = p.terms[t];
        Quad product = quad_of(term.coefficient);
#pragma unroll 1
        for (int f = 0; f < term.count; ++f) {
            const Factor& factor = term.factors[f];
            const Quad value = apply(factor.function, load_spread(factor.input, row, col, count));
            FOR_QUAD(lane) product.at[lane] *= value.at[lane];
        }
        FOR_QUAD(lane) total.at[lane] += lane < count ? product.at[lane] : 0.0f;
    }
    return total;
}

// One thread for each quad.
KERNEL(map, MapParameters, BLOCK, 4) {
    const int quads = runs_of(QUAD, p.cols);
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    const int row = index / quads, col = index % quads * QUAD;
    if (row < p.rows) store_quad(p.output.values, row * p.cols + col, p.cols - col, sum_terms(p, row, col));
}

// To one column. A team is a whole block, or a run of lanes; blockIdx.y splits a block's long sum.
KERNEL(sum_across, MapParameters, BLOCK, 4) {
    const int quads = runs_of(QUAD, p.cols);
    const unsigned items = p.output.run * quads;
    const int outputs = p.rows / p.output.run;
    const int output = blockIdx.x * (BLOCK / p.team) + threadIdx.x / p.team;
    const int member = threadIdx.x % p.team;
    float total = 0.0f;
    if (output < outputs) {
        for (unsigned item = blockIdx.y * p.team + member; item < items; item += gridDim.y * p.team) {
            const Quad quad = sum_terms(p, output * p.output.run + item / quads, item % quads * QUAD);
            total += (quad.at[0] + quad.at[1]) + (quad.at[2] + quad.at[3]);
        }
    }
    total = p.team == BLOCK ? sum_strided(total, 1) : sum_lanes(total, p.team);
    if (p.split.count > 1) {
        const int first = output * p.split.count;
        if (member == 0) store_quad(floats(p.split.parts), (first + blockIdx.y) * QUAD, QUAD, quad_of(total));
        if (!arrives_last(p.split, output)) return;
        if (member == 0) total = sum_parts(p.split, first, 1).at[0];
    }
    if (output < outputs && member == 0) store(p.output.values, output, total);
}

// Down each run of rows. Neighbouring threads take neighbouring quads, and a team takes a column of them.
KERNEL(sum_down, MapParameters, BLOCK, 4) {
    const int quads = runs_of(QUAD, p.cols);
    const int width = BLOCK / p.team;
    const int place = threadIdx.x % width, member = threadIdx.x / width;
    const unsigned index = blockIdx.x * width + place;
    const int output = index / quads, col = index % quads * QUAD;
    const bool inside = output < p.rows / p.output.run;
    Quad total = quad_of(0.0f);
    if (inside) {
        for (int row = blockIdx.y * p.team + member; row < p.output.run; row += gridDim.y * p.team) {
            const Quad quad = sum_terms(p, output * p.output.run + row, col);
            FOR_QUAD(lane) total.at[lane] += quad.at[lane];
        }
    }
    if (p.team > 1) {
        FOR_QUAD(lane) total.at[lane] = sum_strided(total.at[lane], width);
    }
    if (p.split.count > 1) {
        const int first = blockIdx.x * p.split.count * width + place;
        if (member == 0) store_quad(floats(p.split.parts), (first + blockIdx.y * width) * QUAD, QUAD, total);
        if (!arrives_last(p.split, blockIdx.x)) return;
        if (member == 0) total = sum_parts(p.split, first, width);
    }
    if (inside && member == 0) store_quad(p.output.values, output * p.cols + col, p.cols - col, total);
}
