//! What a typed word or number means, wherever it is typed.

use unicode_normalization::UnicodeNormalization;

/// Makes texts that look the same be the same: one form of each accent, one plain space between
/// words, and none of the invisible marks that pasting leaves behind.
pub fn tidy(text: &str) -> String {
    const INVISIBLE: [char; 6] =
        ['\u{ad}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}'];
    let visible: String = text.chars().filter(|letter| !INVISIBLE.contains(letter)).nfc().collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The form in which names are compared: tidy, and in lower case.
pub fn fold(text: &str) -> String {
    tidy(text).to_lowercase()
}

pub fn is_any(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Blank, or what programs write for it.
pub fn is_blank(cell: &str) -> bool {
    is_any(cell, &["", "nan", "na", "n/a", "#n/a", "<na>", "null"])
}

/// Blank, or what people write for it where a number belongs.
fn is_unknown(cell: &str) -> bool {
    is_blank(cell) || is_any(cell, &["?", "-", "none", "unknown"])
}

/// A number with a decimal point or a decimal comma.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| with_plain_marks(cell).parse()).ok()
}

/// A numeral with a decimal point, and a hyphen for its minus sign.
pub fn with_plain_marks(numeral: &str) -> String {
    numeral.replace(',', ".").replace('\u{2212}', "-")
}

/// Whatever can stand in a column of numbers. Unknown is NaN.
pub fn quantity(cell: &str) -> Option<f64> {
    number(cell).or_else(|| match cell.strip_suffix('%') {
        Some(percent) => Some(number(percent.trim_end())? / 100.0),
        None if is_any(cell, &["true", "yes"]) => Some(1.0),
        None if is_any(cell, &["false", "no"]) => Some(0.0),
        None => is_unknown(cell).then_some(f64::NAN),
    })
}
