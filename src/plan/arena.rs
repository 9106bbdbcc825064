//! Gives temporaries their offsets. Two share bytes only if their lifetimes are disjoint.

use super::draft::Draft;
use super::{ALIGNMENT, Buffer, BufferId, Place};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// For each temporary, the kernels from its writer to its last reader.
pub(super) fn lifetimes(
    draft: &Draft,
    buffers: &[Buffer],
) -> BTreeMap<BufferId, RangeInclusive<usize>> {
    let touched = draft.kernels.iter().map(|kernel| [kernel.writes(), kernel.reads()].concat());
    let read_by_host = draft.outputs.values().copied().collect();
    let mut lifetimes: BTreeMap<_, RangeInclusive<usize>> = BTreeMap::new();
    for (time, views) in touched.chain([read_by_host]).enumerate() {
        for view in
            views.iter().filter(|view| matches!(buffers[view.buffer.0].place, Place::Arena(_)))
        {
            let born = lifetimes.get(&view.buffer).map_or(time, |life| *life.start());
            lifetimes.insert(view.buffer, born..=time);
        }
    }
    lifetimes
}

/// Up to this many bytes, a temporary's kernels are too small to fill a card by themselves.
const SMALL_BYTES: usize = 4 << 20;

/// Places the largest first, each in the lowest gap that fits. Returns the bytes needed.
///
/// Two kernels that use the same bytes must take turns, even if neither needs the other's result.
/// So where kernels can run `at_once`, each small temporary keeps its bytes for the whole plan.
pub(super) fn assign_offsets(draft: &Draft, buffers: &mut [Buffer], at_once: bool) -> usize {
    let mut pending: Vec<_> = lifetimes(draft, buffers).into_iter().collect();
    for (buffer, life) in &mut pending {
        if at_once && buffers[buffer.0].bytes() <= SMALL_BYTES {
            *life = 0..=usize::MAX;
        }
    }
    pending.sort_by_key(|(buffer, _)| Reverse(buffers[buffer.0].bytes()));
    let mut placed: Vec<(Range<usize>, RangeInclusive<usize>)> = Vec::new();
    for (buffer, life) in pending {
        let size = buffers[buffer.0].bytes().next_multiple_of(ALIGNMENT);
        let mut offset = 0;
        for (taken, other) in &placed {
            let coexist = other.start() <= life.end() && life.start() <= other.end();
            if coexist && taken.start < offset + size {
                offset = offset.max(taken.end);
            }
        }
        buffers[buffer.0].place = Place::Arena(offset);
        let position = placed.partition_point(|(taken, _)| taken.start < offset);
        placed.insert(position, (offset..offset + size, life));
    }
    placed.iter().map(|(bytes, _)| bytes.end).max().unwrap_or(0)
}
