//! Rows of text under headings, for a terminal, Markdown or CSV.

use crate::writing::text::{markdown, printable, spreadsheet};
use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, style};
use std::fmt;

pub struct Table {
    /// The first row is the headings.
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold names and not numbers.
    pub text_columns: usize,
}

impl Table {
    pub fn to_markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = |column| if column < self.text_columns { "---" } else { "--:" }.into();
        let mut lines: Vec<_> = self
            .rows
            .iter()
            .map(|row| line(row.iter().map(|cell| markdown(cell)).collect()))
            .collect();
        lines.insert(1, line((0..self.rows[0].len()).map(rule).collect()));
        lines.concat()
    }

    pub fn to_csv(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in &self.rows {
            writer.write_record(row.iter().map(|cell| spreadsheet(cell)))?;
        }
        Ok(writer.into_inner()?)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.rows.iter().map(|row| measure_text_width(&printable(&row[column]))).max()
        };
        let widths: Vec<_> = (0..self.rows[0].len()).filter_map(width).collect();
        let line = |row: &[String]| {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let side =
                    if column < self.text_columns { Alignment::Left } else { Alignment::Right };
                pad_str(&printable(cell), width, side, None).into_owned()
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        write!(f, "{}", style(line(&self.rows[0])).bold())?;
        self.rows[1..].iter().try_for_each(|row| write!(f, "\n{}", line(row)))
    }
}
