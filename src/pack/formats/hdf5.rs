//! HDF5, as h5py writes it: contiguous or chunked, and compressed with gzip or LZF.

use super::bundle::{Bundle, Keyed};
use super::guard::guarded;
use crate::data::Number;
use crate::pack::array::{Array, Bytes, Element, MAX_EXPANSION, count};
use crate::pack::values::Values;
use anyhow::{Context, Result, bail, ensure};
use hdf5_reader::error::Error;
use hdf5_reader::group::Group;
use hdf5_reader::{ByteOrder, Dataset, Datatype, FilterRegistry, H5Type, Hdf5File};
use hdf5_reader::{OpenOptions, SliceInfo, SliceInfoElem, VarLenKind};
use std::io::Write;
use std::path::Path;

pub const MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";
/// How deep groups may nest. It also ends cycles of links.
const MAX_DEPTH: usize = 4;
/// How many values to hold in memory at a time, unless one row of chunks has more.
const BLOCK_VALUES: usize = 1 << 21;
const LZF_FILTER: u16 = 32000;

pub fn open(bytes: Bytes, scratch: &Path) -> Result<Bundle> {
    let max_values = bytes.len().saturating_mul(MAX_EXPANSION);
    let mut filters = FilterRegistry::new();
    let damaged = || Error::InvalidData("an LZF chunk is damaged".into());
    filters
        .register(LZF_FILTER, Box::new(move |_, chunk, _| unpack_lzf(chunk).ok_or_else(damaged)));
    let options = OpenOptions::default().with_chunk_cache_bytes(0).with_filter_registry(filters);
    let mut found = Vec::new();
    guarded(|| find(&Hdf5File::from_owner(bytes, options)?.root_group()?, &[], &mut found))
        .context("the HDF5 file is truncated or damaged")?;
    ensure!(!found.is_empty(), "it holds no arrays");
    let entries = found.into_iter().map(|(key, dataset)| {
        let scratch = scratch.to_owned();
        Keyed::new(&key, move || guarded(|| values(&dataset, max_values, &scratch)))
    });
    Ok(entries.collect::<Vec<_>>().into())
}

fn find(group: &Group, path: &[&str], found: &mut Vec<(String, Dataset)>) -> Result<()> {
    let (groups, datasets) = group.members()?;
    for dataset in datasets {
        found.push(([path, &[dataset.name()]].concat().join("."), dataset));
    }
    for child in groups.iter().filter(|_| path.len() < MAX_DEPTH) {
        find(child, &[path, &[child.name()]].concat(), found)?;
    }
    Ok(())
}

fn values(dataset: &Dataset, max_values: usize, scratch: &Path) -> Result<Values> {
    let shape: Vec<_> = dataset.shape().iter().map(|&length| length as usize).collect();
    ensure!(!shape.is_empty() && !shape.contains(&0), "it is empty, or a single value");
    ensure!(
        count(&shape) <= max_values,
        "it is far larger than its file: most of it was never written"
    );
    if let Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. } =
        dataset.dtype()
    {
        ensure!(count(&shape) == shape[0], "it is a table of text, where a list is needed");
        return Ok(Values::Texts(dataset.read_strings()?.into_iter().collect()));
    }
    let element = element(dataset.dtype())?;
    let copy = match element.number.size() {
        1 => copy::<1>,
        2 => copy::<2>,
        4 => copy::<4>,
        _ => copy::<8>,
    };
    let bytes = Bytes::spool(scratch, |out| copy(dataset, &shape, out))?;
    Array::dense(bytes, element, &shape, false).map(Values::Numbers)
}

fn element(datatype: &Datatype) -> Result<Element> {
    use Number::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let (family, size, order): (&[Number], _, _) = match *datatype {
        Datatype::FixedPoint { size, signed: true, byte_order } => {
            (&[I8, I16, I32, I64], size, byte_order)
        }
        Datatype::FixedPoint { size, byte_order, .. } => (&[U8, U16, U32, U64], size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => (&[F16, F32, F64], size, byte_order),
        // h5py stores booleans as an enumeration.
        Datatype::Enum { ref base, .. } => return element(base),
        _ => bail!("it holds records or ragged lists: save each field as an array of its own"),
    };
    let number = family.iter().find(|number| number.size() == usize::from(size));
    let number = *number.context("its type is not supported: save it as float32")?;
    Ok(Element { number, big_endian: order == ByteOrder::BigEndian })
}

/// Copies whole rows of chunks at a time, so that each chunk is unpacked once.
fn copy<const SIZE: usize>(dataset: &Dataset, shape: &[usize], out: &mut dyn Write) -> Result<()> {
    let chunk_rows = dataset.chunks().and_then(|chunk| chunk.first().copied()).unwrap_or(1).max(1);
    let rows = BLOCK_VALUES.div_ceil(count(&shape[1..])).next_multiple_of(chunk_rows as usize);
    let mut block = SliceInfo::all(shape.len());
    for start in (0..shape[0]).step_by(rows) {
        let end = shape[0].min(start + rows);
        block.selections[0] =
            SliceInfoElem::Slice { start: start as u64, end: end as u64, step: 1 };
        let values = dataset.read_slice::<Raw<SIZE>>(&block)?;
        out.write_all(values.iter().map(|value| value.0).collect::<Vec<_>>().as_flattened())?;
    }
    Ok(())
}

/// A value's bytes, undecoded. The library has no types for 16-bit floats and booleans.
#[derive(Clone)]
struct Raw<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> H5Type for Raw<SIZE> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: SIZE as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Result<Self, Error> {
        bytes
            .first_chunk()
            .copied()
            .map(Self)
            .ok_or_else(|| Error::InvalidData("a value is cut short".into()))
    }

    fn element_size(_: &Datatype) -> usize {
        SIZE
    }
}

/// h5py's own compression, which no maintained crate reads. Each piece is either a run of literal
/// bytes, or a length and a distance that repeat earlier output.
fn unpack_lzf(mut input: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    while let Some(&control) = input.split_off_first() {
        let (mut length, low_bits) = (usize::from(control >> 5), usize::from(control & 31));
        if length == 0 {
            out.extend_from_slice(input.split_off(..low_bits + 1)?);
            continue;
        }
        if length == 7 {
            length += usize::from(*input.split_off_first()?);
        }
        let distance = (low_bits << 8) + usize::from(*input.split_off_first()?) + 1;
        let start = out.len().checked_sub(distance)?;
        (start..start + length + 2).for_each(|index| out.push(out[index]));
    }
    Some(out)
}
