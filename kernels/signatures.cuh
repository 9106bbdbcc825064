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
// The depth of one stage of a GEMM's pipeline, in bytes of an operand's row.
constexpr int STAGE_BYTES = 64;
constexpr int ASYNC_STAGES = 4;
constexpr int REGISTER_STAGES = 2;
// Bytes added to each row in shared memory, so that a column of rows covers every bank.
constexpr int ROW_PADDING = 16;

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
    RowDots,
    Update,
};

// An absent array has no data.
struct Array {
    void* data;
    Type type;
};

// An array seen over a larger domain: each of its rows fills `run` rows, and a lone column fills all.
struct Spread {
    Array values;
    int32_t run;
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
    Spread output;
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
    float* rates;
    float* guard;
};

struct GemmParameters {
    Array left;
    Array right;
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
    Array tail_output;
    Update update;
    int32_t transpose_left;
    int32_t transpose_right;
    // The part of k that one block sums.
    int32_t depth;
    Split split;
};

struct Piece {
    Array values;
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

#define FOR_EACH_KERNEL(X) \
    X(map, MapParameters) \
    X(sum_across, MapParameters) \
    X(sum_down, MapParameters) \
    X(gemm_f32_32x64, GemmParameters) \
    X(gemm_f32_64x64, GemmParameters) \
    X(gemm_f32_128x128, GemmParameters) \
    X(gemm_f16_32x64, GemmParameters) \
    X(gemm_f16_64x64, GemmParameters) \
    X(gemm_f16_128x128, GemmParameters) \
    X(gemm_bf16_32x64, GemmParameters) \
    X(gemm_bf16_64x64, GemmParameters) \
    X(gemm_bf16_128x128, GemmParameters) \
    X(assemble, AssembleParameters) \
    X(transpose, RowParameters) \
    X(log_sum_exp, RowParameters) \
    X(top_mask, TopMaskParameters) \
    X(jacobian, JacobianParameters) \
    X(norm_mish, NormMishParameters) \
    X(norm_mish_gradient, NormMishGradientParameters) \
    X(update, UpdateParameters) \
    X(flag_non_finite, FlagParameters)
