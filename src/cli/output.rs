//! Results go to stdout; progress and warnings go to stderr.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, Write};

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
