//! Writes the feature file row by row, and checks it before it takes its name.

use super::concepts::Concepts;
use super::joined::Joined;
use super::labels::Targets;
use crate::data::container::{Header, show_shape};
use crate::data::{
    Dataset, EMBEDDING_WIDTH, FAR_FROM_ZERO, Number, Split, Summary, mark_version, tensor_name,
};
use crate::task::TaskName;
use crate::writing::atomic;
use anyhow::{Result, bail, ensure};
use memmap2::Mmap;
use std::cmp::Reverse;
use std::io::Write;
use std::path::Path;

type AppendRow = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()>>;

/// A feature file that is yet to be written.
pub struct Draft {
    /// Has the metadata, and no tensors yet.
    pub header: Header,
    pub rows: usize,
    pub task: TaskName,
    pub outputs: Vec<Output>,
}

/// A tensor that is yet to be written.
pub struct Output {
    name: &'static str,
    number: Number,
    row_shape: Vec<usize>,
    append_row: AppendRow,
}

impl Output {
    fn new(
        name: &'static str,
        number: Number,
        row_shape: &[usize],
        append_row: impl Fn(usize, &mut Vec<u8>) -> Result<()> + 'static,
    ) -> Self {
        Self { name, number, row_shape: row_shape.into(), append_row: Box::new(append_row) }
    }

    /// Features or maps. A 16-bit type is kept; the rest become f32, in which models compute,
    /// unless that would lose a column's variation. Only a table may have blanks.
    pub fn floats(name: &'static str, joined: Joined, is_table: bool) -> Result<Self> {
        let first = joined.sources[0].array()?;
        let row_shape =
            if name == "maps" { first.shape().split_off(1) } else { vec![first.columns()] };
        let mut number =
            Some(first.number()).filter(|number| number.is_float() && number.size() == 2);
        for source in &joined.sources {
            let array = source.array()?;
            number = number.filter(|&number| number == array.number());
            ensure!(
                name != "maps" || array.shape()[1..] == row_shape,
                "{} is {}, unlike the other maps",
                source.name,
                show_shape(&array.shape())
            );
        }
        let may_be_precise = name != "maps" && (is_table || first.columns() < EMBEDDING_WIDTH);
        if may_be_precise && number.is_none() && needs_precision(&joined)? {
            number = Some(Number::F64);
        }
        Ok(Self::new(name, number.unwrap_or(Number::F32), &row_shape, move |row, out| {
            let Some((source, row)) = joined.get(row) else {
                bail!("{} lacks rows", joined.name())
            };
            let (array, mut values) = (source.array()?, source.array()?.row(row));
            let is_empty = is_table && values.iter().all(|value| value.is_nan());
            ensure!(!is_empty, "{} has no value in any feature: delete it", source.place(row));
            let is_bad = |value: &f32| value.is_infinite() || (value.is_nan() && !is_table);
            if let Some(column) = values.iter().position(is_bad) {
                let problem = if values[column].is_nan() {
                    "is blank or NaN, as only those of a table with headings may be"
                } else {
                    "is infinite, or too large for f32"
                };
                bail!(
                    "{}, column {}: a value of `{name}` {problem}",
                    source.place(row),
                    source.column_name(column)
                );
            }
            // However a blank was spelled, the file is the same.
            values.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f32::NAN);
            match number {
                Some(Number::F64) => {
                    let mut precise = Vec::new();
                    array.append_precise(row, &mut Vec::new(), &mut precise);
                    precise.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f64::NAN);
                    out.extend_from_slice(bytemuck::cast_slice(&precise));
                }
                Some(_) => array.append_row(row, out),
                None => out.extend_from_slice(bytemuck::cast_slice(&values)),
            }
            Ok(())
        }))
    }

    pub fn labels(targets: Targets) -> Self {
        match targets {
            Targets::Classes(classes) => Self::new("labels", Number::I64, &[], move |row, out| {
                Ok(out.write_all(&classes[row].map_or(-1, i64::from).to_le_bytes())?)
            }),
            Targets::Scores(scores) => Self::new("labels", Number::F64, &[], move |row, out| {
                Ok(out.write_all(&scores[row].to_le_bytes())?)
            }),
            Targets::Matrix { outputs, values } => {
                let number = if values.contains(&-1) { Number::I8 } else { Number::U8 };
                Self::new("labels", number, &[outputs], move |row, out| {
                    Ok(out.write_all(bytemuck::cast_slice(&values[row * outputs..][..outputs]))?)
                })
            }
        }
    }

    pub fn groups(groups: Vec<i64>) -> Self {
        Self::new("groups", Number::I64, &[], move |row, out| {
            Ok(out.write_all(&groups[row].to_le_bytes())?)
        })
    }

    pub fn concepts(concepts: Concepts) -> Self {
        let number = if concepts.is_binary { Number::U8 } else { Number::F32 };
        Self::new("concepts", number, &[concepts.order.len()], move |row, out| {
            let values = concepts.row(row)?;
            match number {
                Number::U8 => out.extend(values.iter().map(|&value| value as u8)),
                _ => out.extend_from_slice(bytemuck::cast_slice(&values)),
            }
            Ok(())
        })
    }

    pub fn split(splits: Vec<Split>) -> Self {
        Self::new(
            "split",
            Number::U8,
            &[],
            move |row, out| Ok(out.write_all(&[splits[row] as u8])?),
        )
    }
}

/// Whether a column lies so far from 0 that f32 would blur its values, as it does those of times.
fn needs_precision(joined: &Joined) -> Result<bool> {
    const SAMPLE_VALUES: usize = 1 << 18;
    let (rows, width) = (joined.picks.len(), joined.sources[0].values.columns());
    let (mut sample, mut buffer) = (Vec::new(), Vec::new());
    let stride = rows.saturating_mul(width).div_ceil(SAMPLE_VALUES).min(rows.div_ceil(100));
    for (source, row) in (0..rows).step_by(stride).filter_map(|row| joined.get(row)) {
        source.array()?.append_precise(row, &mut buffer, &mut sample);
    }
    Ok((0..width).any(|column| {
        let cells = sample.iter().skip(column).step_by(width).copied();
        let mut known: Vec<_> = cells.filter(|x| x.is_finite()).collect();
        known.sort_unstable_by(f64::total_cmp);
        let bulk = &known[known.len() / 10..known.len() - known.len() / 10];
        let is_far = |(low, high): (&f64, &f64)| low.abs() > FAR_FROM_ZERO * (high - low);
        bulk.first().zip(bulk.last()).is_some_and(is_far)
            && known.iter().any(|&x| f64::from(x as f32) != x)
    }))
}

/// `progress` hears how many bytes are written, and of how many.
pub fn write(path: &Path, draft: Draft, progress: &dyn Fn(u64, u64)) -> Result<Summary> {
    let Draft { mut header, rows, task, mut outputs } = draft;
    // Wider types first, so that every tensor is aligned.
    outputs.sort_by_key(|output| Reverse(output.number.size()));
    let (mut written, mut total) = (0, 0);
    for output in &outputs {
        let name = tensor_name(output.name, task, header.metadata.get_or_insert_default());
        total = header.push(name, output.number, [&[rows], &output.row_shape[..]].concat());
    }
    mark_version(&mut header);
    let mut summary = None;
    atomic::write_with(path, |file| {
        file.write_all(&header.to_bytes()?)?;
        let mut bytes = Vec::new();
        for (output, row) in
            outputs.iter().flat_map(|output| (0..rows).map(move |row| (output, row)))
        {
            bytes.clear();
            (output.append_row)(row, &mut bytes)?;
            file.write_all(&bytes)?;
            written += bytes.len();
            if row % 1024 == 0 {
                progress(written as u64, total as u64);
            }
        }
        file.flush()?;
        // The check below reads the ids back, and should not find two copies in memory already.
        drop((header, outputs));
        // SAFETY: the temporary file is ours, and nothing more is written to it.
        let mapped = unsafe { Mmap::map(*file.get_ref()) }?;
        summary = Some(Summary::of(&Dataset::from_bytes(path, mapped)?));
        Ok(())
    })?;
    Ok(summary.expect("a file that was written was summarised"))
}
