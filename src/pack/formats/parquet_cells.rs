//! One column of a Parquet file, row by row.

use super::zstd_pages::ZstdPages;
use crate::pack::array::Bytes;
use anyhow::{Context, Result, bail, ensure};
use parquet::basic::{Compression, ConvertedType, LogicalType};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;
use std::fmt::Display;
use std::sync::Arc;

const BATCH_ROWS: usize = 128;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Integer(i128),
    Single(f32),
    Double(f64),
    Text(&'a str),
    /// A date or a time, which is kept from being taken for a measurement.
    Time(i64),
    Uuid(&'a [u8]),
}

pub struct ParquetFile {
    bytes: Arc<bytes::Bytes>,
    pub metadata: ParquetMetaData,
}

/// Takes a row's cells: one, or those of a list. `None` stands for a list that is null.
type Visit<'v> = &'v mut dyn FnMut(Option<&[Cell]>) -> Result<()>;

impl ParquetFile {
    pub fn open(bytes: Bytes) -> Result<Self> {
        let bytes = bytes::Bytes::from_owner(bytes);
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes)?;
        Ok(Self { bytes: Arc::new(bytes), metadata })
    }

    /// Visits the first `limit` rows of a column.
    pub fn each_row(&self, column: usize, mut limit: usize, visit: Visit) -> Result<()> {
        let descriptor = self.metadata.file_metadata().schema_descr().column(column);
        ensure!(
            descriptor.max_rep_level() <= 1,
            "it holds lists of lists: pool or flatten them first"
        );
        for group in self.metadata.row_groups() {
            let (chunk, all_rows) = (group.column(column), usize::try_from(group.num_rows())?);
            let pages =
                |chunk| SerializedPageReader::new(self.bytes.clone(), chunk, all_rows, None);
            let pages: Box<dyn PageReader> = match chunk.compression() {
                Compression::ZSTD(_) => {
                    let plain = chunk
                        .clone()
                        .into_builder()
                        .set_compression(Compression::UNCOMPRESSED)
                        .build()?;
                    Box::new(ZstdPages(Box::new(pages(&plain)?)))
                }
                Compression::BROTLI(_) | Compression::LZO => {
                    bail!(
                        "it is compressed with Brotli or LZO: save it with snappy, zstd, gzip or lz4"
                    )
                }
                _ => Box::new(pages(chunk)?),
            };
            let rows = all_rows.min(limit);
            read_chunk(get_column_reader(descriptor.clone(), pages), &descriptor, rows, visit)?;
            limit -= rows;
            if limit == 0 {
                break;
            }
        }
        Ok(())
    }
}

/// Decodes each of Parquet's stored types by what the schema says that it stands for.
fn read_chunk(
    reader: ColumnReader,
    column: &ColumnDescriptor,
    rows: usize,
    visit: Visit,
) -> Result<()> {
    let logical = column.logical_type_ref();
    let is_time = matches!(
        logical,
        Some(LogicalType::Date | LogicalType::Time(_) | LogicalType::Timestamp(_))
    );
    let is_decimal = column.converted_type() == ConvertedType::DECIMAL;
    // Read from its digits, 2.000 is exactly 2, which a division need not give.
    let decimal = |digits: &dyn Display| {
        Cell::Double(format!("{digits}e-{}", column.type_scale()).parse().unwrap_or(f64::NAN))
    };
    let is_whole = column.type_scale() == 0 && column.type_precision() <= 38;
    let integer = |value: i64| match column.converted_type() {
        _ if is_time => Cell::Time(value),
        _ if is_decimal && !is_whole => decimal(&value),
        ConvertedType::UINT_32 => Cell::Integer((value as u32).into()),
        ConvertedType::UINT_64 => Cell::Integer((value as u64).into()),
        _ => Cell::Integer(value.into()),
    };
    let from_bytes = returns_borrowed(|bytes| match (logical, bytes) {
        (Some(LogicalType::Float16), &[low, high]) => {
            Ok(Cell::Single(half::f16::from_le_bytes([low, high]).into()))
        }
        (Some(LogicalType::Uuid), _) => Ok(Cell::Uuid(bytes)),
        (_, [first, rest @ ..]) if is_decimal => {
            let (first, mut rest) = (*first as i8, rest.iter());
            let rounded =
                rest.clone().fold(f64::from(first), |high, &byte| high * 256.0 + f64::from(byte));
            Ok(
                match rest.try_fold(i128::from(first), |high, &byte| {
                    Some(high.checked_mul(256)? | i128::from(byte))
                }) {
                    Some(digits) if is_whole => Cell::Integer(digits),
                    Some(digits) => decimal(&digits),
                    None => Cell::Double(
                        format!("{:.14e}", rounded / 10_f64.powi(column.type_scale())).parse()?,
                    ),
                },
            )
        }
        _ => str::from_utf8(bytes)
            .map(Cell::Text)
            .ok()
            .context("it holds raw bytes, such as an image's"),
    });
    let mut chunk = Chunk { column, rows, visit };
    match reader {
        ColumnReader::BoolColumnReader(reader) => {
            chunk.read(reader, |&flag| Ok(Cell::Integer(flag.into())))
        }
        ColumnReader::Int32ColumnReader(reader) => {
            chunk.read(reader, |&value| Ok(integer(value.into())))
        }
        ColumnReader::Int64ColumnReader(reader) => chunk.read(reader, |&value| Ok(integer(value))),
        ColumnReader::Int96ColumnReader(reader) => {
            chunk.read(reader, |time| Ok(Cell::Time(time.to_micros())))
        }
        ColumnReader::FloatColumnReader(reader) => {
            chunk.read(reader, |&value| Ok(Cell::Single(value)))
        }
        ColumnReader::DoubleColumnReader(reader) => {
            chunk.read(reader, |&value| Ok(Cell::Double(value)))
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            chunk.read(reader, |bytes| from_bytes(bytes.data()))
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            chunk.read(reader, |bytes| from_bytes(bytes.data()))
        }
    }
}

/// Tells the compiler that the closure's result borrows from its argument.
fn returns_borrowed<F: Fn(&[u8]) -> Result<Cell<'_>>>(closure: F) -> F {
    closure
}

/// The part of a column that lies in one row group.
struct Chunk<'a, 'v> {
    column: &'a ColumnDescriptor,
    rows: usize,
    visit: Visit<'v>,
}

impl Chunk<'_, '_> {
    /// Parquet stores the values that are not null, and two levels for each place: its repetition
    /// level is 0 where a row starts, and its definition level says how much of it is not null.
    fn read<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        decode: impl Fn(&T::T) -> Result<Cell<'_>>,
    ) -> Result<()> {
        let (of_value, of_item) =
            (self.column.max_def_level(), self.column.repeated_ancestor_def_level());
        while self.rows > 0 {
            let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let wanted = self.rows.min(BATCH_ROWS);
            let (rows, _, places) = reader.read_records(
                wanted,
                Some(&mut defined),
                Some(&mut repeated),
                &mut values,
            )?;
            ensure!(rows == wanted, "it has fewer rows than the file says");
            self.rows -= rows;
            defined.resize(places, of_value);
            repeated.resize(places, 0);
            let (mut values, mut cells) = (values.iter(), Vec::new());
            for (place, &level) in defined.iter().enumerate() {
                if level == of_value {
                    cells.push(decode(values.next().context("it lacks values")?)?);
                } else if level >= of_item {
                    cells.push(Cell::Null);
                }
                if repeated.get(place + 1).is_none_or(|&next| next == 0) {
                    (self.visit)((level + 1 >= of_item).then_some(&cells))?;
                    cells.clear();
                }
            }
        }
        Ok(())
    }
}
