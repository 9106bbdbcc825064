//! What a person can correct by name: one concept, or a group such as `food` of `food::positive`.

use super::lookup::{find, only_exact};
use crate::error::usage;
use crate::pack::{fold, quantity};
use anyhow::Result;

/// The group that a concept belongs to, and the value that it stands for there.
pub(super) fn group_of(concept: &str) -> Option<(&str, &str)> {
    concept.split_once("::")
}

pub(super) enum Correctable {
    Concept(usize),
    Group { members: Vec<usize>, values: Vec<String> },
}

impl Correctable {
    /// A concept's own name comes before a group's.
    pub fn find(typed: &str, concepts: &[String]) -> Result<Self> {
        if let Some(concept) = only_exact(typed, concepts) {
            return Ok(Self::Concept(concept));
        }
        let wanted = fold(typed);
        let member = |(concept, name): (usize, &String)| {
            let (_, value) = group_of(name).filter(|(group, _)| fold(group) == wanted)?;
            Some((concept, value.to_owned()))
        };
        let (members, values): (Vec<_>, _) = concepts.iter().enumerate().filter_map(member).unzip();
        if members.is_empty() || concepts.iter().any(|name| fold(name) == wanted) {
            return find("concept", typed, concepts).map(Self::Concept);
        }
        Ok(Self::Group { members, values })
    }

    /// Each concept that `typed` sets, with its value. Empty if `typed` is blank, or a word for unknown.
    pub fn settings(&self, typed: &str) -> Result<Vec<(usize, f32)>> {
        let (word, number) = (fold(typed), quantity(typed.trim()));
        let is_unknown = number.is_some_and(f64::is_nan);
        match self {
            Self::Concept(_) if is_unknown => Ok(vec![]),
            Self::Concept(concept) => {
                let switch = ["off", "on"].iter().position(|&state| state == word);
                match number.map(|x| x as f32).or(switch.map(|state| state as f32)) {
                    Some(value) if value.is_finite() => Ok(vec![(*concept, value)]),
                    _ => usage!("{typed:?} must be a number, such as 0 for off or 1 for on"),
                }
            }
            Self::Group { members, values } => {
                // A spreadsheet or pandas may have turned the value 2 into 2.0.
                let same_number = |value: &String| number.is_some() && quantity(value) == number;
                let chosen = match find("value of the group", typed, values) {
                    Ok(chosen) => chosen,
                    // "None" could as well mean that every member is off, so it is not guessed at.
                    Err(_) if is_unknown && word != "none" => return Ok(vec![]),
                    Err(error) => values.iter().position(same_number).ok_or(error)?,
                };
                Ok(members.iter().map(|&d| (d, f32::from(d == members[chosen]))).collect())
            }
        }
    }
}
