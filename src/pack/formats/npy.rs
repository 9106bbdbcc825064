//! NumPy's arrays: the .npy format, versions 1 to 3, and their pickled form.

use super::tree::{Id, Node, Tree};
use super::{Bundle, Entry, objects, pickle};
use crate::data::Number;
use crate::pack::array::{Array, Bytes, Element, Values, count};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::path::Path;

pub const MAGIC: &[u8] = b"\x93NUMPY";

#[derive(Deserialize)]
struct Layout {
    descr: String,
    fortran_order: bool,
    shape: Vec<usize>,
}

pub fn open(bytes: &Bytes, scratch: &Path) -> Result<Bundle> {
    let length_type = match bytes.strip_prefix(MAGIC) {
        Some([1, 0, ..]) => Number::U16,
        Some([2 | 3, 0, ..]) => Number::U32,
        _ => bail!("it is not version 1, 2 or 3 of the .npy format"),
    };
    let rest = bytes.skip(MAGIC.len() + 2)?;
    let length = length_type.read(&rest.slice(0, length_type.size())?) as usize;
    let layout = parse_header(&rest.slice(length_type.size(), length)?)?;
    let data = rest.skip(length_type.size() + length)?;
    if layout.descr == "|O" {
        return objects::bundle(pickle::read(&data)?.0, scratch);
    }
    let values = layout.values(&data)?;
    if let Values::Numbers(array) = &values {
        // NumPy would read the first array alone, and lose the rest in silence.
        let rest = &data[count(&layout.shape) * array.number().size()..];
        ensure!(
            !rest.starts_with(MAGIC),
            "np.save wrote to it more than once: join the arrays first"
        );
    }
    Ok(vec![Entry::new("", move || Ok(values.clone()))].into())
}

/// The header is a Python literal, which differs from JSON only in spelling. The `npyz` crate
/// would parse it too, but overflows on a damaged shape.
fn parse_header(header: &[u8]) -> Result<Layout> {
    const TO_JSON: [(&str, &str); 8] = [
        ("'", "\""),
        ("(", "["),
        (")", "]"),
        (",]", "]"),
        (",}", "}"),
        ("True", "true"),
        ("False", "false"),
        // Python 2 marked long integers.
        ("L", ""),
    ];
    let literal: String = String::from_utf8_lossy(header).split_whitespace().collect();
    ensure!(!literal.contains("'descr':["), "it is a structured array: save each field by itself");
    let json = TO_JSON.iter().fold(literal, |text, (python, json)| text.replace(python, json));
    serde_json::from_str(&json).context("its header is damaged")
}

impl Layout {
    fn values(&self, data: &Bytes) -> Result<Values> {
        let big_endian = self.descr.starts_with('>');
        let code = self.descr.trim_start_matches(['<', '>', '|', '=']);
        let number = match code {
            "b1" => Number::Bool,
            "u1" => Number::U8,
            "u2" => Number::U16,
            "u4" => Number::U32,
            "u8" => Number::U64,
            "i1" => Number::I8,
            "i2" => Number::I16,
            "i4" => Number::I32,
            "i8" => Number::I64,
            "f2" => Number::F16,
            "f4" => Number::F32,
            "f8" => Number::F64,
            _ => return self.texts(code, big_endian, data).map(Values::Texts),
        };
        let element = Element { number, big_endian };
        Array::dense(data.clone(), element, &self.shape, self.fortran_order).map(Values::Numbers)
    }

    /// Strings of one length, padded with zeros: `U` counts code points and `S` counts bytes.
    fn texts(&self, code: &str, big_endian: bool, data: &Bytes) -> Result<Vec<String>> {
        let (kind, length) = code.split_at_checked(1).unwrap_or_default();
        let size = match (kind, length.parse::<u32>()) {
            ("U", Ok(length @ 1..)) => 4 * length as usize,
            ("S", Ok(length @ 1..)) => length as usize,
            _ => bail!("its type, {}, is not supported: save it as float32", self.descr),
        };
        let long_axes = self.shape.iter().filter(|&&length| length > 1).count();
        ensure!(long_axes <= 1, "it is a table of text, where a list is needed");
        let code_point = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let decode = |item: &[u8]| {
            let text = match kind {
                "U" => item
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&unit| char::from_u32(code_point(unit)))
                    .collect(),
                _ => String::from_utf8(item.into()).ok(),
            };
            Ok(text.context("its text is not Unicode")?.trim_end_matches('\0').to_owned())
        };
        data.slice(0, count(&self.shape).saturating_mul(size))?.chunks(size).map(decode).collect()
    }
}

/// What a pickled NumPy array or scalar holds.
pub enum Pickled<'a> {
    Values(Values),
    Objects { items: &'a [Id], shape: Vec<usize> },
}

/// `None` if the node is not one of NumPy's.
pub fn unpickle(tree: &Tree, id: Id) -> Result<Option<Pickled<'_>>> {
    let Some(call) = tree.call(id).filter(|call| call.module.starts_with("numpy")) else {
        return Ok(None);
    };
    let (data, dtype, shape, fortran_order) = match (call.name, call.arguments, call.state) {
        ("_reconstruct", _, &[_, shape, dtype, fortran, data]) => {
            (data, dtype, tree.sizes(shape)?, tree.size(fortran)? == 1)
        }
        ("_frombuffer", &[data, dtype, shape, order], _) => {
            (data, dtype, tree.sizes(shape)?, tree.text(order) == Some("F"))
        }
        ("scalar", &[dtype, data], _) => (data, dtype, Vec::new(), false),
        _ => return Ok(None),
    };
    if let Node::List(items) = &tree[data] {
        return Ok(Some(Pickled::Objects { items, shape }));
    }
    let descr = tree.call(dtype).and_then(|dtype| {
        Some([tree.text(*dtype.state.get(1)?)?, tree.text(*dtype.arguments.first()?)?].concat())
    });
    let (Some(descr), Node::Bytes(data)) = (descr, &tree[data]) else {
        bail!("a pickled array is damaged");
    };
    Ok(Some(Pickled::Values(Layout { descr, fortran_order, shape }.values(data)?)))
}
