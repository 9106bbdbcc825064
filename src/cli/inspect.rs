//! `engine inspect`.

use super::output::{print, print_json, warn};
use crate::data::{self, Dataset};
use crate::model::{self, Model};
use anyhow::Result;
use std::path::PathBuf;

/// Describe and check a feature file, or give a model's sizes and settings
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine inspect birds.bin
  engine inspect runs/birds-1 --json")]
pub struct Args {
    /// A feature file, a run folder or a model file
    path: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    if Model::is_at(&args.path) {
        let summary = model::Summary::of(&Model::load(&args.path)?.spec);
        return if args.json { print_json(&summary) } else { print(summary) };
    }
    let summary = data::Summary::of(&Dataset::open(&args.path)?);
    if args.json { print_json(&summary) } else { print(&summary) }?;
    summary.warnings.iter().for_each(warn);
    Ok(())
}
