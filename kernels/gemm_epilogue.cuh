// What a product does with its finished sums: it scales them, adds to them, stores them, and runs its tail.
//
// The sums come through shared memory, up to one square at a time, so that a thread can take a run
// of neighbours in a row and move 16 bytes at once. The code is written once, over a `Form`. The
// interpreter's form looks everything up in the parameters, and copes with rows of any length. A form
// from forms.cuh knows the tail and the types at compile time, and what it does not need falls away.
#pragma once

#include "forms.cuh"
#include "functions.cuh"
#include "gemm_tiles.cuh"
#include "sums.cuh"
#include "update.cuh"

// The sums that are in shared memory: `rows` by `cols` of one matrix, from (row, col) on.
struct Patch {
    int matrix, row, col, rows, cols;
};

struct InterpretedEpilogue {
    static constexpr bool IS_COMPILED = false;
    static constexpr int WIDTH = QUAD;
    using Addend = Access<Storage::Any, QUAD>;
    using Output = Addend;
    using TailInput = Addend;
    using TailOutput = Addend;
    using Dotted = Addend;
    using Updated = UpdatedQuad<Storage::Any, Storage::Any>;

    static DEVICE Tail tail(const GemmParameters& p) { return p.tail; }
    static DEVICE Quad activate(const GemmParameters& p, const Quad& quad) { return apply(p.function, quad); }
};

template <Type OPERANDS, Storage OUTPUT, Tail TAIL, Function FUNCTION, Storage TAIL_INPUT, Storage TAIL_OUTPUT, Storage DOTTED>
struct CompiledEpilogue {
    static constexpr bool IS_COMPILED = true;
    static constexpr bool HAS_NARROW = OUTPUT == Storage::Narrow || TAIL_INPUT == Storage::Narrow ||
                                       TAIL_OUTPUT == Storage::Narrow || DOTTED == Storage::Narrow;
    static constexpr bool CAN_OCCUR = OPERANDS != Type::F32 || !HAS_NARROW;
    // Sixteen bytes of the narrowest array.
    static constexpr int WIDTH = HAS_NARROW ? 2 * QUAD : QUAD;
    using Addend = Access<Storage::Wide, WIDTH>;
    using Output = Access<OUTPUT, WIDTH, OPERANDS>;
    using TailInput = Access<TAIL_INPUT, WIDTH, OPERANDS>;
    using TailOutput = Access<TAIL_OUTPUT, WIDTH, OPERANDS>;
    using Dotted = Access<DOTTED, WIDTH, OPERANDS>;
    using Updated = UpdatedQuad<Storage::Wide, OPERANDS == Type::F32 ? Storage::Absent : Storage::Narrow, OPERANDS>;

    static DEVICE Tail tail(const GemmParameters&) { return TAIL; }

    static DEVICE Run<WIDTH> activate(const GemmParameters&, Run<WIDTH> run) {
        UNROLLED(lane, WIDTH) run.at[lane] = evaluate(FUNCTION, run.at[lane]);
        return run;
    }
};

DEVICE bool is_update(Tail tail) { return tail == Tail::Blend || tail == Tail::Sgd || tail == Tail::Adam; }

DEVICE Rule rule_of(Tail tail) { return tail == Tail::Adam ? Rule::Adam : tail == Tail::Sgd ? Rule::Sgd : Rule::Blend; }

template <int WIDTH>
DEVICE Run<WIDTH> read_sums(int row, int col) {
    Run<WIDTH> run;
    UNROLLED(quad, WIDTH / QUAD) {
        const float4 four = load_shared<float4>(sum_at(row, col + quad * QUAD));
        float* at = run.at + quad * QUAD;
        at[0] = four.x, at[1] = four.y, at[2] = four.z, at[3] = four.w;
    }
    return run;
}

// A thread's share of a patch's column dots. A group has at least a patch's rows, so a patch reaches two at most.
template <int WIDTH>
struct ColumnSums {
    Run<WIDTH> groups[2] = {repeated<WIDTH>(0.0f), repeated<WIDTH>(0.0f)};
    int first_group, second_group_start;

    DEVICE ColumnSums(const ColumnDots& dots, const Patch& patch)
        : first_group(divide(patch.row, dots.group)), second_group_start((first_group + 1) * dots.group_rows) {}

    DEVICE void add(int row, bool inside, const Run<WIDTH>& y, const Run<WIDTH>& other) {
        UNROLLED(group, 2) UNROLLED(lane, WIDTH) {
            float& sum = groups[group].at[lane];
            sum = inside && (row >= second_group_start) == group ? fmaf(y.at[lane], other.at[lane], sum) : sum;
        }
    }

    // Adds up the shares within each warp, and then those of the four warps, which take the place of the
    // patch in shared memory. Then each thread stores one column of one group. All threads call it.
    DEVICE void finish(const GemmParameters& p, const Patch& patch, unsigned thread) {
        constexpr int IN_ROW = SQUARE / WIDTH, WARPS = GEMM_THREADS / WARP;
        static_assert(GEMM_THREADS == 2 * SQUARE);
        float* shares = reinterpret_cast<float*>(dynamic_shared());
        __syncthreads();
        UNROLLED(group, 2) UNROLLED(lane, WIDTH) {
            float sum = groups[group].at[lane];
            for (int mask = WARP / 2; mask >= IN_ROW; mask /= 2) sum += shuffle_xor(sum, mask);
            if (thread % WARP < IN_ROW) shares[thread / WARP * GEMM_THREADS + group * SQUARE + thread % IN_ROW * WIDTH + lane] = sum;
        }
        __syncthreads();
        float total = 0.0f;
        UNROLLED(warp, WARPS) total += shares[warp * GEMM_THREADS + thread];
        const int group = first_group + thread / SQUARE, across = thread % SQUARE;
        const int start = group * p.dots.group_rows, part = patch.row / SQUARE - start / SQUARE;
        if (across >= patch.cols || start >= patch.row + patch.rows) return;
        float* partials = p.dots.partials + group * p.dots.parts * p.n + patch.col + across;
        partials[part * p.n] = total;
        // A group reaches all of its strips, or all but one.
        const bool ends_here = start + p.dots.group_rows <= patch.row + SQUARE;
        if (ends_here && part + 1 < p.dots.parts) partials[(part + 1) * p.n] = 0.0f;
    }
};

// A thread takes `BATCH` runs at a time, and starts the loads of all of them before it finishes the first.
template <class Form, int BATCH>
DEVICE void run_epilogue(const GemmParameters& p, const Patch& patch, unsigned thread) {
    constexpr int WIDTH = Form::WIDTH, IN_ROW = SQUARE / WIDTH, ROWS_APART = GEMM_THREADS / IN_ROW;
    const Tail tail = Form::tail(p);
    const Rule rule = rule_of(tail);
    const bool updates = WIDTH == QUAD && is_update(tail), has_addend = p.addend.values.data;
    const bool has_input = Form::TailInput::is_present(p.tail_input.values);
    const bool has_dots = Form::Dotted::is_present(p.dots.other);
    // The second term is 0. It keeps the compiler from working the member out before the product's
    // main loop, which has no register to spare for it.
    const int member = divide(patch.matrix + int(thread / GEMM_THREADS), p.update.member_matrices);
    if (updates && is_blocked(p.update, member)) return;
    const Rates rates = updates ? read_rates(p.update, rule, member) : Rates{};
    // A thread outside the patch reads what one inside it reads, and writes nothing.
    const int across = thread % IN_ROW * WIDTH, top = patch.matrix * p.m + patch.row;
    const int col = patch.col + (across < patch.cols ? across : 0), count = p.n - col;
    const int input_col = tail == Tail::RowDots ? col - divide(col, p.tail_input_cols) * p.tail_input.cols : col;
    ColumnSums<WIDTH> column_sums(p.dots, patch);
#pragma unroll 1
    for (int first = 0; first < patch.rows; first += BATCH * ROWS_APART) {
        Run<WIDTH> addends[BATCH], inputs[BATCH], outers[BATCH], dotted[BATCH];
        float outer_factors[BATCH];
        typename Form::Updated states[BATCH];
        const auto down = [&](int i) { return first + i * ROWS_APART + int(thread / IN_ROW); };
        const auto row = [&](int i) { return top + smaller(down(i), patch.rows - 1); };
        UNROLLED(i, BATCH) {
            addends[i] = has_addend ? Form::Addend::read(p.addend, row(i), col, count) : repeated<WIDTH>(0.0f);
            if (has_input) inputs[i] = Form::TailInput::read(p.tail_input, row(i), input_col, count);
            if (has_dots) dotted[i] = Form::Dotted::read(p.dots.other, row(i) * p.n + col, count);
            if (tail == Tail::MultiplyAdd) {
                outers[i] = Form::Addend::read(p.outer_rows, row(i), col, count);
                outer_factors[i] = load(p.outer_column.values, divide(row(i), p.outer_column.run));
            }
            if (updates) states[i].read(p.update, rule, row(i) * p.n + col, count);
        }
        UNROLLED(i, BATCH) {
            const bool inside = down(i) < patch.rows && across < patch.cols;
            const int index = row(i) * p.n + col;
            Run<WIDTH> y = read_sums<WIDTH>(row(i) - top, across);
            UNROLLED(lane, WIDTH) y.at[lane] = fmaf(p.scale, y.at[lane], addends[i].at[lane]);
            if (inside && Form::Output::is_present(p.output)) Form::Output::write(p.output, index, count, y);
            if (has_dots) column_sums.add(row(i), inside, y, dotted[i]);
            if (updates) {
                if constexpr (WIDTH == QUAD) states[i].change(p.update, rule, rates, y);
                if (inside) states[i].write(p.update, rule, index, count);
            } else if (tail != Tail::None) {
                Run<WIDTH> other = Form::activate(p, has_input ? inputs[i] : y);
                if (tail == Tail::RowDots) {
                    float dot = 0.0f;
                    UNROLLED(lane, WIDTH) if (Form::IS_COMPILED || lane < count) dot = fmaf(y.at[lane], other.at[lane], dot);
                    dot = sum_lanes(inside ? dot : 0.0f, IN_ROW);
                    const int part = row(i) * runs_of(DOT_COLUMNS, p.n) + patch.col / DOT_COLUMNS;
                    if (inside && across == 0) store(Form::TailOutput::known(p.tail_output), part, dot);
                } else {
                    if (tail != Tail::Apply) UNROLLED(lane, WIDTH) other.at[lane] *= y.at[lane];
                    if (tail == Tail::MultiplyAdd) {
                        UNROLLED(lane, WIDTH) other.at[lane] = fmaf(outer_factors[i], outers[i].at[lane], other.at[lane]);
                    }
                    if (inside) Form::TailOutput::write(p.tail_output, index, count, other);
                }
            }
        }
    }
    if (has_dots) column_sums.finish(p, patch, thread);
}

// Stores the sums on and above the diagonal, and their mirror image below it, both in runs of eight
// along rows. A run that crosses the diagonal takes its first values from the mirror image.
DEVICE void store_symmetric(const GemmParameters& p, const Patch& patch, unsigned thread) {
    constexpr int WIDTH = 2 * QUAD, IN_ROW = SQUARE / WIDTH;
    const int shift = patch.col - patch.row, items = runs_of(WIDTH, patch.rows) * SQUARE;
#pragma unroll 1
    for (int item = thread; item < 2 * items; item += GEMM_THREADS) {
        const bool mirrored = item >= items;
        const int own = mirrored ? item - items : item;
        const int down = mirrored ? own / SQUARE * WIDTH : own / IN_ROW, across = mirrored ? own % SQUARE : own % IN_ROW * WIDTH;
        const int beyond_diagonal = (across + shift) / WIDTH - down / WIDTH;
        if (down >= patch.rows || across >= patch.cols || across + shift < 0 || beyond_diagonal < mirrored) continue;
        Run<WIDTH> run;
        UNROLLED(lane, WIDTH) {
            const int row = down + (mirrored ? lane : 0), col = across + (mirrored ? 0 : lane);
            const char* sum = col + shift < row ? sum_at(col + shift, row - shift) : sum_at(row, col);
            run.at[lane] = p.scale * *reinterpret_cast<const float*>(sum);
        }
        const int row = patch.row + down, col = patch.col + across;
        Access<Storage::Any, WIDTH>::write(p.output, mirrored ? col * p.n + row : row * p.n + col, p.n - (mirrored ? row : col), run);
    }
}

// `IN_FLIGHT` is how many values a thread may have on their way from each array.
template <Type OPERANDS, int IN_FLIGHT>
DEVICE void finish_patch(const GemmParameters& p, const Patch& patch, unsigned thread) {
    static_assert(DOT_COLUMNS == SQUARE, "a patch makes one partial dot product for each row");
    if (p.symmetric) return store_symmetric(p, patch, thread);
    int form = 0;
#define TRY_EPILOGUE(output, tail, function, tail_input, tail_output, dotted)                     \
    {                                                                                             \
        using Form = CompiledEpilogue<OPERANDS, Storage::output, Tail::tail, Function::function,  \
                                      Storage::tail_input, Storage::tail_output, Storage::dotted>;\
        constexpr int BATCH = IN_FLIGHT > Form::WIDTH ? IN_FLIGHT / Form::WIDTH : 1;              \
        ++form;                                                                                   \
        if constexpr (Form::CAN_OCCUR) {                                                          \
            if (p.form == form) return run_epilogue<Form, BATCH>(p, patch, thread);               \
        }                                                                                         \
    }
    FOR_EACH_EPILOGUE(TRY_EPILOGUE)
    run_epilogue<InterpretedEpilogue, 1>(p, patch, thread);
}
