//! Words for the unsupervised concepts: the columns of a table, or the words of texts, that each
//! clearly goes with.

use super::{Applied, Detail};
use crate::data::Dataset;
use crate::host::vectors::dot;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet, HashSet};

const MOST_ROWS: usize = 4096;
/// A correlation must be this many standard errors from 0, since thousands may be tried.
const STANDARD_ERRORS: f32 = 4.5;
/// The least correlation that is worth a mention, and the most mentions.
const OF_COLUMNS: (f32, usize) = (0.25, 3);
const OF_WORDS: (f32, usize) = (0.1, 5);
/// A word must be in so many of the rows where the concept is high, since chance has long tails below that.
const FEWEST_SIGHTINGS: usize = 10;
/// A word in a larger share of the rows, such as "the", says only how long they are.
const COMMON_WORD: f32 = 0.25;

impl Applied<'_> {
    /// For each unsupervised concept, the strongest first. `None` for rows that are neither a
    /// table's nor texts.
    pub fn describe(self, rows: &[usize]) -> Result<Option<Vec<Vec<String>>>> {
        let (file, spec) = (self.file, &self.model.spec);
        if spec.settings.unsupervised == 0 || !(file.is_table() || file.texts().is_some()) {
            return Ok(None);
        }
        let rows: Vec<_> =
            rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS).max(1)).collect();
        let mut units = vec![Vec::new(); spec.settings.unsupervised];
        self.run(&rows, Detail::Answers, |_, own| {
            units.iter_mut().zip(&own.concepts[spec.named()..]).for_each(|(unit, &x)| unit.push(x));
            Ok(())
        })?;
        let groups: HashSet<_> = rows.iter().map(|&row| file.group(row)).collect();
        let (units, chance) =
            (units.iter().map(|unit| ranks(unit)), STANDARD_ERRORS / (groups.len() as f32).sqrt());
        Ok(Some(match file.texts().filter(|_| !file.is_table()) {
            Some(texts) => {
                let words = rows_by_word(rows.iter().map(|&row| &texts[row]));
                units.map(|unit| by_words(&unit, &words, chance)).collect()
            }
            None => {
                let features = ranked_features(file, &rows);
                units.map(|unit| by_columns(&unit, file, &features, chance)).collect()
            }
        }))
    }
}

/// Each value's rank, centred and scaled so that the dot product of two such lists is their
/// correlation. Ranks keep a few extreme rows from making one.
fn ranks(values: &[f32]) -> Vec<f32> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter()
            .for_each(|&at| ranks[at] = (2 * below + tied.len()) as f32 - values.len() as f32);
        below += tied.len();
    }
    let length = dot(&ranks, &ranks).sqrt().max(1.0);
    ranks.iter().map(|rank| rank / length).collect()
}

fn ranked_features(file: &Dataset, rows: &[usize]) -> Vec<Vec<f32>> {
    let (mut columns, mut features) = (vec![Vec::new(); file.width()], vec![0.0; file.width()]);
    for &row in rows {
        file.features_into(row, &mut features);
        columns.iter_mut().zip(&features).for_each(|(column, &x)| column.push(x));
    }
    columns.into_iter().map(|column| ranks(&column)).collect()
}

fn by_columns(unit: &[f32], file: &Dataset, features: &[Vec<f32>], chance: f32) -> Vec<String> {
    let mut found: Vec<_> = features.iter().map(|feature| dot(feature, unit)).zip(0..).collect();
    found.retain(|(correlation, _)| correlation.abs() >= OF_COLUMNS.0.max(chance));
    // Of a column's two words, the one that is there reads better than the one that is not.
    let strength = |&(correlation, _): &(f32, usize)| correlation.abs() + 0.01 * correlation;
    found.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
    let mut mentioned = HashSet::new();
    // Columns are often blank together, so one blank stands for all, and leaves room for values.
    let subject =
        |feature| (file.indicated(feature) != Some("blank")).then(|| file.column_of(feature));
    found.retain(|&(_, feature)| mentioned.insert(subject(feature)));
    let phrase = |&(correlation, feature): &(f32, usize)| {
        let column = file.heading(file.column_of(feature));
        match (file.indicated(feature), correlation > 0.0) {
            (Some(word), true) => format!("{column} is {word}"),
            (Some("blank"), false) => format!("{column} is recorded"),
            (Some(word), false) => format!("{column} is not {word}"),
            (None, true) => format!("higher {column}"),
            (None, false) => format!("lower {column}"),
        }
    };
    found.iter().take(OF_COLUMNS.1).map(phrase).collect()
}

/// The places of the texts that have each word.
fn rows_by_word<'t>(texts: impl Iterator<Item = &'t String>) -> BTreeMap<String, Vec<usize>> {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for (place, text) in texts.enumerate() {
        let text = text.to_lowercase().replace('’', "'");
        let words = text
            .split(|c: char| !c.is_alphanumeric() && c != '\'')
            .map(|word| word.trim_matches('\''));
        for word in words.filter(|word| word.contains(char::is_alphabetic)).collect::<BTreeSet<_>>()
        {
            rows.entry(word.to_owned()).or_default().push(place);
        }
    }
    rows.retain(|_, places| places.len() >= FEWEST_SIGHTINGS);
    rows
}

fn by_words(unit: &[f32], words: &BTreeMap<String, Vec<usize>>, chance: f32) -> Vec<String> {
    let correlation = |places: &Vec<usize>| {
        let (share, ranks) =
            (places.len() as f32 / unit.len() as f32, places.iter().map(|&at| unit[at]));
        let is_seen = ranks.clone().filter(|&rank| rank > 0.0).count() >= FEWEST_SIGHTINGS;
        (is_seen && share <= COMMON_WORD)
            .then(|| ranks.sum::<f32>() / (places.len() as f32 * (1.0 - share)).sqrt())
    };
    let mut found: Vec<_> =
        words.iter().filter_map(|(word, places)| Some((correlation(places)?, word))).collect();
    found.retain(|&(correlation, _)| correlation >= OF_WORDS.0.max(chance));
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.iter().take(OF_WORDS.1).map(|(_, word)| format!("“{word}”")).collect()
}
