//! Turns each instruction of a plan into one launch.

use super::card::Card;
use super::gemm::{Problem, Tile};
use super::launch::{Grid, Launch};
use super::memory::Memory;
use super::signatures::{self as abi, BLOCK, Entry, QUAD, WARP};
use crate::graph::{self, Function, Piece, Shape};
use crate::plan::{self, Dtype, Factor, Gemm, Kernel, Map, Norm, Tail, View};
use anyhow::Result;
use bytemuck::Zeroable;
use cudarc::driver::DeviceRepr;

const _: () = assert!(
    abi::MAX_TENSORS == plan::MAX_TENSORS
        && abi::MAX_TERMS == plan::MAX_TERMS
        && abi::MAX_FACTORS == plan::MAX_FACTORS
        && abi::MAX_PIECES == graph::MAX_PIECES
        && abi::DOT_COLUMNS == plan::DOT_COLUMNS
);

/// A sum is not divided so finely that a thread has fewer quads than this.
const QUADS_PER_THREAD: usize = 4;

fn problem_of(gemm: &Gemm, dtype: Dtype) -> Problem {
    let Gemm { product, m, n, k, .. } = *gemm;
    let graph::Product { batch, transpose_left, transpose_right, symmetric } = product;
    Problem { dtype, batch, m, n, k, transpose_left, transpose_right, symmetric }
}

pub struct Preparer<'a> {
    pub card: &'a Card,
    pub memory: &'a mut Memory,
    pub choose_tile: &'a mut dyn FnMut(&Problem) -> Result<Tile>,
}

impl Preparer<'_> {
    pub fn prepare(&mut self, kernel: &Kernel) -> Result<Launch> {
        let array = |view: &View| self.memory.array(*view);
        match kernel {
            Kernel::Map(map) => self.map(map),
            Kernel::Gemm(gemm) => self.gemm(gemm),
            Kernel::Assemble { pieces, output } => self.assemble(pieces, *output),
            Kernel::Transpose { batch, input, output } => {
                let Shape { rows, cols } = input.shape;
                let rows = rows / batch;
                let tiles = rows.div_ceil(abi::TRANSPOSE_TILE) * cols.div_ceil(abi::TRANSPOSE_TILE);
                let table = abi::RowParameters { rows: rows as i32, ..self.table(*input, *output) };
                self.launch(abi::TRANSPOSE, Grid::of_blocks(batch * tiles, 1), table)
            }
            Kernel::LogSumExp { input, output } => {
                let grid = Grid::of_threads(input.shape.rows * WARP);
                self.launch(abi::LOG_SUM_EXP, grid, self.table(*input, *output))
            }
            Kernel::TopMask { first, winners, input, output } => {
                let Shape { rows, cols } = input.shape;
                let parameters = abi::TopMaskParameters {
                    table: self.table(*input, *output),
                    first: *first as i32,
                    winners: *winners.min(&cols) as i32,
                };
                self.launch(abi::TOP_MASK, Grid::of_threads(rows * cols), parameters)
            }
            Kernel::Jacobian { slopes, weights, output } => {
                self.jacobian(*slopes, *weights, *output)
            }
            Kernel::NormMish { norm, activation, slope, mean, variance } => {
                let [activation, slope, mean, variance] =
                    [activation, slope, mean, variance].map(array);
                let (norm, grid) = self.norm(norm);
                let parameters =
                    abi::NormMishParameters { norm, activation, slope, mean, variance };
                self.launch(abi::NORM_MISH, grid, parameters)
            }
            Kernel::NormMishGradient { norm, d_activation, d_slope, d_input, d_gain, d_shift } => {
                let (norm, grid) = self.norm(norm);
                let parameters = abi::NormMishGradientParameters {
                    norm,
                    d_activation: array(d_activation),
                    d_slope: array(d_slope),
                    d_input: array(d_input),
                    d_gain: array(d_gain),
                    d_shift: array(d_shift),
                };
                self.launch(abi::NORM_MISH_GRADIENT, grid, parameters)
            }
            Kernel::Update(updates) => {
                let (inputs, grid) = self.tensors(updates.iter().map(|(_, value)| *value));
                let rules: Vec<_> =
                    updates.iter().map(|(rule, _)| self.memory.update(rule)).collect();
                let updates = self.memory.upload(&rules)?;
                self.launch(abi::UPDATE, grid, abi::UpdateParameters { inputs, updates })
            }
            Kernel::FlagNonFinite { inputs, flag } => {
                let (inputs, grid) = self.tensors(inputs.iter().copied());
                let flag = self.memory.address(Some(*flag));
                self.launch(abi::FLAG_NON_FINITE, grid, abi::FlagParameters { inputs, flag })
            }
        }
    }

    fn launch<P: DeviceRepr + 'static>(&self, entry: Entry<P>, grid: Grid, p: P) -> Result<Launch> {
        Launch::new(&self.card.module, entry, grid, p)
    }

    fn map(&mut self, map: &Map) -> Result<Launch> {
        let Shape { rows, cols } = map.domain;
        let mut p = abi::MapParameters {
            count: map.terms.len() as i32,
            rows: rows as i32,
            cols: cols as i32,
            output: self.memory.spread(map.output, map.domain),
            ..Zeroable::zeroed()
        };
        for (slot, term) in p.terms.iter_mut().zip(&map.terms) {
            (slot.coefficient, slot.count) = (term.coefficient, term.factors.len() as i32);
            for (slot, &Factor { function, input }) in slot.factors.iter_mut().zip(&term.factors) {
                slot.input = self.memory.spread(input, map.domain);
                slot.function = function_of(function);
            }
        }
        let (outputs, quads) = (map.output.shape.rows, cols.div_ceil(QUAD));
        let run = rows / outputs;
        if map.output.shape == map.domain {
            return self.launch(abi::MAP, Grid::of_threads(rows * quads), p);
        }
        let across = map.output.shape.cols == 1;
        let (sums, length) = if across { (outputs, run * quads) } else { (outputs * quads, run) };
        let wanted = length.div_ceil(QUADS_PER_THREAD).next_power_of_two();
        let team = match across {
            true if wanted > WARP => BLOCK,
            // Eight neighbouring quads make a whole cache line.
            _ => wanted.min(BLOCK / 8),
        };
        let blocks = sums.div_ceil(BLOCK / team);
        let room = 4 * self.card.multiprocessors / blocks;
        let parts = room.min(length / (team * QUADS_PER_THREAD)).max(1);
        let parts = if across && team < BLOCK { 1 } else { parts };
        p.team = team as i32;
        p.split = self.memory.split(parts, blocks, BLOCK / team * QUAD)?;
        let entry = if across { abi::SUM_ACROSS } else { abi::SUM_DOWN };
        self.launch(entry, Grid::of_blocks(blocks, parts), p)
    }

    fn gemm(&mut self, gemm: &Gemm) -> Result<Launch> {
        let memory = &*self.memory;
        let problem = problem_of(gemm, memory.dtype(gemm.left));
        let shape = Shape { rows: problem.batch * gemm.m, cols: gemm.n };
        let spread =
            |view: Option<View>| view.map_or(Zeroable::zeroed(), |v| memory.spread(v, shape));
        let mut p = abi::GemmParameters {
            left: memory.array(gemm.left),
            right: memory.array(gemm.right),
            scale: gemm.scale,
            addend: spread(gemm.addend),
            output: spread(gemm.output).values,
            ..Zeroable::zeroed()
        };
        let (tail, function, input, output) = match &gemm.tail {
            None => (abi::Tail::None, Function::Identity, None, None),
            Some(Tail::Apply { function, output }) => {
                (abi::Tail::Apply, *function, None, Some(*output))
            }
            Some(Tail::Multiply { factor, output }) => {
                (abi::Tail::Multiply, factor.function, Some(factor.input), Some(*output))
            }
            Some(Tail::RowDots { other, partials }) => {
                (abi::Tail::RowDots, Function::Identity, *other, Some(*partials))
            }
            Some(Tail::Update(update)) => {
                p.update = memory.update(update);
                (abi::Tail::Update, Function::Identity, None, None)
            }
        };
        (p.tail, p.function) = (tail, function_of(function));
        (p.tail_input, p.tail_output) = (spread(input), spread(output).values);
        let tile = (self.choose_tile)(&problem)?;
        problem.launch(self.card, self.memory, &tile, p)
    }

    fn assemble(&self, pieces: &[(View, Piece)], output: View) -> Result<Launch> {
        let Shape { rows, cols } = output.shape;
        let mut p = abi::AssembleParameters {
            pieces: Zeroable::zeroed(),
            count: pieces.len() as i32,
            output: self.memory.array(output),
            rows: rows as i32,
            cols: cols as i32,
        };
        for (slot, (view, Piece { from, to, size })) in p.pieces.iter_mut().zip(pieces) {
            *slot = abi::Piece {
                values: self.memory.array(*view),
                cols: view.shape.cols as i32,
                from_row: from.0 as i32,
                from_col: from.1 as i32,
                to_row: to.0 as i32,
                to_col: to.1 as i32,
                height: size.rows as i32,
                width: size.cols as i32,
            };
        }
        self.launch(abi::ASSEMBLE, Grid::of_threads(rows * cols), p)
    }

    fn jacobian(&self, slopes: View, weights: View, output: View) -> Result<Launch> {
        let (rows, Shape { rows: concepts, cols: width }) = (slopes.shape.rows, weights.shape);
        let [slopes, weights, output] = [slopes, weights, output].map(|v| self.memory.array(v));
        let blocks = (concepts * width.div_ceil(QUAD)).div_ceil(BLOCK);
        let parts = (16 * self.card.multiprocessors).div_ceil(blocks).min(rows);
        let [rows, concepts, width] = [rows, concepts, width].map(|size| size as i32);
        let p = abi::JacobianParameters { slopes, weights, output, rows, concepts, width };
        self.launch(abi::JACOBIAN, Grid::of_blocks(blocks, parts), p)
    }

    fn table(&self, input: View, output: View) -> abi::RowParameters {
        abi::RowParameters {
            input: self.memory.array(input),
            output: self.memory.array(output),
            rows: input.shape.rows as i32,
            cols: input.shape.cols as i32,
        }
    }

    fn norm(&self, norm: &Norm) -> (abi::Norm, Grid) {
        let Shape { rows, cols } = norm.input.shape;
        let [input, gain, shift] =
            [norm.input, norm.gain, norm.shift].map(|v| self.memory.array(v));
        let grid = Grid::of_blocks(cols.div_ceil(abi::NORM_COLUMNS), 1);
        (abi::Norm { input, gain, shift, rows: rows as i32, cols: cols as i32 }, grid)
    }

    fn tensors(
        &self,
        views: impl Iterator<Item = View>,
    ) -> ([abi::Tensor; abi::MAX_TENSORS], Grid) {
        let mut tensors = [abi::Tensor::zeroed(); abi::MAX_TENSORS];
        let mut blocks = 0;
        for (slot, view) in tensors.iter_mut().zip(views) {
            let elements = view.shape.rows * view.shape.cols;
            blocks += elements.div_ceil(BLOCK * QUAD);
            let values = self.memory.array(view);
            *slot = abi::Tensor { values, elements: elements as i32, end_block: blocks as i32 };
        }
        (tensors, Grid::of_blocks(blocks, 1))
    }
}

fn function_of(function: Function) -> abi::Function {
    match function {
        Function::Identity => abi::Function::Identity,
        Function::Square => abi::Function::Square,
        Function::Sqrt => abi::Function::Sqrt,
        Function::Rsqrt => abi::Function::Rsqrt,
        Function::Exp => abi::Function::Exp,
        Function::Softplus => abi::Function::Softplus,
        Function::Sigmoid => abi::Function::Sigmoid,
        Function::Relu => abi::Function::Relu,
        Function::Step => abi::Function::Step,
        Function::Mish => abi::Function::Mish,
        Function::MishSlope => abi::Function::MishSlope,
        Function::MishCurve => abi::Function::MishCurve,
    }
}
