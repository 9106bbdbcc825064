//! Moves the work that follows a matrix product into its epilogue.

use super::draft::{Buffers, Draft};
use super::overflow;
use super::{DOT_COLUMNS, Factor, Gemm, Kernel, MAX_TENSORS, Map, Tail, Term, Update, View};
use crate::graph::{Function, Shape};

/// Absorbs multiples, biases and accumulating gradients.
pub(super) fn absorb_linear_maps(draft: &mut Draft) {
    // Backwards, so that of two products that are added, the later takes the earlier as its addend.
    for start in (0..draft.kernels.len()).rev() {
        let mut index = start;
        while let Some((reader, gemm)) = with_linear_reader(draft, index) {
            draft.kernels[reader] = Kernel::Gemm(gemm);
            draft.kernels.remove(index);
            index = reader - 1;
        }
    }
}

fn with_linear_reader(draft: &Draft, index: usize) -> Option<(usize, Gemm)> {
    let (gemm, y) = draft.open_gemm(index)?;
    let reader = draft.only_reader(y.buffer)?;
    let Kernel::Map(map) = &draft.kernels[reader] else { return None };
    if gemm.addend.is_some() || map.sums() || map.domain != y.shape {
        return None;
    }
    let plain = |term: &Term| Some((term.plain_factor()?.input, term.coefficient));
    let (scale, addend) = match map.terms.iter().map(plain).collect::<Option<Vec<_>>>()?[..] {
        [(input, scale)] if input == y => (scale, None),
        [(a, 1.0), (b, 1.0)] if a.buffer != b.buffer && (a == y || b == y) => {
            (1.0, Some(if a == y { b } else { a }))
        }
        _ => return None,
    };
    Some((
        reader,
        Gemm { scale: gemm.scale * scale, addend, output: Some(map.output), ..gemm.clone() },
    ))
}

/// Absorbs one activation, product or row sum for each matrix product.
pub(super) fn absorb_tails(draft: &mut Draft, buffers: &mut Buffers) {
    for index in (0..draft.kernels.len()).rev() {
        let Some((gemm, y)) = draft.open_gemm(index) else { continue };
        let readers = draft.readers(y.buffer);
        let Some(&reader) = readers.first() else { continue };
        let Kernel::Map(map) = &draft.kernels[reader] else { continue };
        let Some((tail, remainder)) = tail_of(map, y, buffers) else { continue };
        let output = (!draft.has_one_reader(y.buffer)).then_some(y);
        let fused = Kernel::Gemm(Gemm { output, tail: Some(tail), ..gemm.clone() });
        // The product moves down to its first reader, where the tail's other input is ready.
        draft
            .kernels
            .splice(reader..=reader, [fused].into_iter().chain(remainder.map(Kernel::Map)));
        draft.kernels.remove(index);
    }
}

/// The tail that does the work of `map` on `y`, and the map that remains to be run.
fn tail_of(map: &Map, y: View, buffers: &mut Buffers) -> Option<(Tail, Option<Map>)> {
    let [term] = &map.terms[..] else { return None };
    let plain_y = Factor { function: Function::Identity, input: y };
    let (function, other) = match term.factors[..] {
        _ if map.domain != y.shape => return None,
        [only] if only.input == y => (only.function, None),
        [a, b] | [b, a] if a == plain_y && b.input.buffer != y.buffer => {
            (Function::Identity, Some(b))
        }
        _ => return None,
    };
    let output = map.output;
    if !map.sums() {
        let tail = other
            .map_or(Tail::Apply { function, output }, |factor| Tail::Multiply { factor, output });
        return (term.coefficient == 1.0).then_some((tail, None));
    }
    let other = match (function, other) {
        _ if output.shape.cols != 1 => return None,
        (Function::Square, None) => None,
        (_, Some(Factor { function: Function::Identity, input })) if input.shape == y.shape => {
            Some(input)
        }
        _ => return None,
    };
    let partials = buffers.temporary(Shape::new(y.shape.rows, y.shape.cols.div_ceil(DOT_COLUMNS)));
    let total = Map {
        domain: partials.shape,
        terms: vec![Term::of(term.coefficient, &[partials])],
        output,
    };
    Some((Tail::RowDots { other, partials }, Some(total)))
}

/// Appends the updates, which so follow every use of the old states. With `fuse`, a gradient that
/// is a matrix product is applied in that product's epilogue and never stored.
pub(super) fn place_updates(draft: &mut Draft, fuse: bool) {
    let (mut last, mut separate) = (Vec::new(), Vec::new());
    for (update, value) in draft.updates.clone() {
        let feeds_another = last.iter().any(|kernel: &Kernel| kernel.reads_buffer(value.buffer));
        match (fuse && !feeds_another).then(|| take_gradient_gemm(draft, &update, value)).flatten()
        {
            Some(gemm) => last.push(Kernel::Gemm(gemm)),
            None => separate.push((update, value)),
        }
    }
    draft.updates.clear();
    last.extend(separate.chunks(MAX_TENSORS).map(|chunk| Kernel::Update(chunk.to_vec())));
    if let Some(flag) = draft.guard {
        let inputs = overflow::witnesses(draft, &last);
        let check = |chunk: &[View]| Kernel::FlagNonFinite { inputs: chunk.to_vec(), flag };
        draft.kernels.extend(inputs.chunks(MAX_TENSORS).map(check));
    }
    draft.kernels.extend(last);
}

fn take_gradient_gemm(draft: &mut Draft, update: &Update, value: View) -> Option<Gemm> {
    let index = draft.writer(value.buffer)?;
    let (gemm, y) = draft.open_gemm(index)?;
    let results = draft.outputs.values().chain(draft.updates.iter().map(|(_, value)| value));
    let shared = results.filter(|view| view.buffer == y.buffer).count() > 1;
    let reads_changed_state = draft
        .updates
        .iter()
        .any(|(other, _)| draft.kernels[index].reads_buffer(other.state.buffer));
    // The overflow check sees an operand before it is scaled, which may overflow too.
    let is_scaled = gemm.stacked.factors != [None; 2];
    // An epilogue reads the rates once for each matrix, so a matrix must belong to one member.
    let spans_members = !gemm.product.batch.is_multiple_of(update.members);
    if shared
        || is_scaled
        || spans_members
        || reads_changed_state
        || !draft.readers(y.buffer).is_empty()
    {
        return None;
    }
    let update = Update { state: View { shape: y.shape, ..update.state }, ..update.clone() };
    let fused = Gemm { output: None, tail: Some(Tail::Update(update)), ..gemm.clone() };
    draft.kernels.remove(index);
    Some(fused)
}
