//! How the user's files say "unknown" and "absent", in concepts and in labels.

use super::cells::{fold, number};
use super::request::{Meaning, Request};
use super::values::BLANK;

pub struct Conventions {
    /// The words of `--missing`, folded.
    missing_words: Vec<String>,
    /// Those of them that are numbers, such as 999.
    missing_numbers: Vec<f32>,
    blank: Meaning,
    pub minus_one: Option<Meaning>,
}

impl Conventions {
    pub fn of(request: &Request) -> Self {
        let numbers = request.missing.iter().filter_map(|word| number(word.trim()));
        Self {
            missing_words: request.missing.iter().map(|word| fold(word)).collect(),
            missing_numbers: numbers.map(|value| value as f32).collect(),
            blank: request.blank,
            minus_one: request.minus_one,
        }
    }

    /// Whether `--missing` names the cell.
    pub fn is_missing(&self, cell: &str) -> bool {
        !self.missing_words.is_empty()
            && match number(cell) {
                Some(value) => self.missing_numbers.contains(&(value as f32)),
                None => self.missing_words.contains(&fold(cell)),
            }
    }

    /// What a value stands for if it is a mark rather than a quantity: 0 for absent, and NaN for
    /// unknown. -1 counts as a mark only once the user has said what it means.
    pub fn mark(&self, value: f32) -> Option<f32> {
        let meaning = match value {
            _ if value.to_bits() == BLANK.to_bits() => self.blank,
            _ if value.is_nan() || self.missing_numbers.contains(&value) => Meaning::Unknown,
            -1.0 => self.minus_one?,
            _ => return None,
        };
        Some(if meaning == Meaning::Absent { 0.0 } else { f32::NAN })
    }
}

/// Watches for values that are all 1 or -1, among which -1 more likely means "no" than "unknown".
#[derive(Default)]
pub struct Signs {
    has_minus_one: bool,
    has_others: bool,
}

impl Signs {
    pub fn add(&mut self, value: f32) {
        self.has_minus_one |= value == -1.0;
        self.has_others |= value.abs() != 1.0;
    }

    pub fn are_all(&self) -> bool {
        self.has_minus_one && !self.has_others
    }

    pub fn question(name: &str) -> String {
        format!("{name} holds 1 and -1 and never 0: say --minus-one absent or --minus-one unknown")
    }
}
