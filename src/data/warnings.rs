//! What is valid in a feature file, yet likely to ruin results in silence.

use super::{Dataset, Split, Splits, far_code};
use crate::writing::text::shortened;
use std::collections::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

/// A concept is rare if under this share of its known training rows is on, or is off.
const RARE_SHARE: f64 = 0.01;

pub fn warnings(file: &Dataset, splits: &Splits) -> Vec<String> {
    let mut found = file.set_aside.clone();
    if splits.train.is_empty() {
        found.push("`split` has no training rows (value 0), so the file cannot train".into());
    } else {
        found.extend(labels(file, &splits.train));
        found.extend(scores(file, &splits.train));
        found.extend(constant_features(file, &splits.train).filter(|_| splits.train.len() > 1));
        found.extend(concepts(file, &splits.train));
    }
    let lists = [
        ("class_names", file.class_names()),
        ("concept_names", file.concept_names()),
        ("feature_names", file.feature_names()),
        ("ids", file.ids()),
    ];
    found.extend(lists.into_iter().filter_map(|(key, list)| duplicate_names(key, list?)));
    found.extend(file.class_names().and_then(mistyped_classes));
    found.extend(summary_rows(file));
    found.extend(divided_groups(file, splits));
    found.extend(duplicate_rows(file, splits));
    found
}

/// "2 classes have …: a, b", with a long list cut short. `None` if there is nothing to list.
pub fn listed(one: &str, many: &str, problem: &str, items: Vec<String>) -> Option<String> {
    const SHOWN: usize = 5;
    let count = items.len();
    let subject = if count == 1 { one } else { many };
    let rest = if count > SHOWN { format!(" and {} more", count - SHOWN) } else { String::new() };
    let shown =
        Vec::from_iter(items.iter().take(SHOWN).map(|item| shortened(item, 120))).join(", ");
    (count > 0).then(|| format!("{count} {subject} {problem}: {shown}{rest}"))
}

fn name(names: Option<&[String]>, index: usize) -> String {
    names.map_or_else(|| index.to_string(), |names| names[index].clone())
}

fn labels(file: &Dataset, train: &[usize]) -> Vec<String> {
    let Some(task) = file.task().filter(|task| task.has_classes()) else { return Vec::new() };
    let mut found = Vec::new();
    let everywhere = file.class_counts(0..file.rows());
    let from_one = !file.has_label_matrix()
        && file.class_names().is_none()
        && matches!(everywhere[..], [0, second, ..] if second > 0);
    if from_one {
        found.push(
            "`labels` run from 1, not from 0, so class 0 has no rows: subtract 1, \
             or pack with --first-label 1, or with --task ordinal if they are grades"
                .into(),
        );
    }
    let labelled = train.iter().filter(|&&row| file.has_label(row)).count();
    if labelled == 0 {
        found.push("no training row has a label, so the file cannot train".into());
        return found;
    }
    let in_training = file.class_counts(train.iter().copied());
    let classes_with = |rows: usize| {
        let classes = (usize::from(from_one)..task.classes).filter(|&c| in_training[c] == rows);
        classes.map(|class| name(file.class_names(), class)).collect()
    };
    found.extend(listed("class has", "classes have", "no training rows", classes_with(0)));
    found.extend(listed(
        "class is",
        "classes are",
        "on every training row",
        classes_with(labelled),
    ));
    if file.has_label_matrix() && task.classes > 1 && is_one_hot(file, task.classes) {
        found.push(
            "every row of `labels` has exactly one 1, yet a matrix means multi-label: \
             for one class in each row, store class numbers, or pack with --task single"
                .into(),
        );
    }
    found
}

fn scores(file: &Dataset, train: &[usize]) -> Option<String> {
    let sorted = file.sorted_scores(train);
    if sorted.first()? == sorted.last()? {
        return Some(format!("every training row has the score {}", sorted[0]));
    }
    let rounded = Vec::from_iter(sorted.iter().map(|&score| score as f32));
    let far = far_code(&rounded)?;
    Some(format!(
        "the score {far} is far from all others; if it means unknown, pack with --missing {far}"
    ))
}

fn is_one_hot(file: &Dataset, outputs: usize) -> bool {
    let mut targets = vec![0.0; outputs];
    (0..file.rows()).filter(|&row| file.has_label(row)).all(|row| {
        file.targets_into(row, &mut targets);
        targets.iter().sum::<f32>() == 1.0
    })
}

fn constant_features(file: &Dataset, train: &[usize]) -> Option<String> {
    let is_constant = |&column: &usize| {
        let bits = |row: usize| file.stored_cell(row, column).to_bits();
        train.iter().all(|&row| bits(row) == bits(train[0]))
    };
    let columns =
        (0..file.columns()).filter(is_constant).map(|column| file.heading(column)).collect();
    listed("feature is", "features are", "constant over the training rows", columns)
}

/// One concept's known values.
#[derive(Clone, Default)]
struct Tally {
    known: usize,
    sum: f64,
    last: f32,
    varies: bool,
}

impl Tally {
    fn add(&mut self, value: f32) {
        self.varies |= self.known > 0 && value != self.last;
        self.last = value;
        self.known += 1;
        self.sum += f64::from(value);
    }

    fn is_rare(&self) -> bool {
        let mean = self.sum / self.known as f64;
        self.varies && mean.min(1.0 - mean) < RARE_SHARE
    }
}

fn concepts(file: &Dataset, train: &[usize]) -> Vec<String> {
    let mut tallies = vec![Tally::default(); file.named()];
    let mut values = vec![0.0; file.named()];
    for &row in train {
        file.concepts_into(row, &mut values);
        for (tally, &value) in tallies.iter_mut().zip(&values).filter(|pair| !pair.1.is_nan()) {
            tally.add(value);
        }
    }
    let report = |problem: &str, applies: fn(&Tally) -> bool| {
        let concepts = (0..tallies.len()).filter(|&concept| applies(&tallies[concept]));
        let names = concepts.map(|concept| name(file.concept_names(), concept)).collect();
        listed("concept is", "concepts are", problem, names)
    };
    let found = [
        report("unknown on every training row", |tally| tally.known == 0),
        report("constant over the training rows", |tally| tally.known > 0 && !tally.varies),
        report("rare (on, or off, in under 1% of the training rows)", Tally::is_rare),
    ];
    found.into_iter().flatten().collect()
}

fn duplicate_names(key: &str, names: &[String]) -> Option<String> {
    // Sorted hashes find the repeats among millions of ids in a fraction of a set's memory.
    let mut hashes: Vec<_> = names.iter().map(|name| xxh3_64(name.as_bytes())).collect();
    hashes.sort_unstable();
    let mut unreported: HashSet<_> =
        hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    let repeated = names.iter().filter(|name| unreported.remove(&xxh3_64(name.as_bytes())));
    listed(
        "name is a duplicate",
        "names are duplicates",
        &format!("in `{key}`"),
        repeated.cloned().collect(),
    )
}

/// Drops what a sentence or a list leaves after a word. Other marks tell names apart, as in `B+` and `B-`.
fn without_last_marks(name: &str) -> &str {
    name.trim_end_matches([' ', '.', ',', ';', ':'])
}

fn mistyped_classes(names: &[String]) -> Option<String> {
    let mut first_spellings = HashMap::new();
    let pairs = names.iter().filter_map(|name| {
        let first = *first_spellings.entry(without_last_marks(name).to_lowercase()).or_insert(name);
        (first.to_lowercase() != name.to_lowercase()).then(|| format!("{first:?} and {name:?}"))
    });
    let problem = "only in punctuation, and may be one class that was mistyped";
    listed("pair of classes differs", "pairs of classes differ", problem, pairs.collect())
}

/// A spreadsheet often ends in a row of totals, which reads as a case without a label.
fn summary_rows(file: &Dataset) -> Option<String> {
    const HEADINGS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
    let ids = file.ids()?;
    let is_summary = |&row: &usize| {
        let id = without_last_marks(&ids[row]);
        HEADINGS.iter().any(|heading| id.eq_ignore_ascii_case(heading)) && !file.has_label(row)
    };
    let rows = (0..file.rows()).filter(is_summary).map(|row| file.row_name(row));
    let problem = "like a table's totals, which should be deleted before packing";
    listed("row looks", "rows look", problem, rows.collect())
}

/// Each row that has the key of a row in an earlier split: the row and its split, and then the
/// first row with that key and its split. `per_key` is how many to give for one key.
fn across_splits(
    splits: &Splits,
    key: impl Fn(usize) -> u64,
    per_key: usize,
) -> Vec<(u32, Split, u32, Split)> {
    let mut keyed = Vec::new();
    for split in Split::ALL {
        keyed.extend(splits.rows(split).iter().map(|&row| (key(row), split, row as u32)));
    }
    keyed.sort_unstable_by_key(|&(key, split, row)| (key, split as u8, row));
    let mut pairs = Vec::new();
    for same in keyed.chunk_by(|a, b| a.0 == b.0) {
        let (_, first_split, first_row) = same[0];
        let elsewhere = same.iter().filter(|other| other.1 != first_split).take(per_key);
        pairs.extend(elsewhere.map(|&(_, split, row)| (row, split, first_row, first_split)));
    }
    pairs.sort_unstable_by_key(|pair| pair.0);
    pairs
}

fn divided_groups(file: &Dataset, splits: &Splits) -> Option<String> {
    let pairs = file.has_groups().then(|| across_splits(splits, |row| file.group(row), 1))?;
    let pairs = pairs.iter().map(|(row, split, first_row, first_split)| {
        format!("row {row} ({split}) with row {first_row} ({first_split})")
    });
    listed(
        "group has",
        "groups have",
        "rows in more than one split, which flatters scores",
        pairs.collect(),
    )
}

fn duplicate_rows(file: &Dataset, splits: &Splits) -> Option<String> {
    let pairs = across_splits(splits, |row| xxh3_64(file.parts.features.row(row)), usize::MAX);
    let pairs = pairs.iter().map(|(row, split, first_row, first_split)| {
        format!("row {row} ({split}) = row {first_row} ({first_split})")
    });
    let problem = "the features of a row in another split, which flatters scores";
    listed("row duplicates", "rows duplicate", problem, pairs.collect())
}
