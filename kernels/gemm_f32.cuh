// The f32 engine, on the ordinary cores. It is also what the tensor cores are checked against.
//
// In its warp's quarter of a square, a lane owns two blocks of 4×4 sums, 16 rows apart. A slice is
// four steps of k, so an operand's share of it is 4×4 too: four loads of 16 bytes, either way round.
#pragma once

#include "gemm_tiles.cuh"

template <class T>
struct F32Engine {
    static constexpr int ELEMENT_BYTES = 4, SLICES = 4;
    static constexpr bool READS_AHEAD = false;

    struct Quarter {
        float sums[2][QUAD][QUAD];
    };

    Quarter quarters[T::DOWN * T::ACROSS] = {};

    // Along k, eight neighbouring lanes read up to four rows that are 4 apart.
    template <bool ALONG_K>
    static DEVICE int twist(int row) {
        return ALONG_K ? row >> 2 & 3 : 0;
    }

    static DEVICE int own_row(Seat seat) { return seat.quarter_row() + seat.lane() / 4 % 4 * QUAD; }
    static DEVICE int own_col(Seat seat) { return seat.quarter_col() + (seat.lane() % 4 + seat.lane() / 16 * 4) * QUAD; }

    template <int EXTENT, bool ALONG_K>
    struct Side {
        using Layout = Staged<F32Engine, EXTENT, ALONG_K>;
        int offset;

        DEVICE Side(int first) : offset(ALONG_K ? Layout::offset(first, 0) : Layout::offset(0, first / QUAD)) {}

        // `block[i][k]` is step k of the slice, for the row or column `further + i` on from this lane's first.
        DEVICE void read(float (&block)[QUAD][QUAD], int stage, int slice, int further) const {
            FOR_QUAD(i) {
                const int at = ALONG_K ? Layout::moved(offset, further + i, slice)
                                       : offset + (QUAD * slice + i) * Layout::ROW_BYTES + further * ELEMENT_BYTES;
                const float4 four = load_shared<float4>(dynamic_shared() + stage + at);
                const float values[QUAD] = {four.x, four.y, four.z, four.w};
                FOR_QUAD(j) (ALONG_K ? block[i][j] : block[j][i]) = values[j];
            }
        }
    };

    template <bool LEFT_ALONG_K, bool RIGHT_ALONG_K>
    struct Reader {
        Seat seat{threadIdx.x};
        Side<T::ROWS, LEFT_ALONG_K> left{own_row(seat)};
        Side<T::COLS, RIGHT_ALONG_K> right{own_col(seat)};

        DEVICE void multiply(F32Engine& engine, int stage, int slice) const {
            float lefts[QUAD][QUAD], rights[T::ACROSS][QUAD][QUAD];
            UNROLLED(across, T::ACROSS) right.read(rights[across], stage + T::LEFT_BYTES, slice, across * SQUARE);
            UNROLLED(down, T::DOWN * 2) {
                left.read(lefts, stage, slice, down / 2 * SQUARE + down % 2 * 16);
                FOR_QUAD(k) UNROLLED(across, T::ACROSS) FOR_QUAD(i) FOR_QUAD(j) {
                    float& sum = engine.quarters[down / 2 * T::ACROSS + across].sums[down % 2][i][j];
                    sum = fmaf(lefts[i][k], rights[across][j][k], sum);
                }
            }
        }
    };

    // Puts this warp's quarter of one square into shared memory.
    static DEVICE void hand_over(Seat seat, const Quarter& quarter) {
        UNROLLED(half, 2) FOR_QUAD(i) {
            const float* four = quarter.sums[half][i];
            store_shared(sum_at(own_row(seat) + 16 * half + i, own_col(seat)), float4{four[0], four[1], four[2], four[3]});
        }
    }
};
