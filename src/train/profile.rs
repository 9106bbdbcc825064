//! Where the time of a training step goes.

use super::Trainer;
use crate::plan::{Kernel, Place, Program};
use anyhow::Result;
use serde::Serialize;
use std::fmt;

const TIMED_RUNS: usize = 5;
/// A kernel must do this share of the step's work for its speed to count as the device's.
const TELLING_SHARE: f64 = 0.05;

#[derive(Serialize)]
pub struct Instruction {
    pub name: String,
    /// The median of several runs.
    pub seconds: f64,
    pub flops: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Profile {
    pub instructions: Vec<Instruction>,
    pub launches: usize,
    pub seconds: f64,
    pub flops: u64,
    pub bytes: u64,
    /// What any implementation moves: the updates, and each read of a weight.
    pub floor_bytes: u64,
    /// The longer of `flops` and `floor_bytes` at the best speeds that this step's kernels reached.
    pub floor_seconds: f64,
    /// What the run allocates on the device.
    pub memory_bytes: u64,
}

impl Trainer<'_> {
    /// Repeats the first batch, which spoils the weights and so uses up the trainer.
    pub fn profile(mut self) -> Result<Profile> {
        let count = self.members.len();
        let plan = self.feed(&mut vec![0; count], &vec![1; count]).expect("a step is due");
        self.session.run(plan)?;
        let runs: Vec<_> =
            (0..TIMED_RUNS).map(|_| self.session.time(plan)).collect::<Result<_>>()?;
        let program = &self.session.compiled().program;
        let kernels = &program.plans[plan].kernels;
        let describe = |(index, kernel): (usize, &Kernel)| {
            let mut times: Vec<f64> = runs.iter().map(|run| run[index]).collect();
            times.sort_by(f64::total_cmp);
            Instruction {
                name: kernel.label(),
                seconds: times[TIMED_RUNS / 2],
                flops: kernel.flops(),
                bytes: kernel.bytes(program),
            }
        };
        let instructions: Vec<_> = kernels.iter().enumerate().map(describe).collect();
        let total = |work: fn(&Instruction) -> u64| instructions.iter().map(work).sum::<u64>();
        let best_pace = |work: fn(&Instruction) -> u64| {
            let telling = instructions
                .iter()
                .filter(|i| work(i) as f64 >= TELLING_SHARE * total(work) as f64);
            telling.map(|i| i.seconds / work(i) as f64).reduce(f64::min).unwrap_or(0.0)
        };
        let (flops, floor_bytes) =
            (total(|i| i.flops), kernels.iter().map(|k| state_bytes(k, program)).sum());
        Ok(Profile {
            launches: kernels.len(),
            seconds: instructions.iter().map(|i| i.seconds).sum(),
            flops,
            bytes: total(|i| i.bytes),
            floor_bytes,
            floor_seconds: (flops as f64 * best_pace(|i| i.flops))
                .max(floor_bytes as f64 * best_pace(|i| i.bytes)),
            memory_bytes: program.bytes(),
            instructions,
        })
    }
}

fn state_bytes(kernel: &Kernel, program: &Program) -> u64 {
    let moved = kernel.traffic().into_iter().map(|buffer| program.buffers[buffer.0]);
    moved.filter(|buffer| buffer.place == Place::Own).map(|buffer| buffer.bytes() as u64).sum()
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:>3}  {:<52}{:>10}{:>10}{:>10}{:>10}{:>8}",
            "#", "instruction", "ms", "MFLOP", "MB", "GFLOP/s", "GB/s"
        )?;
        let mut line = |number: &str, name: &str, seconds: f64, flops: u64, bytes: u64| {
            let (ms, mflop, mb) = (seconds * 1e3, flops as f64 / 1e6, bytes as f64 / 1e6);
            writeln!(
                f,
                "{number:>3}  {name:<52}{ms:>10.3}{mflop:>10.1}{mb:>10.2}{:>10.1}{:>8.1}",
                mflop / ms,
                mb / ms
            )
        };
        for (index, i) in self.instructions.iter().enumerate() {
            line(&(index + 1).to_string(), &i.name, i.seconds, i.flops, i.bytes)?;
        }
        line(
            "",
            &format!("step, in {} launches", self.launches),
            self.seconds,
            self.flops,
            self.bytes,
        )?;
        line(
            "",
            "floor, at the best speeds above",
            self.floor_seconds,
            self.flops,
            self.floor_bytes,
        )?;
        write!(f, "     The run allocates {:.0} MB.", self.memory_bytes as f64 / 1e6)
    }
}
