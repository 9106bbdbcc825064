//! What happens to a product's sums: scale, addend, store and tail.

use crate::cpu::memory::{Memory, SharedMatrix};
use crate::cpu::spread::{Position, Spread};
use crate::cpu::update::Updater;
use crate::cpu::{functions, simd};
use crate::graph::{Function, Shape};
use crate::plan::{DOT_COLUMNS, Factor, Gemm, Tail};

pub struct Epilogue<'a> {
    shape: Shape,
    scale: f32,
    addend: Option<Spread<'a>>,
    output: Option<SharedMatrix<'a>>,
    tail: Option<BoundTail<'a>>,
    /// The tensors of which it touches one element for each sum.
    pub streams: [Option<SharedMatrix<'a>>; 6],
}

/// A [`Tail`] with its buffers looked up.
enum BoundTail<'a> {
    Apply { function: Function, output: SharedMatrix<'a> },
    Multiply { factor: Spread<'a>, output: SharedMatrix<'a> },
    RowDots { other: Option<SharedMatrix<'a>>, partials: SharedMatrix<'a> },
    Update(Updater<'a>),
}

impl<'a> BoundTail<'a> {
    fn streams(&self) -> [Option<SharedMatrix<'a>>; 4] {
        match self {
            Self::Apply { output, .. } => [Some(*output), None, None, None],
            Self::Multiply { factor, output } => [factor.unrepeated(), Some(*output), None, None],
            Self::RowDots { other, .. } => [*other, None, None, None],
            Self::Update(updater) => updater.tensors(),
        }
    }
}

impl<'a> Epilogue<'a> {
    pub fn new(gemm: &'a Gemm, memory: &'a Memory) -> Self {
        let shape = Shape::new(gemm.product.batch * gemm.m, gemm.n);
        let tensor = |view| memory.tensor(view);
        let spread = |factor| Spread::new(factor, shape, memory);
        let tail = gemm.tail.as_ref().and_then(|tail| match *tail {
            Tail::Apply { function, output } => {
                Some(BoundTail::Apply { function, output: tensor(output) })
            }
            Tail::Multiply { factor, output } => {
                Some(BoundTail::Multiply { factor: spread(factor), output: tensor(output) })
            }
            Tail::RowDots { other, partials } => {
                Some(BoundTail::RowDots { other: other.map(tensor), partials: tensor(partials) })
            }
            Tail::Update(ref update) => Updater::new(update, memory).map(BoundTail::Update),
        });
        let addend =
            gemm.addend.map(|input| spread(Factor { function: Function::Identity, input }));
        let output = gemm.output.map(tensor);
        let [a, b, c, d] = tail.as_ref().map_or([None; 4], BoundTail::streams);
        let streams = [addend.as_ref().and_then(Spread::unrepeated), output, a, b, c, d];
        Self { shape, scale: gemm.scale, addend, output, tail, streams }
    }

    /// Whether `finish` takes several whole rows too.
    pub fn takes_whole_rows(&self) -> bool {
        !matches!(self.tail, Some(BoundTail::RowDots { .. }))
    }

    /// Finishes a run of sums. A tail needs `spare` to be as long as `sums`.
    pub fn finish(&self, at: Position, sums: &mut [f32], spare: &mut [f32]) {
        let (index, scale) = (at.row * self.shape.cols + at.col, self.scale);
        if let Some(addend) = &self.addend {
            addend.fold(at, sums, spare, move |sum, addend| scale * sum + addend);
        } else if scale != 1.0 {
            simd::map(sums, move |sum| scale * sum);
        }
        if let Some(output) = self.output {
            output.store(index, sums);
        }
        match &self.tail {
            Some(BoundTail::Apply { function, output }) => {
                functions::apply(*function, sums);
                output.store(index, sums);
            }
            Some(BoundTail::Multiply { factor, output }) => {
                factor.fold(at, sums, spare, |y, factor| y * factor);
                output.store(index, sums);
            }
            Some(BoundTail::RowDots { other, partials }) => {
                match other {
                    Some(other) => other.fold(index, sums, |y, other| y * other),
                    None => functions::apply(Function::Square, sums),
                }
                let first = at.row * partials.shape.cols + at.col / DOT_COLUMNS;
                for (index, products) in (first..).zip(sums.chunks(DOT_COLUMNS)) {
                    partials.set(index, simd::sum(products));
                }
            }
            Some(BoundTail::Update(updater)) => updater.apply(index, sums),
            None => {}
        }
    }
}
