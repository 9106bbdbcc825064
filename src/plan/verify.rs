//! Proves that a program is safe to run, without trusting the passes that made it.
//!
//! Back ends reach buffers through raw addresses, from many threads at once. That is sound for a
//! program that passes, since for each of its kernels:
//!
//! - every buffer lies inside its region of memory, at a multiple of `ALIGNMENT`;
//! - every view lies inside its buffer, and has the size that the kernel's other views imply;
//! - every temporary that it reads was written earlier in the same plan, and not overwritten since;
//! - what it writes shares no byte with what it reads or with anything else that it writes. Only an
//!   update reads and writes the same bytes: those of its own state and moments.

use super::{
    ALIGNMENT, Buffer, BufferId, DOT_COLUMNS, Dtype, PADDED_ROW_BYTES, Place, Plan, Program,
};
use super::{ColumnDots, DOT_ROWS, Gemm, Kernel, Norm, SCALED_ROWS, Stacked, Tail, Update, View};
use crate::graph::{Rule, Shape};
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::mem::discriminant;

/// A buffer, and how many of its first elements a kernel touches.
type Access = (BufferId, usize);

impl Program {
    /// An error here is a bug in the planner, and names the kernel and the buffer.
    pub fn verify(&self) -> Result<()> {
        for (index, buffer) in self.buffers.iter().enumerate() {
            self.verify_place(buffer).with_context(|| format!("buffer {index} is misplaced"))?;
        }
        for (index, plan) in self.plans.iter().enumerate() {
            let mut temporaries = HashMap::new();
            for (position, kernel) in plan.kernels.iter().enumerate() {
                self.verify_kernel(kernel, plan, &mut temporaries).with_context(|| {
                    format!("kernel {position} of plan {index} ({}) is unsound", kernel.label())
                })?;
            }
        }
        Ok(())
    }

    fn verify_place(&self, buffer: &Buffer) -> Result<()> {
        let typed = [Dtype::F32, self.operands].contains(&buffer.dtype);
        ensure!(typed, "it holds {}, which the program does not use", buffer.dtype.name());
        let (offset, region) = match buffer.place {
            Place::Own => return Ok(()),
            Place::Arena(offset) => (offset, self.arena_bytes),
            Place::Feed(offset) => (offset, self.plans.iter().map(feed_bytes).max().unwrap_or(0)),
        };
        ensure!(offset.is_multiple_of(ALIGNMENT), "its offset {offset} is misaligned");
        let end = offset.saturating_add(buffer.bytes());
        ensure!(end <= region, "it overruns its region: it ends at byte {end} of {region}");
        Ok(())
    }

    /// `temporaries` holds how many elements of each buffer in the arena are still as written.
    fn verify_kernel(
        &self,
        kernel: &Kernel,
        plan: &Plan,
        temporaries: &mut HashMap<BufferId, usize>,
    ) -> Result<()> {
        let (reads, writes, changes) = accesses(kernel);
        for &(BufferId(id), elements) in reads.iter().chain(&writes).chain(&changes) {
            let held = self.buffers.get(id).map_or(0, |buffer| buffer.elements);
            ensure!(
                (1..=held).contains(&elements),
                "it overruns buffer {id}: {elements} of {held}"
            );
        }
        ensure!(sizes_agree(kernel, self), "its views' sizes disagree, so it would overrun one");
        ensure!(self.types_agree(kernel), "one of its buffers has the wrong type");

        for &(id, elements) in &reads {
            let buffer = self.buffers[id.0];
            let ready = match buffer.place {
                Place::Own => true,
                Place::Arena(_) => temporaries.get(&id).is_some_and(|&valid| valid >= elements),
                Place::Feed(offset) => offset + buffer.bytes() <= feed_bytes(plan),
            };
            ensure!(
                ready,
                "it reads buffer {} before a write, or after another took its place",
                id.0
            );
        }
        for (id, _) in &changes {
            let persists = self.buffers[id.0].place == Place::Own;
            ensure!(persists, "it changes buffer {} in place, which is not a state", id.0);
        }
        let outputs = [writes, changes].concat();
        for (index, &(id, elements)) in outputs.iter().enumerate() {
            for &(other, _) in reads.iter().chain(&outputs[..index]) {
                ensure!(
                    !self.overlap(id, other),
                    "its output {} overlaps buffer {}",
                    id.0,
                    other.0
                );
            }
            match self.buffers[id.0].place {
                Place::Own => {}
                Place::Feed(_) => anyhow::bail!("it writes buffer {}, which is in the feed", id.0),
                Place::Arena(_) => {
                    temporaries.retain(|&other, _| !self.overlap(id, other));
                    temporaries.insert(id, elements);
                }
            }
        }
        Ok(())
    }

    pub(super) fn overlap(&self, a: BufferId, b: BufferId) -> bool {
        let (first, second) = (self.buffers[a.0], self.buffers[b.0]);
        match (first.place, second.place) {
            (Place::Arena(x) | Place::Feed(x), Place::Arena(y) | Place::Feed(y)) => {
                let same_region = discriminant(&first.place) == discriminant(&second.place);
                same_region && x < y + second.bytes() && y < x + first.bytes()
            }
            _ => a == b,
        }
    }

    /// Most views may have either type. These are the ones that kernels read without asking.
    fn types_agree(&self, kernel: &Kernel) -> bool {
        let holds = |id: BufferId, dtype| self.buffers[id.0].dtype == dtype;
        let update_agrees = |update: &Update| {
            let mut all = update.changed().chain(update.controls().map(|(id, _)| id));
            all.all(|id| {
                holds(id, if Some(id) == update.copy { self.operands } else { Dtype::F32 })
            })
        };
        kernel.updates().into_iter().all(update_agrees)
            && match kernel {
                Kernel::Gemm(Gemm { left, right, stacked, .. }) => {
                    let mut operands =
                        [left, right].into_iter().chain(stacked.factors.iter().flatten());
                    operands.all(|view| holds(view.buffer, self.operands))
                        && stacked
                            .column_dots
                            .is_none_or(|dots| holds(dots.partials.buffer, Dtype::F32))
                }
                Kernel::FlagNonFinite { flag: view, .. } | Kernel::Coins { keys: view, .. } => {
                    holds(view.buffer, Dtype::F32)
                }
                _ => true,
            }
    }
}

fn feed_bytes(plan: &Plan) -> usize {
    plan.feed_len * Dtype::F32.bytes()
}

/// What a kernel reads, what it writes, and what it changes in place.
fn accesses(kernel: &Kernel) -> (Vec<Access>, Vec<Access>, Vec<Access>) {
    let whole = |views: Vec<View>| views.into_iter().map(|v| (v.buffer, v.shape.elements()));
    let (mut reads, mut changes): (Vec<_>, Vec<_>) = (whole(kernel.reads()).collect(), vec![]);
    for update in kernel.updates() {
        reads.extend(update.controls());
        changes.extend(update.changed().map(|buffer| (buffer, update.state.shape.elements())));
    }
    if let Kernel::FlagNonFinite { flag, .. } = kernel {
        changes.push((flag.buffer, flag.shape.elements()));
    }
    (reads, whole(kernel.writes()).collect(), changes)
}

/// A kernel works out its indices into one view from the shape of another, so they must agree.
fn sizes_agree(kernel: &Kernel, program: &Program) -> bool {
    let all = |views: &[&View], shape| views.iter().all(|view| view.shape == shape);
    let norm_agrees = |norm: &Norm, like_input: &[&View], like_gain: &[&View]| {
        let row = Shape::new(norm.gain.shape.rows, norm.input.shape.cols);
        row.spreads_to(norm.input.shape)
            && all(like_input, norm.input.shape)
            && all(like_gain, row)
            && all(&[&norm.gain, &norm.shift], row)
    };
    match kernel {
        Kernel::Map(map) => {
            let mut views = kernel.reads().into_iter().chain([map.output]);
            !map.terms.is_empty() && views.all(|view| view.shape.spreads_to(map.domain))
        }
        Kernel::Gemm(gemm) => gemm_sizes_agree(gemm, program),
        Kernel::Assemble { batch, pieces, output } => pieces.iter().all(|(input, piece)| {
            let inside = |(row, col): (usize, usize), whole: Shape| {
                whole.rows.is_multiple_of(*batch)
                    && row + piece.size.rows <= whole.rows / batch
                    && col + piece.size.cols <= whole.cols
            };
            inside(piece.from, input.shape) && inside(piece.to, output.shape)
        }),
        Kernel::Transpose { batch, input, output } => {
            let Shape { rows, cols } = input.shape;
            rows.is_multiple_of(*batch) && output.shape == Shape::new(batch * cols, rows / batch)
        }
        Kernel::LogSumExp { input, output } => output.shape == Shape::new(input.shape.rows, 1),
        Kernel::TopMask { first, winners, input, output } => {
            output.shape == input.shape && first + winners <= input.shape.cols
        }
        Kernel::Coins { keys, output } => {
            keys.shape.cols == 3 && output.shape.rows.is_multiple_of(keys.shape.rows)
        }
        Kernel::Jacobian { slopes, weights, output } => {
            let stack = Shape::new(slopes.shape.elements(), weights.shape.cols);
            slopes.shape.cols == weights.shape.rows && output.shape == stack
        }
        Kernel::NormMish { norm, activation, slope, mean, variance } => {
            norm_agrees(norm, &[activation, slope], &[mean, variance])
        }
        Kernel::NormMishGradient { norm, d_activation, d_slope, d_input, d_gain, d_shift } => {
            norm_agrees(norm, &[d_activation, d_slope, d_input], &[d_gain, d_shift])
        }
        Kernel::Update(updates) => updates.iter().all(|(update, value)| {
            update_sizes_agree(update, value.shape) && update.members == updates[0].0.members
        }),
        Kernel::FlagNonFinite { inputs, flag } => {
            inputs.iter().all(|input| input.shape.elements().is_multiple_of(flag.shape.elements()))
        }
    }
}

fn gemm_sizes_agree(gemm: &Gemm, program: &Program) -> bool {
    let &Gemm { product, m, n, k, .. } = gemm;
    let stack = |rows: usize, cols: usize, transposed| match transposed {
        false => Shape::new(product.batch * rows, cols),
        true => Shape::new(product.batch * cols, rows),
    };
    let unit = if program.for_card { PADDED_ROW_BYTES / program.operands.bytes() } else { 1 };
    let stored = |shape: Shape| Shape::new(shape.rows, shape.cols.next_multiple_of(unit));
    let y = stack(m, n, false);
    let tail_agrees = match &gemm.tail {
        None => true,
        Some(Tail::Apply { output, .. }) => output.shape == y,
        Some(Tail::Multiply { factor, output }) => {
            output.shape == y && factor.input.shape.spreads_to(y)
        }
        Some(Tail::RowDots { other, partials }) => {
            partials.shape == Shape::new(y.rows, n.div_ceil(DOT_COLUMNS))
                && other.is_none_or(|View { shape, .. }| {
                    let repeats =
                        shape.cols.is_multiple_of(DOT_COLUMNS) && n.is_multiple_of(shape.cols);
                    shape == y || program.for_card && repeats && shape.rows == y.rows
                })
        }
        Some(Tail::Update(update)) => {
            update_sizes_agree(update, y) && product.batch.is_multiple_of(update.members)
        }
    };
    let plain_square = y.rows == m && m == n && gemm.addend.is_none() && gemm.tail.is_none();
    tail_agrees
        && (gemm.stacked == Stacked::default()
            || program.for_card && stacked_sizes_agree(gemm, program))
        && (plain_square || !product.symmetric)
        && gemm.left.shape == stored(stack(m, k, product.transpose_left))
        && gemm.right.shape == stored(stack(k, n, product.transpose_right))
        && gemm.addend.is_none_or(|addend| addend.shape.spreads_to(y))
        && gemm.output.is_none_or(|output| output.shape == y)
}

fn stacked_sizes_agree(gemm: &Gemm, program: &Program) -> bool {
    let (Stacked { factors, column_dots, outer }, y) = (&gemm.stacked, Shape::new(gemm.m, gemm.n));
    let factor_agrees = |side: usize| {
        let operand = [gemm.left, gemm.right][side].shape;
        factors[side].is_none_or(|View { shape, .. }| {
            Stacked::can_scale(gemm.product, side)
                && program.operands != Dtype::F32
                && shape.cols == operand.cols
                && operand.rows.is_multiple_of(shape.rows * SCALED_ROWS)
        })
    };
    let dots_agree = column_dots.is_none_or(|ColumnDots { groups, other, partials }| {
        y.rows.is_multiple_of(groups)
            && y.rows / groups >= DOT_ROWS
            && other.shape == y
            && partials.shape == Shape::new(groups * ColumnDots::parts(y.rows / groups), y.cols)
            && !gemm.product.symmetric
            && !matches!(gemm.tail, Some(Tail::Update(_)))
    });
    let outer_agrees = outer.is_none_or(|[first, second]| {
        matches!(gemm.tail, Some(Tail::Multiply { .. }))
            && first.shape.cols == 1
            && [first, second].iter().all(|view| view.shape.spreads_to(y))
    });
    let both_or_neither =
        !gemm.product.transpose_left || factors[0].is_some() == factors[1].is_some();
    gemm.product.batch == 1
        && both_or_neither
        && factor_agrees(0)
        && factor_agrees(1)
        && dots_agree
        && outer_agrees
}

fn update_sizes_agree(update: &Update, value: Shape) -> bool {
    let moments = match update.rule {
        Rule::Blend { .. } => 0,
        Rule::Sgd => 1,
        Rule::Adam => 2,
    };
    update.state.shape.elements() == value.elements()
        && value.elements().is_multiple_of(update.members)
        && update.moments.len() == moments
        && (moments == 0 || update.rates.is_some())
}
