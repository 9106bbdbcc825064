//! Results go to stdout; progress and warnings go to stderr.

use crate::inference::{Rows, Selection};
use crate::metrics::Scores;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::Value;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

/// Unlike `println!`, returns an error on a closed pipe, which `main` takes as a quiet end.
pub fn print(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{text}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// A closed stderr is no reason to stop the work.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format_args!("{} {text}", console::style("warning:").for_stderr().yellow().bold()));
}

/// A bar that shows only where stderr is a terminal.
pub fn progress_bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30.cyan} {pos}/{len} {msg} ({eta} left)");
    ProgressBar::new(length).with_style(style.expect("the template is valid"))
}

/// The keys of two JSON objects.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

/// One column for each split that has rows.
pub fn print_scores<S: Copy + Display + Into<Selection>>(
    splits: &[(S, Option<Scores>)],
) -> Result<()> {
    let columns: Vec<_> = splits
        .iter()
        .filter_map(|(split, scores)| Some((split, scores.as_ref()?.lines())))
        .collect();
    let Some((_, first)) = columns.first() else {
        return print("There are no validation or test rows to score.");
    };
    let doubt = |(split, scores): &(S, Option<Scores>)| {
        let scores = scores.as_ref()?;
        scores.no_better_than_guessing(&Rows::describe(scores.rows, (*split).into()))
    };
    if let Some(doubt) = splits.iter().rev().find_map(doubt) {
        print(format_args!("{}\n", console::style(doubt).red().bold()))?;
    }
    let heading: String = columns.iter().map(|(split, _)| format!("{split:>11}")).collect();
    print(format_args!("{:<22}{}", "", console::style(heading).bold()))?;
    first.iter().try_for_each(|(name, _)| {
        let cell = |lines: &[(&str, String)]| {
            let line = lines.iter().find(|line| line.0 == *name);
            format!(" {:>10}", line.map_or("undefined", |line| &line.1))
        };
        let values: String = columns.iter().map(|(_, lines)| cell(lines)).collect();
        print(format_args!("{name:<22}{values}"))
    })
}

/// A path as one word of a command that can be pasted.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|c| c.is_alphanumeric() || "/._-+:@".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
