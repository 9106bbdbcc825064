// One kernel, with a fault planted in it for each value of `fault` but 0.
struct Parameters {
    float* values;
    int64_t fault;
};

KERNEL(reverse, Parameters, 64, 1) {
    float* shared = reinterpret_cast<float*>(dynamic_shared());
    const int thread = threadIdx.x;
    float value = p.values[thread + (p.fault == 1)];
    if (p.fault == 2) value += reinterpret_cast<const float4*>(p.values + 1)->x;
    if (p.fault != 3 || thread != 5) shared[thread + (p.fault == 4)] = value;
    if (p.fault != 5) __syncthreads();
    p.values[thread - (p.fault == 6)] = shared[63 - thread];
    if (p.fault == 7) shared[thread] = 0;
    load_shared<float>(reinterpret_cast<const char*>(shared + thread * (p.fault == 8 ? 2 : 1) % 64));
}
