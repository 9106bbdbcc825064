//! What happens to a product's sums: scale, addend, store and tail.

use crate::cpu::memory::{Memory, SharedMatrix};
use crate::cpu::spread::{Position, ROOM, Spread};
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
        let tail = gemm.tail.as_ref().map(|tail| match *tail {
            Tail::Apply { function, output } => {
                BoundTail::Apply { function, output: tensor(output) }
            }
            Tail::Multiply { factor, output } => {
                BoundTail::Multiply { factor: spread(factor), output: tensor(output) }
            }
            Tail::RowDots { other, partials } => {
                BoundTail::RowDots { other: other.map(tensor), partials: tensor(partials) }
            }
            Tail::Update(ref update) => BoundTail::Update(Updater { update, memory }),
        });
        let addend =
            gemm.addend.map(|input| spread(Factor { function: Function::Identity, input }));
        let output = gemm.output.map(tensor);
        let [a, b, c, d] = tail.as_ref().map_or([None; 4], BoundTail::streams);
        let streams = [addend.as_ref().and_then(Spread::unrepeated), output, a, b, c, d];
        Self { shape, scale: gemm.scale, addend, output, tail, streams }
    }

    /// Finishes up to `CHUNK` sums. `spare` must hold twice `ROOM`.
    pub fn finish(&self, at: Position, sums: &mut [f32], spare: &mut [f32]) {
        let (room, spare) = spare.split_at_mut(ROOM);
        let (index, scale) = (at.row * self.shape.cols + at.col, self.scale);
        if let Some(addend) = &self.addend {
            let addends = addend.values(at, sums.len(), room, spare);
            simd::zip(sums, addends, move |sum, addend| scale * sum + addend);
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
                let factors = factor.values(at, sums.len(), room, spare);
                simd::zip(sums, factors, |y, factor| y * factor);
                output.store(index, sums);
            }
            Some(BoundTail::RowDots { other, partials }) => {
                match other {
                    Some(other) => other.fold(index, sums, |y, other| y * other),
                    None => functions::apply(Function::Square, sums),
                }
                let width = self.shape.cols.min(sums.len());
                let each = width.div_ceil(DOT_COLUMNS);
                let dots = &mut room[..sums.len() / width * each];
                for (products, dots) in sums.chunks(width).zip(dots.chunks_mut(each)) {
                    simd::sum_runs(products, DOT_COLUMNS, dots);
                }
                partials.store(at.row * partials.shape.cols + at.col / DOT_COLUMNS, dots);
            }
            Some(BoundTail::Update(updater)) => updater.apply(index, sums),
            None => {}
        }
    }
}
