//! Ranks a grid's settings by their validation score. The test rows are never read.

use super::{Grid, Record, Store, Trial};
use crate::data::{Dataset, Split};
use crate::error::Usage;
use crate::hardware::Precision;
use crate::metrics::{Metric, mean};
use crate::settings::{Flags, Settings};
use crate::writing::table::Table;
use anyhow::Result;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

pub struct Sweep<'a> {
    pub trials: Vec<Trial<'a>>,
    /// The combinations that contradict themselves, and why.
    pub skipped: Vec<String>,
    metric: Metric,
}

#[derive(Serialize)]
pub struct Ranking {
    pub out: String,
    /// The key, of the validation scores, that ranks the settings.
    pub metric: &'static str,
    pub trials: usize,
    pub finished: usize,
    pub diverged: usize,
    /// `None` until every trial has finished.
    pub best: Option<Standing>,
    /// Best first.
    pub ranking: Vec<Standing>,
}

/// A setting's means over its seeds. If any of them diverged, it has none.
#[derive(Clone, Serialize)]
pub struct Standing {
    pub flags: String,
    pub seeds: usize,
    pub score: Option<f64>,
    pub true_concepts: Option<f64>,
    pub concept_error: Option<f64>,
    pub diverged: bool,
    pub settings: Settings,
}

impl<'a> Sweep<'a> {
    /// `overrides` are flags that every setting gets, over the grid's.
    pub fn new(
        data: &Dataset<'a>,
        grid: &Grid,
        overrides: &Flags,
        precision: Precision,
    ) -> Result<Self> {
        let (mut trials, mut skipped, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let overridden: Vec<_> =
            overrides.given().iter().map(|flag| format!("--{flag}=")).collect();
        for (arguments, mut varying) in grid.settings() {
            varying.retain(|argument| !overridden.iter().any(|flag| argument.starts_with(flag)));
            let label =
                if varying.is_empty() { "(the only setting)".into() } else { varying.join(" ") };
            let mut flags = overrides.or(&Flags::parse(&arguments)?);
            // The grid is the search, unless it asks for another within each setting.
            flags.search.get_or_insert(false);
            match Trial::new(label.clone(), data, flags, Split::Val, precision) {
                Ok(trial) => trials.extend(seen.insert(trial.key).then_some(trial)),
                Err(error) if error.is::<Usage>() => skipped.push(format!("{label}: {error}")),
                Err(error) => return Err(error),
            }
        }
        if trials.is_empty() {
            return Err(Usage(format!("no setting of the grid can run; {}", skipped[0])).into());
        }
        let metric = trials[0].metric;
        if trials.iter().any(|trial| trial.metric != metric) {
            return Err(Usage(
                "the grid's tasks have different scores, which cannot be ranked".into(),
            )
            .into());
        }
        Ok(Self { trials, skipped, metric })
    }

    /// Merges what every shard has finished, and writes the summaries.
    pub fn rank(&self, store: &Store) -> Result<Ranking> {
        let _lock = store.lock()?;
        let (mut groups, mut places) = (Vec::<(&Trial, Vec<Record>)>::new(), HashMap::new());
        for trial in &self.trials {
            let Some(record) = store.read(trial)? else { continue };
            let unseeded = serde_json::to_string(&Settings { seed: 0, ..trial.settings.clone() })?;
            let place = *places.entry(unseeded).or_insert_with(|| {
                groups.push((trial, Vec::new()));
                groups.len() - 1
            });
            groups[place].1.push(record);
        }
        let mut ranking: Vec<_> =
            groups.iter().map(|(trial, records)| self.standing(trial, records)).collect();
        let merit = |own: &Standing| own.score.map_or(f64::MIN, |score| self.metric.merit(score));
        ranking.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        let records = || groups.iter().flat_map(|(_, records)| records);
        let (trials, finished) = (self.trials.len(), records().count());
        let ranking = Ranking {
            out: store.path.to_string_lossy().into(),
            metric: self.metric.key(),
            trials,
            finished,
            diverged: records().filter(|record| record.diverged.is_some()).count(),
            best: ranking
                .first()
                .filter(|best| finished == trials && best.score.is_some())
                .cloned(),
            ranking,
        };
        store.save("sweep.json", serde_json::to_string_pretty(&ranking)?)?;
        store.save("sweep.csv", ranking.table(usize::MAX).to_csv()?)?;
        if let Some(best) = &ranking.best {
            store.save("best.toml", toml::to_string(&best.settings)?)?;
        }
        Ok(ranking)
    }

    fn standing(&self, trial: &Trial, records: &[Record]) -> Standing {
        let average =
            |key| mean(records.iter().map(|record| record.score(key)).collect::<Option<Vec<_>>>()?);
        let flags = trial.label.split(' ').filter(|argument| !argument.starts_with("--seed="));
        Standing {
            flags: flags.collect::<Vec<_>>().join(" "),
            seeds: records.len(),
            score: average(self.metric.key()),
            true_concepts: average("true_concepts"),
            concept_error: average("concept_error"),
            diverged: records.iter().any(|record| record.diverged.is_some()),
            // A search on the validation rows may have changed what the flags first resolved to.
            settings: records[0].settings.clone(),
        }
    }
}

impl Ranking {
    pub fn table(&self, most_rows: usize) -> Table {
        let headings =
            ["setting", &format!("val {}", self.metric), "with true concepts", "concept error"];
        let mut rows = vec![headings.map(String::from).to_vec()];
        let cell =
            |score: Option<f64>| score.map(|score| format!("{score:.4}")).unwrap_or_default();
        rows.extend(self.ranking.iter().take(most_rows).map(|standing| {
            let score = if standing.diverged { "diverged".into() } else { cell(standing.score) };
            vec![
                standing.flags.replace("--", ""),
                score,
                cell(standing.true_concepts),
                cell(standing.concept_error),
            ]
        }));
        Table { rows, text_columns: 1 }
    }
}
