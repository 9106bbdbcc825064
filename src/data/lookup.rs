//! Finds the concept, the class or the row that a person typed.

use crate::error::usage;
use crate::writing::text::distinct;
use anyhow::Result;

/// The place of `typed` in `names`, in any letter case. Repeats go by `name#2`, `name#3` and so on.
pub fn find(what: &str, typed: &str, names: &[String]) -> Result<usize> {
    let folded = |name: &str| name.trim().to_lowercase();
    let wanted = folded(typed);
    let places = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&place| matches(&names[place])).collect()
    };
    let mut found = places(&|name| name == typed);
    if found.is_empty() {
        found = places(&|name| folded(name) == wanted);
    }
    let numbered = |place: usize, among: &[usize]| {
        let repeat = among.iter().filter(|&&other| other <= place && names[other] == names[place]);
        format!("{}#{}", names[place], repeat.count())
    };
    match found[..] {
        [place] => return Ok(place),
        [first, second, ..] => usage!(
            "more than one {what} is called {typed:?}: write {:?} or {:?}",
            numbered(first, &found),
            numbered(second, &found)
        ),
        [] => {}
    }
    if let Some((name, number)) = typed.rsplit_once('#')
        && let Some(index) = number.parse::<usize>().ok().and_then(|n| n.checked_sub(1))
        && let Some(&place) = places(&|other| other == name).get(index)
    {
        return Ok(place);
    }
    let likeness = |name: &String| {
        let name = folded(name);
        strsim::normalized_damerau_levenshtein(&name, &wanted) + f64::from(name.contains(&wanted))
    };
    let scored = distinct(names.iter().cloned()).into_iter().map(|name| (likeness(&name), name));
    match scored.rev().max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => usage!("no {what} is called {typed:?}; did you mean {nearest:?}?"),
        None => usage!("no {what} is called {typed:?}"),
    }
}

/// The place of `typed` in `names`, if it is there once, letter for letter.
pub fn only_exact(typed: &str, names: &[String]) -> Option<usize> {
    let first = names.iter().position(|name| name == typed)?;
    names[first + 1..].iter().all(|name| name != typed).then_some(first)
}

/// As [`find`], or else by number from 0.
pub fn find_class(typed: &str, names: &[String]) -> Result<usize> {
    let number = typed.trim().parse().ok().filter(|&class| class < names.len());
    find("class", typed, names).or_else(|error| number.ok_or(error))
}
