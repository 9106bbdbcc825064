//! What a person asks to have explained.

use super::groups::{Correctable, check_exclusion};
use crate::error::usage;
use crate::inference::Corrections;
use crate::model::Model;
use anyhow::Result;

/// Splits `NAME=VALUE` as it was typed.
pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    // A group's value may be such as `>=50`, so a sign that follows another does not split.
    let splits = |&(at, _): &(usize, &str)| !text[..at].ends_with(['<', '>']);
    let (at, _) = (text.rmatch_indices('=').find(splits).or(text.rmatch_indices('=').next()))
        .ok_or("expected NAME=VALUE, such as red=1 or food=positive")?;
    Ok((text[..at].into(), text[at + 1..].into()))
}

/// What to explain. Start from the default, and set what you want to ask.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Question {
    pub row: usize,
    /// The class to explain, if not the predicted one.
    pub class: Option<String>,
    /// The class whose logit to compare that one's with.
    pub versus: Option<String>,
    /// Each is a concept and a number, or a group and one of its values.
    pub corrections: Vec<(String, String)>,
    /// The same, of a row that would itself be different.
    pub what_if: Vec<(String, String)>,
}

/// The values that `pairs` set, which are the same for every row. `None` if there are none.
pub(super) fn typed_values(
    model: &Model,
    pairs: &[(String, String)],
) -> Result<Option<Corrections<'static>>> {
    let (units, mut values) = (model.unit_names(), vec![f32::NAN; model.spec.concepts()]);
    for (name, typed) in pairs {
        let set = Correctable::find(name, &units)?.settings(typed, model)?;
        if set.is_empty() {
            usage!("{typed:?} must be a number, or one of a group's values, to set {name:?}");
        }
        for (concept, value) in set {
            let earlier = std::mem::replace(&mut values[concept], value);
            if !earlier.is_nan() && earlier != value {
                usage!("{:?} is given two values", units[concept]);
            }
        }
    }
    check_exclusion(&values, model)?;
    Ok((!pairs.is_empty()).then_some(Corrections::Same(values)))
}
