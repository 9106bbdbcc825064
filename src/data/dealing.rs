//! Divides rows into parts, such as splits or folds, without dividing a group.

use super::Dataset;
use std::collections::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

impl Dataset<'_> {
    /// For each of `rows`, its part. The parts get about `shares` of each class's labelled rows.
    /// A group without any label can be scored nowhere, so it goes to the first part.
    pub fn deal(&self, rows: &[usize], shares: &[f64], seed: u64) -> Vec<usize> {
        let strata = self.strata();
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
