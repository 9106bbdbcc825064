//! `engine train`.

use super::output::{self, note, print, print_json, shell_word, warn};
use crate::data::{self, Dataset, Split};
use crate::error::usage;
use crate::explain::Verdict;
use crate::hardware::Hardware;
use crate::inference::evaluate;
use crate::metrics::percent;
use crate::model::Summary;
use crate::plan::{Device, Dtype};
use crate::settings::Flags;
use crate::train::{Epoch, Event, Job, Outcome, Run, RunFolder, Trainer};
use anyhow::Result;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const DEMO_FILE: &str = "demo.bin";

/// Train a model, or the built-in demo
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine train                                   the demo, in a few seconds
  engine train --features birds.bin              settings derived from the file
  engine train --features cub.bin --preset cub   the paper's settings
  engine train --features birds.bin --out runs/birds --resume

A flag overrides a config file, which overrides a preset.")]
pub struct Args {
    /// A feature file; without one, a synthetic demo
    #[arg(long, value_name = "FILE")]
    features: Option<PathBuf>,
    /// The run folder [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A TOML file whose keys are these flags, such as a run's settings.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
    /// Stop once the run has taken this many steps; --resume goes on from there
    #[arg(long, help_heading = "Optimiser", value_name = "N")]
    max_steps: Option<usize>,
    /// Start from the weights of a run, a model file or a PyTorch state_dict in safetensors
    #[arg(long, help_heading = "Run", value_name = "MODEL")]
    init: Option<PathBuf>,
    /// Continue the run in --out, or start it if it has no checkpoint yet
    #[arg(long, help_heading = "Run", default_value = "false", default_missing_value = "true", num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    resume: bool,
    /// First time each instruction of a step; with --max-steps 0, do only that
    #[arg(long, help_heading = "Run")]
    profile: bool,
    #[command(flatten)]
    hardware: Hardware,
}

pub fn run(args: Args) -> Result<()> {
    if args.resume && args.out.is_none() {
        usage!("--resume needs --out, the folder of the run to continue");
    }
    if args.max_steps == Some(0) && !args.profile {
        usage!("--max-steps 0 trains nothing; it is only for --profile");
    }
    let file = match &args.features {
        Some(path) => Dataset::open(path)?,
        None => {
            note(
                "No --features, so this is the demo: synthetic dragons, with named and hidden causes.",
            );
            data::synthetic::demo(0)
        }
    };
    let job = Job { init: args.init.clone(), ..Job::new(&file, &args.flags)? };
    let settings = &job.spec.settings;
    data::warnings(&file, &job.splits).into_iter().for_each(warn);
    for flag in args.flags.ignored(settings) {
        warn(format_args!("{flag} does not apply to {}, and is ignored", settings.model));
    }
    let device = args.hardware.device.open(&mut warn)?;
    let operands = args.hardware.precision.choose(&*device, settings, &mut warn)?;
    introduce(&job, &*device, operands);

    let mut result = json!({"device": device.id(), "precision": operands.name()});
    if args.profile {
        let profile = Trainer::new(&job, &*device, operands)?.profile()?;
        result["profile"] = json!(profile);
        if !args.json {
            print(profile)?;
        }
        if args.max_steps == Some(0) {
            return if args.json { print_json(&result) } else { Ok(()) };
        }
    }
    let trainer = Trainer::new(&job, &*device, operands)?;
    let folder = open_folder(&args)?;
    let outcome = train(
        trainer,
        &folder,
        format!("{} in {}", device.description(), operands.name()),
        args.max_steps,
    )?;
    let features = args.features.clone().unwrap_or(folder.path().join(DEMO_FILE));
    if args.features.is_none() {
        file.save(&features)?;
    }

    let [val, test] = evaluate(&outcome.model, &*device, &file, [Split::Val, Split::Test])?;
    let verdict = Verdict::after_training(&outcome.model, &*device, &file)?;
    let Outcome { steps, epochs, kept_epoch, seconds, .. } = outcome;
    if args.json {
        let run = folder.path().to_string_lossy();
        let facts = json!({"run": run, "steps": steps, "seconds": seconds, "epochs": epochs, "kept_epoch": kept_epoch, "val": val, "test": test, "audit": verdict});
        return print_json(&output::merged(facts, result));
    }
    print(format_args!(
        "\nTrained {steps} steps in {seconds:.1} s, and kept epoch {kept_epoch} of {epochs}.\n"
    ))?;
    output::print_scores(&[(Split::Val, val), (Split::Test, test)])?;
    if let Some(verdict) = &verdict {
        print(format_args!("\n{}", super::audit::verdict_line(verdict)))?;
    }
    print_next_steps(folder.path(), &features, verdict.map(|verdict| verdict.split))
}

/// `audited` is the split that the verdict came from; a model without a bottleneck has none.
fn print_next_steps(run: &Path, features: &Path, audited: Option<Split>) -> Result<()> {
    print(format_args!("\nSaved in {}. Next:", run.display()))?;
    let inputs = format!("{} --features {}", shell_word(run), shell_word(features));
    let Some(split) = audited else {
        return print(format_args!("  engine predict {inputs} -o predictions.csv"));
    };
    print(format_args!(
        "  engine explain {inputs} --row 0\n  engine audit {inputs} --split {split}\n  engine report {inputs} -o report.html"
    ))
}

fn introduce(job: &Job, device: &dyn Device, operands: Dtype) {
    let Job { file, splits, spec, .. } = job;
    let (train, val, test) = (splits.train.len(), splits.val.len(), splits.test.len());
    let drawn = if file.has_split() { "" } else { ", split by the seed" };
    let outputs = if spec.task.multilabel { "labels" } else { "classes" };
    note(format_args!(
        "Data:   {train} train, {val} val and {test} test rows{drawn}; {} features, {} {outputs}",
        spec.features,
        spec.outputs()
    ));
    let parameters = Summary::of(spec).parameters;
    let (model, named, unsupervised) =
        (spec.settings.model, spec.named(), spec.settings.unsupervised);
    note(format_args!(
        "Model:  {model} with {named} named and {unsupervised} unsupervised concepts, {} parameters",
        indicatif::HumanCount(parameters as u64)
    ));
    note(format_args!(
        "Device: {} ({}), in {}",
        device.id(),
        device.description(),
        operands.name()
    ));
}

fn open_folder(args: &Args) -> Result<RunFolder> {
    match &args.out {
        Some(out) => RunFolder::open(out, args.resume),
        None => {
            let stem = args.features.as_deref().and_then(Path::file_stem);
            RunFolder::numbered(
                Path::new("runs"),
                &stem.map_or("demo".into(), |stem| stem.to_string_lossy()),
            )
        }
    }
}

fn train(
    trainer: Trainer,
    folder: &RunFolder,
    hardware: String,
    max_steps: Option<usize>,
) -> Result<Outcome> {
    // The first signal asks the run to save and stop. Any later one ends the process at once.
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let (total_steps, total_epochs) = (trainer.total_steps(), trainer.total_epochs());
    let multilabel = trainer.job().spec.task.multilabel;
    let bar = output::progress_bar(total_steps.min(max_steps.unwrap_or(usize::MAX)) as u64)
        .with_message("steps");
    let mut report = |event: Event| match event {
        Event::Step(step) => bar.set_position(step as u64),
        Event::Epoch(epoch) => bar.suspend(|| note(epoch_line(epoch, total_epochs, multilabel))),
        Event::Resumed { step, other_hardware } => bar.suspend(|| {
            note(format_args!("Resuming after step {step} of {total_steps}."));
            if let Some(other) = other_hardware {
                warn(format_args!(
                    "the checkpoint is from {other}, so the bits may differ from an unbroken run's"
                ));
            }
        }),
    };
    let outcome = Run { folder, hardware, max_steps, stop: &stop }.train(trainer, &mut report);
    bar.finish_and_clear();
    stop.store(true, Ordering::Relaxed);
    outcome
}

fn epoch_line(epoch: &Epoch, total: usize, multilabel: bool) -> String {
    let width = total.to_string().len();
    let mut line = format!("epoch {:>width$}/{total}  loss {:>8.4}", epoch.epoch, epoch.loss);
    match epoch.val_score {
        Some(score) if multilabel => line += &format!("  val mF1 {score:.3}"),
        Some(_) => line += &format!("  val accuracy {:>5}", percent(epoch.val_score)),
        None => {}
    }
    if epoch.val_concept_error.is_some() {
        line += &format!("  concept error {:>5}", percent(epoch.val_concept_error));
    }
    line + &format!("  {:.1} s", epoch.seconds)
}
