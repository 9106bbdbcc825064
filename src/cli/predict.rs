//! `engine predict`.

use super::inputs::Inputs;
use super::output::{print, print_json, warn};
use crate::data::check_destination;
use crate::explain::read_corrections;
use crate::inference::{Applied, Format, Purpose};
use crate::writing::atomic;
use anyhow::Result;
use serde_json::json;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

/// Write each row's class, confidence and concept values
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine predict runs/birds-1 --features new.bin -o predictions.csv
  engine predict runs/birds-1 --features new.bin --corrections checked.csv --probabilities
  engine predict runs/birds-1 --features new.bin --format jsonl | head")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// [default: jsonl for a name that ends in .jsonl, .ndjson or .json, and otherwise csv]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// In CSV, add a column for each class's probability; JSON Lines always has them
    #[arg(long)]
    probabilities: bool,
    /// A table with an id or row column, and one for each corrected concept or group; a blank keeps the model's own value
    #[arg(long, value_name = "FILE")]
    corrections: Option<PathBuf>,
    /// Say what was written as one JSON object
    #[arg(long, requires = "out")]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::Answers, |applied| carry_out(&args, applied))
}

fn carry_out(args: &Args, applied: Applied) -> Result<()> {
    let Applied { model, file, .. } = applied;
    let extension = args.out.as_ref().and_then(|out| out.extension()?.to_str());
    let format = args.format.unwrap_or(match extension.map(str::to_lowercase).as_deref() {
        Some("jsonl" | "ndjson" | "json") => Format::Jsonl,
        _ => Format::Csv,
    });
    let read = |path| read_corrections(path, model, file, &mut warn);
    let corrections = args.corrections.as_deref().map(read).transpose()?;
    let corrected = Applied { corrections: corrections.as_ref(), ..applied };
    let write = |out: &mut dyn Write| match format {
        Format::Csv => corrected.write_csv(args.probabilities, out, &mut warn),
        Format::Jsonl => corrected.write_json_lines(out, &mut warn),
    };
    let Some(out) = args.out.as_ref().filter(|out| out.as_os_str() != "-") else {
        let mut stdout = BufWriter::new(io::stdout().lock());
        write(&mut stdout)?;
        return Ok(stdout.flush()?);
    };
    check_destination(out, None)?;
    atomic::refuse_overwriting(out, &args.corrections)?;
    atomic::write_with(out, |writer| write(writer))?;
    match args.json {
        true => print_json(&json!({"out": out.to_string_lossy(), "rows": file.rows()})),
        false => print(format_args!("Wrote {} rows to {}", file.rows(), out.display())),
    }
}
