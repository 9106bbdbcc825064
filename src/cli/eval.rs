//! `engine eval`.

use super::inputs::{Inputs, warn_if_split_is_drawn};
use super::output::{print, print_json, print_scores};
use crate::data::Split;
use crate::inference::evaluate;
use crate::metrics::TaskScores;
use crate::text::printable;
use anyhow::{Result, bail};

/// Score a trained model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine eval runs/birds-1 --features birds.bin
  engine eval runs/birds-1/model.safetensors --features birds.bin --split val --json")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The rows to score
    #[arg(long, default_value = "test", ignore_case = true)]
    split: Split,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (model, file, device) = args.inputs.open()?;
    let (path, split) = (file.path().display(), args.split);
    warn_if_split_is_drawn(&file, split);
    let [Some(scores)] = evaluate(&model, &*device, &file, [split])? else {
        bail!("{path} has no {split} rows: choose others with --split");
    };
    if args.json {
        return print_json(&scores);
    }
    print_scores(&[(split, Some(scores.clone()))])?;
    if let TaskScores::Multi { f1, .. } = &scores.task {
        print("\nF1 of each label")?;
        for (label, f1) in f1.iter().enumerate() {
            print(format_args!(
                "{:>11}  {}",
                crate::metrics::decimal(*f1),
                printable(&model.class_name(label))
            ))?;
        }
    }
    Ok(())
}
