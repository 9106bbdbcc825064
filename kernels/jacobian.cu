// The batched Jacobian of the concepts: J[b, d, h] = slopes[b, d] · weights[d, h].
#include "arrays.cuh"

// A thread holds one quad of weights and writes it for many rows, so the kernel is bound by its stores.
KERNEL(jacobian, JacobianParameters, BLOCK, 4) {
    const int quads = runs_of(QUAD, p.width);
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    const int unit = index / quads, col = index % quads * QUAD;
    if (unit >= p.concepts) return;
    const Quad weights = load_quad(p.weights, unit * p.width + col, p.width - col);
    for (int row = blockIdx.y; row < p.rows; row += gridDim.y) {
        const float slope = load(p.slopes, row * p.concepts + unit);
        Quad scaled;
        FOR_QUAD(lane) scaled.at[lane] = slope * weights.at[lane];
        store_quad(p.output, (row * p.concepts + unit) * p.width + col, p.width - col, scaled);
    }
}
