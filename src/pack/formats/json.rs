//! JSON and JSON Lines, BDD-OIA's actions and reasons among them.

use super::bundle::{Bundle, Keyed};
use super::objects;
use super::tree::{Id, Node, Tree};
use crate::pack::values::Values;
use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Deserializer, Value, json};
use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

/// BDD-OIA's actions. A fifth entry, where there is one, marks a scene as confusing.
const ACTIONS: [&str; 4] = ["forward", "stop", "left", "right"];

pub fn open(bytes: &[u8], scratch: &Path) -> Result<Bundle> {
    let mut text = String::new();
    DecodeReaderBytes::new(bytes).read_to_string(&mut text).context("it is not UTF-8 text")?;
    text = respell_non_finite(&text);
    let documents = Deserializer::from_str(&text);
    let mut documents: Vec<Value> =
        documents.into_iter().collect::<Result<_, _>>().context("it is not valid JSON")?;
    drop(text);
    let mut root = if documents.len() == 1 { documents.remove(0) } else { documents.into() };
    if let (Some(images), Some(annotations)) =
        (root["images"].as_array(), root["annotations"].as_array())
    {
        root = actions_by_file(images, annotations)?;
    }
    let confusing = trim_actions(&mut root);

    let mut tree = Tree::default();
    tree.root = add(&mut tree, root);
    let mut bundle = objects::bundle(tree, scratch)?;
    if let Some(confusing) = confusing {
        let names = || Ok(Values::Texts(ACTIONS.into_iter().collect()));
        bundle.entries.push(Keyed::new("class_names", names));
        if confusing > 0 {
            let note =
                format!("rows whose fifth action entry is set keep their first four: {confusing}");
            bundle.notes.push(note);
        }
    }
    Ok(bundle)
}

/// Python's `json` writes NaN and Infinity, which JSON lacks. Outside strings, NaN becomes a
/// string that `add` knows, and Infinity a number that is too large for f32.
fn respell_non_finite(mut rest: &str) -> String {
    let mut json = String::with_capacity(rest.len());
    while !rest.is_empty() {
        let (outside, string) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        json += &outside.replace("NaN", "\"NaN\"").replace("Infinity", "1e308");
        let mut is_escaped = false;
        let is_end = |byte: u8| {
            let is_end = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        };
        let length = string.bytes().skip(1).position(is_end).map_or(string.len(), |end| end + 2);
        json += &string[..length];
        rest = &string[length..];
    }
    json
}

/// An image's id is its annotation's `image_id`, as in COCO, or else its place in the list.
fn actions_by_file(images: &[Value], annotations: &[Value]) -> Result<Value> {
    let id = |id: Option<&Value>, place: usize| {
        id.map_or(place.to_string(), |id| {
            id.to_string().trim_matches('"').trim_end_matches(".0").into()
        })
    };
    let by_image: HashMap<_, _> = (0..)
        .zip(annotations)
        .map(|(place, item)| (id(item.get("image_id"), place), item))
        .collect();
    ensure!(by_image.len() == annotations.len(), "an image has more than one annotation");
    let rows = images.iter().enumerate().map(|(place, image)| {
        let name = &image["file_name"];
        let category = by_image
            .get(&id(image.get("id"), place))
            .and_then(|annotation| annotation.get("category"));
        let category =
            category.with_context(|| format!("no annotation gives a `category` for {name}"))?;
        Ok(json!({ "file_name": name, "category": category }))
    });
    rows.collect()
}

/// If the rows hold BDD-OIA's actions, cuts each to four, and counts the confusing scenes.
fn trim_actions(root: &mut Value) -> Option<usize> {
    let rows = root.as_array_mut()?.iter_mut().map(|row| {
        row.get("file_name")?;
        row.get_mut("category")?.as_array_mut().filter(|actions| matches!(actions.len(), 4 | 5))
    });
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    let fifths = rows.into_iter().filter_map(|actions| actions.split_off(ACTIONS.len()).pop());
    Some(fifths.filter(|fifth| fifth.as_f64() != Some(0.0)).count())
}

fn add(tree: &mut Tree, value: Value) -> Id {
    let node = match value {
        Value::Null => Node::None,
        Value::Bool(flag) => Node::Integer(flag.into()),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => Node::Integer(integer),
            None => number.as_f64().map_or(Node::None, Node::Float),
        },
        Value::String(text) if text == "NaN" => Node::Float(f64::NAN),
        Value::String(text) => Node::Text(text),
        Value::Array(items) => Node::List(items.into_iter().map(|item| add(tree, item)).collect()),
        Value::Object(fields) => {
            let pair = |(key, value)| (tree.add(Node::Text(key)), add(tree, value));
            Node::Dict(fields.into_iter().map(pair).collect())
        }
    };
    tree.add(node)
}
