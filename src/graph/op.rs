//! The closed set of operations. `reference.rs` is their definition in plain f64.

use super::Shape;

/// A function of one number. Each turns NaN into NaN, except `Step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Identity,
    Square,
    /// √x, and 0 where x ≤ 0: rounding can push a squared norm just below zero.
    Sqrt,
    /// 1/√x, and 0 where x ≤ 0, which gives a norm the gradient 0 at 0.
    Rsqrt,
    Exp,
    /// ln(1 + eˣ).
    Softplus,
    Sigmoid,
    Relu,
    /// 1 where x > 0, else 0.
    Step,
    /// x·tanh(softplus x).
    Mish,
    /// The first derivative of Mish.
    MishSlope,
    /// The second derivative of Mish.
    MishCurve,
}

impl Function {
    pub const ALL: [Function; 12] = [
        Self::Identity,
        Self::Square,
        Self::Sqrt,
        Self::Rsqrt,
        Self::Exp,
        Self::Softplus,
        Self::Sigmoid,
        Self::Relu,
        Self::Step,
        Self::Mish,
        Self::MishSlope,
        Self::MishCurve,
    ];
}

/// How a matrix product reads its operands, each of which is a stack of `batch` matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub batch: usize,
    /// Each left matrix is stored k×m, not m×k.
    pub transpose_left: bool,
    /// Each right matrix is stored n×k, not k×n.
    pub transpose_right: bool,
    /// A promise that the result is symmetric, so that one triangle is enough to compute.
    pub symmetric: bool,
}

impl Product {
    pub const PLAIN: Product =
        Product { batch: 1, transpose_left: false, transpose_right: false, symmetric: false };

    /// (m, k) of a left operand of this shape.
    pub fn left_size(self, left: Shape) -> (usize, usize) {
        self.matrix_size(left, self.transpose_left)
    }

    /// (k, n) of a right operand of this shape.
    pub fn right_size(self, right: Shape) -> (usize, usize) {
        self.matrix_size(right, self.transpose_right)
    }

    fn matrix_size(self, stack: Shape, transposed: bool) -> (usize, usize) {
        assert!(stack.rows.is_multiple_of(self.batch), "{stack} is not {} matrices", self.batch);
        let rows = stack.rows / self.batch;
        if transposed { (stack.cols, rows) } else { (rows, stack.cols) }
    }
}

/// A rectangle of size `size` that moves from (row, column) `from` of an input to `to` of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub from: (usize, usize),
    pub to: (usize, usize),
    pub size: Shape,
}

/// The most pieces that one `Assemble` takes.
pub const MAX_PIECES: usize = 6;

/// The generator of [`Op::Coins`], from Salmon et al. (2011): its rounds, what each multiplies two
/// words of the counter by, and what it adds to the key.
pub const PHILOX_ROUNDS: usize = 10;
pub const PHILOX_FACTORS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
pub const PHILOX_KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
/// The bits of a key, and of a draw, that an f32 holds exactly.
pub const COIN_BITS: u32 = 24;

/// Added to BatchNorm's variance.
pub const NORM_EPSILON: f64 = 1e-5;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Values that the host supplies at each run.
    Input(String),
    /// Values that persist between runs: weights, statistics, optimiser moments.
    State(String),
    Constant(f64),
    Apply(Function),
    Scale(f64),
    /// The sum of two inputs, each spread to the result's shape.
    Add,
    /// The product of two inputs, each spread to the result's shape.
    Multiply,
    /// Repeats its input: see [`Shape::spreads_to`].
    Spread,
    /// The adjoint of `Spread`.
    Sum,
    Matmul(Product),
    /// Transposes each of a stack of `batch` matrices.
    Transpose {
        batch: usize,
    },
    /// Zeros, plus one piece of each input. It slices, pads, concatenates and rolls. The inputs and
    /// the result are stacks of `batch` matrices, and the pieces move within each.
    Assemble {
        batch: usize,
        pieces: Vec<Piece>,
    },
    /// ln Σ eˣ of each row.
    LogSumExp,
    /// 1 at the `winners` largest of each row's columns from `first` on, and 0 everywhere else.
    /// A tie goes to the lower column.
    TopMask {
        first: usize,
        winners: usize,
    },
    /// Each value is 1 by chance, and otherwise 0. The input has a row `[key, key, chance]` for each
    /// of a stack of matrices, whose keys are whole numbers below 2²⁴.
    ///
    /// Value `i` of a matrix is 1 if the top 24 bits of word `i % 4` of Philox4x32-10, for that key
    /// and the counter `[i / 4, 0, 0, 0]`, are below `chance·2²⁴`. So every device draws the same.
    Coins,
    Composite(Composite),
}

/// An operation defined by its expansion into the others: see `composite.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Composite {
    /// (slopes B×D, weights D×H) → a stack of B matrices of D×H: `slopes[b,d]·weights[d,h]`.
    Jacobian,
    /// (z B×W, γ 1×W, β 1×W) → (activation, slope, mean, biased variance).
    ///
    /// With `scale = γ/√(variance + ε)` and `y = (z − mean)·scale + β` over the batch, the
    /// activation is `mish(y)` and the slope is `mish′(y)·scale`. Where γ and β have several rows,
    /// `z` is a stack of as many batches, each with statistics of its own.
    NormMish,
    /// (z, γ, β, ∂activation, ∂slope) → (∂z, ∂γ, ∂β), through the batch's statistics too.
    NormMishGradient,
    /// (U, W) → the squared norm of each row of U·W, by way of the Gram matrix W·Wᵀ.
    GramNorms,
}

pub const MOMENTUM: f64 = 0.9;
pub const ADAM_SECOND_DECAY: f64 = 0.999;
pub const ADAM_EPSILON: f64 = 1e-8;

/// How a value changes a state at the end of a run.
///
/// The optimisers read four numbers that the host supplies, `[rate, correction, unscale, decay]`,
/// and start from `g = value·unscale + decay·state`. In a stack of models, each has its own four.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// `state ← keep·state + take·value`.
    Blend { keep: f64, take: f64 },
    /// `m ← MOMENTUM·m + g`, then `state ← state − rate·m`.
    Sgd,
    /// `m ← MOMENTUM·m + (1 − MOMENTUM)·g`, `v` likewise from `g²` with `ADAM_SECOND_DECAY`, then
    /// `state ← state − rate·m / (√v·correction + ADAM_EPSILON)`.
    Adam,
}
