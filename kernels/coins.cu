// Random draws, by Philox4x32-10: src/graph/op.rs defines them. blockIdx.y picks the key, and a
// thread turns one counter into the four values of its quad.
#include "arrays.cuh"

KERNEL(coins, CoinParameters, BLOCK, 4) {
    constexpr int ROUNDS = 10, BITS = 24;
    const unsigned counter = blockIdx.x * BLOCK + threadIdx.x;
    if (counter >= unsigned(runs_of(QUAD, p.each))) return;
    const float* given = p.keys + 3 * blockIdx.y;
    uint32_t key[2] = {uint32_t(given[0]), uint32_t(given[1])}, words[QUAD] = {counter, 0, 0, 0};
    UNROLLED(round, ROUNDS) {
        const uint64_t a = uint64_t(0xD2511F53u) * words[0], b = uint64_t(0xCD9E8D57u) * words[2];
        words[0] = uint32_t(b >> 32) ^ words[1] ^ key[0], words[1] = uint32_t(b);
        words[2] = uint32_t(a >> 32) ^ words[3] ^ key[1], words[3] = uint32_t(a);
        key[0] += 0x9E3779B9u, key[1] += 0xBB67AE85u;
    }
    Quad quad;
    FOR_QUAD(lane) quad.at[lane] = float(words[lane] >> (32 - BITS)) < given[2] * float(1 << BITS) ? 1.0f : 0.0f;
    const int first = counter * QUAD;
    store_quad(p.output, blockIdx.y * p.each + first, p.each - first, quad);
}
