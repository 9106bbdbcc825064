//! Reads one column of labels as scores, or as grades.

use super::cells::{NumberReader, is_fraction, number, quantity, whole_number};
use super::classes::{FoundClasses, LabelColumn};
use super::column_kinds::FEW_NUMERALS;
use super::messages::{list, quoted};
use super::names::Names;
use crate::data::{MAX_GRADES, are_strays, far_code, in_order, numbers_in};
use crate::error::usage;
use crate::task::TaskName;
use anyhow::{Context, Result, ensure};

impl LabelColumn<'_> {
    /// Whether it is mostly numbers or has many, with more fractions than could be slips.
    pub fn has_scores(&self) -> bool {
        let rows = |is_it: fn(&str) -> bool| -> usize {
            self.labels.iter().filter(|label| is_it(&label.text)).map(|label| label.rows).sum()
        };
        let (fractions, numbers) = (rows(is_fraction), rows(|text| number(text).is_some()));
        let distinct = self.labels.iter().filter(|label| is_fraction(&label.text)).count();
        let is_measured = 2 * numbers > rows(|_| true) || distinct > FEW_NUMERALS;
        fractions > 0 && !are_strays(fractions, numbers) && is_measured
    }

    /// What each written label is worth, or NaN if it is unknown.
    fn values(&self, notes: &mut Vec<String>) -> Result<Vec<f64>> {
        let (mut reader, mut values) = (NumberReader::default(), Vec::new());
        for label in &self.labels {
            let (source, row) = self.joined.get(label.first_row).expect("the label is there");
            let value = reader.read(&label.text, source.line(row));
            values.push(value.filter(|&value| !(value as f32).is_infinite()).with_context(|| {
                let (place, text) = (source.place(row), quoted(&label.text));
                format!("{place}: the label {text} is not a finite number; say --missing WORD if it means unknown")
            })?);
        }
        self.joined.sources[0].check_marks(reader)?;
        let all = self.of_rows.iter().flatten().map(|&place| values[place as usize] as f32);
        let mut sorted: Vec<_> = all.filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f32::total_cmp);
        notes.extend(far_code(&sorted).map(|code| {
            format!(
                "the label {code} is far from all others; if it means unknown, say --missing {code}"
            )
        }));
        Ok(values)
    }

    /// NaN where the score is unknown.
    pub fn scores(self, notes: &mut Vec<String>) -> Result<Vec<f64>> {
        let first = &self.joined.sources[0];
        let values = match first.class_names.as_ref().filter(|_| first.task != TaskName::Regression)
        {
            None => self.values(notes)?,
            Some(names) => {
                let Some(numbers) = numbers_in(names) else {
                    usage!("the classes of {} are words, so they are no score", self.joined.name())
                };
                let value = |text: &str| match whole_number(text)? {
                    -1 => Some(f64::NAN),
                    class => numbers.get(class as usize).copied(),
                };
                self.map(value, "is the place of no class")?
            }
        };
        let score = |place: &Option<u32>| place.map_or(f64::NAN, |place| values[place as usize]);
        Ok(self.of_rows.iter().map(score).collect())
    }

    /// For grades that no list names. Each must have a number, as `3` and `2 stars` do.
    pub fn grades(self, notes: &mut Vec<String>) -> Result<FoundClasses> {
        let name = self.joined.name();
        let is_numeral =
            |text: &str| number(text).is_some() || quantity(text).is_some_and(f64::is_nan);
        let found = match self.labels.iter().all(|label| is_numeral(&label.text)) {
            true => self.numbered_grades(notes)?,
            false => self.worded_grades(notes)?,
        };
        let count = found.names.as_ref().map_or(0, Vec::len);
        ensure!(
            count <= MAX_GRADES,
            "{name} has {count} distinct labels, and the limit for grades is {MAX_GRADES}: try --task regression"
        );
        Ok(found)
    }

    fn numbered_grades(self, notes: &mut Vec<String>) -> Result<FoundClasses> {
        let mut values = self.values(notes)?;
        // Beside -2, or in -1, 0, 1, it is a step of the scale like any other.
        let is_signed = values.iter().any(|&value| value < 0.0 && value != -1.0)
            || (values.contains(&0.0) && !values.iter().any(|&value| value > 1.0));
        if values.contains(&-1.0) && !(is_signed && self.request.minus_one.is_none()) {
            let whole = Vec::from_iter(values.iter().map(|&value| value.ceil() as i64));
            let meant = self.minus_one(&whole, None, notes)?.map_or(f64::NAN, |x| x as f64);
            values.iter_mut().filter(|value| **value == -1.0).for_each(|value| *value = meant);
        }
        let grades = in_order(values.iter().copied());
        let place = |x: &f64| (!x.is_nan()).then(|| grades.partition_point(|grade| grade < x));
        let names = grades.iter().map(|grade| (grade + 0.0).to_string()).collect();
        Ok(self.found(&values.iter().map(place).collect(), Some(names), 0))
    }

    fn worded_grades(self, notes: &mut Vec<String>) -> Result<FoundClasses> {
        self.refuse_stray_words()?;
        let names = self.distinct_names(&mut Vec::new())?;
        let Some(numbers) = numbers_in(&names) else {
            usage!(
                "the grades of {} are words ({}), which have no order: list them from the lowest, \
                 one on each line of a file, and give it as --class-names",
                self.joined.name(),
                list(&names)
            )
        };
        let mut named: Vec<_> = numbers.into_iter().zip(names).collect();
        named.sort_by(|a, b| a.0.total_cmp(&b.0));
        let names = named.into_iter().map(|pair| pair.1).collect();
        self.by_name(&Names::new(String::new(), names), notes)
    }
}
