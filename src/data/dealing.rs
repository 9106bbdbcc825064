//! Divides rows into parts, such as splits or folds, without dividing a group.

use super::{Dataset, Split};
use anyhow::{Result, ensure};
use std::collections::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

impl Dataset<'_> {
    /// The data `count` times over, each time with another fold as its test rows and with 15% of the
    /// rest as its validation rows. Any split of its own is set aside.
    pub fn folds(&self, count: usize, seed: u64) -> Result<Vec<Self>> {
        let rows: Vec<_> = (0..self.rows()).collect();
        let folds = self.deal(&rows, &vec![1.0 / count as f64; count], seed);
        let labelled: HashSet<_> =
            self.labelled(&rows).iter().map(|&row| self.group(row)).collect();
        let things = if self.has_groups() { "groups" } else { "rows" };
        let path = self.path().display();
        ensure!(
            labelled.len() >= count,
            "{path} has {} {things} with labels, too few for {count} folds",
            labelled.len()
        );
        let with_test_fold = |fold: usize| {
            let tests = |row: usize| folds[row] == fold && labelled.contains(&self.group(row));
            let rest: Vec<_> = rows.iter().copied().filter(|&row| !tests(row)).collect();
            let mut assigned = vec![Split::Test; self.rows()];
            for (&row, part) in rest.iter().zip(self.deal(&rest, &[0.85, 0.15], seed)) {
                assigned[row] = Split::ALL[part];
            }
            self.with_split(&assigned)
        };
        Ok((0..count).map(with_test_fold).collect())
    }

    /// For each of `rows`, its part. The parts get about `shares` of each class's labelled rows.
    /// A group without any label can be scored nowhere, so it goes to the first part.
    pub fn deal(&self, rows: &[usize], shares: &[f64], seed: u64) -> Vec<usize> {
        self.deal_by(&self.strata(), rows, shares, seed)
    }

    /// The same, from nothing but what `rows` themselves hold.
    pub fn deal_among(&self, rows: &[usize], shares: &[f64], seed: u64) -> Vec<usize> {
        self.deal_by(&self.strata_among(rows), rows, shares, seed)
    }

    fn deal_by(&self, strata: &[usize], rows: &[usize], shares: &[f64], seed: u64) -> Vec<usize> {
        let mut totals = vec![0usize; strata.iter().max().map_or(0, |last| last + 1)];
        let mut groups: HashMap<u64, Vec<usize>> = HashMap::new();
        for &row in rows.iter().filter(|&&row| self.has_label(row)) {
            totals[strata[row]] += 1;
            groups.entry(self.group(row)).or_default().push(strata[row]);
        }
        // The rarest classes are the hardest to spread evenly, so their groups are dealt first.
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_cached_key(|(group, classes)| {
            let rarest = classes.iter().map(|&class| (totals[class], class)).min();
            (rarest, xxh3_64_with_seed(&group.to_le_bytes(), seed))
        });

        // How many rows each part is owed, of each class and in all.
        let mut owed_of_class = vec![vec![0.0; shares.len()]; totals.len()];
        let mut owed = vec![0.0; shares.len()];
        let mut part_of = HashMap::new();
        for (group, classes) in groups {
            for (part, share) in shares.iter().enumerate() {
                classes.iter().for_each(|&class| owed_of_class[class][part] += share);
                owed[part] += share * classes.len() as f64;
            }
            // What is owed in all counts too, or many small classes would each favour one part.
            let claim = |part: usize| {
                let by_class: f64 = classes.iter().map(|&class| owed_of_class[class][part]).sum();
                by_class / classes.len() as f64 + 0.25 * owed[part]
            };
            let chosen = (0..shares.len()).rev().max_by(|&a, &b| claim(a).total_cmp(&claim(b)));
            let part = chosen.expect("there is a part");
            classes.iter().for_each(|&class| owed_of_class[class][part] -= 1.0);
            owed[part] -= classes.len() as f64;
            part_of.insert(group, part);
        }
        rows.iter().map(|&row| part_of.get(&self.group(row)).copied().unwrap_or(0)).collect()
    }
}
