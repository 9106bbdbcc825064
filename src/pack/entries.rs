//! Picks the arrays that a role needs from a file that holds them under keys.

use super::formats::{Bundle, Keyed};
use super::keys::{Key, KeyKind, SharedHeadings};
use super::messages::list;
use super::request::Input;
use super::role::Role;
use super::source::RowSource;
use super::values::Values;
use crate::error::usage;
use anyhow::Result;

/// The entries that name the role, in the same dict as `key`.
pub fn beside<'b>(bundle: &'b Bundle, key: Option<&str>, role: Role) -> Vec<&'b Keyed> {
    let key = key.map(|key| place(bundle, key).map_or(key, |place| &bundle.entries[place].key));
    let dict = key.and_then(|key| key.rfind('.').map(|dot| &key[..=dot])).unwrap_or("");
    let keys = bundle.entries.iter().map(|entry| entry.key.strip_prefix(dict).unwrap_or(""));
    role.among(keys).into_iter().map(|index| &bundle.entries[index]).collect()
}

/// Keys match in any case, and with HDF5's slashes for dots.
fn place(bundle: &Bundle, key: &str) -> Option<usize> {
    let keys = || bundle.entries.iter().map(|entry| &entry.key);
    let dotted = key.trim().trim_start_matches('/').replace('/', ".");
    (keys().position(|other| other == key))
        .or_else(|| keys().position(|other| other.eq_ignore_ascii_case(key)))
        .or_else(|| keys().position(|other| other.eq_ignore_ascii_case(&dotted)))
}

/// Reads `a`, `a,b` and `a..z`.
fn select<'b>(bundle: &'b Bundle, key: &str) -> Option<Vec<&'b Keyed>> {
    if let Some(place) = place(bundle, key) {
        return Some(vec![&bundle.entries[place]]);
    }
    let mut entries = Vec::new();
    for part in key.split(',') {
        let (first, last) = part.split_once("..").unwrap_or((part, part));
        let range = bundle.entries.get(place(bundle, first)?..=place(bundle, last)?)?;
        entries.extend(Some(range).filter(|range| !range.is_empty())?);
    }
    Some(entries)
}

fn pick<'b>(
    bundle: &'b Bundle,
    input: &Input,
    role: Role,
    shared: &SharedHeadings,
) -> Result<Vec<&'b Keyed>> {
    let ids = beside(bundle, None, Role::Ids);
    let mut others = Vec::from_iter(&bundle.entries);
    others.retain(|entry| !ids.iter().any(|id| id.key == entry.key));
    others.retain(|entry| shared.kind_of(&entry.key) != Some(KeyKind::Id));
    let found = match &input.key {
        Some(key) => select(bundle, key),
        None => (beside(bundle, None, role).first().map(|&entry| vec![entry]))
            .or_else(|| select(bundle, role.letter()?))
            .or((others.len() == 1).then_some(others)),
    };
    let keys = list(bundle.entries.iter().map(|entry| &entry.key));
    match found {
        Some(entries) => Ok(entries),
        None if keys.is_empty() => usage!("it holds one array, with no key"),
        None => usage!("it holds {keys}: pick one with {role} {}:KEY", input.path.display()),
    }
}

pub fn read(
    bundle: &Bundle,
    input: &Input,
    role: Role,
    shared: &SharedHeadings,
) -> Result<RowSource> {
    let entries = pick(bundle, input, role, shared)?;
    if entries.len() > 1 && !matches!(role, Role::Features | Role::Labels | Role::Concepts) {
        usage!("it takes one key");
    }
    let load = |entry: &&Keyed| match (entry.load)()? {
        Values::Numbers(array) if role != Role::Maps => array.into_matrix().map(Values::Numbers),
        values => Ok(values),
    };
    let values = Values::side_by_side(entries.iter().map(load).collect::<Result<_>>()?)?;
    let keys: Vec<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    let key = Some(keys.join(",")).filter(|key| !key.is_empty());
    let mut source = RowSource::new(Input { key, ..input.clone() }.to_string(), values);
    // The key of a column of words names its concepts, unless it only says that they are concepts.
    let is_named_column = role == Role::Concepts
        && matches!(source.values, Values::Texts(_))
        && input.key.is_some()
        && !role.is_called(&keys[0]);
    if keys.len() > 1 || is_named_column {
        let last_part = |key: &String| key.rsplit('.').next().unwrap_or(key).to_owned();
        source.column_names = keys.iter().map(last_part).collect();
        source.headings = Some(source.column_names.clone());
    }
    let ids = beside(bundle, Some(&keys[0]), Role::Ids).into_iter().map(|id| (id, KeyKind::Id));
    let others = (bundle.entries.iter())
        .filter(|entry| !keys.contains(&entry.key) && Role::Ids.among([&*entry.key]).is_empty())
        .filter_map(|entry| Some((entry, shared.kind_of(&entry.key)?)));
    // An entry called `image` may hold pixels, and one of another length is not about these rows.
    let key_of = |(entry, kind): (&Keyed, _)| {
        let values = entry.texts().filter(|values| values.len() == source.rows())?;
        let is_filled = !values.iter().any(str::is_empty);
        is_filled.then(|| Key::new(&entry.key, kind, values))
    };
    source.keys = ids.chain(others).filter_map(key_of).collect();
    if role == Role::Labels && bundle.is_feature_file && keys == ["labels"] {
        let names = select(bundle, "class_names").and_then(|names| names[0].texts());
        source.class_names = names.map(|names| names.to_vec());
        source.task = bundle.task;
    }
    source.unordered = bundle.unordered && source.ids().is_some();
    source.metadata = bundle.metadata.clone();
    Ok(source)
}
