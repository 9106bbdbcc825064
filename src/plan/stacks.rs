//! Has a card's products take over the passes over large stacks.
//!
//! A stack has one group of rows for each sample, such as one row for each class. The stability loss
//! works on stacks of tens of megabytes, and between its products it only multiplies them by small
//! factors, which have one row for each group, and sums them down each group. As kernels of their
//! own, those passes would move half of all the bytes that are not weights.

use super::draft::{Buffers, Draft};
use super::merge_maps::substitute;
use super::{ColumnDots, DOT_COLUMNS, DOT_ROWS, Factor, Gemm, Kernel, Map, Place, SCALED_ROWS};
use super::{PADDED_ROW_BYTES, Stacked, Tail, Term, View};
use crate::graph::{Function, Shape};

/// The 16-bit values that a card loads at once.
const CHUNK: usize = PADDED_ROW_BYTES / 2;

/// A pass looks at one map. If it applies, it changes the draft and returns `Some`.
type Pass = fn(&mut Draft, &mut Buffers, usize, &Map) -> Option<()>;

/// Treats the maps whose domain has at least `large` elements.
pub(super) fn fuse(draft: &mut Draft, buffers: &mut Buffers, large: usize) {
    let passes: [Pass; 4] =
        [scale_on_load, take_column_dots, take_last_reader, take_reshaped_row_dots];
    for pass in passes {
        let apply =
            |draft: &mut Draft, buffers: &mut Buffers, index: usize| match &draft.kernels[index] {
                Kernel::Map(map) if map.domain.elements() >= large => {
                    pass(draft, buffers, index, &map.clone())
                }
                _ => None,
            };
        while (0..draft.kernels.len()).any(|index| apply(draft, buffers, index).is_some()) {
            draft.restore_order();
        }
    }
    scale_both_sides(draft, buffers);
}

/// Where k runs down both operands, the card's loop scales both, so one without a factor gets ones.
fn scale_both_sides(draft: &mut Draft, buffers: &mut Buffers) {
    let mut ones = Vec::new();
    for kernel in &mut draft.kernels {
        let Kernel::Gemm(Gemm { product, left, right, stacked, .. }) = kernel else { continue };
        if product.transpose_left && stacked.factors != [None; 2] {
            for (factor, operand) in stacked.factors.iter_mut().zip([left, right]) {
                factor.get_or_insert_with(|| {
                    let domain = Shape::new(1, operand.shape.cols.next_multiple_of(CHUNK));
                    let output = buffers.temporary(domain);
                    ones.push(Kernel::Map(Map { domain, terms: vec![Term::of(1.0, &[])], output }));
                    output
                });
            }
        }
    }
    draft.kernels.splice(..0, ones);
}

/// A map that is one product: of inputs that fill its domain, and of smaller factors.
struct Parts {
    coefficient: f32,
    stacks: Vec<View>,
    small: Vec<Factor>,
    /// The fewest groups such that each small factor, and a sum, has one row for each group or fewer.
    groups: usize,
}

impl Parts {
    fn of(map: &Map) -> Option<Self> {
        let [term] = &map.terms[..] else { return None };
        let (full, small): (Vec<Factor>, Vec<Factor>) =
            term.factors.iter().partition(|f| f.input.shape == map.domain);
        let sum = map.sums().then_some(map.output.shape.rows);
        let rows: Vec<_> = small.iter().map(|factor| factor.input.shape.rows).chain(sum).collect();
        let groups = *rows.iter().max()?;
        let is_plain = full.iter().all(|factor| factor.function == Function::Identity);
        (is_plain && rows.iter().all(|&rows| groups.is_multiple_of(rows))).then(|| Self {
            coefficient: term.coefficient,
            stacks: full.iter().map(|factor| factor.input).collect(),
            small,
            groups,
        })
    }
}

/// The product that stores `y` in just this shape, and its place.
fn product_of(draft: &Draft, y: View) -> Option<(usize, Gemm)> {
    let index = draft.writer(y.buffer)?;
    let Kernel::Gemm(gemm) = &draft.kernels[index] else { return None };
    let is_plain = gemm.product.batch == 1 && !gemm.product.symmetric;
    (is_plain && gemm.output == Some(y)).then(|| (index, gemm.clone()))
}

/// Never stores a stack times small factors: products scale the stack as they load it, and maps
/// multiply it out. The factors' product is a small map in place of the large one.
fn scale_on_load(draft: &mut Draft, buffers: &mut Buffers, index: usize, map: &Map) -> Option<()> {
    let Parts { coefficient, stacks, small, groups } = Parts::of(map).filter(|_| !map.sums())?;
    let (&[stack], scaled) = (&stacks[..], map.output) else { return None };
    let is_temporary = matches!(buffers.all[stack.buffer.0].place, Place::Arena(_));
    let is_whole = map.domain.rows.is_multiple_of(groups * SCALED_ROWS)
        && map.domain.cols.is_multiple_of(CHUNK);
    // As an operand the stack is rounded to 16 bits, which must not reach the host or an update.
    if !is_temporary || !is_whole || draft.is_result(scaled.buffer) || draft.is_result(stack.buffer)
    {
        return None;
    }
    let shape = Shape::new(groups, map.domain.cols);
    let factor = buffers.temporary(shape);
    let rewritten = |reader: usize| {
        let kernel = match &draft.kernels[reader] {
            Kernel::Map(reader) => Kernel::Map(substitute(reader, map)?),
            Kernel::Gemm(gemm) => {
                let mut gemm = gemm.clone();
                for (side, operand) in [&mut gemm.left, &mut gemm.right].into_iter().enumerate() {
                    let slot = &mut gemm.stacked.factors[side];
                    if *operand == scaled
                        && slot.is_none()
                        && Stacked::can_scale(gemm.product, side)
                    {
                        (*operand, *slot) = (stack, Some(factor));
                    }
                }
                Kernel::Gemm(gemm)
            }
            _ => return None,
        };
        (!kernel.reads_buffer(scaled.buffer)).then_some((reader, kernel))
    };
    let readers =
        draft.readers(scaled.buffer).into_iter().map(rewritten).collect::<Option<Vec<_>>>()?;
    readers.iter().find(|(_, kernel)| kernel.reads_buffer(factor.buffer))?;
    readers.into_iter().for_each(|(reader, kernel)| draft.kernels[reader] = kernel);
    let terms = vec![Term { coefficient, factors: small }];
    draft.kernels[index] = Kernel::Map(Map { domain: shape, terms, output: factor });
    Some(())
}

/// A sum of a product's result times another stack starts in the product's epilogue. Small factors
/// are the same all down a group, so they can wait, and sums that differ only in them share that start.
fn take_column_dots(
    draft: &mut Draft,
    buffers: &mut Buffers,
    index: usize,
    map: &Map,
) -> Option<()> {
    let Parts { coefficient, stacks, small, groups } = Parts::of(map).filter(|_| map.sums())?;
    let (&[first, second], rows) = (&stacks[..], map.domain.rows / groups) else { return None };
    // Row dots do this one with fewer partial sums.
    let is_row_sum = small.is_empty() && map.output.shape.cols == 1;
    if rows < DOT_ROWS || is_row_sum {
        return None;
    }
    let (place, mut gemm, other) =
        [(first, second), (second, first)].into_iter().find_map(|(y, other)| {
            let (place, gemm) =
                product_of(draft, y).filter(|(place, _)| !draft.needs(other.buffer, *place))?;
            let is_free = gemm
                .stacked
                .column_dots
                .is_none_or(|dots| (dots.groups, dots.other) == (groups, other));
            is_free.then_some((place, gemm, other))
        })?;
    let shape = Shape::new(groups * ColumnDots::parts(rows), map.domain.cols);
    let new_dots = || ColumnDots { groups, other, partials: buffers.temporary(shape) };
    let input = gemm.stacked.column_dots.get_or_insert_with(new_dots).partials;
    let factors = [vec![Factor { function: Function::Identity, input }], small].concat();
    draft.kernels[index] = Kernel::Map(Map {
        domain: shape,
        terms: vec![Term { coefficient, factors }],
        output: map.output,
    });
    gemm.output =
        gemm.output.filter(|y| draft.is_result(y.buffer) || !draft.readers(y.buffer).is_empty());
    draft.kernels[place] = Kernel::Gemm(gemm);
    Some(())
}

/// `y ⊙ factor + column ⊙ rows`, the gradient of a stack that was both scaled and dotted with a row
/// of each group, becomes the product's tail if nothing else reads `y`.
fn take_last_reader(draft: &mut Draft, _: &mut Buffers, index: usize, map: &Map) -> Option<()> {
    let pair = |term: &Term| match term.factors[..] {
        [a, b]
            if term.coefficient == 1.0 && [a.function, b.function] == [Function::Identity; 2] =>
        {
            Some([[a.input, b.input], [b.input, a.input]])
        }
        _ => None,
    };
    let [one, other] = &map.terms[..] else { return None };
    let (one, other) = (pair(one)?, pair(other)?);
    let (place, gemm) = [(one, other), (other, one)].into_iter().find_map(|(scaled, outer)| {
        let outer = outer.into_iter().find(|[column, _]| column.shape.cols == 1)?;
        let [y, input] = scaled.into_iter().find(|[y, _]| y.shape == map.domain && !map.sums())?;
        let (place, gemm) = product_of(draft, y).filter(|(_, gemm)| gemm.tail.is_none())?;
        let is_circular =
            [input, outer[0], outer[1]].iter().any(|view| draft.needs(view.buffer, place));
        let tail = Tail::Multiply {
            factor: Factor { function: Function::Identity, input },
            output: map.output,
        };
        let stacked = Stacked { outer: Some(outer), ..gemm.stacked };
        (draft.has_one_reader(y.buffer) && !is_circular)
            .then_some((place, Gemm { output: None, tail: Some(tail), stacked, ..gemm }))
    })?;
    draft.kernels[place] = Kernel::Gemm(gemm);
    draft.kernels.remove(index);
    Some(())
}

/// A product whose every row is read as a whole group, and dotted with one row of another matrix.
fn take_reshaped_row_dots(
    draft: &mut Draft,
    buffers: &mut Buffers,
    index: usize,
    map: &Map,
) -> Option<()> {
    let Parts { coefficient, stacks, small, .. } = Parts::of(map)?;
    let (&[stack], &[Factor { function: Function::Identity, input }]) = (&stacks[..], &small[..])
    else {
        return None;
    };
    let Shape { rows, cols } = map.domain;
    let y = View { shape: Shape::new(input.shape.rows, rows / input.shape.rows * cols), ..stack };
    let (place, gemm) = product_of(draft, y).filter(|(_, gemm)| gemm.tail.is_none())?;
    let fits =
        map.output.shape.cols == 1 && input.shape.cols == cols && cols.is_multiple_of(DOT_COLUMNS);
    if !fits || draft.needs(input.buffer, place) {
        return None;
    }
    let partials = buffers.temporary(Shape::new(gemm.m, gemm.n / DOT_COLUMNS));
    let by_row = View { shape: Shape::new(rows, cols / DOT_COLUMNS), ..partials };
    draft.kernels[place] =
        Kernel::Gemm(Gemm { tail: Some(Tail::RowDots { other: Some(input), partials }), ..gemm });
    let terms = vec![Term::of(coefficient, &[by_row])];
    draft.kernels[index] = Kernel::Map(Map { domain: by_row.shape, terms, output: map.output });
    Some(())
}
