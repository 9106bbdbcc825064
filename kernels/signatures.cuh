// The kernels and their parameters, declared once. build.rs reads this file to write the Rust side,
// so it holds only these forms, one declaration to a line: constants, enums, structs and the list.
// The operations themselves are defined in src/plan/kernel.rs.
#pragma once

#include <stdint.h>

constexpr int MAX_TENSORS = 40;
constexpr int MAX_TERMS = 6;
constexpr int MAX_FACTORS = 4;
constexpr int MAX_PIECES = 6;
constexpr int BLOCK = 256;
constexpr int WARP = 32;
// Elements that a thread moves at once: 16 bytes of f32.
constexpr int QUAD = 4;
constexpr int DOT_COLUMNS = 64;
constexpr int NORM_COLUMNS = 8;
constexpr int TRANSPOSE_TILE = 32;
// A product's block has four warps, and its tile is made of squares with this side.
constexpr int GEMM_THREADS = 128;
constexpr int SQUARE = 64;
// Operands travel in chunks of this many bytes, so each of their rows is a whole number of chunks.
constexpr int CHUNK_BYTES = 16;
// The depth of one stage of a product's pipeline, in bytes of an operand's row.
constexpr int STAGE_BYTES = 64;
// The stages on cards without cp.async, where operands pass through registers.
constexpr int REGISTER_STAGES = 2;
// The rows of a split product that one block adds up.
constexpr int PATCH_ROWS = 8;
// A thread takes its rows of a scaled operand from one run of this many, which share a row of the factor.
constexpr int SCALED_ROWS = 8;
constexpr int MAX_DELIVERIES = 12;

enum class Type : int32_t {
    F32,
    Bf16,
    F16,
};

enum class Function : int32_t {
    Identity,
    Square,
    Sqrt,
    Rsqrt,
    Exp,
    Softplus,
    Sigmoid,
    Relu,
    Step,
    Mish,
    MishSlope,
    MishCurve,
};

enum class Rule : int32_t {
    Blend,
    Sgd,
    Adam,
};

enum class Tail : int32_t {
    None,
    Apply,
    Multiply,
    MultiplyAdd,
    RowDots,
    Blend,
    Sgd,
    Adam,
};

// What a specialised kernel knows of an array when it is compiled.
enum class Storage : int32_t {
    Absent,
    // f32.
    Wide,
    // The 16-bit operand type.
    Narrow,
    // One value, of any type, for a whole row.
    Lone,
    // Nothing: the interpreter looks as it runs.
    Any,
};

// Division by a number that the host knows, as a multiplication and a shift.
struct Divisor {
    uint32_t multiplier;
    int32_t shift;
};

// An absent array has no data.
struct Array {
    void* data;
    Type type;
};

// An array seen over a larger domain: each of its rows fills `run` rows, and a lone column fills all.
struct Spread {
    Array values;
    Divisor run;
    int32_t cols;
};

struct Factor {
    Spread input;
    Function function;
};

struct Term {
    Factor factors[MAX_FACTORS];
    int32_t count;
    float coefficient;
};

// Blocks that share one sum leave their parts here; the last to finish adds them in order.
struct Split {
    float* parts;
    uint32_t* tickets;
    int32_t count;
};

struct MapParameters {
    Term terms[MAX_TERMS];
    int32_t count;
    int32_t rows;
    int32_t cols;
    Array output;
    // The rows of the domain that one row of the output sums.
    int32_t run;
    // The runs of values, as many as one thread takes at once, in a row.
    Divisor runs_in_row;
    // The type of the arrays that a specialised form calls narrow.
    Type narrow;
    // The threads of a block that share one sum.
    int32_t team;
    Split split;
};

struct Update {
    Rule rule;
    float keep;
    float take;
    Array state;
    Array copy;
    float* first_moment;
    float* second_moment;
    // In a stack of models, each member has four rates and a number in each guard.
    float* rates;
    float* guards[2];
    // For a product's epilogue: the matrices of its batch that belong to one member.
    Divisor member_matrices;
};

struct Operand {
    void* data;
    // Whether k runs along its stored rows.
    int32_t along_k;
    // The length of a stored row, in chunks. Where k runs along the rows, zeros fill the last chunk.
    int32_t chunks;
    // What a scaled kernel multiplies it by, if anything: one row for each group of its stored rows.
    void* factor;
    Divisor group;
    // Where rows 0, 2, 4 and 6 start, which spares a scaled kernel's loop an addition for each load.
    void* even_rows[4];
};

struct ColumnDots {
    Array other;
    float* partials;
    // The rows in a group, twice, and the rows of `partials` for each group.
    Divisor group;
    int32_t group_rows;
    int32_t parts;
};

struct GemmParameters {
    Operand left;
    Operand right;
    int32_t m;
    int32_t n;
    int32_t k;
    int32_t symmetric;
    float scale;
    Spread addend;
    Array output;
    Tail tail;
    Function function;
    Spread tail_input;
    // The input's rows repeat along those of the product, if they are shorter.
    Divisor tail_input_cols;
    Array tail_output;
    // MultiplyAdd adds the product of these.
    Spread outer_column;
    Spread outer_rows;
    ColumnDots dots;
    Update update;
    // The place of the epilogue in forms.cuh, counted from 1; or 0 for the interpreter.
    int32_t form;
    // The steps of k that one block sums, and how many blocks that makes for each tile.
    int32_t depth;
    int32_t part_count;
    // Where those blocks leave their sums if there are several: a stack of `part_count` results,
    // `part_floats` apart, whose rows are padded to whole quads.
    int32_t part_floats;
    float* parts;
};

struct Piece {
    Array values;
    // Of one matrix of the input's stack.
    int32_t rows;
    int32_t cols;
    int32_t from_row;
    int32_t from_col;
    int32_t to_row;
    int32_t to_col;
    int32_t height;
    int32_t width;
};

struct AssembleParameters {
    Piece pieces[MAX_PIECES];
    int32_t count;
    Array output;
    int32_t rows;
    int32_t cols;
    // The rows of one matrix of the output's stack.
    int32_t matrix_rows;
};

struct CoinParameters {
    float* keys;
    Array output;
    // The values for each key.
    int32_t each;
};

// For a transpose, the shape is that of one input matrix.
struct RowParameters {
    Array input;
    Array output;
    int32_t rows;
    int32_t cols;
};

struct TopMaskParameters {
    RowParameters table;
    int32_t first;
    int32_t winners;
};

struct JacobianParameters {
    Array slopes;
    Array weights;
    Array output;
    int32_t rows;
    int32_t concepts;
    int32_t width;
};

// The rows are those of one batch of the stack.
struct Norm {
    Array input;
    Array gain;
    Array shift;
    int32_t rows;
    int32_t cols;
};

struct NormMishParameters {
    Norm norm;
    Array activation;
    Array slope;
    Array mean;
    Array variance;
};

struct NormMishGradientParameters {
    Norm norm;
    Array d_activation;
    Array d_slope;
    Array d_input;
    Array d_gain;
    Array d_shift;
};

struct Tensor {
    Array values;
    // Those of one member of a stack of models.
    int32_t elements;
    // The block after this tensor's last.
    int32_t end_block;
};

struct UpdateParameters {
    Tensor inputs[MAX_TENSORS];
    // In device memory: forty would not fit in 4 KB of parameters.
    Update* updates;
};

struct FlagParameters {
    Tensor inputs[MAX_TENSORS];
    float* flag;
};

// A stretch of the feed, and where it comes from: the host's latest message, or rows of a table on the card.
struct Delivery {
    float* target;
    float* source;
    // The table's row for each row of the target. Absent for a plain copy.
    int32_t* rows;
    int32_t width;
    int32_t elements;
};

struct DeliveryParameters {
    Delivery deliveries[MAX_DELIVERIES];
};

#define FOR_EACH_KERNEL(X) \
    X(map, MapParameters) \
    X(sum_across, MapParameters) \
    X(sum_down, MapParameters) \
    X(gemm_f16_scaled, GemmParameters) \
    X(gemm_bf16_scaled, GemmParameters) \
    X(add_parts_f32, GemmParameters) \
    X(add_parts_f16, GemmParameters) \
    X(add_parts_bf16, GemmParameters) \
    X(assemble, AssembleParameters) \
    X(transpose, RowParameters) \
    X(log_sum_exp, RowParameters) \
    X(top_mask, TopMaskParameters) \
    X(coins, CoinParameters) \
    X(jacobian, JacobianParameters) \
    X(norm_mish, NormMishParameters) \
    X(norm_mish_gradient, NormMishGradientParameters) \
    X(update, UpdateParameters) \
    X(flag_non_finite, FlagParameters) \
    X(deliver, DeliveryParameters)
