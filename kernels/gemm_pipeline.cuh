// A product's main loop: operands travel from global to shared memory a few stages ahead of the
// engine that multiplies them.
//
// The loop computes no addresses and tests no edges. A thread works out once where its chunks are.
// Rows beyond the matrix's edge read the last row again, which only spoils sums that are never
// stored. The one stage that k may leave ragged goes first, before the loop.
#pragma once

#include "gemm_tiles.cuh"

// This thread's chunks of one operand, stage after stage.
template <class Engine, int EXTENT, bool ALONG_K>
struct Fetcher {
    static constexpr bool K_ALONG_ROWS = ALONG_K, IS_ASYNC = ARCHITECTURE >= 80;
    using Layout = Staged<Engine, EXTENT, ALONG_K>;
    static constexpr int CHUNKS = EXTENT * STAGE_BYTES / CHUNK_BYTES / GEMM_THREADS;
    static constexpr int ROWS_APART = GEMM_THREADS / Layout::ROW_CHUNKS;

    // The start of the next stage to fetch, the chunks from there to the one after, and to this thread's own.
    const uint4* corner;
    uint32_t stride, offsets[CHUNKS];
    int slot;

    static DEVICE int own_row(int i) { return threadIdx.x / Layout::ROW_CHUNKS + i * ROWS_APART; }
    static DEVICE int own_chunk() { return threadIdx.x % Layout::ROW_CHUNKS; }

    // The tile starts at row or column `first` of `extent`, and its part of a stage `place` bytes in.
    DEVICE Fetcher(const Operand& operand, const Share& share, int first, int extent, int k, int place) {
        const int chunks = operand.chunks;
        corner = static_cast<const uint4*>(operand.data) +
                 (ALONG_K ? share.matrix * extent * chunks + share.first_k / Layout::PER_CHUNK
                          : (share.matrix * k + share.first_k) * chunks);
        stride = ALONG_K ? Layout::ROW_CHUNKS : Layout::DEPTH * chunks;
        UNROLLED(i, CHUNKS) {
            offsets[i] = ALONG_K ? smaller(first + own_row(i), extent - 1) * chunks + own_chunk()
                                 : own_row(i) * chunks + smaller(first / Layout::PER_CHUNK + own_chunk(), chunks - 1);
        }
        slot = place + Layout::offset(own_row(0), own_chunk());
    }

    DEVICE char* target(int stage, int i) const { return dynamic_shared() + stage + slot + i * GEMM_THREADS * CHUNK_BYTES; }

    // Whether chunk `i` starts within the first `depth` steps of its stage.
    static DEVICE bool is_within(int i, int depth) { return (ALONG_K ? own_chunk() * Layout::PER_CHUNK : own_row(i)) < depth; }

#if ARCHITECTURE >= 80
    // Fetches the stage that is `ahead` stages on, of which only `depth` steps exist.
    DEVICE void fetch_ragged(int ahead, int depth) {
        UNROLLED(i, CHUNKS) {
            const bool wanted = is_within(i, depth);
            copy_async(target(0, i), corner + (wanted ? ahead * stride + offsets[i] : 0), wanted);
        }
    }

    // Fetches the next stage into the buffer at `stage`, if `wanted`. `more` says that another follows.
    DEVICE void fetch(int stage, bool wanted, bool more) {
        UNROLLED(i, CHUNKS) copy_async(target(stage, i), corner + offsets[i], wanted);
        corner += more ? stride : 0;
    }

    DEVICE void land(int) {}
#else
    uint4 in_flight[CHUNKS];

    DEVICE void fetch_ragged(int ahead, int depth) {
        UNROLLED(i, CHUNKS) in_flight[i] = is_within(i, depth) ? corner[ahead * stride + offsets[i]] : uint4{0, 0, 0, 0};
        // With no whole stage, the loop's one needless fetch must still stay inside the matrix.
        UNROLLED(i, CHUNKS) offsets[i] = ahead == 0 ? 0 : offsets[i];
    }

    // After the last stage it reads that one again, which costs less than a test would.
    DEVICE void fetch(int, bool, bool more) {
        UNROLLED(i, CHUNKS) in_flight[i] = load_early(corner + offsets[i]);
        corner += more ? stride : 0;
    }

    DEVICE void land(int stage) {
        UNROLLED(i, CHUNKS) store_shared(target(stage, i), in_flight[i]);
    }
#endif
};

// The ring of stages. Offsets in it are bytes from the start of shared memory.
template <class Engine, class T, class Left, class Right>
struct Pipeline {
    static constexpr int DEPTH = STAGE_BYTES / Engine::ELEMENT_BYTES;

    Left left;
    Right right;
    int unfetched, reading = 0, filling = (T::STAGES - 1) * T::BYTES;

    // Returns with the first stage ready to read, and the next ones on their way.
    DEVICE Pipeline(const GemmParameters& p, const Share& share)
        : left(p.left, share, share.row, p.m, p.k, 0),
          right(p.right, share, share.col, p.n, p.k, T::LEFT_BYTES),
          unfetched(runs_of(DEPTH, share.end_k - share.first_k) - 1) {
        const int last_depth = share.end_k - share.first_k - unfetched * DEPTH;
        left.fetch_ragged(unfetched, last_depth);
        right.fetch_ragged(unfetched, last_depth);
        commit();
        UNROLLED(stage, T::STAGES - 2) fetch((stage + 1) * T::BYTES);
        land(0);
    }

    static DEVICE void commit() {
#if ARCHITECTURE >= 80
        if (Right::IS_ASYNC) commit_copies();
#endif
    }

    DEVICE void fetch(int stage) {
        left.fetch(stage, unfetched > 0, unfetched > 1);
        right.fetch(stage, unfetched > 0, unfetched > 1);
        commit();
        --unfetched;
    }

    // After it the oldest stage in flight is whole, and no warp still reads the one before.
    DEVICE void land(int stage) {
        left.land(stage);
        right.land(stage);
#if ARCHITECTURE >= 80
        if (Right::IS_ASYNC) wait_for_copies<T::STAGES - 2>();
#endif
        __syncthreads();
    }

    // Each turn of the loop fetches once, so the count goes on below zero while the last stages are read.
    DEVICE bool has_more() const { return unfetched > 1 - T::STAGES; }

    DEVICE void fetch_next() { fetch(filling); }

    DEVICE void advance() {
        land(filling);
        const int next = T::STAGES == 2 ? filling : reading + T::BYTES == T::STAGES * T::BYTES ? 0 : reading + T::BYTES;
        filling = reading;
        reading = next;
    }

    // Frees shared memory for the sums.
    DEVICE void drain() {
#if ARCHITECTURE >= 80
        wait_for_copies<0>();
#endif
        __syncthreads();
    }
};

// Adds this block's share of the product to the engine's sums. An engine takes a stage in slices of k.
template <class T, class Left, class Right, class Engine>
DEVICE void multiply_share(Engine& engine, const GemmParameters& p, const Share& share) {
    Pipeline<Engine, T, Left, Right> pipeline(p, share);
    const typename Engine::template Reader<Left::K_ALONG_ROWS, Right::K_ALONG_ROWS> reader;
    if constexpr (Engine::READS_AHEAD) {
        // The next slice is on its way to registers while the tensor cores work on this one, even across the barrier.
        auto slice = reader.read(pipeline.reading, 0);
#pragma unroll 1
        do {
            pipeline.fetch_next();
            UNROLLED(i, Engine::SLICES) {
                if (i == Engine::SLICES - 1) pipeline.advance();
                const auto next = reader.read(pipeline.reading, (i + 1) % Engine::SLICES);
                reader.multiply(engine, slice);
                slice = next;
            }
        } while (pipeline.has_more());
    } else {
#pragma unroll 1
        do {
            pipeline.fetch_next();
#pragma unroll 1
            for (int i = 0; i < Engine::SLICES; ++i) reader.multiply(engine, pipeline.reading, i);
            pipeline.advance();
        } while (pipeline.has_more());
    }
    pipeline.drain();
}
