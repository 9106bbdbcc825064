// Kernels whose every output depends on a whole row.
#include "sums.cuh"

// One warp for each row.
KERNEL(log_sum_exp, RowParameters, BLOCK, 4) {
    constexpr float LARGEST = 3.4028235e38f;
    const int row = blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP, lane = threadIdx.x % WARP;
    if (row >= p.rows) return;
    // A finite peak keeps ∞ − ∞ out of the exponent.
    float peak = -LARGEST;
    for (int col = lane; col < p.cols; col += WARP) peak = fmaxf(peak, load(p.input, row * p.cols + col));
    for (int mask = WARP / 2; mask > 0; mask /= 2) peak = fmaxf(peak, shuffle_xor(peak, mask));
    peak = fminf(peak, LARGEST);
    float total = 0.0f;
    for (int col = lane; col < p.cols; col += WARP) total += expf(load(p.input, row * p.cols + col) - peak);
    total = sum_lanes(total, WARP);
    if (lane == 0) store(p.output, row, peak + logf(total));
}

// One thread for each element, which counts the rivals that beat it. A tie goes to the lower column.
KERNEL(top_mask, TopMaskParameters, BLOCK, 4) {
    const RowParameters& table = p.table;
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    const int row = index / table.cols, col = index % table.cols;
    if (row >= table.rows) return;
    bool kept = false;
    if (col >= p.first) {
        const float own = load(table.input, index);
        int rank = 0;
        for (int rival = p.first; rival < table.cols; ++rival) {
            const float value = load(table.input, row * table.cols + rival);
            rank += value > own || (value == own && rival < col);
        }
        kept = rank < p.winners;
    }
    store(table.output, index, kept ? 1.0f : 0.0f);
}
