//! Turns the name of each row's patient, slide or review into a number.

use super::cells::{fold, is_blank};
use super::texts::Texts;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A whole number stays as it is, and any other name is hashed. Counting the names as they come
/// would give a group another number in another file, or after a shuffle.
pub fn numbers(names: &Texts, notes: &mut Vec<String>) -> Vec<i64> {
    let hash = |bytes: &[u8], seed| (xxh3_64_with_seed(bytes, seed) >> 1) as i64;
    let blanks = names.iter().filter(|name| is_blank(name)).count();
    if blanks > 0 {
        notes.push(format!("{blanks} rows have no group, so each is a group of its own"));
    }
    let number = |(name, row): (&str, u64)| {
        let name = fold(name);
        // pandas writes 101.0 for 101 in a column that has a blank.
        match name.strip_suffix(".0").unwrap_or(&name).parse() {
            Ok(number) => number,
            Err(_) if is_blank(&name) => hash(&row.to_le_bytes(), 1),
            Err(_) => hash(name.as_bytes(), 0),
        }
    };
    names.iter().zip(0..).map(number).collect()
}
