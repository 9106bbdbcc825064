//! What happens to a product's sums: scale, addend, store and tail.

use crate::cpu::memory::Memory;
use crate::cpu::spread::{Position, Spread};
use crate::cpu::update::Updater;
use crate::cpu::{functions, simd};
use crate::graph::{Function, Shape};
use crate::plan::{DOT_COLUMNS, Factor, Gemm, Tail};

pub struct Epilogue<'a> {
    gemm: &'a Gemm,
    memory: &'a Memory,
    updater: Option<Updater<'a>>,
}

impl<'a> Epilogue<'a> {
    pub fn new(gemm: &'a Gemm, memory: &'a Memory) -> Self {
        let updater = match &gemm.tail {
            Some(Tail::Update(update)) => Updater::new(update, memory),
            _ => None,
        };
        Self { gemm, memory, updater }
    }

    /// Finishes part of one row. A tail needs `spare` to be as long as `sums`.
    pub fn finish(&self, at: Position, sums: &mut [f32], spare: &mut [f32]) {
        let Self { gemm, memory, .. } = *self;
        let shape = Shape::new(gemm.product.batch * gemm.m, gemm.n);
        let index = at.row * shape.cols + at.col;
        let scale = gemm.scale;
        if let Some(input) = gemm.addend {
            let addend = Spread::new(Factor { function: Function::Identity, input }, shape, memory);
            addend.fold(at, sums, spare, move |sum, addend| scale * sum + addend);
        } else if scale != 1.0 {
            simd::map(sums, move |sum| scale * sum);
        }
        if let Some(output) = gemm.output {
            memory.tensor(output).store(index, sums);
        }
        match gemm.tail {
            Some(Tail::Apply { function, output }) => {
                functions::apply(function, sums);
                memory.tensor(output).store(index, sums);
            }
            Some(Tail::Multiply { factor, output }) => {
                Spread::new(factor, shape, memory).fold(at, sums, spare, |y, factor| y * factor);
                memory.tensor(output).store(index, sums);
            }
            Some(Tail::RowDots { other, partials }) => {
                match other {
                    Some(other) => memory.tensor(other).fold(index, sums, |y, other| y * other),
                    None => functions::apply(Function::Square, sums),
                }
                let partials = memory.tensor(partials);
                let first = at.row * partials.shape.cols + at.col / DOT_COLUMNS;
                for (index, products) in (first..).zip(sums.chunks(DOT_COLUMNS)) {
                    partials.set(index, simd::sum(products));
                }
            }
            Some(Tail::Update(_)) | None => {}
        }
        if let Some(updater) = &self.updater {
            updater.apply(index, sums);
        }
    }
}
