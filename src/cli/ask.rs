//! `engine ask`.

use super::inputs::Inputs;
use super::output::warn;
use super::sheet::{Sheet, write_records};
use crate::explain::{Answers, ask, read_corrections};
use crate::inference::{Applied, Purpose, Selection};
use anyhow::Result;
use std::path::PathBuf;

const HEADINGS: [&str; 5] = ["row", "id", "question", "gain", "answer"];

/// List each row's most informative question for an expert, the most valuable rows first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine ask runs/birds-1 --features new.bin -o round1.csv
  engine ask runs/birds-1 --features new.bin --corrections round1.csv -o round2.csv
  engine predict runs/birds-1 --features new.bin --corrections round1.csv --corrections round2.csv

An answer is yes or no, a rating on the concept's own scale, or a group's value.
`?` says that the expert cannot tell.")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    sheet: Sheet,
    /// The answers so far: an earlier sheet, or any table of corrections. May be repeated
    #[arg(long, value_name = "FILE")]
    corrections: Vec<PathBuf>,
    /// The rows to ask about
    #[arg(long, default_value = "all", ignore_case = true)]
    split: Selection,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::Scores, |applied| {
        let Applied { model, file, .. } = applied;
        let Answers { corrections, declined } =
            read_corrections(&args.corrections, model, file, &mut warn)?;
        let rows = applied.select(args.split, &mut warn)?.scored;
        applied.warn_of_unusual_rows(&rows, &mut warn);
        let asked =
            ask(Applied { corrections: corrections.as_ref(), ..applied }, &rows, &declined)?;
        let write =
            |format, out: &mut dyn std::io::Write| write_records(&asked, &HEADINGS, format, out);
        args.sheet.write(&args.corrections, (asked.len(), "questions"), write)
    })
}
