//! `engine eval`.

use super::inputs::Inputs;
use super::output::{print, print_json, print_scores, warn};
use crate::explain::read_corrections;
use crate::inference::{Applied, Purpose, Selection};
use crate::metrics::{ClassScore, ConceptScore, decimal};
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
    /// Score after these corrections: a table with an id or row column, and one for each corrected concept or group
    #[arg(long, value_name = "FILE")]
    corrections: Option<PathBuf>,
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
    let read = |path| read_corrections(path, applied.model, applied.file, &mut warn);
    let corrections = args.corrections.as_deref().map(read).transpose()?;
    let scores = Applied { corrections: corrections.as_ref(), ..applied }.evaluate(&rows)?;
    if args.json {
        return print_json(&scores);
    }
    print_scores(&[(args.split, Some(scores.clone()))])?;
    print_classes(&scores.per_class, applied.model.spec.task, args.top)?;
    print_concepts(&scores.concepts.per_concept, args.top)
}

fn print_classes(classes: &[ClassScore], task: Task, most: usize) -> Result<()> {
    let has_confusions = classes.iter().any(|class| class.confused_with.is_some());
    let last = if has_confusions { "most often taken for" } else { "average precision" };
    let headings = [task.words[0], "rows", "precision", "recall", "F1", last];
    let line = |class: &ClassScore| {
        let last = match &class.confused_with {
            _ if !has_confusions => decimal(class.average_precision),
            Some(other) => format!("{other} ({})", class.confused_rows),
            None => String::new(),
        };
        let [precision, recall, f1] = [class.precision, class.recall, class.f1].map(decimal);
        (class.f1, [class.name.clone(), class.rows.to_string(), precision, recall, f1, last])
    };
    print_weakest(headings, classes.iter().map(line).collect(), "F1", most)
}

fn print_concepts(concepts: &[ConceptScore], most: usize) -> Result<()> {
    let line = |concept: &ConceptScore| {
        let [known, on] = [concept.known, concept.on].map(|count| count.to_string());
        let [roc_auc, f1] = [concept.roc_auc, concept.f1].map(decimal);
        (concept.roc_auc, [concept.name.clone(), known, on, roc_auc, f1])
    };
    let headings = ["concept", "known", "on", "ROC-AUC", "F1"];
    print_weakest(headings, concepts.iter().map(line).collect(), "ROC-AUC", most)
}

/// Each line comes with its score. If there are more than `most`, the lowest scores are shown.
fn print_weakest<const N: usize>(
    headings: [&str; N],
    mut lines: Vec<(Option<f64>, [String; N])>,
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
    let mut rows = vec![headings.map(String::from).to_vec()];
    rows.extend(lines.into_iter().take(most).map(|(_, cells)| cells.into()));
    print(format_args!("\n{}", Table { rows, text_columns: 1 }))?;
    if all > most {
        print(format_args!("These {most} have the lowest {score_name}; --top {all} shows all."))?;
    }
    Ok(())
}
