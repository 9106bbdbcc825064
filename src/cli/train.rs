//! `engine train`.

use super::output::{self, note, print, print_json, shell_word};
use super::watcher::Watcher;
use crate::data::{self, Dataset, Split};
use crate::error::usage;
use crate::hardware::Hardware;
use crate::inference::Selection;
use crate::pipeline::{self, Destination, Fitted, Request};
use crate::settings::Flags;
use crate::train::{Cancelled, Outcome};
use anyhow::Result;
use serde_json::json;
use std::path::{Path, PathBuf};

const DEMO_FILE: &str = "demo.bin";

/// Train a model, or the built-in demo
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine train                                   the demo, in a few seconds
  engine train --features birds.bin              settings derived from the file
  engine train --features cub.bin --preset cub   the paper's settings
  engine train --features birds.bin --out runs/birds --resume

A flag overrides a config file, which overrides a preset.", mut_args = super::with_model_names)]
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
    /// Also time each instruction of a step; with --max-steps 0, do only that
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
    let request = Request {
        destination: destination(&args),
        flags: args.flags,
        init: args.init,
        max_steps: args.max_steps,
        profile: args.profile,
        scored: vec![Split::Val, Split::Test],
    };
    let mut watcher = Watcher::default();
    let fitted = pipeline::fit(&file, &request, args.hardware, &mut watcher);
    let ([device, precision], profile) = (watcher.hardware.clone(), watcher.profile.take());
    drop(watcher);

    let mut result = json!({"device": device, "precision": precision});
    if let Some(profile) = profile {
        result["profile"] = json!(profile);
        if !args.json {
            print(profile)?;
        }
    }
    if args.max_steps == Some(0) && fitted.as_ref().is_err_and(|error| error.is::<Cancelled>()) {
        return if args.json { print_json(&result) } else { Ok(()) };
    }
    let Fitted { outcome, folder, search, scores, verdict } = fitted?;
    let folder = folder.expect("the command always saves its run");
    let features = args.features.clone().unwrap_or(folder.join(DEMO_FILE));
    if args.features.is_none() {
        file.save(&features)?;
    }

    let Outcome { steps, epochs, kept_epoch, seconds, .. } = outcome;
    if args.json {
        let (run, val, test) = (folder.to_string_lossy(), &scores[0].1, &scores[1].1);
        let facts = json!({"run": run, "steps": steps, "seconds": seconds, "epochs": epochs, "kept_epoch": kept_epoch, "val": val, "test": test, "audit": verdict});
        let search = search.map_or(json!({"search": [], "black_box": null}), |own| json!(own));
        return print_json(&output::merged(output::merged(facts, search), result));
    }
    print(format_args!(
        "\nTrained {steps} steps in {seconds:.1} s, and kept epoch {kept_epoch} of {epochs}.\n"
    ))?;
    output::print_scores(&scores)?;
    if let Some(verdict) = &verdict {
        print(format_args!("\n{}", super::audit::verdict_line(verdict)))?;
    }
    print_next_steps(&folder, &features, verdict.map(|verdict| verdict.split))
}

fn destination(args: &Args) -> Destination {
    let stem = args.features.as_deref().and_then(Path::file_stem);
    match &args.out {
        Some(out) => Destination::Folder { path: out.clone(), resume: args.resume },
        None => Destination::Numbered(stem.map_or("demo".into(), |s| s.to_string_lossy().into())),
    }
}

/// `audited` is the split that the verdict came from; a model without a bottleneck has none.
fn print_next_steps(run: &Path, features: &Path, audited: Option<Selection>) -> Result<()> {
    print(format_args!("\nSaved in {}. Next:", run.display()))?;
    let inputs = format!("{} --features {}", shell_word(run), shell_word(features));
    let Some(split) = audited else {
        return print(format_args!("  engine predict {inputs} -o predictions.csv"));
    };
    print(format_args!(
        "  engine explain {inputs} --row 0\n  engine audit {inputs} --split {split}\n  engine report {inputs} -o report.html"
    ))
}
