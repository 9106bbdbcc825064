// Fetches a 16-bit operand and multiplies it on the way by a factor, which has one row for each group
// of the operand's stored rows. That saves writing the scaled operand to memory and reading it back.
//
// The chunks pass through registers on every card, so the pipeline has two stages. A thread takes
// every other row of one run of eight. Those are all in one group, and so its four chunks share one
// chunk of the factor.
#pragma once

#include "gemm_tiles.cuh"

template <class Engine, int EXTENT, bool ALONG_K>
struct ScaledFetcher {
    static constexpr bool K_ALONG_ROWS = ALONG_K, IS_ASYNC = false;
    using Layout = Staged<Engine, EXTENT, ALONG_K>;
    static constexpr int CHUNKS = SCALED_ROWS / 2;
    static_assert(CHUNKS * GEMM_THREADS * CHUNK_BYTES == EXTENT * STAGE_BYTES);

    const Operand& operand;
    // The first stored row, and the chunk in it, of this thread's part of the next stage.
    int row, chunk, slot;
    uint4 in_flight[CHUNKS], factor;

    static DEVICE int own_row() { return threadIdx.x / Layout::ROW_CHUNKS / 2 * SCALED_ROWS + threadIdx.x / Layout::ROW_CHUNKS % 2; }
    static DEVICE int own_chunk() { return threadIdx.x % Layout::ROW_CHUNKS; }

    // A thread beyond the matrix's edge reads what one inside it reads.
    DEVICE ScaledFetcher(const Operand& given, const Share& share, int first, int extent, int, int place)
        : operand(given), slot(place + Layout::offset(own_row(), own_chunk())) {
        row = ALONG_K ? smaller(first + own_row(), extent - SCALED_ROWS + own_row() % 2) : share.first_k + own_row();
        chunk = ALONG_K ? share.first_k / Layout::PER_CHUNK + own_chunk()
                        : smaller(first / Layout::PER_CHUNK + own_chunk(), operand.chunks - 1);
    }

    DEVICE void move_on(int stages) {
        if (ALONG_K) chunk += stages * Layout::ROW_CHUNKS;
        else row += stages * Layout::DEPTH;
    }

    // After the last stage it reads that one again, which costs less than a test would.
    DEVICE void fetch(int, bool, bool more) {
        const uint32_t first = row * operand.chunks + chunk;
        UNROLLED(i, CHUNKS) in_flight[i] = load_early(static_cast<const uint4*>(operand.even_rows[i]) + first);
        // A group has several rows, so the divisor's shift passes the whole low word of the product.
        const uint32_t group = uint32_t(uint64_t(uint32_t(row)) * operand.group.multiplier >> 32) >> (operand.group.shift - 32);
        factor = load_early(static_cast<const uint4*>(operand.factor) + (group * operand.chunks + chunk));
        move_on(more);
    }

    // Fetches the stage that is `ahead` stages on, of which only `depth` steps exist.
    DEVICE void fetch_ragged(int ahead, int depth) {
        const int own_step = ALONG_K ? own_chunk() * Layout::PER_CHUNK : own_row();
        UNROLLED(i, CHUNKS) in_flight[i] = factor = uint4{0, 0, 0, 0};
        move_on(ahead);
        if (own_step < depth) fetch(0, true, false);
        move_on(-ahead);
        // With no whole stage, the loop's one needless fetch must still stay inside the matrix.
        if (ahead == 0) row = chunk = 0;
    }

    DEVICE void land(int stage) {
        UNROLLED(i, CHUNKS) {
            const auto times = [](uint32_t a, uint32_t b) { return multiply_pairs<Engine::BF16>(a, b); };
            const uint4 own = in_flight[i];
            // A twist is an XOR of the row's bits, so that of a sum of disjoint bits is an XOR too.
            store_shared(dynamic_shared() + stage + (slot ^ Layout::offset(2 * i, 0)),
                         uint4{times(own.x, factor.x), times(own.y, factor.y), times(own.z, factor.z), times(own.w, factor.w)});
        }
    }
};
