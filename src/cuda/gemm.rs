//! A matrix product's launches, and the choice of its epilogue.

use super::launch::{Grid, Launch};
use super::prepare::{Instruction, Preparer, function_of};
use super::signatures::{self as abi, EPILOGUES, Epilogue, QUAD, Storage, TILES, Tile};
use super::tiles::Division;
use crate::graph::{Function, Rule, Shape};
use crate::plan::{DOT_ROWS, Dtype, Gemm, PADDED_ROW_BYTES, SCALED_ROWS, Tail, View};
use bytemuck::Zeroable;

const _: () = assert!(
    abi::CHUNK_BYTES == PADDED_ROW_BYTES
        && abi::SQUARE == DOT_ROWS
        && abi::SCALED_ROWS == SCALED_ROWS
);

// kernels/gemm.cu gives the scaled kernels this tile.
const _: () = assert!(TILES[TILES.len() - 1].rows == 128 && TILES[TILES.len() - 1].cols == 128);

/// A tail as the kernels take it: its kind, its function, its input and its output.
fn tail_of(gemm: &Gemm) -> (abi::Tail, Function, Option<View>, Option<View>) {
    let plain = Function::Identity;
    match gemm.tail {
        None => (abi::Tail::None, plain, None, None),
        Some(Tail::Apply { function, output }) => (abi::Tail::Apply, function, None, Some(output)),
        Some(Tail::Multiply { factor, output }) => {
            let kind = gemm.stacked.outer.map_or(abi::Tail::Multiply, |_| abi::Tail::MultiplyAdd);
            (kind, factor.function, Some(factor.input), Some(output))
        }
        Some(Tail::RowDots { other, partials }) => {
            (abi::Tail::RowDots, plain, other, Some(partials))
        }
        Some(Tail::Update(ref update)) => match update.rule {
            Rule::Blend { .. } => (abi::Tail::Blend, plain, None, None),
            Rule::Sgd => (abi::Tail::Sgd, plain, None, None),
            Rule::Adam => (abi::Tail::Adam, plain, None, None),
        },
    }
}

impl Preparer<'_> {
    pub fn gemm(&mut self, gemm: &Gemm) -> Instruction {
        let Gemm { product, m, n, k, .. } = *gemm;
        let dtype = self.addresses.dtype(gemm.left);
        let Division { tiles, depth } = Division::of(gemm, self.chip);
        let is_scaled = gemm.stacked.factors != [None; 2];
        let tiles =
            self.forced.tile.filter(|_| !is_scaled).map_or(tiles, |place| vec![&TILES[place]]);
        let (form, parts) = (self.compiled_epilogue(gemm), k.div_ceil(depth));
        let mut p = abi::GemmParameters {
            form: form.as_ref().map_or(0, |place| *place as i32 + 1),
            depth: depth as i32,
            part_count: parts as i32,
            ..self.arrays(gemm)
        };
        if parts > 1 {
            let floats = product.batch * m * n.next_multiple_of(QUAD);
            (p.part_floats, p.parts) = (floats as i32, self.scratch.floats(parts * floats));
        }
        let by_type = |[f32, f16, bf16]: [abi::Entry<abi::GemmParameters>; 3]| match dtype {
            Dtype::F32 => f32,
            Dtype::F16 => f16,
            Dtype::Bf16 => bf16,
        };
        let grid = |blocks, shared_bytes| Grid { blocks, threads: abi::GEMM_THREADS, shared_bytes };
        let in_tile = |tile: &&Tile| {
            let grid = grid((tile.count(gemm), parts), tile.shared_bytes(self.chip));
            let scaled =
                if dtype == Dtype::Bf16 { abi::GEMM_BF16_SCALED } else { abi::GEMM_F16_SCALED };
            Launch::new(if is_scaled { scaled } else { by_type(tile.entries) }, grid, p)
        };
        let mut launches =
            vec![in_tile(tiles.last().expect("the smallest tile suits any product"))];
        if parts > 1 {
            let patches = product.batch * m.div_ceil(abi::PATCH_ROWS) * n.div_ceil(abi::SQUARE);
            let bytes = abi::PATCH_ROWS * abi::SQUARE * size_of::<f32>();
            let entry = by_type([abi::ADD_PARTS_F32, abi::ADD_PARTS_F16, abi::ADD_PARTS_BF16]);
            launches.push(Launch::new(entry, grid((patches, 1), bytes), p));
        }
        let rivals = (tiles.len() > 1).then(|| {
            let description = format!("{m}×{n}×{k} {dtype:?} {product:?} {:?} {}", p.tail, p.form);
            (description, tiles.iter().map(in_tile).collect())
        });
        // A symmetric product has a store of its own, and nothing to interpret.
        Instruction { launches, rivals, interpreted: form.err().filter(|_| !product.symmetric) }
    }

    /// The epilogue's place in kernels/forms.cuh, or else what [`Instruction::interpreted`] should say.
    fn compiled_epilogue(&self, gemm: &Gemm) -> Result<usize, String> {
        let (tail, function, input, tail_output) = tail_of(gemm);
        let storage = |view| self.addresses.storage(view);
        // An output is never spread, so a single column is no special case.
        let stored = |view: Option<View>| match view.map(|view| self.addresses.dtype(view)) {
            None => Storage::Absent,
            Some(Dtype::F32) => Storage::Wide,
            Some(_) => Storage::Narrow,
        };
        let (output, input, tail_output) =
            (stored(gemm.output), storage(input), stored(tail_output));
        let dotted = storage(gemm.stacked.column_dots.map(|dots| dots.other));
        let width = if [output, input, tail_output, dotted].contains(&Storage::Narrow) {
            2 * QUAD
        } else {
            QUAD
        };
        if !gemm.n.is_multiple_of(width) {
            return Err("its rows are not whole runs of 16 bytes".into());
        }
        let added = [gemm.addend, gemm.stacked.outer.map(|[_, rows]| rows)].map(storage);
        if added.iter().any(|added| ![Storage::Absent, Storage::Wide].contains(added)) {
            return Err("no form has an addend that is narrow, or a single column".into());
        }
        let wanted = Epilogue(output, tail, function_of(function), input, tail_output, dotted);
        let place = EPILOGUES.iter().position(|form| *form == wanted);
        place
            .filter(|_| !self.forced.interpret)
            .ok_or(format!("{wanted:?}").replace("Epilogue", "EPILOGUE"))
    }

    /// The parameters that do not depend on how the product is divided.
    fn arrays(&self, gemm: &Gemm) -> abi::GemmParameters {
        let (Gemm { product, m, n, k, scale, .. }, addresses) = (gemm, self.addresses);
        let shape = Shape::new(product.batch * m, *n);
        let spread =
            |view: Option<View>| view.map_or(Zeroable::zeroed(), |v| addresses.spread(v, shape));
        let operand = |view: View, along_k: bool, factor: Option<View>| abi::Operand {
            even_rows: [0, 2, 4, 6].map(|row| {
                addresses.array(view).data
                    + (row * view.shape.cols * addresses.dtype(view).bytes()) as u64
            }),
            factor: addresses.address(factor.map(|factor| factor.buffer)),
            group: abi::Divisor::new(
                view.shape.rows / factor.map_or(1, |factor| factor.shape.rows),
            ),
            data: addresses.array(view).data,
            along_k: along_k.into(),
            chunks: (view.shape.cols * addresses.dtype(view).bytes() / abi::CHUNK_BYTES) as i32,
        };
        let (tail, function, input, output) = tail_of(gemm);
        abi::GemmParameters {
            left: operand(gemm.left, !product.transpose_left, gemm.stacked.factors[0]),
            right: operand(gemm.right, product.transpose_right, gemm.stacked.factors[1]),
            m: *m as i32,
            n: *n as i32,
            k: *k as i32,
            symmetric: product.symmetric.into(),
            scale: *scale,
            addend: spread(gemm.addend),
            output: spread(gemm.output).values,
            tail,
            function: function_of(function),
            tail_input: spread(input),
            tail_input_cols: abi::Divisor::new(input.map_or(1, |input| input.shape.cols)),
            tail_output: spread(output).values,
            outer_column: spread(gemm.stacked.outer.map(|[column, _]| column)),
            outer_rows: spread(gemm.stacked.outer.map(|[_, rows]| rows)),
            dots: gemm.stacked.column_dots.map_or(Zeroable::zeroed(), |dots| abi::ColumnDots {
                other: addresses.array(dots.other),
                partials: addresses.array(dots.partials).data,
                group: abi::Divisor::new(m / dots.groups),
                group_rows: (m / dots.groups) as i32,
                parts: (dots.partials.shape.rows / dots.groups) as i32,
            }),
            update: match &gemm.tail {
                Some(Tail::Update(update)) => abi::Update {
                    member_matrices: abi::Divisor::new(product.batch / update.members),
                    ..addresses.update(update)
                },
                _ => Zeroable::zeroed(),
            },
            ..Zeroable::zeroed()
        }
    }
}
