//! NumPy's .npy format, versions 1 to 3.

use super::bundle::{Bundle, Keyed};
use super::numpy::Layout;
use super::{objects, pickle};
use crate::data::Number;
use crate::pack::array::{Bytes, count};
use crate::pack::values::Values;
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

pub const MAGIC: &[u8] = b"\x93NUMPY";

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
    Ok(vec![Keyed::new("", move || Ok(values.clone()))].into())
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
