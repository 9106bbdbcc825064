//! What a person can correct by name: one concept, or a group such as `food` of `food::positive`.

use crate::data::lookup::{find, only_exact};
use crate::data::text::{fold, number, quantity};
use crate::error::usage;
use crate::model::{Model, group_of};
use crate::pack::items;
use anyhow::Result;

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

    pub fn members(&self) -> &[usize] {
        match self {
            Self::Concept(concept) => std::slice::from_ref(concept),
            Self::Group { members, .. } => members,
        }
    }

    /// Each concept that `typed` sets, with its value as the model has it. Empty if `typed` is
    /// blank, or a word for unknown.
    pub fn settings(&self, typed: &str, model: &Model) -> Result<Vec<(usize, f32)>> {
        let (word, number) = (fold(typed), quantity(typed.trim()));
        let is_unknown = number.is_some_and(f64::is_nan);
        let (members, values) = match self {
            Self::Concept(_) if is_unknown => return Ok(vec![]),
            &Self::Concept(concept) => return of_concept(concept, typed, model),
            Self::Group { members, values } => (members, values),
        };
        let place = |typed: &str| {
            // A spreadsheet or pandas may have turned the value 2 into 2.0.
            let number = quantity(typed.trim()).filter(|number| !number.is_nan());
            let same_number = |value: &String| number.is_some() && quantity(value) == number;
            find("value of the group", typed, values)
                .or_else(|error| values.iter().position(same_number).ok_or(error))
        };
        let takes_many = !model.spec.groups.contains(members);
        let chosen = match place(typed) {
            Ok(chosen) => vec![chosen],
            // Where a row has exactly one value, "none" could as well mean unknown, and is refused.
            Err(_) if word == "none" && takes_many => vec![],
            Err(_) if is_unknown && word != "none" => return Ok(vec![]),
            Err(_) if takes_many => {
                items(typed).iter().map(|item| place(item)).collect::<Result<_>>()?
            }
            Err(error) => return Err(error),
        };
        Ok((0..)
            .zip(members)
            .map(|(place, &concept)| (concept, chosen.contains(&place).into()))
            .collect())
    }
}

/// Refuses a row's settings, with NaN for none, that turn on two values of a categorical group.
pub(super) fn check_exclusion(values: &[f32], model: &Model) -> Result<()> {
    for group in &model.spec.groups {
        let on = group.iter().filter(|&&concept| values[concept] == 1.0);
        if let [first, second, ..] = &Vec::from_iter(on.map(|&on| model.concept_name(on)))[..] {
            usage!("{first:?} and {second:?} exclude each other, so they cannot both be on");
        }
    }
    Ok(())
}

fn of_concept(concept: usize, typed: &str, model: &Model) -> Result<Vec<(usize, f32)>> {
    let scale = model.spec.scale_of(concept);
    let switch = ["off", "on"].iter().position(|&state| state == fold(typed));
    // On a scale from 1 to 5, a yes that was read as 1 would mean "none".
    let value = match scale.is_graded() {
        true => number(typed.trim()),
        false => quantity(typed.trim()).or(switch.map(|state| state as f64)),
    };
    match value.map(|x| x as f32).filter(|x| x.is_finite()) {
        Some(value) if concept >= model.spec.named() => Ok(vec![(concept, value)]),
        Some(value) if scale.is_unknown(value) => Ok(vec![]),
        Some(value) if scale.holds(value) => Ok(vec![(concept, scale.inward(value))]),
        Some(_) => {
            usage!("{:?} cannot be set to {typed}: it runs {scale}", model.concept_name(concept))
        }
        None if scale.is_graded() => usage!("{typed:?} must be a number {scale}"),
        None => usage!("{typed:?} must be a number, such as 0 for off or 1 for on"),
    }
}
