//! Changes to states, and the check that can call them off.

use super::adam::Adam;
use super::denormals::{LEAST_AVERAGE, zero_below};
use super::memory::{Memory, SharedMatrix};
use super::pool::{Pool, TASK_ELEMENTS, nth_run, runs};
use super::simd::{self, CHUNK, vectorised};
use crate::graph::{MOMENTUM, Rule};
use crate::plan::{Update, View};
use std::sync::Mutex;

pub fn run(updates: &[(Update, View)], memory: &Memory, pool: &mut Pool) {
    let value_of = |index: usize| memory.tensor(updates[index].1);
    each_chunk(updates.len(), value_of, pool, |index, at, values| {
        Updater { update: &updates[index].0, memory }.apply(at, values);
    });
}

pub fn flag_non_finite(inputs: &[View], flag: SharedMatrix, memory: &Memory, pool: &mut Pool) {
    // Tasks may find a fault in the same member, so they take turns at the flag.
    let (members, flag) = (flag.shape.elements(), Mutex::new(&flag));
    let input = |index: usize| memory.tensor(inputs[index]);
    each_chunk(inputs.len(), input, pool, |index, at, values| {
        for (member, _, own) in by_member(inputs[index].shape.elements() / members, at, values) {
            if vectorised!(own.iter().fold(false, |any, value| any | !value.is_finite())) {
                flag.lock().expect("no holder panics").set(member, 1.0);
            }
        }
    });
}

/// Cuts the values from position `at` on where one member's `each` elements end. Gives the
/// member, the position and the values of each part.
fn by_member(
    each: usize,
    mut at: usize,
    mut values: &[f32],
) -> impl Iterator<Item = (usize, usize, &[f32])> {
    std::iter::from_fn(move || {
        let (member, start) = (at / each, at);
        let own = values.split_off(..values.len().min((member + 1) * each - at))?;
        at += own.len();
        (!own.is_empty()).then_some((member, start, own))
    })
}

/// Calls `visit(tensor's index, position, values)` for every chunk of `count` tensors, as one job.
fn each_chunk<'a>(
    count: usize,
    tensor: impl Fn(usize) -> SharedMatrix<'a> + Sync,
    pool: &mut Pool,
    visit: impl Fn(usize, usize, &[f32]) + Sync,
) {
    let tasks_of = |index| tensor(index).shape.elements().div_ceil(TASK_ELEMENTS);
    pool.for_each((0..count).map(tasks_of).sum(), &|mut task, scratch| {
        let mut index = 0;
        while task >= tasks_of(index) {
            task -= tasks_of(index);
            index += 1;
        }
        let input = tensor(index);
        for chunk in runs(nth_run(task, TASK_ELEMENTS, input.shape.elements()), CHUNK) {
            let values = &mut scratch[..chunk.len()];
            input.load(chunk.start, values);
            visit(index, chunk.start, values);
        }
    });
}

pub struct Updater<'a> {
    pub update: &'a Update,
    pub memory: &'a Memory,
}

impl<'a> Updater<'a> {
    /// The state, and whichever moments and copy it has.
    pub fn tensors(&self) -> [Option<SharedMatrix<'a>>; 4] {
        let mut changed = self.update.changed().map(|buffer| self.memory.buffer(buffer));
        std::array::from_fn(|_| changed.next())
    }

    /// Updates the elements from `at` on, one for each of `values`, as far as the guards allow.
    pub fn apply(&self, at: usize, values: &[f32]) {
        let Update { state, members, rates, guards, .. } = *self.update;
        for (member, at, own) in by_member(state.shape.elements() / members, at, values) {
            if guards.into_iter().flatten().all(|id| self.memory.buffer(id).get(member) == 0.0) {
                let mut own_rates = [0.0; 4];
                rates
                    .into_iter()
                    .for_each(|id| self.memory.buffer(id).load(4 * member, &mut own_rates));
                self.apply_to_member(at, own, own_rates);
            }
        }
    }

    fn apply_to_member(&self, at: usize, values: &[f32], rates: [f32; 4]) {
        let Update { rule, state, copy, ref moments, .. } = *self.update;
        let [rate, _, unscale, decay] = rates;
        // SAFETY: `Program::verify` proves that the state and its moments are f32, and overlap neither
        // each other nor anything that the kernel reads. These elements are the calling task's.
        let part = |id| unsafe { self.memory.buffer(id).slice_mut::<f32>(at, values.len()) };
        let states = part(state.buffer);
        match rule {
            Rule::Blend { keep, take } => {
                let (keep, take) = (keep as f32, take as f32);
                simd::zip(states, values, move |state, value| {
                    zero_below(LEAST_AVERAGE, keep * state + take * value)
                });
            }
            Rule::Sgd => {
                let elements = states.iter_mut().zip(values).zip(part(moments[0]));
                vectorised! {
                    for ((state, value), velocity) in elements {
                        let gradient = value * unscale + decay * *state;
                        *velocity = zero_below(LEAST_AVERAGE, MOMENTUM as f32 * *velocity + gradient);
                        *state -= rate * *velocity;
                    }
                }
            }
            Rule::Adam => {
                let (firsts, seconds) = (part(moments[0]), part(moments[1]));
                simd::with_vectors(Adam { states, firsts, seconds, values, rates });
            }
        }
        if let Some(copy) = copy {
            self.memory.buffer(copy).store(at, states);
        }
    }
}
