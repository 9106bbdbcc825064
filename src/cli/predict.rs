//! `engine predict`.

use super::inputs::Inputs;
use super::output::{print, print_json, warn};
use crate::atomic;
use crate::inference::{Format, warn_of_far_rows, write_predictions};
use anyhow::Result;
use serde_json::json;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

/// Write each row's class, confidence and concept values
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine predict runs/birds-1 --features new.bin -o predictions.csv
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
    /// Say what was written as one JSON object
    #[arg(long, requires = "out")]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (model, file, device) = args.inputs.open()?;
    warn_of_far_rows(&model, &file, &(0..file.rows()).collect::<Vec<_>>(), &mut warn);
    let extension = args.out.as_ref().and_then(|out| out.extension()?.to_str());
    let format = args.format.unwrap_or(match extension.map(str::to_lowercase).as_deref() {
        Some("jsonl" | "ndjson" | "json") => Format::Jsonl,
        _ => Format::Csv,
    });
    let Some(out) = args.out.as_ref().filter(|out| out.as_os_str() != "-") else {
        let mut stdout = BufWriter::new(io::stdout().lock());
        write_predictions(&model, &*device, &file, format, &mut stdout)?;
        return Ok(stdout.flush()?);
    };
    args.inputs.refuse_to_replace(out)?;
    atomic::write_with(out, |writer| write_predictions(&model, &*device, &file, format, writer))?;
    match args.json {
        true => print_json(&json!({"out": out.to_string_lossy(), "rows": file.rows()})),
        false => print(format_args!("Wrote {} rows to {}", file.rows(), out.display())),
    }
}
