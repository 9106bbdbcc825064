//! Finds the arrays and lists among Python's objects.

use super::bundle::{Bundle, Keyed};
use super::numpy::{self, Pickled};
use super::torch;
use super::tree::{Id, Node, Tree};
use crate::data::Number;
use crate::pack::array::{Array, Bytes, MAX_EXPANSION, count};
use crate::pack::cells::{is_file_name, is_fraction};
use crate::pack::messages::quoted;
use crate::pack::names::whole_numbers;
use crate::pack::role::Role;
use crate::pack::values::{BLANK, RowWriter, Values};
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

/// How deep dicts may nest. It also ends cycles.
const MAX_DEPTH: usize = 4;
/// A dict or a tuple with more items than this holds rows, not named arrays.
const MAX_PARTS: usize = 16;
/// How many keys later records may add to those of the first.
const MAX_LATE_KEYS: usize = 100;

/// An array and its key, before it is read.
enum Part {
    Whole(Id),
    Rows(Vec<Option<Id>>),
}

pub fn bundle(mut tree: Tree, scratch: &Path) -> Result<Bundle> {
    // The array inside np.save(file, a_dict) only wraps the dict.
    if let Ok(Some(Pickled::Objects { items: &[only], .. })) = numpy::unpickle(&tree, tree.root)
        && tree.dict(only).is_some()
    {
        tree.root = only;
    }
    let mut parts = Vec::new();
    find_parts(&tree, tree.root, &[], &mut parts);
    ensure!(!parts.is_empty(), "it holds no arrays or lists");
    let unordered = records(&tree, tree.root).is_some();
    // A record that lacks a key is read as if it had null there.
    let null = tree.add(Node::None);
    let items_of = |part: &Part| match part {
        Part::Whole(id) => tree.list(*id).map(<[Id]>::to_vec),
        Part::Rows(rows) => Some(rows.iter().map(|id| id.unwrap_or(null)).collect()),
    };
    let rows_in =
        |&item: &Id| Some(array(&tree, item).ok()?.filter(|batch| batch.shape().len() > 1)?.rows());
    let features = Role::Features.among(parts.iter().map(|part| &*part.0));
    let sizes_of = |part: &(String, Part)| items_of(&part.1)?.iter().map(rows_in).collect();
    let batch_sizes: Option<Vec<_>> = match features.first() {
        Some(&features) => sizes_of(&parts[features]),
        None => parts.iter().find_map(sizes_of),
    };
    let parts: Vec<_> = parts.into_iter().map(|(key, part)| (key, items_of(&part), part)).collect();
    let tree = Rc::new(tree);
    let entries = parts.into_iter().map(|(key, items, part)| {
        let (tree, scratch, sizes) = (tree.clone(), scratch.to_owned(), batch_sizes.clone());
        Keyed::new(&key, move || match (&items, &part) {
            (None, Part::Whole(id)) => values(&tree, *id, &scratch),
            (items, _) => {
                let items = items.as_deref().unwrap_or_default();
                unbatched(&tree, items, sizes.as_deref())
                    .map_or_else(|| stack(&tree, items, &scratch), Ok)
            }
        })
    });
    Ok(Bundle { entries: entries.collect(), unordered, ..Bundle::default() })
}

/// A list of dicts, one for each row.
fn records(tree: &Tree, id: Id) -> Option<Vec<&[(Id, Id)]>> {
    let items = tree.list(id).filter(|items| !items.is_empty())?;
    items.iter().map(|&item| tree.dict(item)).collect()
}

/// A list of tuples of unlike things, such as the (features, labels) of each batch.
fn tuples(tree: &Tree, id: Id) -> Option<Vec<&[Id]>> {
    let items = tree.list(id).filter(|items| !items.is_empty())?;
    items.iter().map(|&item| children(tree, item).and(tree.list(item))).collect()
}

fn find_parts(tree: &Tree, id: Id, path: &[String], parts: &mut Vec<(String, Part)>) {
    let under = |key: &str| [path, &[key.to_owned()]].concat();
    if let Some(records) = records(tree, id) {
        let mut seen = HashSet::new();
        let keys =
            records.iter().flat_map(|record| record.iter()).filter_map(|&(key, _)| tree.text(key));
        for key in keys.filter(|&key| seen.insert(key)).take(records[0].len() + MAX_LATE_KEYS) {
            let field = |record: &&[(Id, Id)]| {
                Some(record.iter().find(|pair| tree.text(pair.0) == Some(key))?.1)
            };
            parts.push((under(key).join("."), Part::Rows(records.iter().map(field).collect())));
        }
    } else if let Some(pairs) = tree.dict(id).filter(|pairs| maps_ids_to_rows(tree, pairs)) {
        let (keys, rows) = pairs.iter().map(|&(key, row)| (Some(key), Some(row))).unzip();
        parts.push((under("id").join("."), Part::Rows(keys)));
        parts.push((under("value").join("."), Part::Rows(rows)));
    } else if let Some(tuples) = tuples(tree, id) {
        for field in 0..tuples[0].len() {
            let rows = tuples.iter().map(|tuple| tuple.get(field).copied()).collect();
            parts.push((under(&field.to_string()).join("."), Part::Rows(rows)));
        }
    } else if let Some(children) = children(tree, id) {
        for (key, child) in children.into_iter().filter(|_| path.len() < MAX_DEPTH) {
            find_parts(tree, child, &under(&key), parts);
        }
    } else if matches!(tree[id], Node::List(_) | Node::Call { .. }) {
        parts.push((path.join("."), Part::Whole(id)));
    }
}

fn maps_ids_to_rows(tree: &Tree, pairs: &[(Id, Id)]) -> bool {
    let names_file = |key| tree.text(key).is_some_and(is_file_name);
    pairs.len() > MAX_PARTS
        || pairs.iter().all(|&(key, value)| names_file(key) || scalar(tree, value).is_some())
}

/// The items of a dict, or of a tuple of unlike things such as (features, labels).
fn children(tree: &Tree, id: Id) -> Option<Vec<(String, Id)>> {
    if let Some(pairs) = tree.dict(id) {
        return Some(
            pairs.iter().filter_map(|&(key, value)| Some((scalar(tree, key)?, value))).collect(),
        );
    }
    let items = tree.list(id).filter(|items| items.len() <= MAX_PARTS)?;
    let row_shape = |&item: &Id| Some(array(tree, item).ok()??.shape().split_off(1));
    let shapes: Vec<_> = items.iter().map(row_shape).collect();
    let unlike = shapes.iter().any(|shape| *shape != shapes[0]);
    unlike
        .then(|| items.iter().enumerate().map(|(index, &item)| (index.to_string(), item)).collect())
}

fn scalar(tree: &Tree, id: Id) -> Option<String> {
    match &tree[id] {
        Node::Text(text) => Some(text.clone()),
        Node::Integer(number) => Some(number.to_string()),
        Node::Float(number) => Some(number.to_string()),
        Node::None => Some(String::new()),
        _ => match numpy::unpickle(tree, id).ok()?? {
            Pickled::Values(one) if tree.call(id)?.name == "scalar" => Some(one.text(0)),
            _ => None,
        },
    }
}

fn array(tree: &Tree, id: Id) -> Result<Option<Array>> {
    match numpy::unpickle(tree, id)? {
        Some(Pickled::Values(Values::Numbers(array))) => Ok(Some(array)),
        _ => torch::tensor(tree, id),
    }
}

fn values(tree: &Tree, id: Id, scratch: &Path) -> Result<Values> {
    if let Some(items) = tree.list(id) {
        return stack(tree, items, scratch);
    }
    match numpy::unpickle(tree, id)? {
        Some(Pickled::Values(values)) => Ok(values),
        Some(Pickled::Objects { items, shape }) => {
            let values = stack(tree, items, scratch)?;
            if shape.iter().skip(1).all(|&length| length == 1) {
                return Ok(values);
            }
            ensure!(count(&shape) == items.len(), "a pickled array is damaged");
            let numbers = numbers(tree, items)?;
            let bytes = Bytes::new(Vec::<u8>::from(bytemuck::cast_slice(&numbers)));
            Array::dense(bytes, Number::F32.into(), &shape, false).map(Values::Numbers)
        }
        None => torch::tensor(tree, id)?.map(Values::Numbers).with_context(|| unreadable(tree, id)),
    }
}

fn unreadable(tree: &Tree, id: Id) -> String {
    let what = match (&tree[id], tree.call(id)) {
        (_, Some(call)) => format!("an object made by {}.{}", call.module, call.name),
        (Node::Text(text), _) => format!("the text {}", quoted(text)),
        (Node::Dict(_), _) => "a dict".into(),
        _ => "something else".into(),
    };
    format!("it holds {what}, where numbers are needed; no code in a pickle is ever run")
}

/// A row that is a list of words, as a cell of a table would hold it.
fn tags(tree: &Tree, id: Id) -> Option<String> {
    if let Node::None = tree[id] {
        return Some(String::new());
    }
    let words: Option<Vec<_>> = tree.list(id)?.iter().map(|&item| tree.text(item)).collect();
    serde_json::to_string(&words?).ok()
}

/// The items of a list or of an array with one axis, if each is a single value.
fn flat(tree: &Tree, id: Id) -> Option<Vec<String>> {
    let values = match (tree.list(id), numpy::unpickle(tree, id).ok()?) {
        (Some(items), _) | (_, Some(Pickled::Objects { items, .. })) => {
            return items.iter().map(|&item| scalar(tree, item)).collect();
        }
        (_, Some(Pickled::Values(values))) => values,
        _ => Values::Numbers(torch::tensor(tree, id).ok()??),
    };
    values.to_texts().ok().map(|texts| texts.to_vec())
}

/// Labels or ids that come in batches look like rows. They are batches if they are as long as the
/// features' batches, whose `sizes` these are, or are arrays of classes that a loader has cut.
fn unbatched(tree: &Tree, items: &[Id], sizes: Option<&[usize]>) -> Option<Values> {
    let first = flat(tree, *items.first()?)?;
    let is_cut = tree.list(items[0]).is_none()
        && !first.iter().any(|cell| is_fraction(cell))
        && flat(tree, *items.last()?)?.len() < first.len();
    if !is_cut && sizes.is_none_or(|sizes| sizes.first() != Some(&first.len())) {
        return None;
    }
    let batches: Vec<_> = items.iter().map(|&item| flat(tree, item)).collect::<Option<_>>()?;
    let lengths = Vec::from_iter(batches.iter().map(Vec::len));
    (sizes == Some(&lengths) || (is_cut && lengths.is_sorted_by(|a, b| a >= b)))
        .then(|| Values::Texts(batches.iter().flatten().collect()))
}

/// A list of single values, of lists of words, of rows, or of batches of rows.
fn stack(tree: &Tree, items: &[Id], scratch: &Path) -> Result<Values> {
    ensure!(!items.is_empty(), "it is an empty list");
    if let Some(texts) = items.iter().map(|&item| scalar(tree, item)).collect() {
        return Ok(Values::Texts(texts));
    }
    if let Some(texts) = items.iter().map(|&item| tags(tree, item)).collect() {
        return Ok(Values::Texts(texts));
    }
    let budget = tree.nodes.len().saturating_mul(MAX_EXPANSION);
    let rows = RowWriter::collect(scratch, |out| {
        for &item in items {
            match array(tree, item)? {
                Some(array) if array.shape().len() == 1 => {
                    out.push(&Vec::from_iter(
                        (0..array.rows()).flat_map(|index| array.row(index)),
                    ))?;
                }
                Some(array) => {
                    let batch = array.into_matrix()?;
                    ensure!(
                        out.rows().saturating_add(batch.rows()) <= budget,
                        "it repeats its rows too many times"
                    );
                    (0..batch.rows()).try_for_each(|row| out.push(&batch.row(row)))?;
                }
                None if matches!(tree[item], Node::None) => out.push_blank()?,
                None => out.push(&numbers(
                    tree,
                    tree.list(item).with_context(|| unreadable(tree, item))?,
                )?)?,
            }
        }
        Ok(())
    });
    // Whole numbers in lists of unlike lengths are the numbers of tags.
    let numbered_tags = |&item: &Id| match tree[item] {
        Node::None => Some(String::new()),
        _ => Some(format!("{:?}", whole_numbers(&flat(tree, item)?)?)),
    };
    rows.map(Values::Numbers).or_else(|error| {
        items.iter().map(numbered_tags).collect::<Option<_>>().map(Values::Texts).ok_or(error)
    })
}

fn numbers(tree: &Tree, items: &[Id]) -> Result<Vec<f32>> {
    let number = |&item: &Id| match (&tree[item], array(tree, item)?) {
        (Node::Integer(number), _) => Ok(*number as f32),
        (Node::Float(number), _) => Ok(*number as f32),
        (Node::None, _) => Ok(BLANK),
        (_, Some(one)) if count(&one.shape()) == 1 => Ok(one.row(0)[0]),
        _ => bail!(unreadable(tree, item)),
    };
    items.iter().map(number).collect()
}
