// The 16-bit engine from Turing on: ldmatrix feeds mma.sync. A warp's quarter of a square is two
// fragments of 16 rows by four of 8 columns, and a slice is 16 steps of k.
#pragma once

#include "gemm_tiles.cuh"

template <class T, bool IS_BF16>
struct MmaEngine {
    static constexpr int ELEMENT_BYTES = 2, SLICES = 2;
    static constexpr bool READS_AHEAD = true, BF16 = IS_BF16;

    struct Quarter {
        float sums[2][4][4];
    };

    Quarter quarters[T::DOWN * T::ACROSS] = {};

    // ldmatrix reads the same chunk of eight neighbouring rows. Along k, two rows share the 32 banks.
    template <bool ALONG_K>
    static DEVICE int twist(int row) {
        return ALONG_K ? row >> 1 & 3 : row & 7;
    }

    // Loads one operand in blocks of 16 rows or columns by 16 steps, each as four 8×8 matrices.
    template <int EXTENT, bool ALONG_K>
    struct Side {
        using Layout = Staged<MmaEngine, EXTENT, ALONG_K>;
        int offset;

        // This lane names a row of the matrix that starts at `first` of the extent, and at step `k`.
        DEVICE Side(Seat seat, int first, int k) {
            const int row = seat.lane() % 8;
            offset = ALONG_K ? Layout::offset(first + row, k / 8) : Layout::offset(k + row, first / 8);
        }

        DEVICE void read(uint32_t (&blocks)[EXTENT / QUARTER][4], int stage, int slice) const {
            UNROLLED(i, EXTENT / QUARTER) {
                const int first = i / 2 * SQUARE + i % 2 * 16;
                const int at = ALONG_K ? Layout::moved(offset, first, 2 * slice) : Layout::moved(offset, 16 * slice, first / 8);
                load_matrices<!ALONG_K>(blocks[i], dynamic_shared() + stage + at);
            }
        }
    };

    struct Slice {
        uint32_t left[T::DOWN * 2][4], right[T::ACROSS * 2][4];
    };

    template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
    struct Reader {
        Seat seat{threadIdx.x};
        // A left fragment counts its four matrices down the rows first. A pair of right ones counts along k first.
        Side<T::ROWS, LEFT_ALONG_K> left{seat, seat.quarter_row() + seat.lane() / 8 % 2 * 8, seat.lane() / 16 * 8};
        Side<T::COLS, RIGHT_ALONG_K> right{seat, seat.quarter_col() + seat.lane() / 16 * 8, seat.lane() / 8 % 2 * 8};

        DEVICE Slice read(int stage, int index) const {
            Slice slice;
            left.read(slice.left, stage, index);
            right.read(slice.right, stage + T::LEFT_BYTES, index);
            return slice;
        }

        static DEVICE void multiply(MmaEngine& engine, const Slice& slice) {
            UNROLLED(j, T::ACROSS * 4) UNROLLED(turn, T::DOWN * 2) {
                // Down one column and up the next, so that each instruction keeps an operand of the one before.
                const int i = j % 2 ? T::DOWN * 2 - 1 - turn : turn;
                const uint32_t* right = slice.right[j / 2] + j % 2 * 2;
                mma<IS_BF16>(engine.quarters[i / 2 * T::ACROSS + j / 4].sums[i % 2][j % 4], slice.left[i], right[0], right[1]);
            }
        }
    };

    // Puts this warp's quarter of one square into shared memory.
    static DEVICE void hand_over(Seat seat, const Quarter& quarter) {
        const int row = seat.quarter_row() + seat.lane() / 4, col = seat.quarter_col() + seat.lane() % 4 * 2;
        UNROLLED(i, 2) UNROLLED(j, 4) UNROLLED(half, 2) {
            const float* two = quarter.sums[i][j] + 2 * half;
            store_shared(sum_at(row + 16 * i + 8 * half, col + 8 * j), float2{two[0], two[1]});
        }
    }
};
