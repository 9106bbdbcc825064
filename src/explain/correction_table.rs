//! Reads corrections from tables. Each has an `id` or `row` column, and then a column for each
//! corrected concept or group, or else a `question` and an `answer`, as `engine ask` writes them.

use super::groups::{Correctable, check_exclusion};
use crate::data::Dataset;
use crate::data::lookup::find;
use crate::data::text::{fold, quantity};
use crate::inference::{Corrections, Format};
use crate::model::Model;
use crate::pack::TextTable;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Answers {
    /// `None` without any table.
    pub corrections: Option<Corrections<'static>>,
    /// (row, concept) where a question was answered with a word for unknown.
    pub declined: HashSet<(usize, usize)>,
}

/// Whether the file is a sheet of `ask` with an answer in it, right or wrong.
pub fn holds_answers(path: &Path) -> bool {
    // Other files may be huge, so their start decides whether they are read. In UTF-16 it has zeros.
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).ok();
    let start = String::from_utf8_lossy(&start).replace('\0', "").to_lowercase();
    let has_answer = |table: TextTable| {
        let column = table.headings.iter().position(|heading| fold(heading) == "answer");
        column.is_some_and(|column| table.rows.iter().any(|(_, cells)| !cells[column].is_empty()))
    };
    ["question", "answer"].iter().all(|heading| start.contains(heading))
        && TextTable::read(path, &["id", "row"]).map_or(true, has_answer)
}

pub fn read_corrections(
    paths: &[PathBuf],
    model: &Model,
    file: &Dataset,
    warn: &mut dyn FnMut(String),
) -> Result<Answers> {
    let mut tables = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        ensure!(
            Format::of(Some(path)) == Format::Csv,
            "{name} is named as JSON, and corrections are read only from a table such as CSV"
        );
        let mut table = TextTable::read(path, &["id", "row"])?;
        table.note.take().into_iter().for_each(|note| warn(format!("in {name}, {note}")));
        tables.push((name, table));
    }
    corrections_in(&tables, model, file, warn)
}

/// Each table comes with what messages call it.
pub fn corrections_in(
    tables: &[(String, TextTable)],
    model: &Model,
    file: &Dataset,
    warn: &mut dyn FnMut(String),
) -> Result<Answers> {
    if tables.is_empty() {
        return Ok(Answers::default());
    }
    let named = Corrections::named_in(model)?;
    let concepts = &model.unit_names()[..named];
    let mut reader = Reader {
        model,
        concepts,
        values: vec![f32::NAN; file.rows() * named],
        declined: HashSet::new(),
    };
    for (path, table) in tables {
        // The cause is flattened, since a fault in a file is no misuse of the command line.
        let count = reader
            .read(table, file)
            .map_err(|error| anyhow!("cannot use the corrections in {path}: {error:#}"))?;
        if count == 0 {
            warn(format!("{path} corrects nothing"));
        }
    }
    Ok(Answers {
        corrections: Some(Corrections::Given(reader.values, named)),
        declined: reader.declined,
    })
}

struct Reader<'a> {
    model: &'a Model,
    concepts: &'a [String],
    values: Vec<f32>,
    declined: HashSet<(usize, usize)>,
}

impl Reader<'_> {
    /// Returns how many values the table sets.
    fn read(&mut self, table: &TextTable, file: &Dataset) -> Result<usize> {
        let keys = RowKeys::of(table, file)?;
        let column_called =
            |name: &str| table.headings.iter().position(|heading| fold(heading) == name);
        let is_sheet = Correctable::find("question", self.concepts).is_err();
        let sheet = column_called("question").zip(column_called("answer")).filter(|_| is_sheet);
        let mut columns = Vec::new();
        for (column, heading) in table.headings.iter().enumerate() {
            // pandas writes its index first, without a heading.
            let is_index = column == 0 && heading.is_empty();
            if !is_index && ![keys.id_column, keys.row_column].contains(&Some(column)) {
                match Correctable::find(heading, self.concepts) {
                    // An expert's sheet may have notes beside the answers.
                    Err(_) if sheet.is_some() => {}
                    found => columns
                        .push((column, found.with_context(|| format!("column {}", column + 1))?)),
                }
            }
        }
        let mut count = 0;
        // Sheets that were put one after the other repeat their header.
        for (line, cells) in table.rows.iter().filter(|(_, cells)| *cells != table.headings) {
            let row = keys.row_of(cells).with_context(|| format!("line {line}"))?;
            let place = |column: usize| format!("line {line}, column {:?}", table.headings[column]);
            for (column, correctable) in &columns {
                count +=
                    self.set(row, correctable, &cells[*column]).with_context(|| place(*column))?;
            }
            let Some((question, answer)) = sheet.filter(|&(_, answer)| !cells[answer].is_empty())
            else {
                continue;
            };
            // `ask` puts a quote before a name that a spreadsheet would take for a formula.
            let unquoted =
                |_| Correctable::find(cells[question].trim_start_matches('\''), self.concepts);
            let asked = Correctable::find(&cells[question], self.concepts)
                .or_else(unquoted)
                .with_context(|| place(question))?;
            match self.set(row, &asked, &cells[answer]).with_context(|| place(answer))? {
                0 => self.declined.extend(asked.members().iter().map(|&concept| (row, concept))),
                set => count += set,
            }
        }
        Ok(count)
    }

    fn set(&mut self, row: usize, correctable: &Correctable, cell: &str) -> Result<usize> {
        let settings = correctable.settings(cell, self.model)?;
        for &(concept, value) in &settings {
            let earlier =
                std::mem::replace(&mut self.values[row * self.concepts.len() + concept], value);
            ensure!(
                earlier.is_nan() || earlier == value,
                "{:?} of this row was already set to {}",
                self.concepts[concept],
                self.model.spec.scale_of(concept).outward(earlier)
            );
        }
        if settings.iter().any(|&(_, value)| value == 1.0) {
            check_exclusion(&self.values[row * self.concepts.len()..], self.model)?;
        }
        Ok(settings.len())
    }
}

/// Finds the row of the features that a line of the table is about.
struct RowKeys<'a> {
    file: &'a Dataset<'a>,
    id_column: Option<usize>,
    row_column: Option<usize>,
    /// By folded id.
    rows_of_id: HashMap<String, Vec<usize>>,
}

impl<'a> RowKeys<'a> {
    fn of(table: &TextTable, file: &'a Dataset) -> Result<Self> {
        let [id_column, row_column] =
            ["id", "row"].map(|key| table.headings.iter().position(|heading| fold(heading) == key));
        ensure!(id_column.or(row_column).is_some(), "it needs a column with the heading id or row");
        ensure!(
            row_column.is_some() || file.ids().is_some(),
            "{} has no `ids`: give a column with the heading row, counting from 0",
            file.path().display()
        );
        let mut rows_of_id = HashMap::<_, Vec<_>>::new();
        for (row, id) in
            file.ids().filter(|_| id_column.is_some()).into_iter().flatten().enumerate()
        {
            rows_of_id.entry(fold(id)).or_default().push(row);
        }
        Ok(Self { file, id_column, row_column, rows_of_id })
    }

    fn row_of(&self, cells: &[String]) -> Result<usize> {
        let filled = |column: Option<usize>| Some(&cells[column?]).filter(|cell| !cell.is_empty());
        let numbered = filled(self.row_column).map(|cell| self.numbered(cell)).transpose()?;
        let Some((id, ids)) = filled(self.id_column).zip(self.file.ids()) else {
            return numbered.context("it does not say which row it is about");
        };
        // `predict` puts a quote before an id that a spreadsheet would take for a formula.
        let spellings = [id, id.trim_start_matches('\'')];
        let rows = spellings.iter().find_map(|id| self.rows_of_id.get(&fold(id)));
        match (rows.map(Vec::as_slice), numbered) {
            (Some(rows), Some(row)) if rows.contains(&row) => Ok(row),
            (Some(_), Some(row)) => bail!("row {row} has the id {:?}, and not {id:?}", ids[row]),
            (Some(&[row]), None) => Ok(row),
            _ => find("row", id, ids),
        }
    }

    fn numbered(&self, cell: &str) -> Result<usize> {
        let (path, rows) = (self.file.path().display(), self.file.rows());
        let is_row = |x: &f64| x.fract() == 0.0 && (0.0..rows as f64).contains(x);
        let number = quantity(cell).filter(|x| is_row(x) && cell.starts_with(char::is_numeric));
        number
            .map(|row| row as usize)
            .with_context(|| format!("there is no row {cell:?}: {path} has rows 0 to {}", rows - 1))
    }
}
