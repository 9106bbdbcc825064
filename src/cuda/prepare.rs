//! Turns each instruction of a plan into launches. It needs no card, only its size.

use super::addresses::{Addresses, Scratch};
use super::card::Chip;
use super::launch::{Grid, Launch};
use super::signatures::{self as abi, BLOCK, QUAD, WARP};
use crate::graph::{self, Function, Piece, Shape};
use crate::plan::{self, Kernel, Norm, Program, View};
use bytemuck::Zeroable;

const _: () = assert!(
    abi::MAX_TENSORS == plan::MAX_TENSORS
        && abi::MAX_TERMS == plan::MAX_TERMS
        && abi::MAX_FACTORS == plan::MAX_FACTORS
        && abi::MAX_PIECES == graph::MAX_PIECES
        && abi::DOT_COLUMNS == plan::DOT_COLUMNS
);

/// Choices that tests and checks force. Training leaves them alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forced {
    /// Every product takes the tile at this place in kernels/forms.cuh.
    pub tile: Option<usize>,
    /// No epilogue or map runs code of its own.
    pub interpret: bool,
}

/// The launches that do one kernel's work.
pub struct Instruction {
    /// They run in order.
    pub launches: Vec<Launch>,
    /// For a product that several tiles suit: its description, and a launch in each. All give the same bits.
    pub rivals: Option<(String, Vec<Launch>)>,
    /// For an epilogue or a map that is interpreted: the line of kernels/forms.cuh that would
    /// compile it, or why none could.
    pub interpreted: Option<String>,
}

impl From<Launch> for Instruction {
    fn from(launch: Launch) -> Self {
        Self { launches: vec![launch], rivals: None, interpreted: None }
    }
}

pub struct Preparer<'a> {
    pub chip: Chip,
    pub forced: Forced,
    pub addresses: &'a Addresses,
    pub scratch: Scratch,
}

impl Preparer<'_> {
    /// The instructions of each plan.
    pub fn prepare_all(&mut self, program: &Program) -> Vec<Vec<Instruction>> {
        let plans = program.plans.iter().map(|plan| {
            self.scratch.start_plan();
            plan.kernels.iter().map(|kernel| self.prepare(kernel)).collect()
        });
        plans.collect()
    }

    fn prepare(&mut self, kernel: &Kernel) -> Instruction {
        let array = |view: &View| self.addresses.array(*view);
        let launch = match kernel {
            Kernel::Map(map) => return self.map(map),
            Kernel::Gemm(gemm) => return self.gemm(gemm),
            Kernel::Assemble { batch, pieces, output } => self.assemble(*batch, pieces, *output),
            Kernel::Coins { keys, output } => {
                let each = output.shape.elements() / keys.shape.rows;
                let grid = Grid::of_blocks(each.div_ceil(BLOCK * QUAD), keys.shape.rows);
                let (keys, output) = (array(keys).data, array(output));
                Launch::new(
                    abi::COINS,
                    grid,
                    abi::CoinParameters { keys, output, each: each as i32 },
                )
            }
            Kernel::Transpose { batch, input, output } => {
                let Shape { rows, cols } = input.shape;
                let rows = rows / batch;
                let tiles = rows.div_ceil(abi::TRANSPOSE_TILE) * cols.div_ceil(abi::TRANSPOSE_TILE);
                let table = abi::RowParameters { rows: rows as i32, ..self.table(*input, *output) };
                Launch::new(abi::TRANSPOSE, Grid::of_blocks(batch * tiles, 1), table)
            }
            Kernel::LogSumExp { input, output } => {
                let grid = Grid::of_threads(input.shape.rows * WARP);
                Launch::new(abi::LOG_SUM_EXP, grid, self.table(*input, *output))
            }
            Kernel::TopMask { first, winners, input, output } => {
                let Shape { rows, cols } = input.shape;
                let parameters = abi::TopMaskParameters {
                    table: self.table(*input, *output),
                    first: *first as i32,
                    winners: *winners.min(&cols) as i32,
                };
                Launch::new(abi::TOP_MASK, Grid::of_threads(rows * cols), parameters)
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
                Launch::new(abi::NORM_MISH, grid, parameters)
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
                Launch::new(abi::NORM_MISH_GRADIENT, grid, parameters)
            }
            Kernel::Update(updates) => {
                let values = updates.iter().map(|(_, value)| *value);
                let (inputs, grid) = self.tensors(values, updates[0].0.members);
                let rules: Vec<_> =
                    updates.iter().map(|(rule, _)| self.addresses.update(rule)).collect();
                let updates = self.scratch.keep_rules(&rules);
                Launch::new(abi::UPDATE, grid, abi::UpdateParameters { inputs, updates })
            }
            Kernel::FlagNonFinite { inputs, flag } => {
                let (inputs, grid) = self.tensors(inputs.iter().copied(), flag.shape.elements());
                let flag = array(flag).data;
                Launch::new(abi::FLAG_NON_FINITE, grid, abi::FlagParameters { inputs, flag })
            }
        };
        launch.into()
    }

    fn assemble(&self, batch: usize, pieces: &[(View, Piece)], output: View) -> Launch {
        let Shape { rows, cols } = output.shape;
        let mut p = abi::AssembleParameters {
            pieces: Zeroable::zeroed(),
            count: pieces.len() as i32,
            output: self.addresses.array(output),
            rows: rows as i32,
            cols: cols as i32,
            matrix_rows: (rows / batch) as i32,
        };
        for (slot, (view, Piece { from, to, size })) in p.pieces.iter_mut().zip(pieces) {
            *slot = abi::Piece {
                values: self.addresses.array(*view),
                rows: (view.shape.rows / batch) as i32,
                cols: view.shape.cols as i32,
                from_row: from.0 as i32,
                from_col: from.1 as i32,
                to_row: to.0 as i32,
                to_col: to.1 as i32,
                height: size.rows as i32,
                width: size.cols as i32,
            };
        }
        Launch::new(abi::ASSEMBLE, Grid::of_threads(rows * cols.div_ceil(QUAD)), p)
    }

    fn jacobian(&self, slopes: View, weights: View, output: View) -> Launch {
        let (rows, Shape { rows: concepts, cols: width }) = (slopes.shape.rows, weights.shape);
        let [slopes, weights, output] = [slopes, weights, output].map(|v| self.addresses.array(v));
        let blocks = (concepts * width.div_ceil(QUAD)).div_ceil(BLOCK);
        let parts = (16 * self.chip.multiprocessors).div_ceil(blocks).min(rows);
        let [rows, concepts, width] = [rows, concepts, width].map(|size| size as i32);
        let p = abi::JacobianParameters { slopes, weights, output, rows, concepts, width };
        Launch::new(abi::JACOBIAN, Grid::of_blocks(blocks, parts), p)
    }

    fn table(&self, input: View, output: View) -> abi::RowParameters {
        abi::RowParameters {
            input: self.addresses.array(input),
            output: self.addresses.array(output),
            rows: input.shape.rows as i32,
            cols: input.shape.cols as i32,
        }
    }

    fn norm(&self, norm: &Norm) -> (abi::Norm, Grid) {
        let Shape { rows: batches, cols } = norm.gain.shape;
        let rows = norm.input.shape.rows / batches;
        let [input, gain, shift] =
            [norm.input, norm.gain, norm.shift].map(|v| self.addresses.array(v));
        let grid = Grid::of_blocks(cols.div_ceil(abi::NORM_COLUMNS), batches);
        (abi::Norm { input, gain, shift, rows: rows as i32, cols: cols as i32 }, grid)
    }

    fn tensors(
        &self,
        views: impl Iterator<Item = View>,
        members: usize,
    ) -> ([abi::Tensor; abi::MAX_TENSORS], Grid) {
        let mut tensors = [abi::Tensor::zeroed(); abi::MAX_TENSORS];
        let mut blocks = 0;
        for (slot, view) in tensors.iter_mut().zip(views) {
            let elements = view.shape.elements() / members;
            blocks += elements.div_ceil(BLOCK * QUAD);
            let values = self.addresses.array(view);
            *slot = abi::Tensor { values, elements: elements as i32, end_block: blocks as i32 };
        }
        (tensors, Grid::of_blocks(blocks, members))
    }
}

pub fn function_of(function: Function) -> abi::Function {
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
