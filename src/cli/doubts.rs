//! `engine doubts`.

use super::inputs::Inputs;
use super::output::warn;
use super::sheet::{Sheet, write_records};
use crate::explain::doubts;
use crate::inference::{Purpose, Selection};
use anyhow::Result;

const HEADINGS: [&str; 6] = ["row", "id", "column", "recorded", "suggested", "doubt"];

/// List the recorded labels and concept labels that are most likely wrong
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine doubts runs/birds-1 --features birds.bin -o doubts.csv
  engine doubts runs/birds-1 --features birds.bin --split test | head

The model has partly learned the mistakes in its training rows, so it doubts those less.")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    sheet: Sheet,
    /// The rows to check
    #[arg(long, default_value = "all", ignore_case = true)]
    split: Selection,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::Answers, |applied| {
        let rows = applied.select(args.split, &mut warn)?.scored;
        applied.warn_of_unusual_rows(&rows, &mut warn);
        let found = doubts(applied, &rows)?;
        args.sheet.write(&[], (found.len(), "doubts"), |format, out| {
            write_records(&found, &HEADINGS, format, out)
        })
    })
}
