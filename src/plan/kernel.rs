//! The instructions that a back end runs. It needs to know nothing else.
//!
//! Arithmetic is f32 throughout, and a store into a 16-bit buffer rounds to nearest even. A kernel
//! writes every element of its outputs, and no output overlaps an input, except where an update
//! changes a state in place. Any view may be 32-bit or 16-bit unless its comment says otherwise.

use super::BufferId;
use crate::graph::{Function, Piece, Product, Rule, Shape};

/// A whole buffer, read as a row-major matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub buffer: BufferId,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a plan has a few dozen, and many are products")]
pub enum Kernel {
    Map(Map),
    Gemm(Gemm),
    /// At most `MAX_PIECES` pieces, which add up where they overlap, in each of `batch` matrices.
    Assemble {
        batch: usize,
        pieces: Vec<(View, Piece)>,
        output: View,
    },
    Transpose {
        batch: usize,
        input: View,
        output: View,
    },
    LogSumExp {
        input: View,
        output: View,
    },
    TopMask {
        first: usize,
        winners: usize,
        input: View,
        output: View,
    },
    /// The keys are f32.
    Coins {
        keys: View,
        output: View,
    },
    Jacobian {
        slopes: View,
        weights: View,
        output: View,
    },
    NormMish {
        norm: Norm,
        activation: View,
        slope: View,
        mean: View,
        variance: View,
    },
    NormMishGradient {
        norm: Norm,
        d_activation: View,
        d_slope: View,
        d_input: View,
        d_gain: View,
        d_shift: View,
    },
    /// Up to `MAX_TENSORS` independent updates, each with the value that it applies.
    Update(Vec<(Update, View)>),
    /// Stores 1 in the f32 `flag` if any of up to `MAX_TENSORS` inputs holds a NaN or an infinity,
    /// and otherwise leaves it as it is. The flag has a row for each member of a stack of models,
    /// which speaks for that member's part of each input.
    FlagNonFinite {
        inputs: Vec<View>,
        flag: View,
    },
}

pub const MAX_TENSORS: usize = 40;
pub const MAX_TERMS: usize = 6;
pub const MAX_FACTORS: usize = 4;

/// A sum of products, element by element over `domain`, then summed down to the output's shape.
///
/// Each factor spreads to `domain`, and so does the output: see [`Shape::spreads_to`]. This one
/// form covers every arithmetic op, cast, broadcast and reduction, and short chains of them.
#[derive(Clone, Debug)]
pub struct Map {
    pub domain: Shape,
    /// From 1 to `MAX_TERMS`.
    pub terms: Vec<Term>,
    pub output: View,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub coefficient: f32,
    /// From 0 to `MAX_FACTORS`.
    pub factors: Vec<Factor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub function: Function,
    pub input: View,
}

/// `y = scale·left·right + addend`, a stack of `product.batch` matrices of m×n, and then `tail`.
///
/// Both operands have the precision's operand type. A symmetric product has a batch of one, no
/// addend and no tail, and both of its triangles are stored. In a [`for_card`](super::Program::for_card)
/// program an operand's view may have more columns than m, n or k says, and those hold zeros.
#[derive(Clone, Debug)]
pub struct Gemm {
    pub product: Product,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub left: View,
    pub right: View,
    pub scale: f32,
    /// Spread to the shape of `y`: a bias, or a gradient that accumulates.
    pub addend: Option<View>,
    /// Where `y` is stored, if anything but the tail reads it.
    pub output: Option<View>,
    pub tail: Option<Tail>,
    pub stacked: Stacked,
}

/// More that a product does on a card, where its matrices are stacks of one group of rows for each
/// sample. Each part saves a pass over such a stack. Only a [`for_card`](super::Program::for_card)
/// program has any, and only with a batch of one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stacked {
    /// The left and the right operand are multiplied by these as they are loaded, and rounded again.
    /// Each has the operands' type and one row for each group of its operand's stored rows, which
    /// is a multiple of `SCALED_ROWS`. See [`Stacked::can_scale`]. With a transposed left operand,
    /// both have a factor or neither has.
    pub factors: [Option<View>; 2],
    pub column_dots: Option<ColumnDots>,
    /// The product of these two is added to the output of [`Tail::Multiply`]. Both spread to the
    /// shape of `y`, and the first has one column.
    pub outer: Option<[View; 2]>,
}

/// A thread loads its rows of a scaled operand from a run of this many, with one row of the factor.
pub const SCALED_ROWS: usize = 8;

impl Stacked {
    /// Whether a card has a main loop that scales this side, 0 for the left, of such a product.
    pub fn can_scale(product: Product, side: usize) -> bool {
        let along_k = !product.transpose_left && side == 0;
        product.batch == 1 && (along_k || product.transpose_left && !product.transpose_right)
    }
}

/// `Σ y ⊙ other` down each of `groups` groups of at least `DOT_ROWS` rows, in parts.
///
/// The rows of `y` are cut into strips of `DOT_ROWS`, whatever the groups. A group has
/// [`ColumnDots::parts`] rows of the f32 `partials`: one for each strip that it reaches, then zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColumnDots {
    pub groups: usize,
    pub other: View,
    pub partials: View,
}

pub const DOT_ROWS: usize = 64;

impl ColumnDots {
    /// The most strips that a group of this many rows can reach.
    pub const fn parts(rows: usize) -> usize {
        (rows - 1).div_ceil(DOT_ROWS) + 1
    }
}

/// The columns that one partial sum of [`Tail::RowDots`] covers.
pub const DOT_COLUMNS: usize = 64;

/// What a product's epilogue goes on to do with `y`, before `y` is rounded.
#[derive(Clone, Debug)]
pub enum Tail {
    /// `output = function(y)`.
    Apply { function: Function, output: View },
    /// `output = y ⊙ factor`, with the factor spread to the shape of `y`.
    Multiply { factor: Factor, output: View },
    /// `partials[row, j] = Σ y ⊙ other` over the j-th run of `DOT_COLUMNS` columns, in f32.
    /// `other` has the shape of `y`, and is `y` itself if absent. On a card its rows may instead
    /// be a whole number of runs, which repeat along the rows of `y`.
    RowDots { other: Option<View>, partials: View },
    /// `y` is the update's value. Neither operand is the state that changes, or its copy.
    Update(Update),
}

/// The inputs of BatchNorm. The input is a stack of one batch for each row of the gain.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    pub input: View,
    pub gain: View,
    pub shift: View,
}

/// Changes a state in place by its [`Rule`]. Every buffer here but `copy` is f32.
#[derive(Clone, Debug)]
pub struct Update {
    pub rule: Rule,
    pub state: View,
    /// The state in the 16-bit operand type, which the update keeps current.
    pub copy: Option<BufferId>,
    /// None for a blend, `m` for SGD, `m` and `v` for Adam.
    pub moments: Vec<BufferId>,
    /// The state has this many equal parts, one for each member of a stack of models.
    pub members: usize,
    /// For each member, the four numbers that an optimiser reads; absent for a blend.
    pub rates: Option<BufferId>,
    /// The step's guard and its pause, each with a number for each member. Unless those are 0, the
    /// update leaves that member alone.
    pub guards: [Option<BufferId>; 2],
}
