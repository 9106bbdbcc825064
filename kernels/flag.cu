// Raises a flag if an input holds a NaN or an infinity.
#include "hardware.cuh"
#include "signatures.cuh"

KERNEL(flag_non_finite, FlagParameters, BLOCK, 1) {
    const Flagged& input = p.inputs[blockIdx.y];
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < input.elements; i += gridDim.x * BLOCK) {
        if (!(fabsf(static_cast<const float*>(input.values.data)[i]) < INFINITY)) *p.flag = 1.0f;
    }
}
