// BatchNorm, Mish and their slope in one pass, and the gradient of both outputs in another.
// A block takes NORM_COLUMNS columns: one 32-byte sector of each row, and many blocks for a narrow layer.
// blockIdx.y picks the batch, where a stack of models has one for each.
#include "functions.cuh"
#include "sums.cuh"

// What a thread knows of its column. Beyond the last column it has no rows, and only joins the sums.
struct Column {
    // Where its first row is in the input, and where it is in the gain and the statistics.
    int top, place, rows;
    float mean, variance, inverse_deviation, scale, shift;
};

#define FOR_OWN_ROWS(index, column, norm)                                                  \
    for (int row = threadIdx.x / NORM_COLUMNS, index; row < column.rows && (index = row * norm.cols + column.top, true); \
         row += BLOCK / NORM_COLUMNS)

DEVICE Column measure_column(const Norm& norm) {
    Column column = {};
    const int col = blockIdx.x * NORM_COLUMNS + threadIdx.x % NORM_COLUMNS;
    column.top = blockIdx.y * norm.rows * norm.cols + col;
    column.place = blockIdx.y * norm.cols + col;
    column.rows = col < norm.cols ? norm.rows : 0;
    float total = 0.0f, squares = 0.0f;
    FOR_OWN_ROWS(index, column, norm) total += load(norm.input, index);
    column.mean = sum_strided(total, NORM_COLUMNS) / norm.rows;
    FOR_OWN_ROWS(index, column, norm) {
        const float centred = load(norm.input, index) - column.mean;
        squares += centred * centred;
    }
    column.variance = sum_strided(squares, NORM_COLUMNS) / norm.rows;
    column.inverse_deviation = 1.0f / sqrtf(column.variance + NORM_EPSILON);
    if (column.rows > 0) {
        column.scale = load(norm.gain, column.place) * column.inverse_deviation;
        column.shift = load(norm.shift, column.place);
    }
    return column;
}

DEVICE bool speaks_for(const Column& column) { return column.rows > 0 && threadIdx.x < NORM_COLUMNS; }

KERNEL(norm_mish, NormMishParameters, BLOCK, 4) {
    const Column column = measure_column(p.norm);
    FOR_OWN_ROWS(index, column, p.norm) {
        const Mish at = mish((load(p.norm.input, index) - column.mean) * column.scale + column.shift);
        store(p.activation, index, at.value);
        store(p.slope, index, at.slope * column.scale);
    }
    if (speaks_for(column)) {
        store(p.mean, column.place, column.mean);
        store(p.variance, column.place, column.variance);
    }
}

struct Sensitivity {
    float centred, d_normalised, d_scale;
};

DEVICE Sensitivity sensitivity(const NormMishGradientParameters& p, const Column& column, int index) {
    const float centred = load(p.norm.input, index) - column.mean;
    const Mish at = mish(centred * column.scale + column.shift);
    const float d_slope = load(p.d_slope, index);
    const float d_normalised = load(p.d_activation, index) * at.slope + d_slope * at.curve * column.scale;
    return {centred, d_normalised, d_normalised * centred + d_slope * at.slope};
}

KERNEL(norm_mish_gradient, NormMishGradientParameters, BLOCK, 4) {
    const Column column = measure_column(p.norm);
    float d_shift = 0.0f, d_scale = 0.0f;
    FOR_OWN_ROWS(index, column, p.norm) {
        const Sensitivity own = sensitivity(p, column, index);
        d_shift += own.d_normalised;
        d_scale += own.d_scale;
    }
    d_shift = sum_strided(d_shift, NORM_COLUMNS);
    const float d_gain = sum_strided(d_scale, NORM_COLUMNS) * column.inverse_deviation;
    FOR_OWN_ROWS(index, column, p.norm) {
        const Sensitivity own = sensitivity(p, column, index);
        const float through_statistics = (d_shift + d_gain * own.centred * column.inverse_deviation) / p.norm.rows;
        store(p.d_input, index, column.scale * (own.d_normalised - through_statistics));
    }
    if (speaks_for(column)) {
        store(p.d_gain, column.place, d_gain);
        store(p.d_shift, column.place, d_shift);
    }
}
