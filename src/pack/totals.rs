//! Refuses a spreadsheet's row of totals, which would train as one more case.

use super::cells::{is_blank, is_file_name};
use super::features::Words;
use super::join::Rows;
use super::joined::Joined;
use super::role::words_of;
use anyhow::{Result, ensure};

const WORDS: [&str; 8] = ["total", "totals", "subtotal", "sum", "mean", "average", "avg", "median"];
/// A spreadsheet shows its figures rounded, and saves them so.
const TOLERANCE: f64 = 0.005;

/// One column, over some rows.
#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    largest: f64,
    /// How many of the values are not 0.
    terms: usize,
}

/// A word is not enough, since a class can be called "average". The row must hold the sums of the
/// others, or else be the last and have no label but that word, which no other row has.
pub fn refuse(
    features: &Joined,
    words: &Words,
    labels: Option<&Joined>,
    rows: &Rows,
) -> Result<()> {
    let label = |row| labels?.get(row).map(|(source, row)| source.values.text(row));
    let is_word = |text: &str| {
        let words = words_of(text);
        words.len() <= 2 && !is_file_name(text) && words.iter().any(|word| WORDS.contains(&&**word))
    };
    let is_named = |row: usize| rows.ids.as_ref().is_some_and(|ids| is_word(&ids[row]));
    let is_odd = |row| match label(row).filter(|text| !is_blank(text)) {
        Some(text) if is_word(&text) => {
            let alike = (0..rows.count()).filter(|&other| label(other).as_ref() == Some(&text));
            alike.count() <= features.sources.len()
        }
        Some(_) => false,
        None => is_named(row),
    };
    let mut start = 0;
    for source in &features.sources {
        let (array, first) = (source.array()?, start);
        start += array.rows();
        // Arrays come from programs, which add no such row.
        if source.column_names.is_empty() {
            continue;
        }
        let refusal = |row| {
            format!(
                "{} sums up the other rows, as a total or a mean does: delete it",
                source.place(row)
            )
        };
        let numbers = |row| {
            let mut values = array.row(row);
            let of_words = values.iter_mut().zip(words).filter(|(_, words)| words.is_some());
            of_words.for_each(|(value, _)| *value = f32::NAN);
            values
        };
        let (top, last) = (numbers(0), array.rows() - 1);
        let (mut above, mut below_top) =
            (vec![Sum::default(); top.len()], vec![Sum::default(); top.len()]);
        for row in 0..=last {
            let values = numbers(row);
            let is_marked =
                || is_named(first + row) || label(first + row).is_some_and(|text| is_word(&text));
            ensure!(!(are_sums(&values, &above) && (row == last || is_marked())), refusal(row));
            add(&mut above, &values);
            add(&mut below_top, if row > 0 { &values } else { &[] });
        }
        ensure!(!are_sums(&top, &below_top), refusal(0));
        ensure!(!is_odd(first + last), refusal(last));
    }
    Ok(())
}

fn add(sums: &mut [Sum], values: &[f32]) {
    for (sum, &value) in sums.iter_mut().zip(values).filter(|(_, value)| value.abs() > 0.0) {
        sum.total += f64::from(value);
        (sum.largest, sum.terms) = (sum.largest.max(value.abs().into()), sum.terms + 1);
    }
}

/// Small whole numbers add up by chance, so some column must make that unlikely.
fn are_sums(values: &[f32], sums: &[Sum]) -> bool {
    let known =
        || values.iter().map(|&value| f64::from(value)).zip(sums).filter(|pair| !pair.0.is_nan());
    let is_telling = |(value, sum): (f64, &Sum)| {
        sum.terms > 3
            && (value.abs() > 2.0 * sum.largest || (value.fract() != 0.0 && values.len() > 1))
    };
    known().all(|(value, sum)| (value - sum.total).abs() <= TOLERANCE * sum.total.abs())
        && known().any(is_telling)
}
