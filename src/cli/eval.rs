//! `engine eval`.

use super::output::{print, print_json, print_scores, warn};
use crate::data::{FeatureFile, Split};
use crate::hardware::DeviceFlags;
use crate::inference::evaluate;
use crate::metrics::TaskScores;
use crate::model::Model;
use anyhow::{Result, bail};
use std::path::PathBuf;

/// Score a trained model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine eval runs/birds-1 --features birds.bin
  engine eval runs/birds-1/model.safetensors --features birds.bin --split val --json")]
pub struct Args {
    /// A run folder or a model file
    run: PathBuf,
    /// A feature file with labels
    #[arg(long, value_name = "FILE")]
    features: PathBuf,
    /// The rows to score
    #[arg(long, default_value = "test", ignore_case = true)]
    split: Split,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceFlags,
}

pub fn run(args: Args) -> Result<()> {
    let (model, file) = (Model::load(&args.run)?, FeatureFile::open(&args.features)?);
    let (path, split) = (args.features.display(), args.split);
    if !file.has_split() {
        warn(format_args!(
            "{path} has no `split`, so this scores only the {split} rows that the model's seed draws"
        ));
    }
    let [Some(scores)] = evaluate(&model, &*args.device.open(&mut warn)?, &file, [split])? else {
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
                model.class_name(label).escape_debug()
            ))?;
        }
    }
    Ok(())
}
