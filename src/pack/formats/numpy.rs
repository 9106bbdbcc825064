//! NumPy's types and layouts, which .npy files and pickled arrays share.

use super::tree::{Id, Node, Tree};
use crate::data::Number;
use crate::pack::array::{Array, Bytes, Element, count};
use crate::pack::texts::Texts;
use crate::pack::values::Values;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Layout {
    pub descr: String,
    fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Layout {
    pub fn values(&self, data: &Bytes) -> Result<Values> {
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
    fn texts(&self, code: &str, big_endian: bool, data: &Bytes) -> Result<Texts> {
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
