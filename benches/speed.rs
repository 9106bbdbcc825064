//! Each kernel at the presets' shapes, and the whole step, on the CPU and on every card.
//!
//! `cargo bench -- [WORD]…` keeps the benchmarks whose titles hold every word, such as `cub cpu step`.
//! `--small` shrinks the models, for the stand-in driver.

use anyhow::Result;
use cbm_auc::graph::{Shape, Step, Tensor, jacobian};
use cbm_auc::plan::{Device, Dtype, Session, compile};
use cbm_auc::settings::{Flags, Preset};
use cbm_auc::train::{Job, Trainer, made_up};
use cbm_auc::{cpu, cuda};
use std::time::Instant;

const SAMPLES: usize = 5;

/// The median of several samples, after one to warm up.
fn median(mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = (0..=SAMPLES).map(|_| sample()).collect::<Result<Vec<_>>>()?.split_off(1);
    times.sort_by(f64::total_cmp);
    Ok(times[SAMPLES / 2])
}

fn kernels(job: &Job, device: &dyn Device, operands: Dtype) -> Result<String> {
    Ok(format!("\n{}", Trainer::new(job, device, operands)?.profile()?))
}

/// `J^c_h` for one batch, which only `--stability literal` forms.
fn batched_jacobian(job: &Job, device: &dyn Device, operands: Dtype) -> Result<String> {
    let (rows, concepts, width) =
        (job.spec.settings.batch_size, job.spec.concepts(), job.spec.features);
    let slopes = Tensor::state("slopes", Shape::new(rows, concepts));
    let result = jacobian(&slopes, &Tensor::state("weights", Shape::new(concepts, width)));
    let mut session = Session::new(
        device,
        compile(&[Step::returning([("J", result)])], device.options(operands)),
    )?;
    let seconds = median(|| Ok(session.time(0)?.iter().sum()))?;
    let program = &session.compiled().program;
    let bytes: u64 = program.plans[0].kernels.iter().map(|kernel| kernel.bytes(program)).sum();
    Ok(format!(
        "{rows}×{concepts}×{width} in {:.3} ms, {:.1} GB/s",
        1e3 * seconds,
        bytes as f64 / seconds / 1e9
    ))
}

/// As training runs it: gathering the batch, the plan, and the host's look at the loss.
fn step(job: &Job, device: &dyn Device, operands: Dtype) -> Result<String> {
    let mut trainer = Trainer::new(job, device, operands)?;
    let seconds = median(|| {
        let (start, first) = (Instant::now(), trainer.step());
        trainer.advance(usize::MAX)?;
        Ok(start.elapsed().as_secs_f64() / (trainer.step() - first) as f64)
    })?;
    Ok(format!("{:.3} ms", 1e3 * seconds))
}

fn main() -> Result<()> {
    let (options, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let mut devices = vec![cpu::open(None)?];
    match cuda::count() {
        Ok(cards) => devices.extend((0..cards).map(cuda::open).collect::<Result<Vec<_>>>()?),
        Err(reason) => println!("No GPU is timed: {reason}"),
    }
    devices.iter().for_each(|device| println!("{}: {}", device.id(), device.description()));

    type Benchmark = fn(&Job, &dyn Device, Dtype) -> Result<String>;
    let benchmarks: [(_, Benchmark); 3] =
        [("kernels", kernels), ("jacobian", batched_jacobian), ("step", step)];
    for preset in [Preset::Cub, Preset::BddOia] {
        let (mut problem, mut flags) =
            (made_up::problem(preset, 4800), vec![format!("--preset={preset}")]);
        if options.iter().any(|option| option == "--small") {
            (problem.features, problem.train_rows, problem.task.outputs) = (32, 8, 4);
            flags.extend(
                [
                    "--theta-hidden=16,8",
                    "--discriminator-hidden=8",
                    "--adapter=0",
                    "--batch-size=4",
                ]
                .map(String::from),
            );
        }
        let file = made_up::file(problem)?;
        let job = Job::new(&file, &Flags::parse(&flags)?)?;
        for device in &devices {
            for operands in device.operand_types() {
                for (name, benchmark) in benchmarks {
                    let title = format!("{preset} {} {} {name}", device.id(), operands.name());
                    if words.iter().all(|word| title.contains(word)) {
                        println!("{title}: {}", benchmark(&job, &**device, operands)?);
                    }
                }
            }
        }
    }
    Ok(())
}
