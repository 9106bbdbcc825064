// Kernels that treat many tensors in one launch, with one thread for each quad.
// blockIdx.y picks the member of a stack of models.
#include "update.cuh"

struct Assignment {
    int tensor, index, count;
};

DEVICE Assignment find_assignment(const Tensor* tensors) {
    int tensor = 0, first_block = 0;
    while (int(blockIdx.x) >= tensors[tensor].end_block) first_block = tensors[tensor++].end_block;
    const int index = ((blockIdx.x - first_block) * BLOCK + threadIdx.x) * QUAD;
    const int elements = tensors[tensor].elements;
    return {tensor, int(blockIdx.y) * elements + index, elements - index};
}

KERNEL(update, UpdateParameters, BLOCK, 4) {
    const Assignment own = find_assignment(p.inputs);
    if (own.count <= 0) return;
    if (is_blocked(p.updates[own.tensor], blockIdx.y)) return;
    const Update update = p.updates[own.tensor];
    const Quad value = load_quad(p.inputs[own.tensor].values, own.index, own.count);
    UpdatedQuad<Storage::Any, Storage::Any> quad;
    quad.read(update, update.rule, own.index, own.count);
    quad.change(update, update.rule, read_rates(update, update.rule, blockIdx.y), value);
    quad.write(update, update.rule, own.index, own.count);
}

KERNEL(flag_non_finite, FlagParameters, BLOCK, 4) {
    const Assignment own = find_assignment(p.inputs);
    if (own.count <= 0) return;
    const Quad quad = load_quad(p.inputs[own.tensor].values, own.index, own.count);
    FOR_QUAD(lane) if (!(fabsf(quad.at[lane]) < INFINITY)) p.flag[blockIdx.y] = 1.0f;
}
