//! Parquet, as pandas, pyarrow, Polars and Hugging Face's `datasets` write it.

use super::guard::guarded;
use super::parquet_cells::{Cell, ParquetFile};
use crate::data::Number;
use crate::pack::array::{Array, Bytes};
use crate::pack::cells::TIME;
use crate::pack::texts::Texts;
use crate::pack::values::{BLANK, RowWriter, TypedColumns, Values};
use anyhow::{Context, Result, bail, ensure};
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::ColumnDescriptor;
use serde_json::Value;
use std::path::Path;

const PANDAS_INDEX: &str = "__index_level_0__";

pub fn open(bytes: Bytes, scratch: &Path) -> Result<TypedColumns> {
    let file =
        guarded(|| ParquetFile::open(bytes)).context("the Parquet file is truncated or damaged")?;
    let about = file.metadata.file_metadata();
    let headings = about.schema_descr().columns().iter().map(|column| heading(column));
    // Hugging Face keeps whole images in `image.bytes`, which would be slow even to look at.
    let mut columns: Vec<_> =
        headings.enumerate().filter(|column| !column.1.ends_with(".bytes")).collect();
    ensure!(about.num_rows() > 0 && !columns.is_empty(), "it has no rows");
    // pandas's index comes first and has no heading, as it does in a CSV file.
    if let Some(index) = columns.iter().position(|column| column.1 == PANDAS_INDEX) {
        columns[..=index].rotate_right(1);
        columns[0].1.clear();
    }
    let (stored, mut headings): (Vec<_>, Vec<_>) = columns.into_iter().unzip();

    let written_by = |program: &str| -> Value {
        let pair =
            about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == program);
        pair.and_then(|pair| serde_json::from_str(pair.value.as_ref()?).ok()).unwrap_or_default()
    };
    let (described, levels) =
        (written_by("huggingface"), written_by("pandas")["index_columns"].take());
    let names_of = |(column, heading): (usize, &String)| {
        let about = &described["info"]["features"][heading];
        let names = about.get("feature").unwrap_or(about)["names"].clone();
        Some((column, serde_json::from_value(names).ok()?))
    };
    let class_names = headings.iter().enumerate().filter_map(names_of).collect();
    let mut indexes: Vec<String> = serde_json::from_value(levels.clone()).unwrap_or_default();
    let range = range_index(&levels[0], about.num_rows());
    headings.extend(range.iter().map(|range| range.0.clone()));
    indexes.extend(range.iter().map(|range| range.0.clone()));

    let (scratch, count) = (scratch.to_owned(), about.num_rows());
    let read = move |column: usize, rows| match (stored.get(column), &range) {
        (None, &Some((_, start, step))) => Ok(Values::Texts(
            (0..count).take(rows).map(|row| (start + row * step).to_string()).collect(),
        )),
        _ => guarded(|| values(&file, stored[column], rows, &scratch)),
    };
    Ok(TypedColumns { headings, indexes, class_names, read: Box::new(read) })
}

/// The heading, the start and the step of an index that pandas only describes, as it does for a
/// slice. `None` if it has no name and only counts the rows, or is left over from other rows.
fn range_index(about: &Value, rows: i64) -> Option<(String, i64, i64)> {
    let (start, stop, step) =
        (about["start"].as_i64()?, about["stop"].as_i64()?, about["step"].as_i64()?);
    let beyond = stop.checked_sub(start.checked_add(rows.checked_mul(step)?)?)?;
    let name = about["name"].as_str().or(((start, step) != (0, 1)).then_some(PANDAS_INDEX))?;
    (beyond.unsigned_abs() < step.unsigned_abs()).then(|| (name.into(), start, step))
}

/// The field of a struct is `outer.inner`. The levels that only spell out a list are left out.
fn heading(column: &ColumnDescriptor) -> String {
    let mut parts = column.path().parts().to_vec();
    for _ in 0..column.max_rep_level() {
        if let Some(list) = (1..parts.len() - 1).find(|&at| ["list", "bag"].contains(&&*parts[at]))
        {
            parts.drain(list..list + 2);
        }
    }
    parts.join(".")
}

fn values(file: &ParquetFile, column: usize, rows: usize, scratch: &Path) -> Result<Values> {
    let descriptor = file.metadata.file_metadata().schema_descr().column(column);
    let is_text = descriptor.physical_type() == Type::BYTE_ARRAY
        && descriptor.converted_type() != ConvertedType::DECIMAL;
    let is_list = descriptor.max_rep_level() > 0;
    if is_list && !is_text {
        match vectors(file, column, rows, scratch) {
            // Whole numbers in lists of unlike lengths are the numbers of tags.
            Err(_) if [Type::INT32, Type::INT64].contains(&descriptor.physical_type()) => {}
            array => return array.map(Values::Numbers),
        }
    }
    if !is_text
        && !is_list
        && let Some(array) = plain_numbers(file, column, rows, scratch)?
    {
        return Ok(Values::Numbers(array));
    }
    let mut texts = Texts::default();
    file.each_row(column, rows, &mut |cells| {
        match cells {
            None => texts.push(""),
            Some([cell]) if !is_list => texts.push(&text(cell)),
            Some(cells) => {
                texts.push(&serde_json::to_string(&Vec::from_iter(cells.iter().map(text)))?)
            }
        }
        Ok(())
    })?;
    Ok(Values::Texts(texts))
}

fn text(cell: &Cell) -> String {
    match *cell {
        Cell::Null => String::new(),
        Cell::Integer(value) => value.to_string(),
        Cell::Single(value) => value.to_string(),
        Cell::Double(value) => value.to_string(),
        Cell::Text(text) => text.trim().into(),
        Cell::Time(value) => format!("{TIME}{value}"),
        Cell::Uuid(bytes) => {
            let dash = |place| if [4, 6, 8, 10].contains(&place) { "-" } else { "" };
            bytes
                .iter()
                .zip(0..)
                .map(|(byte, place)| format!("{}{byte:02x}", dash(place)))
                .collect()
        }
    }
}

/// The column in its own type, which keeps long ids whole. `None` if it has a null, or no numbers.
fn plain_numbers(
    file: &ParquetFile,
    column: usize,
    rows: usize,
    scratch: &Path,
) -> Result<Option<Array>> {
    let (mut number, mut count, mut is_plain) = (Number::F32, 0, true);
    let bytes = Bytes::spool(scratch, |out| {
        file.each_row(column, rows, &mut |cells| {
            let (kind, bytes): (_, &[u8]) = match cells {
                Some(&[Cell::Integer(value)]) if i64::try_from(value).is_ok() => {
                    (Number::I64, &(value as i64).to_le_bytes())
                }
                Some([Cell::Single(value)]) => (Number::F32, &value.to_le_bytes()),
                Some([Cell::Double(value)]) => (Number::F64, &value.to_le_bytes()),
                _ => (number, &[]),
            };
            (number, count, is_plain) = (kind, count + 1, is_plain && !bytes.is_empty());
            Ok(out.write_all(bytes)?)
        })
    })?;
    is_plain.then(|| Array::dense(bytes, number.into(), &[count], false)).transpose()
}

fn vectors(file: &ParquetFile, column: usize, rows: usize, scratch: &Path) -> Result<Array> {
    let mut row = Vec::new();
    RowWriter::collect(scratch, |out| {
        file.each_row(column, rows, &mut |cells| {
            let Some(cells) = cells else { return out.push_blank() };
            row.clear();
            for cell in cells {
                row.push(match *cell {
                    Cell::Null => BLANK,
                    Cell::Integer(value) => value as f32,
                    Cell::Single(value) => value,
                    Cell::Double(value) => value as f32,
                    _ => bail!("its lists hold something other than numbers"),
                });
            }
            out.push(&row)
        })
    })
}
