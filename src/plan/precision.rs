//! Decides which buffers are 16-bit: the operands of matrix products, and their largest results.

use super::draft::{Buffers, Draft};
use super::{BufferId, Dtype, Kernel, Map, Place, Tail, View};
use std::collections::HashMap;

/// From this many elements, the traffic of a product's result outweighs its last 16 bits.
const LARGE: usize = 1 << 20;

/// Returns the 16-bit copy of each state that a product reads.
pub(super) fn narrow(
    drafts: &mut [Draft],
    buffers: &mut Buffers,
    dtype: Dtype,
) -> HashMap<BufferId, BufferId> {
    let mut state_copies = HashMap::new();
    for draft in drafts.iter_mut() {
        narrow_large_results(draft, buffers, dtype);
        narrow_operands(draft, buffers, dtype, &mut state_copies);
    }
    for update in
        drafts.iter_mut().flat_map(|draft| &mut draft.kernels).flat_map(Kernel::updates_mut)
    {
        update.copy = state_copies.get(&update.state.buffer).copied();
    }
    state_copies
}

fn narrow_large_results(draft: &Draft, buffers: &mut Buffers, dtype: Dtype) {
    for kernel in &draft.kernels {
        let Kernel::Gemm(gemm) = kernel else { continue };
        let Some(y) = gemm.output.filter(|y| y.shape.elements() >= LARGE * draft.members) else {
            continue;
        };
        // Gradients of weights stay f32 while they accumulate and when they are applied.
        let accumulates = |reader: usize| match &draft.kernels[reader] {
            Kernel::Gemm(next) => {
                matches!(next.tail, Some(Tail::Update(_))) || next.addend == Some(y)
            }
            other => matches!(other, Kernel::Update(_)),
        };
        if !draft.is_result(y.buffer) && !draft.readers(y.buffer).into_iter().any(accumulates) {
            buffers.all[y.buffer.0].dtype = dtype;
        }
    }
}

fn narrow_operands(
    draft: &mut Draft,
    buffers: &mut Buffers,
    dtype: Dtype,
    state_copies: &mut HashMap<BufferId, BufferId>,
) {
    let (mut casts, mut input_copies) = (Vec::new(), HashMap::new());
    for kernel in &mut draft.kernels {
        let Kernel::Gemm(gemm) = kernel else { continue };
        let factors = gemm.stacked.factors.iter_mut().flatten();
        for operand in [&mut gemm.left, &mut gemm.right].into_iter().chain(factors) {
            let View { buffer, shape } = *operand;
            match buffers.all[buffer.0].place {
                Place::Arena(_) => buffers.all[buffer.0].dtype = dtype,
                Place::Own => {
                    let new_copy = || buffers.add(shape, dtype, Place::Own).buffer;
                    operand.buffer = *state_copies.entry(buffer).or_insert_with(new_copy);
                }
                Place::Feed(_) => {
                    operand.buffer = *input_copies.entry(buffer).or_insert_with(|| {
                        let copy = buffers.add(shape, dtype, Place::Arena(0));
                        casts.push(Kernel::Map(Map::copy(View { buffer, shape }, copy)));
                        copy.buffer
                    });
                }
            }
        }
    }
    draft.kernels.splice(..0, casts);
}
