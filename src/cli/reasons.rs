//! An explanation as text: the answer, then a table's columns as reasons, then the concepts.

use super::output::print;
use crate::explain::{
    ColumnEffects, Contribution, Explanation, Output, Question, Terms, descending,
};
use crate::metrics::{percent, significant};
use crate::model::Model;
use crate::writing::table::Table;
use crate::writing::text::{printable, shortened};
use anyhow::Result;
use console::style;
use serde_json::Value;

/// Characters on each side of a bar's axis.
const BAR: usize = 10;
const LONGEST_NAME: usize = 72;
const ALIKE_COLUMNS: &str =
    "Columns that say nearly the same can offset each other: read those together.";
const WHAT_IF: &str =
    "A what-if follows correlations in the training rows, and is no proof of cause.";

/// A reason's name and other cells, and its effect.
type Line = (Vec<String>, f32);

pub fn print_explanation(
    explanation: &Explanation,
    question: &Question,
    model: &Model,
    top: usize,
) -> Result<()> {
    print_heading(explanation, question)?;
    let Explanation { answer, versus, .. } = explanation;
    let (terms, task) =
        (versus.as_ref().map_or(&explanation.terms, |own| &own.terms), &model.spec.task);
    let rival = task.opposite(answer.class_index).map(|class| printable(&model.class_name(class)));
    let (total, towards) = match (versus, rival) {
        (Some(versus), _) => {
            ("lead", format!("Why {} and not {}", likely(answer), likely(&versus.answer)))
        }
        (None, Some(rival)) => {
            (task.output_name(), format!("Why {} and not {rival}", likely(answer)))
        }
        (None, None) if answer.prediction.is_some() => {
            let what = if task.has_classes() { "grade" } else { "score" };
            (task.output_name(), format!("What raises and lowers the {what}"))
        }
        (None, None) => (task.output_name(), format!("For and against {}", likely(answer))),
    };
    let by_column = terms.by_column.as_ref().filter(|_| model.provenance.feature_names.is_some());
    if let Some(effects) = by_column {
        let start = ("the average row", effects.average_output);
        print(format_args!("\n{towards}, by column:"))?;
        print(bars(&["column", "value"], start, of_columns(effects, top), total))?;
        print(style(ALIKE_COLUMNS).dim())?;
    }
    let knows_usual = model.provenance.training.is_some();
    let start =
        (if knows_usual { "every concept as usual" } else { "every concept off" }, terms.baseline);
    print(if by_column.is_some() {
        "\nThe same, by concept:".into()
    } else {
        format!("\n{towards}:")
    })?;
    print(bars(&["concept", "value", "usual"], start, of_concepts(terms, model, top), total))?;

    let size = |named: bool| {
        terms
            .contributions
            .iter()
            .filter(|term| term.named == named)
            .map(|term| term.effect.abs())
            .sum::<f32>()
    };
    if model.spec.named() > 0 && size(true) + size(false) > 0.0 {
        let share = percent(Some((size(true) / (size(true) + size(false))).into()));
        print(format_args!("\nNamed concepts carry {share} of these effects, by size."))?;
    }
    if let Some(residual) = terms.residual {
        print(format_args!(
            "Of the first line, {residual:+.3} is a residual, which no concept explains."
        ))?;
    }
    if question.what_if.is_empty() { Ok(()) } else { print(WHAT_IF) }
}

fn likely(answer: &Output) -> String {
    let number = |x: f32| significant(Some(x.into()));
    let class = answer
        .confidence
        .map(|own| format!("{} ({})", printable(&answer.class), percent(Some(own.into()))));
    // A grade's interval is a promise for each true grade, and not for the row at hand.
    let interval = answer
        .low
        .zip(answer.high)
        .map(|(low, high)| format!(", and 9 times in 10 from {} to {}", number(low), number(high)));
    match (answer.prediction, class) {
        (Some(expected), Some(class)) => {
            format!("{class}, with an expected grade of {}", number(expected))
        }
        (Some(score), None) => format!("{}{}", number(score), interval.unwrap_or_default()),
        (None, class) => class.unwrap_or_default(),
    }
}

fn print_heading(explanation: &Explanation, question: &Question) -> Result<()> {
    let Explanation { row, id, text, truth, predicted, answer, before, .. } = explanation;
    let list = |names: &[String]| {
        if names.is_empty() { "none".into() } else { printable(&names.join(", ")) }
    };
    let verdict = |predicted: &[String], answer: &Output| {
        let is_answer = answer.confidence.is_none() || predicted == [answer.class.as_str()];
        if is_answer { likely(answer) } else { list(predicted) }
    };
    let id = id.as_ref().map(|id| format!(" ({})", printable(id))).unwrap_or_default();
    let truth =
        truth.as_ref().map(|truth| format!(", labelled {}", list(truth))).unwrap_or_default();
    print(format_args!("Row {row}{id}{truth}"))?;
    text.iter().try_for_each(|text| print(style(printable(text)).italic()))?;
    let now = style(verdict(predicted, answer)).bold();
    let change =
        if question.what_if.is_empty() { "after the correction" } else { "if the row were so" };
    match before {
        Some(before) => print(format_args!(
            "Predicted {}; {change}, {now}",
            verdict(&before.predicted, &before.answer)
        )),
        None => print(format_args!("Predicted {now}")),
    }
}

fn of_columns(ColumnEffects { columns, .. }: &ColumnEffects, top: usize) -> Vec<Line> {
    let order = descending(columns.iter().map(|column| column.effect.abs().into()));
    let (shown, rest) = order.split_at(top.min(order.len()));
    let line = |&at: &usize| {
        let value = match &columns[at].value {
            Value::Null => "blank".into(),
            Value::String(word) => word.clone(),
            number => number.to_string(),
        };
        (vec![columns[at].column.clone(), value], columns[at].effect)
    };
    let others =
        (vec![format!("{} others", rest.len())], rest.iter().map(|&at| columns[at].effect).sum());
    shown.iter().map(line).chain((!rest.is_empty()).then_some(others)).collect()
}

/// A categorical group is one line, which shows its likeliest value.
fn of_concepts(terms: &Terms, model: &Model, top: usize) -> Vec<Line> {
    let (all, groups) = (&terms.contributions, &model.spec.groups);
    let alone = (0..all.len()).filter(|unit| !groups.iter().any(|group| group.contains(unit)));
    let topics: Vec<Vec<_>> = (groups.iter().cloned().chain(alone.map(|unit| vec![unit])))
        .map(|units| units.into_iter().map(|unit| &all[unit]).collect())
        .collect();
    let effect = |topic: &[&Contribution]| topic.iter().map(|term| term.effect).sum::<f32>();
    let order = descending(topics.iter().map(|topic| effect(topic).abs().into()));
    let (mut lines, mut rest) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (rank, topic) in order.into_iter().map(|at| &topics[at]).enumerate() {
        let term = topic.iter().max_by(|a, b| a.value.total_cmp(&b.value)).expect("it has one");
        if rank < top || topic.iter().any(|term| term.is_set) {
            let was = term.was.map(|was| format!("{was:.2} → ")).unwrap_or_default();
            let numbers = [format!("{was}{:.2}", term.value), format!("{:.2}", term.usual)];
            lines.push(([name_of(term)].into_iter().chain(numbers).collect(), effect(topic)));
        } else {
            rest[usize::from(!term.named)].push(effect(topic));
        }
    }
    for (effects, kind) in rest.iter().zip(["named", "unsupervised"]) {
        if effects.iter().any(|&effect| effect != 0.0) {
            lines.push((vec![format!("{} other {kind}", effects.len())], effects.iter().sum()));
        }
    }
    lines
}

/// With as many whole phrases of any description as fit. They need not be true of this row.
fn name_of(term: &Contribution) -> String {
    let Some(phrases) = term.description.as_deref().filter(|all| !all.is_empty()) else {
        return term.concept.clone();
    };
    let side = if term.value > term.usual { "more" } else { "less" };
    let with =
        |count: usize| format!("{side} like: {} ({})", phrases[..count].join(", "), term.concept);
    let mut names = (2..=phrases.len()).rev().map(with);
    names.find(|name| name.chars().count() <= LONGEST_NAME).unwrap_or_else(|| with(1))
}

/// The effects, between what they start from and what they come to.
fn bars(
    headings: &[&str],
    (start_name, start): (&str, f32),
    lines: Vec<Line>,
    total_name: &str,
) -> String {
    let total = start + lines.iter().map(|line| line.1).sum::<f32>();
    let longest = lines.iter().fold(f32::MIN_POSITIVE, |longest, line| longest.max(line.1.abs()));
    let digits =
        (2.0 - longest.log10().floor()).clamp(0.0, 9.0).max(if longest < 10.0 { 3.0 } else { 0.0 })
            as usize;
    let row = |mut cells: Vec<String>, amount: f32| {
        cells.iter_mut().for_each(|cell| *cell = shortened(cell, LONGEST_NAME));
        cells.resize(headings.len(), String::new());
        [cells, vec![format!("{amount:+.digits$}")]].concat()
    };
    let mut rows = vec![
        headings.iter().chain(&["effect"]).map(|&own| own.into()).collect(),
        row(vec![start_name.into()], start),
    ];
    let mut bars = vec![String::new(); 2];
    for (cells, effect) in lines {
        rows.push(row(cells, effect));
        bars.push(bar(effect / longest));
    }
    rows.push(row(vec![format!("= {total_name}")], total));
    bars.push(String::new());
    let table = Table { rows, text_columns: 1 }.to_string();
    table.lines().zip(bars).map(|(line, bar)| line.to_owned() + &bar).collect::<Vec<_>>().join("\n")
}

/// `share` is from −1 to 1.
fn bar(share: f32) -> String {
    let blocks = "█".repeat((share.abs() * BAR as f32).round() as usize);
    match share < 0.0 {
        true => format!(" {}│", style(format!("{blocks:>BAR$}")).red()),
        false => format!(" {:BAR$}│{}", "", style(blocks).blue()),
    }
}
