//! `engine export`.

use super::output::{merged, print, print_json};
use crate::data::check_destination;
use crate::export::{Extras, to_onnx};
use crate::model::Model;
use crate::writing::atomic;
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

/// Write a model as ONNX, to run without the engine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine export runs/birds-1 -o birds.onnx
  engine export runs/birds-1 -o birds.onnx --corrections")]
pub struct Args {
    /// A run folder or a model file
    run: PathBuf,
    /// The ONNX file to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    extras: Extras,
    /// Say what was written as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let model = Model::load(&args.run)?;
    check_destination(&args.out, None)?;
    let exported = to_onnx(&model, args.extras)?;
    atomic::write(&args.out, &exported.file)?;
    let bytes = exported.file.len();
    if args.json {
        let file = json!({"out": args.out.to_string_lossy(), "bytes": bytes});
        return print_json(&merged(file, json!(exported)));
    }
    print(format_args!(
        "Wrote {} ({})",
        args.out.display(),
        indicatif::DecimalBytes(bytes as u64)
    ))?;
    for (side, ports) in [("input", &exported.inputs), ("output", &exported.outputs)] {
        for port in ports {
            let element = json!(port.element);
            let element =
                element.as_str().filter(|&name| name != "float").map(|name| format!(", {name}"));
            print(format_args!(
                "  {side:<7} {:<14} N×{}{}",
                port.name,
                port.columns,
                element.unwrap_or_default()
            ))?;
        }
    }
    Ok(())
}
