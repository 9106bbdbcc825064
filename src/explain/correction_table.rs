//! Reads corrections from a table with an `id` or `row` column, and one for each corrected concept
//! or group.

use super::groups::Correctable;
use super::lookup::find;
use crate::data::Dataset;
use crate::inference::Corrections;
use crate::model::Model;
use crate::pack::{TextTable, fold, quantity};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::HashMap;
use std::path::Path;

pub fn read_corrections(
    path: &Path,
    model: &Model,
    file: &Dataset,
    warn: &mut dyn FnMut(String),
) -> Result<Corrections<'static>> {
    let named = Corrections::named_in(model)?;
    let mut table = TextTable::read(path, &["id", "row"])?;
    table.note.take().into_iter().for_each(|note| warn(format!("in {}, {note}", path.display())));
    // The cause is flattened, since a fault in a file is no misuse of the command line.
    let values = values_of(&table, &model.unit_names()[..named], file)
        .map_err(|error| anyhow!("cannot use the corrections in {}: {error:#}", path.display()))?;
    if values.iter().all(|value| value.is_nan()) {
        warn(format!("{} corrects nothing", path.display()));
    }
    Corrections::new(model, file, values)
}

fn values_of(table: &TextTable, concepts: &[String], file: &Dataset) -> Result<Vec<f32>> {
    let keys = RowKeys::of(table, file)?;
    let mut columns = Vec::new();
    for (column, heading) in table.headings.iter().enumerate() {
        // pandas writes its index first, without a heading.
        let is_index = column == 0 && heading.is_empty();
        if !is_index && ![keys.id_column, keys.row_column].contains(&Some(column)) {
            let found = Correctable::find(heading, concepts);
            columns.push((column, found.with_context(|| format!("column {}", column + 1))?));
        }
    }
    let mut values = vec![f32::NAN; file.rows() * concepts.len()];
    for (line, cells) in &table.rows {
        let row = keys.row_of(cells).with_context(|| format!("line {line}"))?;
        let values = &mut values[row * concepts.len()..][..concepts.len()];
        for (column, correctable) in &columns {
            let place = || format!("line {line}, column {:?}", table.headings[*column]);
            let cell = &cells[*column];
            for (concept, value) in correctable.settings(cell).with_context(place)? {
                ensure!((0.0..=1.0).contains(&value), "{}: {cell} is not from 0 to 1", place());
                let earlier = std::mem::replace(&mut values[concept], value);
                ensure!(
                    earlier.is_nan() || earlier == value,
                    "{}: {:?} of this row was already set to {earlier}",
                    place(),
                    concepts[concept]
                );
            }
        }
    }
    Ok(values)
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
