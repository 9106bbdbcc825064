//! `engine predict`.

use super::inputs::Inputs;
use super::output::warn;
use super::sheet::Sheet;
use crate::explain::read_corrections;
use crate::inference::{Applied, Format, Purpose, coverage};
use anyhow::Result;
use std::path::PathBuf;

/// Write each row's answer, confidence and concept values
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine predict runs/birds-1 --features new.bin -o predictions.csv
  engine predict runs/birds-1 --features new.bin --corrections checked.csv --probabilities
  engine predict runs/birds-1 --features new.bin --coverage 0.9
  engine predict runs/birds-1 --features new.bin --format jsonl | head")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    sheet: Sheet,
    /// In CSV, add a column for each class's probability; JSON Lines always has them
    #[arg(long)]
    probabilities: bool,
    /// What the model misread: a table with an id or row column, and one for each corrected concept or group, or a filled-in sheet of `ask`. A blank keeps the model's own value. May be repeated
    #[arg(long, value_name = "FILE")]
    corrections: Vec<PathBuf>,
    /// Such a table of what would be different of the rows themselves
    #[arg(long, value_name = "FILE")]
    what_if: Vec<PathBuf>,
    /// Add what remains possible, so that the truth is among it in this share of the rows
    #[arg(long, value_name = "P", value_parser = coverage)]
    coverage: Option<f64>,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::Answers, |applied| carry_out(&args, applied))
}

fn carry_out(args: &Args, applied: Applied) -> Result<()> {
    let Applied { model, file, .. } = applied;
    let read =
        |paths| read_corrections(paths, model, file, &mut warn).map(|answers| answers.corrections);
    let (corrections, what_if) = (read(&args.corrections)?, read(&args.what_if)?);
    let applied = Applied {
        corrections: corrections.as_ref(),
        what_if: what_if.as_ref(),
        coverage: args.coverage,
        ..applied
    };
    let inputs = [&args.corrections[..], &args.what_if].concat();
    args.sheet.write(&inputs, (file.rows(), "rows"), |format, out| match format {
        Format::Csv => applied.write_csv(args.probabilities, out, &mut warn),
        Format::Jsonl => applied.write_json_lines(out, &mut warn),
    })
}
