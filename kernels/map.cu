// Sums of products, element by element, and their reductions across rows and down columns.
//
// Each of the three kernels is written once, over a `Form` that computes a run of neighbouring
// values. The interpreter reads the terms from the parameters. A formula from forms.cuh is unrolled
// at compile time instead, so that all its loads are in flight together and nothing branches.
#include "forms.cuh"
#include "functions.cuh"
#include "sums.cuh"

struct InterpretedMap {
    static constexpr int WIDTH = QUAD, UNROLL = 1;
    using Output = Access<Storage::Any, QUAD>;

    // The run that starts at (row, col) of the domain, with zeros beyond the row's end.
    static DEVICE Quad compute(const MapParameters& p, int row, int col) {
        const int count = p.cols - col;
        Quad total = repeated<QUAD>(0.0f);
#pragma unroll 1
        for (int t = 0; t < p.count; ++t) {
            const Term& term = p.terms[t];
            Quad product = repeated<QUAD>(term.coefficient);
#pragma unroll 1
            for (int f = 0; f < term.count; ++f) {
                const Factor& factor = term.factors[f];
                const Quad value = apply(factor.function, Access<Storage::Any, QUAD>::read(factor.input, row, col, count));
                FOR_QUAD(lane) product.at[lane] *= value.at[lane];
            }
            FOR_QUAD(lane) total.at[lane] += lane < count ? product.at[lane] : 0.0f;
        }
        return total;
    }
};

DEVICE constexpr Storage storage_of(char letter) {
    return letter == 'n' ? Storage::Narrow : letter == 'w' ? Storage::Wide : Storage::Lone;
}

template <class Formula>
DEVICE constexpr bool has_narrow(int from = 0) {
    return Formula::letter(from) == 'n' || (Formula::letter(from) != '\0' && has_narrow<Formula>(from + 1));
}

template <class Formula, Type NARROW>
struct CompiledMap {
    // Sixteen bytes of the narrowest array.
    static constexpr int WIDTH = has_narrow<Formula>() ? 2 * QUAD : QUAD, UNROLL = 2;
    using Output = Access<storage_of(Formula::letter(0)), WIDTH, NARROW>;

    // Goes on from the formula's letter `AT`, which follows `FACTOR` factors of term `TERM`.
    template <int AT, int TERM, int FACTOR>
    static DEVICE Run<WIDTH> go_on(const MapParameters& p, int row, int col, Run<WIDTH> total, Run<WIDTH> product) {
        constexpr char LETTER = Formula::letter(AT);
        if constexpr (LETTER == '\0' || LETTER == '+') {
            UNROLLED(lane, WIDTH) total.at[lane] += product.at[lane];
            if constexpr (LETTER == '\0') return total;
            else return go_on<AT + 1, TERM + 1, 0>(p, row, col, total, repeated<WIDTH>(p.terms[TERM + 1].coefficient));
        } else {
            const Spread& input = p.terms[TERM].factors[FACTOR].input;
            const Run<WIDTH> value = Access<storage_of(LETTER), WIDTH, NARROW>::read(input, row, col, WIDTH);
            UNROLLED(lane, WIDTH) product.at[lane] *= value.at[lane];
            return go_on<AT + 1, TERM, FACTOR + 1>(p, row, col, total, product);
        }
    }

    static DEVICE Run<WIDTH> compute(const MapParameters& p, int row, int col) {
        return go_on<2, 0, 0>(p, row, col, repeated<WIDTH>(0.0f), repeated<WIDTH>(p.terms[0].coefficient));
    }
};

// Where run number `index` starts, when runs are counted along the rows.
struct Position {
    int row, col;
};

template <class Form>
DEVICE Position position_of(const MapParameters& p, int index) {
    const int row = divide(index, p.runs_in_row);
    return {row, (index - row * runs_of(Form::WIDTH, p.cols)) * Form::WIDTH};
}

// One thread for each run.
template <class Form>
DEVICE void run_map(const MapParameters& p) {
    const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    if (index >= unsigned(p.rows * runs_of(Form::WIDTH, p.cols))) return;
    const Position at = position_of<Form>(p, index);
    Form::Output::write(p.output, at.row * p.cols + at.col, p.cols - at.col, Form::compute(p, at.row, at.col));
}

// Sums to one column. A team of threads shares each sum: a whole block, or some neighbouring lanes.
// A sum too long for one block is split along blockIdx.y.
template <class Form>
DEVICE void run_sum_across(const MapParameters& p) {
    const unsigned items = p.run * runs_of(Form::WIDTH, p.cols);
    const int outputs = p.rows / p.run;
    const int output = blockIdx.x * (BLOCK / p.team) + threadIdx.x / p.team;
    const int member = threadIdx.x % p.team;
    float total = 0.0f;
    if (output < outputs) {
#pragma unroll Form::UNROLL
        for (unsigned item = blockIdx.y * p.team + member; item < items; item += gridDim.y * p.team) {
            const Position at = position_of<Form>(p, item);
            const Run<Form::WIDTH> run = Form::compute(p, output * p.run + at.row, at.col);
            UNROLLED(quad, Form::WIDTH / QUAD) {
                const float* four = run.at + quad * QUAD;
                total += (four[0] + four[1]) + (four[2] + four[3]);
            }
        }
    }
    total = p.team == BLOCK ? sum_strided(total, 1) : sum_lanes(total, p.team);
    if (p.split.count > 1) {
        const int first = output * p.split.count;
        if (member == 0) store_whole(floats(p.split.parts), (first + blockIdx.y) * QUAD, repeated<QUAD>(total));
        if (!arrives_last(p.split, output)) return;
        if (member == 0) total = sum_parts(p.split.parts, p.split.count, first, 1).at[0];
    }
    if (output < outputs && member == 0) store(Form::Output::known(p.output), output, total);
}

// Sums down each run of rows. Neighbouring threads take neighbouring columns, and the members of a
// team take turns at the rows. A sum too long for one block is split along blockIdx.y.
template <class Form>
DEVICE void run_sum_down(const MapParameters& p) {
    constexpr int WIDTH = Form::WIDTH, QUADS = WIDTH / QUAD;
    const int teams = BLOCK / p.team;
    const int team = threadIdx.x % teams, member = threadIdx.x / teams;
    const Position at = position_of<Form>(p, blockIdx.x * teams + team);
    const bool inside = at.row < p.rows / p.run;
    Run<WIDTH> total = repeated<WIDTH>(0.0f);
    if (inside) {
#pragma unroll Form::UNROLL
        for (int row = blockIdx.y * p.team + member; row < p.run; row += gridDim.y * p.team) {
            const Run<WIDTH> run = Form::compute(p, at.row * p.run + row, at.col);
            UNROLLED(lane, WIDTH) total.at[lane] += run.at[lane];
        }
    }
    if (p.team > 1) total = sum_strided(total, teams);
    if (p.split.count > 1) {
        const int first = blockIdx.x * p.split.count * teams + team;
        if (member == 0) store_whole(floats(p.split.parts), (first + blockIdx.y * teams) * WIDTH, total);
        if (!arrives_last(p.split, blockIdx.x) || member != 0) return;
        UNROLLED(quad, QUADS) {
            const Quad sum = sum_parts(p.split.parts, p.split.count, first * QUADS + quad, teams * QUADS);
            FOR_QUAD(lane) total.at[quad * QUAD + lane] = sum.at[lane];
        }
    }
    if (inside && member == 0) Form::Output::write(p.output, at.row * p.cols + at.col, p.cols - at.col, total);
}

KERNEL(map, MapParameters, BLOCK, 4) { run_map<InterpretedMap>(p); }
KERNEL(sum_across, MapParameters, BLOCK, 4) { run_sum_across<InterpretedMap>(p); }
KERNEL(sum_down, MapParameters, BLOCK, 4) { run_sum_down<InterpretedMap>(p); }

#define COMPILED_MAP(name, kernel, formula)                                         \
    struct name##_formula {                                                         \
        static DEVICE constexpr char letter(int at) { return formula[at]; }         \
    };                                                                              \
    KERNEL(name, MapParameters, BLOCK, 4) {                                         \
        if constexpr (is_offered(Type::Bf16) && has_narrow<name##_formula>()) {     \
            using Form = CompiledMap<name##_formula, Type::Bf16>;                   \
            if (p.narrow == Type::Bf16) return run_##kernel<Form>(p);               \
        }                                                                           \
        run_##kernel<CompiledMap<name##_formula, Type::F16>>(p);                    \
    }
FOR_EACH_MAP(COMPILED_MAP)
