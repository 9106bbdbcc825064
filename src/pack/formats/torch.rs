//! PyTorch's tensors: a view (offset, shape and strides) in the pickle, of a storage outside it.

use super::pickle;
use super::tree::{Id, Tree};
use crate::data::Number;
use crate::pack::array::{Array, Bytes, Element};
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;

/// The first pickle of a file from before PyTorch 1.6: protocol 2, then its magic number.
const LEGACY_MAGIC: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

/// Each type's storage class, and its name as a dtype.
const TYPES: [(&str, &str, Number); 13] = [
    ("BoolStorage", "bool", Number::Bool),
    ("ByteStorage", "uint8", Number::U8),
    ("UInt16Storage", "uint16", Number::U16),
    ("UInt32Storage", "uint32", Number::U32),
    ("UInt64Storage", "uint64", Number::U64),
    ("CharStorage", "int8", Number::I8),
    ("ShortStorage", "int16", Number::I16),
    ("IntStorage", "int32", Number::I32),
    ("LongStorage", "int64", Number::I64),
    ("HalfStorage", "float16", Number::F16),
    ("BFloat16Storage", "bfloat16", Number::Bf16),
    ("FloatStorage", "float32", Number::F32),
    ("DoubleStorage", "float64", Number::F64),
];

fn number(tree: &Tree, class: Id) -> Result<Number> {
    let (_, name) = tree.global(class).context("a tensor's type is damaged")?;
    let found = TYPES.iter().find(|(storage, dtype, _)| [*storage, *dtype].contains(&name));
    Ok(found
        .with_context(|| format!("its type, {name}, is not supported: save it with .float()"))?
        .2)
}

/// A reference to a storage gives its class and its key.
fn storage(tree: &Tree, id: Id) -> Option<(Id, &str)> {
    let &[tag, class, key, ..] = tree.list(id)? else { return None };
    (tree.text(tag)? == "storage").then_some((class, tree.text(key)?))
}

/// `None` if the node is not a tensor.
pub fn tensor(tree: &Tree, id: Id) -> Result<Option<Array>> {
    let mut call = tree.call(id);
    if let Some(parameter) = call.take_if(|call| call.name.starts_with("_rebuild_parameter")) {
        call = parameter.arguments.first().and_then(|&tensor| tree.call(tensor));
    }
    let Some(call) = call.filter(|call| call.module.starts_with("torch")) else { return Ok(None) };
    let (&[reference, offset, shape, strides, _gradient, _hooks], extra) = match call.name {
        "_rebuild_tensor_v2" | "_rebuild_tensor_v3" => {
            call.arguments.split_first_chunk().context("a tensor is damaged")?
        }
        name if name.starts_with("_rebuild") => {
            bail!("it is not a plain, dense tensor ({name}): convert it before torch.save")
        }
        _ => return Ok(None),
    };
    let (class, key) =
        storage(tree, reference).context("save tensors with torch.save, not with pickle")?;
    let (class, flags) = match (call.name, extra) {
        ("_rebuild_tensor_v3", [dtype, flags @ ..]) => (*dtype, flags),
        _ => (class, extra),
    };
    let is_lazy =
        flags.first().and_then(|&flags| tree.dict(flags)).is_some_and(|flags| !flags.is_empty());
    ensure!(!is_lazy, "it is a negated or conjugated view: save it with .clone()");

    let element = Element { number: number(tree, class)?, big_endian: tree.big_endian };
    let bytes = tree.storages.get(key).context("a tensor's values are missing")?;
    let bytes = bytes.skip(tree.size(offset)?.saturating_mul(element.number.size()))?;
    Array::strided(bytes, element, &tree.sizes(shape)?, &tree.sizes(strides)?).map(Some)
}

/// A plain pickle, or PyTorch's older format: a run of pickles, and then each storage.
pub fn read_pickles(bytes: &Bytes) -> Result<Tree> {
    if !bytes.starts_with(LEGACY_MAGIC) {
        let (tree, rest) = pickle::read(bytes)?;
        ensure!(rest.is_empty(), "more follows its first pickle: save everything as one object");
        return Ok(tree);
    }
    let (_version, rest) = pickle::read(&bytes.skip(LEGACY_MAGIC.len())?)?;
    let (_system, rest) = pickle::read(&rest)?;
    let (mut tree, rest) = pickle::read(&rest)?;
    let (keys, mut rest) = pickle::read(&rest)?;

    let references = (0..tree.nodes.len()).filter_map(|id| storage(&tree, id));
    let classes: HashMap<_, _> = references.map(|(class, key)| (key.to_owned(), class)).collect();
    for &key in keys.list(keys.root).unwrap_or_default() {
        let known = keys.text(key).and_then(|key| classes.get_key_value(key));
        let (key, &class) = known.context("its list of storages is damaged")?;
        let count = Number::U64.read(&rest.slice(0, 8)?) as usize;
        let values = rest.slice(8, count.saturating_mul(number(&tree, class)?.size()))?;
        rest = rest.skip(8 + values.len())?;
        tree.storages.insert(key.clone(), values);
    }
    Ok(tree)
}
