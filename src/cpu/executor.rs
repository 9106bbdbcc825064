//! A loaded program, and the dispatch of its kernels.

use super::gemm::{self, Routines};
use super::memory::Memory;
use super::pool::{Pool, TASK_ELEMENTS};
use super::throttle::Throttle;
use super::{coins, map, norm, rows, update};
use crate::plan::{BufferId, Executor, Kernel, Plan, Program, RowWriter};
use anyhow::{Result, ensure};
use std::sync::Mutex;
use std::time::Instant;

pub struct CpuExecutor {
    plans: Vec<Plan>,
    memory: Memory,
    pool: Pool,
    throttle: Throttle,
    routines: &'static Routines,
}

impl CpuExecutor {
    pub fn new(program: &Program, threads: usize, routines: &'static Routines) -> Result<Self> {
        let (mut scratch, mut partial_sums) = (map::SCRATCH, 0);
        for kernel in program.plans.iter().flat_map(|plan| &plan.kernels) {
            match kernel {
                Kernel::Gemm(product) => {
                    for threads in Throttle::choices(threads) {
                        let tiling = gemm::Tiling::new(product, routines, threads);
                        scratch = scratch.max(tiling.scratch());
                        partial_sums = partial_sums.max(tiling.partial_sums());
                    }
                }
                Kernel::LogSumExp { input, .. } | Kernel::TopMask { input, .. } => {
                    scratch = scratch.max(2 * input.shape.cols);
                }
                Kernel::NormMishGradient { norm, .. } => {
                    scratch = scratch.max(norm::scratch(*norm))
                }
                _ => {}
            }
        }
        Ok(Self {
            plans: program.plans.clone(),
            memory: Memory::new(program, partial_sums)?,
            pool: Pool::new(threads, scratch)?,
            throttle: Throttle::new(threads),
            routines,
        })
    }

    /// Runs a plan, and calls `after_each` as each kernel ends.
    fn execute(&mut self, plan: usize, feed: &[f32], mut after_each: impl FnMut()) -> Result<()> {
        let plan = &self.plans[plan];
        ensure!(feed.len() == plan.feed_len, "fed {} values, not {}", feed.len(), plan.feed_len);
        self.throttle.run(|threads| {
            self.pool.limit_threads(threads);
            self.memory.with_feed(feed, |memory| {
                for kernel in &plan.kernels {
                    launch(kernel, memory, &mut self.pool, self.routines);
                    after_each();
                }
            });
        });
        Ok(())
    }
}

fn launch(kernel: &Kernel, memory: &Memory, pool: &mut Pool, routines: &'static Routines) {
    let tensor = |view| memory.tensor(view);
    match *kernel {
        Kernel::Map(ref map) => map::run(map, memory, pool),
        Kernel::Gemm(ref product) => gemm::run(product, routines, memory, pool),
        Kernel::Coins { keys, output } => coins::toss(tensor(keys), tensor(output), pool),
        Kernel::Assemble { batch, ref pieces, output } => {
            rows::assemble(batch, pieces, tensor(output), memory, pool);
        }
        Kernel::Transpose { batch, input, output } => {
            rows::transpose(batch, tensor(input), tensor(output), pool);
        }
        Kernel::LogSumExp { input, output } => {
            rows::log_sum_exp(tensor(input), tensor(output), pool);
        }
        Kernel::TopMask { first, winners, input, output } => {
            rows::top_mask(first, winners, tensor(input), tensor(output), pool);
        }
        Kernel::Jacobian { slopes, weights, output } => {
            rows::jacobian(tensor(slopes), tensor(weights), tensor(output), pool);
        }
        Kernel::NormMish { norm, activation, slope, mean, variance } => {
            norm::forward(norm, [activation, slope, mean, variance].map(tensor), memory, pool);
        }
        Kernel::NormMishGradient { norm, d_activation, d_slope, d_input, d_gain, d_shift } => {
            let incoming = [d_activation, d_slope].map(tensor);
            norm::backward(norm, incoming, [d_input, d_gain, d_shift].map(tensor), memory, pool);
        }
        Kernel::Update(ref updates) => update::run(updates, memory, pool),
        Kernel::FlagNonFinite { ref inputs, flag } => {
            update::flag_non_finite(inputs, tensor(flag), memory, pool);
        }
    }
}

impl Executor for CpuExecutor {
    fn write(&mut self, buffer: BufferId, values: &[f32]) -> Result<()> {
        self.memory.whole(buffer, values.len())?.store(0, values);
        Ok(())
    }

    fn read(&mut self, buffer: BufferId, values: &mut [f32]) -> Result<()> {
        self.memory.whole(buffer, values.len())?.load(0, values);
        Ok(())
    }

    fn run(&mut self, plan: usize, feed: &[f32]) -> Result<()> {
        self.execute(plan, feed, || {})
    }

    fn write_rows(&mut self, rows: &mut [f32], width: usize, write: &RowWriter) {
        let each = (TASK_ELEMENTS / 4).div_ceil(width);
        let parts: Vec<_> = rows.chunks_mut(each * width).map(Mutex::new).collect();
        self.pool.for_each(parts.len(), &|task, _| {
            let mut part = parts[task].lock().expect("only this task takes it");
            (task * each..).zip(part.chunks_mut(width)).for_each(|(place, row)| write(place, row));
        });
    }

    fn release_temporaries(&mut self) {
        self.memory.release_arena();
    }

    fn time(&mut self, plan: usize, feed: &[f32]) -> Result<Vec<f64>> {
        let mut seconds = Vec::with_capacity(self.plans[plan].kernels.len());
        let mut start = Instant::now();
        self.execute(plan, feed, || {
            seconds.push(start.elapsed().as_secs_f64());
            start = Instant::now();
        })?;
        Ok(seconds)
    }
}
