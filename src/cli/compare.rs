//! `engine compare`.

use super::output::{print, print_json};
use super::study::{self, Study};
use crate::data::Dataset;
use crate::experiments::{Comparison, Design, Shard, Store};
use anyhow::Result;
use std::path::PathBuf;

/// Train several models over several seeds, and set their scores side by side
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine compare --features birds.bin
  engine compare --features cub.bin --preset cub --models cbm,m-senn,cbm-auc
  engine compare --features resnet.bin dino.bin --models cbm-auc --sizes 128,256
  engine compare --features birds.bin --named-counts 7,28,112
  engine compare --features patients.bin --folds 5")]
pub struct Args {
    /// One or more feature files
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    features: Vec<PathBuf>,
    #[command(flatten)]
    design: Design,
    #[command(flatten)]
    study: Study,
}

pub fn run(args: Args) -> Result<()> {
    let Study { out, json, flags, hardware } = args.study;
    let sources =
        args.features.iter().map(|path| Dataset::open(path)).collect::<Result<Vec<_>>>()?;
    let (entries, trials) = args.design.plan(&sources, &flags, hardware.precision)?;
    let store = Store::open(out.as_deref(), "compare", &trials)?;
    study::run_trials(&trials, Shard::ALL, &store, hardware.device)?;
    let Design { split, seeds, folds, named_counts, .. } = args.design;
    let comparison = Comparison::gather(entries, &trials, &store, split)?;
    comparison.save(&store, !named_counts.is_empty())?;
    if json {
        return print_json(&comparison);
    }
    let over = match (folds, seeds) {
        (Some(folds), None | Some(1)) => format!("mean ± 2 sd over {folds} folds"),
        (Some(folds), Some(seeds)) => format!("mean ± 2 sd over {seeds} times {folds} folds"),
        (None, Some(1)) => "one seed".into(),
        (None, seeds) => format!("mean ± 2 sd over {} seeds", seeds.unwrap_or(Design::SEEDS)),
    };
    print(format_args!("\nOn the {split} rows; {over}. Concepts are named+unsupervised.\n"))?;
    print(comparison.table())?;
    let plots = if named_counts.is_empty() { "" } else { ", with plots as figure2-*.svg" };
    print(format_args!("\nSaved in {} as compare.md, .csv and .json{plots}.", store.path.display()))
}
