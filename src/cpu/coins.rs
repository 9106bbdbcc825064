//! Random draws, which depend only on their key and their place: see [`Op::Coins`](crate::graph::Op::Coins).

use super::memory::SharedMatrix;
use super::pool::{Pool, TASK_ELEMENTS, nth_run, runs};
use super::simd::{LANES, vectorised};
use crate::graph::{COIN_BITS, PHILOX_FACTORS, PHILOX_KEY_STEPS, PHILOX_ROUNDS};
use std::array::from_fn;

/// The draws of as many counters as a vector holds.
const GROUP: usize = 4 * LANES;

pub fn toss(keys: SharedMatrix, output: SharedMatrix, pool: &mut Pool) {
    let each = output.shape.elements() / keys.shape.rows;
    let tasks = each.div_ceil(TASK_ELEMENTS);
    pool.for_each(keys.shape.rows * tasks, &|task, _| {
        let (matrix, own) = (task / tasks, nth_run(task % tasks, TASK_ELEMENTS, each));
        let [first, second, chance] = from_fn(|col| keys.get(3 * matrix + col));
        let (key, bound) = ([first as u32, second as u32], chance * (1 << COIN_BITS) as f32);
        for run in runs(own, GROUP) {
            let coins = group(key, (run.start / 4) as u32, bound);
            output.store(matrix * each + run.start, &coins[..run.len()]);
        }
    });
}

/// Each of the four words is an array over the counters, so that the rounds vectorise.
fn group(mut key: [u32; 2], first_counter: u32, bound: f32) -> [f32; GROUP] {
    vectorised! {
        let mut words = [[0; LANES]; 4];
        words[0] = from_fn(|lane| first_counter + lane as u32);
        for _ in 0..PHILOX_ROUNDS {
            let [w, x, y, z] = &mut words;
            for lane in 0..LANES {
                let a = u64::from(PHILOX_FACTORS[0]) * u64::from(w[lane]);
                let b = u64::from(PHILOX_FACTORS[1]) * u64::from(y[lane]);
                (w[lane], x[lane]) = ((b >> 32) as u32 ^ x[lane] ^ key[0], b as u32);
                (y[lane], z[lane]) = ((a >> 32) as u32 ^ z[lane] ^ key[1], a as u32);
            }
            key = [key[0].wrapping_add(PHILOX_KEY_STEPS[0]), key[1].wrapping_add(PHILOX_KEY_STEPS[1])];
        }
        let mut coins = [0.0; GROUP];
        for (i, coin) in coins.iter_mut().enumerate() {
            let draw = (words[i % 4][i / 4] >> (32 - COIN_BITS)) as i32;
            *coin = f32::from((draw as f32) < bound);
        }
        coins
    }
}
