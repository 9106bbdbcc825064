//! JSON and JSON Lines, BDD-OIA's actions and reasons among them.

use super::tree::{Id, Node, Tree};
use super::{Bundle, Entry, objects};
use crate::pack::array::Values;
use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Deserializer, Value, json};
use std::collections::HashMap;
use std::io::BufReader;
use std::path::Path;

/// BDD-OIA's actions. A fifth entry, where there is one, marks a scene as confusing.
const ACTIONS: [&str; 4] = ["forward", "stop", "left", "right"];

pub fn open(bytes: &[u8], scratch: &Path) -> Result<Bundle> {
    let documents = Deserializer::from_reader(BufReader::new(DecodeReaderBytes::new(bytes)));
    let mut documents: Vec<Value> =
        documents.into_iter().collect::<Result<_, _>>().context("it is not valid JSON")?;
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
        let names = || Ok(Values::Texts(ACTIONS.map(String::from).into()));
        bundle.entries.push(Entry::new("class_names", names));
        if confusing > 0 {
            let note =
                format!("rows whose fifth action entry is set keep their first four: {confusing}");
            bundle.notes.push(note);
        }
    }
    Ok(bundle)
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
        Value::String(text) => Node::Text(text),
        Value::Array(items) => Node::List(items.into_iter().map(|item| add(tree, item)).collect()),
        Value::Object(fields) => {
            let pair = |(key, value)| (tree.add(Node::Text(key)), add(tree, value));
            Node::Dict(fields.into_iter().map(pair).collect())
        }
    };
    tree.add(node)
}
