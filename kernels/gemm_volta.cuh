// The f16 engine for Volta, on mma.m8n8k4.
//
// That instruction makes four 8×8 products at once, each in eight lanes. Those four groups lie 2×2
// over a warp's 32×32 quarter of a square, and each covers its 16×16 with 2×2 fragments. Fragment f
// takes rows 4f to 4f + 3 and the four that are 8 further on, and columns likewise. With that choice
// every load is 16 bytes, whichever way the operand is stored: eight steps of k for one fragment, or
// one step for both. A slice is eight steps of k.
#pragma once

#include "gemm_tiles.cuh"

template <class T>
struct VoltaEngine {
    static constexpr int ELEMENT_BYTES = 2, SLICES = 4;
    static constexpr bool READS_AHEAD = true, BF16 = false;

    struct Quarter {
        float sums[2][2][8];
    };

    Quarter quarters[T::DOWN * T::ACROSS] = {};

    // Half a warp reads four neighbouring rows, at two places that are 16 rows or two chunks apart.
    template <bool ALONG_K>
    static DEVICE int twist(int row) {
        return ALONG_K ? (row >> 1 & 1) | (row >> 3 & 2) : (row & 1) | (row << 1 & 4);
    }

    // Where this lane's group starts in the square.
    static DEVICE int group_row(Seat seat) { return seat.quarter_row() + seat.lane() / 4 % 2 * 16; }
    static DEVICE int group_col(Seat seat) { return seat.quarter_col() + seat.lane() / 8 % 2 * 16; }

    template <int EXTENT, bool ALONG_K>
    struct Side {
        using Layout = Staged<VoltaEngine, EXTENT, ALONG_K>;
        int offset;

        DEVICE Side(Seat seat, int group_start) {
            const int first = group_start + seat.lane() / 16 * 8, member = seat.lane() % 4;
            offset = ALONG_K ? Layout::offset(first + member, 0) : Layout::offset(member, first / 8);
        }

        // `fragments[i][half]` is fragment i for the first or the last four steps of the slice.
        DEVICE void read(uint2 (&fragments)[EXTENT / QUARTER][2], int stage, int slice) const {
            UNROLLED(which, 2) UNROLLED(square, EXTENT / SQUARE) {
                const int at = ALONG_K ? Layout::moved(offset, square * SQUARE + 4 * which, slice)
                                       : Layout::moved(offset, 8 * slice + 4 * which, square * SQUARE / 8);
                const uint4 words = load_shared<uint4>(dynamic_shared() + stage + at);
                (ALONG_K ? fragments[2 * square + which][0] : fragments[2 * square][which]) = uint2{words.x, words.y};
                (ALONG_K ? fragments[2 * square + which][1] : fragments[2 * square + 1][which]) = uint2{words.z, words.w};
            }
        }
    };

    struct Slice {
        uint2 left[T::DOWN * 2][2], right[T::ACROSS * 2][2];
    };

    template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
    struct Reader {
        Seat seat{threadIdx.x};
        Side<T::ROWS, LEFT_ALONG_K> left{seat, group_row(seat)};
        Side<T::COLS, RIGHT_ALONG_K> right{seat, group_col(seat)};

        DEVICE Slice read(int stage, int index) const {
            Slice slice;
            left.read(slice.left, stage, index);
            right.read(slice.right, stage + T::LEFT_BYTES, index);
            return slice;
        }

        static DEVICE void multiply(VoltaEngine& engine, const Slice& slice) {
            UNROLLED(half, 2) UNROLLED(j, T::ACROSS * 2) UNROLLED(turn, T::DOWN * 2) {
                // Down one column and up the next, so that each instruction keeps an operand of the one before.
                const int i = j % 2 ? T::DOWN * 2 - 1 - turn : turn;
                auto& sums = engine.quarters[i / 2 * T::ACROSS + j / 2].sums[i % 2][j % 2];
                mma_quads<LEFT_ALONG_K, RIGHT_ALONG_K>(sums, slice.left[i][half], slice.right[j][half]);
            }
        }
    };

    // Puts this warp's quarter of one square into shared memory. Of a fragment, a lane holds pairs of
    // neighbours: in two rows that are 2 apart, and in both runs of four columns.
    static DEVICE void hand_over(Seat seat, const Quarter& quarter) {
        const int row = group_row(seat) + seat.lane() / 16 * 8 + seat.lane() % 2, col = group_col(seat) + (seat.lane() & 2);
        UNROLLED(i, 2) UNROLLED(j, 2) UNROLLED(pair, 4) {
            const float* two = quarter.sums[i][j] + 2 * pair;
            store_shared(sum_at(row + 4 * i + pair % 2 * 2, col + 4 * j + pair / 2 * 8), float2{two[0], two[1]});
        }
    }
};
