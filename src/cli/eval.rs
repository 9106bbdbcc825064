//! `engine eval`.

use super::inputs::Inputs;
use super::output::{print, print_json, print_scores, warn};
use crate::explain::read_corrections;
use crate::inference::{Applied, Purpose, Selection, coverage};
use crate::metrics::{ClassScore, ConceptScore, GroupScore, decimal, percent, significant};
use crate::task::Task;
use crate::writing::table::Table;
use anyhow::Result;
use std::path::PathBuf;

/// Score a trained model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  engine eval runs/birds-1 --features birds.bin
  engine eval runs/birds-1/model.safetensors --features birds.bin --split val --json
  engine eval runs/birds-1 --features birds.bin --corrections checked.csv")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The rows to score
    #[arg(long, default_value = "test", ignore_case = true)]
    split: Selection,
    /// Score after these corrections: a table with an id or row column, and one for each corrected concept or group, or a filled-in sheet of `ask`. May be repeated
    #[arg(long, value_name = "FILE")]
    corrections: Vec<PathBuf>,
    /// Also score what remains possible when the truth is to be among it in this share of the rows
    #[arg(long, value_name = "P", value_parser = coverage)]
    coverage: Option<f64>,
    /// How many classes and concepts to list, the weakest first; --json gives all
    #[arg(long, value_name = "N", default_value = "15")]
    top: usize,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    args.inputs.apply(Purpose::Scores, |applied| carry_out(&args, applied))
}

fn carry_out(args: &Args, applied: Applied) -> Result<()> {
    let rows = applied.rows(args.split, &mut warn)?;
    let corrections =
        read_corrections(&args.corrections, applied.model, applied.file, &mut warn)?.corrections;
    let applied = Applied { corrections: corrections.as_ref(), coverage: args.coverage, ..applied };
    applied.warn_of_pooled_classes(&mut warn);
    let scores = applied.evaluate(&rows)?;
    if args.json {
        return print_json(&scores);
    }
    print_scores(&[(args.split, Some(scores.clone()))])?;
    print_classes(&scores.per_class, &applied.model.spec.task, args.top)?;
    let (graded, plain): (Vec<_>, Vec<_>) =
        scores.concepts.per_concept.iter().partition(|own| own.rmse.is_some());
    print_graded(&graded, args.top)?;
    print_groups(&scores.concepts.per_group, args.top)?;
    print_concepts(&plain, args.top)
}

fn print_classes(classes: &[ClassScore], task: &Task, most: usize) -> Result<()> {
    let has_confusions = classes.iter().any(|class| class.confused_with.is_some());
    let has_coverage = classes.iter().any(|class| class.coverage.is_some());
    let mut headings = vec![task.words()[0], "rows", "precision", "recall", "F1"];
    headings.extend(has_coverage.then_some("coverage"));
    headings.push(if has_confusions { "most often taken for" } else { "average precision" });
    let line = |class: &ClassScore| {
        let mut cells = vec![class.name.clone(), class.rows.to_string()];
        cells.extend([class.precision, class.recall, class.f1].map(decimal));
        cells.extend(has_coverage.then(|| percent(class.coverage)));
        cells.push(match &class.confused_with {
            _ if !has_confusions => decimal(class.average_precision),
            Some(other) => format!("{other} ({})", class.confused_rows),
            None => String::new(),
        });
        (class.f1, cells)
    };
    print_weakest(&headings, classes.iter().map(line).collect(), "F1", most)
}

fn print_graded(concepts: &[&ConceptScore], most: usize) -> Result<()> {
    let line = |own: &&ConceptScore| {
        let lead = own.rmse.zip(own.constant_rmse).map(|(rmse, constant)| 1.0 - rmse / constant);
        (
            lead,
            vec![
                own.name.clone(),
                own.known.to_string(),
                significant(own.rmse),
                significant(own.constant_rmse),
            ],
        )
    };
    let headings = ["graded concept", "known", "RMSE", "of its mean"];
    print_weakest(&headings, concepts.iter().map(line).collect(), "lead over their means", most)
}

fn print_groups(groups: &[GroupScore], most: usize) -> Result<()> {
    let line = |own: &GroupScore| {
        (
            own.macro_f1,
            vec![
                own.name.clone(),
                own.known.to_string(),
                percent(own.accuracy),
                decimal(own.macro_f1),
            ],
        )
    };
    print_weakest(
        &["attribute", "known", "accuracy", "macro-F1"],
        groups.iter().map(line).collect(),
        "macro-F1",
        most,
    )
}

fn print_concepts(concepts: &[&ConceptScore], most: usize) -> Result<()> {
    let line = |concept: &&ConceptScore| {
        let [known, on] = [concept.known, concept.on].map(|count| count.to_string());
        let [roc_auc, f1] = [concept.roc_auc, concept.f1].map(decimal);
        (concept.roc_auc, vec![concept.name.clone(), known, on, roc_auc, f1])
    };
    let headings = ["concept", "known", "on", "ROC-AUC", "F1"];
    print_weakest(&headings, concepts.iter().map(line).collect(), "ROC-AUC", most)
}

/// Each line comes with its score. If there are more than `most`, the lowest scores are shown.
fn print_weakest(
    headings: &[&str],
    mut lines: Vec<(Option<f64>, Vec<String>)>,
    score_name: &str,
    most: usize,
) -> Result<()> {
    let all = lines.len();
    if all.min(most) == 0 {
        return Ok(());
    }
    if all > most {
        lines.sort_by(|a, b| a.0.unwrap_or(f64::MAX).total_cmp(&b.0.unwrap_or(f64::MAX)));
    }
    let mut rows = vec![headings.iter().map(|&heading| heading.into()).collect()];
    rows.extend(lines.into_iter().take(most).map(|(_, cells)| cells));
    print(format_args!("\n{}", Table { rows, text_columns: 1 }))?;
    if all > most {
        print(format_args!("These {most} have the lowest {score_name}; --top {all} shows all."))?;
    }
    Ok(())
}
