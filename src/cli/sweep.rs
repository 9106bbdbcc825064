//! `engine sweep`.

use super::output::{print, print_json, shell_word, warn};
use super::study::{self, Study};
use crate::data::Dataset;
use crate::experiments::{Grid, Shard, Store, Sweep};
use anyhow::{Result, ensure};
use std::path::PathBuf;

const SHOWN_SETTINGS: usize = 10;

/// Try every setting of a grid, and choose the best on the validation rows
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine sweep --features birds.bin --grid grid.toml
  engine sweep --features birds.bin --grid grid.toml --out shared/sweep --shard 2/8

A grid's keys are flags of `train`, and its lists are the values to try:
  lr = [0.001, 0.01]
  beta = [0.01, 0.1, 1]

A flag overrides the grid. The same command again goes on where it stopped.")]
pub struct Args {
    /// A feature file
    #[arg(long, value_name = "FILE")]
    features: PathBuf,
    /// A TOML file of settings to try
    #[arg(long, value_name = "FILE")]
    grid: PathBuf,
    /// Run only part I of N; the parts merge in a folder that they share
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    study: Study,
}

pub fn run(args: Args) -> Result<()> {
    let Study { out, json, flags, hardware } = args.study;
    let grid = Grid::read(&args.grid)?;
    let source = Dataset::open(&args.features)?;
    let sweep = Sweep::new(&source, &grid, &flags, hardware.precision)?;
    sweep.skipped.iter().for_each(|reason| warn(format_args!("skipped {reason}")));
    let store = Store::open(out.as_deref(), "sweep", &sweep.trials)?;
    study::run_trials(&sweep.trials, args.shard.unwrap_or(Shard::ALL), &store, hardware.device)?;
    let ranking = sweep.rank(&store)?;
    let (finished, trials) = (ranking.finished, ranking.trials);
    ensure!(
        finished < trials || ranking.best.is_some(),
        "no setting gave a score: try a lower --lr"
    );
    if json {
        return print_json(&ranking);
    }
    print(format_args!("\n{}", ranking.table(SHOWN_SETTINGS)))?;
    let (diverged, all) = (ranking.diverged, store.path.join("sweep.csv"));
    print(format_args!(
        "\n{finished} of {trials} trials have finished, and {diverged} diverged; see {}.",
        all.display()
    ))?;
    match ranking.best {
        Some(_) => print(format_args!(
            "Train the best, and score it on the test rows:\n  engine train --features {} --config {}",
            shell_word(&args.features),
            shell_word(&store.path.join("best.toml"))
        )),
        None => print("The shard that finishes last chooses the best."),
    }
}
