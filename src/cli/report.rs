//! `engine report`.

use super::inputs::Inputs;
use super::output::{print, print_json, warn};
use crate::data::check_destination;
use crate::inference::{Applied, Purpose, Selection};
use crate::model::MODEL_FILE;
use crate::report::{Request, render};
use crate::train::{read_history, read_search};
use crate::writing::atomic;
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

/// Write one offline page: the verdict, curves, concepts and predictions to correct
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine report runs/birds-1 --features birds.bin -o birds.html
  engine report runs/birds-1 --features birds.bin --images photos -o birds.html")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The page to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The folder that the file's ids are paths in, for photographs and saliency
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// The rows to describe; a file without labels is described whole
    #[arg(long, default_value = "test", ignore_case = true)]
    split: Selection,
    /// The page's heading [default: the run's name]
    #[arg(long)]
    title: Option<String>,
    /// Say what was written as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::Scores, |applied| carry_out(&args, applied))
}

fn carry_out(args: &Args, applied: Applied) -> Result<()> {
    check_destination(&args.out, None)?;
    let run = args.inputs.run.canonicalize()?;
    let name = run.iter().rfind(|part| *part != MODEL_FILE).unwrap_or_default();
    let history = read_history(&run).inspect_err(|error| warn(format_args!("{error:#}")));
    let search = read_search(&run).map(|search| search.in_plain_words());
    let request = Request {
        title: args.title.clone().unwrap_or(name.to_string_lossy().into()),
        split: args.split,
        images: args.images.as_deref(),
        history: &history.unwrap_or_default(),
        search: search.as_deref(),
    };
    let html = render(applied, &request, &mut warn)?;
    atomic::write(&args.out, &html)?;
    let bytes = html.len();
    match args.json {
        true => print_json(&json!({"out": args.out.to_string_lossy(), "bytes": bytes})),
        false => print(format_args!(
            "Wrote {} ({})",
            args.out.display(),
            indicatif::DecimalBytes(bytes as u64)
        )),
    }
}
