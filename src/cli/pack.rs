//! `engine pack`.

use super::output;
use crate::pack::{self, Request};
use anyhow::Result;

const EXAMPLES: &str = "\
FILE:KEY picks arrays from a file that holds several, or columns from a table (a, a,b or a..z).
FILE:SHEET and FILE:SHEET:KEY pick from a workbook.
With one file for each split, their names say which is which, or write train=FILE.

Examples:
  engine pack --features x.npy --labels y.npy --concepts c.npy -o data.bin
  engine pack --features dump.pt:feats --labels sheet.csv:species -o data.bin
  engine pack --features train.npy val.npy test.npy --labels train.csv val.csv test.csv -o data.bin
  engine pack --features t.csv:age..pulse --concepts t.csv:pain..mood --labels t.csv:stage --task ordinal -o data.bin
  engine pack --features slides.parquet --groups slides.parquet:patient -o data.bin
  engine pack --features x.npy --ids paths.txt --labels train.pkl val.pkl test.pkl -o cub.bin";

/// Build a feature file from arrays, tables and annotation files
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print one JSON object
    #[arg(long, display_order = 100)]
    json: bool,
    #[command(flatten)]
    request: Request,
}

pub fn run(args: Args) -> Result<()> {
    let bar = output::progress_bar(0).with_message("MB");
    let packed = pack::pack(&args.request, &|written, total| {
        bar.set_length(total / 1_000_000);
        bar.set_position(written / 1_000_000);
    });
    bar.finish_and_clear();
    let packed = packed?;
    packed.notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
    packed.summary.warnings.iter().for_each(output::warn);
    if args.json {
        return output::print_json(&packed);
    }
    output::print(format_args!("Wrote {}", packed.summary))
}
