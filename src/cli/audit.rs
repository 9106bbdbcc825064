//! `engine audit`.

use super::inputs::Inputs;
use super::output::{print, print_json, warn};
use crate::explain::{Audit, Curve, Finding, UnsupervisedConcept, Verdict, descending};
use crate::inference::{Applied, Purpose, Rows, Selection};
use crate::metrics::{Metric, decimal, percent};
use crate::model::Spec;
use crate::writing::table::Table;
use crate::writing::text::printable;
use anyhow::Result;
use console::{Style, style};

const SHOWN_UNITS: usize = 8;
const SHOWN_UNLEARNED: usize = 100;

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
    args.inputs.apply(Purpose::Scores, |applied| carry_out(&args, applied))
}

fn carry_out(args: &Args, applied: Applied) -> Result<()> {
    let audit = Audit::run(applied, &applied.rows(args.split, &mut warn)?)?;
    if args.json {
        return print_json(&audit);
    }
    let verdict = &audit.verdict;
    print(score_table(&audit, &applied.model.spec))?;
    for curves in audit.interventions.chunk_by(|a, b| a.by == b.by) {
        print_curves(curves, verdict.balanced.as_ref().unwrap_or(&verdict.scores).metric)?;
    }
    if audit.leakage.ctl.is_some() {
        let [ctl, icl] = [audit.leakage.ctl, audit.leakage.icl].map(decimal);
        print(format_args!(
            "\nLeakage, from 0 for none to 1: {ctl} about the task (ctl), and {icl} between concepts (icl)."
        ))?;
    }
    print_unlearned(&verdict.learning.unlearned_concepts)?;
    if !audit.unsupervised.is_empty() {
        print_unsupervised(&audit.unsupervised, audit.dead_units.len())?;
    }
    audit.notes.iter().try_for_each(|note| print(format_args!("\nNote: {note}")))?;
    if verdict.finding != Finding::Unnamed {
        print(format_args!("\n{}", verdict.rule()))?;
    }
    print(format_args!("\n{}", verdict_line(verdict)))?;
    verdict.advice.iter().try_for_each(|advice| print(format_args!("  - {advice}")))
}

fn score_table(audit: &Audit, spec: &Spec) -> Table {
    let verdict = &audit.verdict;
    let mut rows = vec![vec![format!("On {}", Rows::describe(verdict.rows, verdict.split))]];
    let usual = (&verdict.scores, audit.true_concepts_only);
    let balanced =
        verdict.balanced.as_ref().map(|scores| (scores, audit.true_concepts_only_balanced));
    for (scores, alone) in [usual].into_iter().chain(balanced) {
        rows[0].push(scores.metric.to_string());
        let alone = alone.map(|score| ("True concepts alone, linear head", score));
        for (place, (name, score)) in (1..).zip(scores.lines(spec).into_iter().chain(alone)) {
            rows.extend((place == rows.len()).then(|| vec![name.into()]));
            rows[place].push(scores.metric.show(score));
        }
    }
    Table { rows, text_columns: 1 }
}

fn print_unlearned(names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    print(style(format!("\nNamed concepts that were not learned: {}", names.len())).bold())?;
    print(printable(&names[..names.len().min(SHOWN_UNLEARNED)].join(", ")))?;
    match names.len().saturating_sub(SHOWN_UNLEARNED) {
        0 => Ok(()),
        more => print(format_args!("--json names the other {more}.")),
    }
}

pub(super) fn verdict_line(verdict: &Verdict) -> String {
    let colour = match verdict.finding {
        Finding::Used => Style::new().green(),
        Finding::Bypassed | Finding::Leaky | Finding::Unlearned => Style::new().red(),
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
    let balanced = metric == Metric::BalancedAccuracy;
    let title = format!("{}{}", by.title(), if balanced { " (balanced)" } else { "" });
    print(style(format!("\n{title:<32}{counts}")).bold())?;
    curves.iter().try_for_each(|curve| {
        let scores = if balanced { &curve.balanced_accuracy } else { &curve.scores };
        let cell = |&point: &usize| format!(" {:>7}", metric.show(scores[point]));
        print(format_args!(
            "{:<32}{}",
            curve.order.label(),
            points.iter().map(cell).collect::<String>()
        ))
    })
}

fn print_unsupervised(units: &[UnsupervisedConcept], dead: usize) -> Result<()> {
    print(style(format!("\nUnsupervised concepts: {dead} of {} are dead", units.len())).bold())?;
    let order = descending(units.iter().map(|unit| unit.active.into()));
    let alive = order.iter().map(|&index| &units[index]).filter(|unit| unit.active > 0.0);
    for unit in alive.take(SHOWN_UNITS) {
        let rows: Vec<_> = unit.top_rows.iter().take(3).map(usize::to_string).collect();
        let closest = unit.closest.as_ref().zip(unit.correlation);
        let closest =
            closest.map(|(name, r)| format!("; closest to {} (r = {r:.2})", printable(name)));
        let (name, active) = (&unit.concept, percent(Some(unit.active.into())));
        print(format_args!("{name:<18}on in {active} of rows{}", closest.unwrap_or_default()))?;
        if !unit.description.is_empty() {
            print(format_args!("{:<18}goes with {}", "", printable(&unit.description.join(", "))))?;
        }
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
