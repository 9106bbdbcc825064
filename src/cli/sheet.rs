//! Where a command writes its rows, and in which format.

use super::output::{print, print_json};
use crate::data::check_destination;
use crate::error::usage;
use crate::explain::holds_answers;
use crate::inference::{Format, write_cells};
use crate::writing::atomic;
use crate::writing::text::spreadsheet;
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Sheet {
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

impl Sheet {
    pub fn path(&self) -> Option<&PathBuf> {
        self.out.as_ref().filter(|out| out.as_os_str() != "-")
    }

    /// It replaces none of `inputs`. `count` is how many rows there are, and what to call them.
    pub fn write(
        &self,
        inputs: &[PathBuf],
        (count, things): (usize, &str),
        write: impl FnOnce(Format, &mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let format = self.format.unwrap_or(Format::of(self.out.as_deref()));
        let Some(out) = self.path() else {
            let mut stdout = BufWriter::new(io::stdout().lock());
            write(format, &mut stdout)?;
            return Ok(stdout.flush()?);
        };
        check_destination(out, None)?;
        atomic::refuse_overwriting(out, inputs)?;
        if out.is_file() && holds_answers(out) {
            usage!("{} holds answers, which would be lost: write to another file", out.display());
        }
        atomic::write_with(out, |writer| write(format, writer))?;
        match self.json {
            true => print_json(&json!({"out": out.to_string_lossy(), "rows": count})),
            false => print(format_args!("Wrote {count} {things} to {}", out.display())),
        }
    }
}

/// In CSV, a heading that a record has no key for is a blank column.
pub fn write_records(
    records: &[impl Serialize],
    headings: &[&str],
    format: Format,
    out: &mut dyn Write,
) -> Result<()> {
    let mut lines = records.iter().map(serde_json::to_string);
    if format == Format::Jsonl {
        return lines.try_for_each(|line| Ok(writeln!(out, "{}", line?)?));
    }
    let mut writer = csv::Writer::from_writer(out);
    write_cells(&mut writer, headings.iter().map(|&heading| heading.into()))?;
    for line in lines {
        let record: Value = line?.parse()?;
        let cell = |heading: &&str| match &record[heading] {
            Value::Null => String::new(),
            Value::String(text) => spreadsheet(text),
            number => number.to_string(),
        };
        write_cells(&mut writer, headings.iter().map(cell))?;
    }
    Ok(writer.flush()?)
}
