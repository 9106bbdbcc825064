//! `engine eval`.

use super::inputs::Inputs;
use super::output::{print, print_json, print_scores, warn};
use crate::inference::{Rows, Selection, evaluate};
use crate::metrics::TaskScores;
use crate::text::printable;
use anyhow::Result;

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
    split: Selection,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (model, file, device) = args.inputs.open()?;
    let rows = Rows::choose(&model, &file, args.split, &mut warn)?.required(&file)?;
    let scores = evaluate(&model, &*device, &file, &[rows]);
    file.check_unchanged()?;
    let scores = scores?.remove(0).expect("there are rows");
    if args.json {
        return print_json(&scores);
    }
    print_scores(&[(args.split, Some(scores.clone()))])?;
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
