//! `engine audit`.

use super::inputs::Inputs;
use super::output::{print, print_json, warn};
use crate::explain::{Audit, Curve, Finding, Metric, UnsupervisedConcept, Verdict, descending};
use crate::inference::{Reasoner, Rows, Selection};
use crate::metrics::percent;
use crate::text::printable;
use anyhow::Result;
use console::{Style, style};

const SHOWN_UNITS: usize = 8;

/// Check whether the model really decides by its named concepts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine audit runs/birds-1 --features birds.bin
  engine audit runs/birds-1 --features birds.bin --split val --json")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The rows to score; use val while you choose settings
    #[arg(long, default_value = "test", ignore_case = true)]
    split: Selection,
    /// Print everything as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (model, file, device) = args.inputs.open()?;
    let mut reasoner = Reasoner::new(&model, &*device, &file)?;
    let rows = Rows::choose(&model, &file, args.split, &mut warn)?.required(&file)?;
    let audit = Audit::run(&mut reasoner, &rows)?;
    if args.json {
        return print_json(&audit);
    }
    let (verdict, metric) = (&audit.verdict, audit.verdict.scores.metric);
    let rows = format!("On {}", Rows::describe(verdict.rows, verdict.split));
    print(style(format!("{rows:<32}{metric:>8}")).bold())?;
    for (name, score) in verdict.scores.lines(&model.spec) {
        print(format_args!("{name:<32}{:>8}", metric.show(score)))?;
    }
    for curves in audit.interventions.chunk_by(|a, b| a.by == b.by) {
        print_curves(curves, metric)?;
    }
    if !audit.unsupervised.is_empty() {
        print_unsupervised(&audit.unsupervised, audit.dead_units.len())?;
    }
    audit.notes.iter().try_for_each(|note| print(format_args!("\nNote: {note}")))?;
    if verdict.finding != Finding::Unnamed {
        print(format_args!("\n{}", verdict.rule()))?;
    }
    print(format_args!("\n{}", verdict_line(verdict)))?;
    verdict.finding.advice().iter().try_for_each(|advice| print(format_args!("  - {advice}")))
}

pub(super) fn verdict_line(verdict: &Verdict) -> String {
    let colour = match verdict.finding {
        Finding::Used => Style::new().green(),
        Finding::Bypassed | Finding::Unlearned => Style::new().red(),
        Finding::Weak | Finding::Unclear => Style::new().yellow(),
        Finding::Unnamed => Style::new(),
    };
    format!("{}: {}.", colour.bold().apply_to(verdict.finding.headline()), verdict.evidence())
}

/// A few points of each curve, closer together where it is steep.
fn print_curves(curves: &[Curve], metric: Metric) -> Result<()> {
    let Curve { by, corrected, .. } = &curves[0];
    let mut points =
        [0, 1, 2, 4, 8].map(|eighths| ((corrected.len() - 1) * eighths).div_ceil(8)).to_vec();
    points.dedup();
    let counts: String = points.iter().map(|&point| format!("{:>8}", corrected[point])).collect();
    print(style(format!("\n{:<32}{counts}", by.title())).bold())?;
    curves.iter().try_for_each(|curve| {
        let cell = |&point: &usize| format!("{:>8}", metric.show(curve.scores[point]));
        print(format_args!(
            "{:<32}{}",
            curve.order.label(),
            points.iter().map(cell).collect::<String>()
        ))
    })
}

fn print_unsupervised(units: &[UnsupervisedConcept], dead: usize) -> Result<()> {
    print(style(format!("\nUnsupervised concepts: {dead} of {} are dead", units.len())).bold())?;
    let order = descending(units.iter().map(|unit| unit.active));
    let alive = order.iter().map(|&index| &units[index]).filter(|unit| unit.active > 0.0);
    for unit in alive.take(SHOWN_UNITS) {
        let rows: Vec<_> = unit.top_rows.iter().take(3).map(usize::to_string).collect();
        let closest = unit.closest.as_ref().zip(unit.correlation);
        let closest =
            closest.map(|(name, r)| format!("; closest to {} (r = {r:.2})", printable(name)));
        let (name, active) = (&unit.concept, percent(Some(unit.active)));
        print(format_args!("{name:<18}on in {active} of rows{}", closest.unwrap_or_default()))?;
        if !rows.is_empty() && !unit.classes.is_empty() {
            let classes = printable(&unit.classes.join(", "));
            print(
                style(format!("{:<18}top rows {}; serves {classes}", "", rows.join(", "))).dim(),
            )?;
        }
    }
    match (units.len() - dead).saturating_sub(SHOWN_UNITS) {
        0 => Ok(()),
        more => print(format_args!("--json and `engine report` describe the other {more}.")),
    }
}
