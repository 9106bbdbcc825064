//! `engine doctor`.

use super::output::{print, print_json, progress_bar, warn};
use crate::doctor::{self, Check};
use crate::hardware::{DeviceChoice, Hardware, Precision};
use crate::{cpu, cuda};
use anyhow::{Context, Result, ensure};
use serde_json::json;

/// List the devices, and check every kernel of one against the f64 reference
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine doctor                     a GPU if there is one, in each of its precisions
  engine doctor --device cuda:1 --precision bf16")]
pub struct Args {
    /// Print every check as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hardware: Hardware,
}

pub fn run(args: Args) -> Result<()> {
    let devices = list_devices()?;
    if !args.json {
        devices.iter().try_for_each(|(id, text)| print(format_args!("{id:<8}{text}")))?;
    }
    // A card that fails the start-up check is just the one to look at.
    let flags = args.hardware.device;
    let device = match flags.device {
        DeviceChoice::Cuda(ordinal) => cuda::open(ordinal)?,
        DeviceChoice::Auto if cuda::is_expected() => cuda::open(0).or_else(|error| {
            warn(format!("checking the CPU, because {error:#}"));
            cpu::open(flags.threads)
        })?,
        _ => cpu::open(flags.threads)?,
    };
    let precisions = match args.hardware.precision {
        Precision::Auto => device.operand_types(),
        one => vec![one.offered_by(&*device)?],
    };
    let cases = doctor::cases();
    let bar = progress_bar((cases.len() * precisions.len()) as u64).with_message("checks");
    let mut checks = Vec::new();
    for (&operands, case) in precisions.iter().flat_map(|p| cases.iter().map(move |case| (p, case)))
    {
        let check = case.check(&*device, operands);
        checks.push(check.with_context(|| format!("{} failed in {}", case.name, operands.name()))?);
        bar.inc(1);
    }
    bar.finish_and_clear();

    let failures: Vec<&Check> = checks.iter().filter(|check| !check.passed).collect();
    if args.json {
        let devices: Vec<_> =
            devices.iter().map(|(id, text)| json!({"device": id, "description": text})).collect();
        print_json(
            &json!({"devices": devices, "device": device.id(), "passed": failures.is_empty(), "checks": checks}),
        )?;
    } else {
        print("")?;
        for Check { name, precision, tensor, error, tolerance, .. } in &failures {
            print(format_args!(
                "FAILED in {precision}: {name}: {tensor} is off by {error:.1e}, over {tolerance:.0e}"
            ))?;
        }
        for precision in precisions.iter().map(|operands| operands.name()) {
            let passed =
                checks.iter().filter(|check| check.precision == precision && check.passed).count();
            print(format_args!(
                "{} in {precision}: {passed} of {} checks agree with the reference",
                device.id(),
                cases.len()
            ))?;
        }
    }
    ensure!(
        failures.is_empty(),
        "{} checks failed: train with a --precision or a --device that passes",
        failures.len()
    );
    Ok(())
}

/// Each device's id, with its description or the reason why it cannot be used.
fn list_devices() -> Result<Vec<(String, String)>> {
    let mut devices = vec![("cpu".into(), cpu::open(None)?.description())];
    match cuda::count() {
        Err(error) => devices.push(("cuda".into(), format!("unavailable: {error:#}"))),
        Ok(cards) => devices.extend((0..cards).map(|card| {
            let text = cuda::open(card)
                .map_or_else(|error| format!("unavailable: {error:#}"), |d| d.description());
            (format!("cuda:{card}"), text)
        })),
    }
    Ok(devices)
}
