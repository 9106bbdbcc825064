//! A comparison's results: means over seeds, as tables and as Figure 2's plots.

use super::compare::Entry;
use super::{Record, Store, Trial};
use crate::data::Split;
use crate::metrics::{LOPSIDED, mean};
use crate::writing::chart::{self, Line, Point};
use crate::writing::table::Table;
use anyhow::{Context, Result};
use serde::Serialize;
use std::collections::BTreeMap;

/// Key, heading, and whether people read it as a percentage. CSV and JSON hold them all.
const COLUMNS: [(&str, Option<&str>, bool); 29] = [
    ("accuracy", Some("accuracy %"), true),
    ("error", None, true),
    ("top5", None, true),
    ("mf1", Some("mF1"), false),
    ("f1_all", Some("F1_all"), false),
    ("rmse", Some("RMSE"), false),
    ("mae", None, false),
    ("target_r2", Some("R²"), false),
    ("quadratic_kappa", Some("kappa"), false),
    ("concept_error", Some("concept error %"), true),
    ("concept_rmse", None, false),
    ("concept_auc", None, false),
    ("concept_mf1", Some("concept mF1"), false),
    ("concept_f1_all", Some("concept F1_all"), false),
    ("r2", Some("r²"), false),
    ("stability", None, false),
    ("true_concepts", Some("true concepts"), true),
    ("named_at_mean", Some("named at mean"), true),
    ("unsupervised_off", None, true),
    ("seconds", None, false),
    ("balanced_accuracy", None, true),
    ("macro_f1", Some("macro-F1"), false),
    ("roc_auc", None, false),
    ("average_precision", Some("avg precision"), false),
    ("nll", None, false),
    ("ece", Some("ECE"), false),
    ("explanation_size", Some("size"), false),
    ("constant_guess", None, true),
    ("withheld_r2", None, false),
];

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub mean: f64,
    /// Twice the sample standard deviation; `None` for one seed.
    pub two_sd: Option<f64>,
}

impl Spread {
    fn of(values: &[f64]) -> Option<Self> {
        let mean = mean(values.iter().copied())?;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let two_sd = (values.len() > 1).then(|| 2.0 * (squares / (values.len() - 1) as f64).sqrt());
        Some(Self { mean, two_sd })
    }

    fn show(self, as_percent: bool, digits: usize) -> String {
        let (scale, digits) = if as_percent { (100.0, 1) } else { (1.0, digits) };
        let spread = self.two_sd.map(|two_sd| format!(" ± {:.digits$}", scale * two_sd));
        format!("{:.digits$}{}", scale * self.mean, spread.unwrap_or_default())
    }
}

#[derive(Serialize)]
pub struct Row {
    pub features: String,
    pub model: String,
    pub named: usize,
    pub unsupervised: usize,
    #[serde(skip)]
    size: Option<usize>,
    /// The seeds that did not diverge, and so count.
    pub seeds: usize,
    pub scores: BTreeMap<String, Spread>,
    pub runs: Vec<Record>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub out: String,
    pub split: Split,
    pub rows: Vec<Row>,
}

impl Row {
    fn is_judged_by_accuracy(&self) -> bool {
        !["mf1", "rmse"].iter().any(|key| self.scores.contains_key(*key))
    }
}

impl Comparison {
    pub fn gather(
        entries: Vec<Entry>,
        trials: &[Trial],
        store: &Store,
        split: Split,
    ) -> Result<Self> {
        let row = |Entry { features, model, size, trials: range }| {
            let read = |trial| store.read(trial)?.context("a trial's result is missing");
            let runs = trials[range].iter().map(read).collect::<Result<Vec<_>>>()?;
            let good: Vec<_> = runs.iter().filter(|run| run.diverged.is_none()).collect();
            let mut values = BTreeMap::<_, Vec<_>>::new();
            for (key, value) in good.iter().flat_map(|run| numbers(run)) {
                values.entry(key).or_default().push(value);
            }
            let scores = values
                .into_iter()
                .filter_map(|(key, all)| Some((key, Spread::of(&all)?)))
                .collect();
            let (named, unsupervised) = (runs[0].settings.named, runs[0].settings.unsupervised);
            Ok(Row { features, model, named, unsupervised, size, seeds: good.len(), scores, runs })
        };
        let rows = entries.into_iter().map(row).collect::<Result<_>>()?;
        Ok(Self { out: store.path.to_string_lossy().into(), split, rows })
    }

    pub fn save(&self, store: &Store, with_plots: bool) -> Result<()> {
        store.save("compare.json", serde_json::to_string_pretty(self)?)?;
        store.save("compare.md", self.table().to_markdown())?;
        store.save("compare.csv", self.full_table().to_csv()?)?;
        let own = [("mf1", "mF1"), ("rmse", "RMSE")].into_iter().find(|(key, _)| self.has(key));
        let task = own.unwrap_or(("error", "task error"));
        for (name, (key, title)) in [("task", task), ("r2", ("r2", "r²"))] {
            if with_plots && let Some(svg) = chart::svg("named concepts", title, self.lines(key))? {
                store.save(&format!("figure2-{name}.svg"), svg)?;
            }
        }
        Ok(())
    }

    fn has(&self, key: &str) -> bool {
        self.rows.iter().any(|row| row.scores.contains_key(key))
    }

    fn has_several_files(&self) -> bool {
        self.rows.iter().any(|row| row.features != self.rows[0].features)
    }

    /// For people: the paper's columns for this kind of task, the audit's two main ones, the
    /// calibration error and the size of an explanation.
    pub fn table(&self) -> Table {
        // The paper's tables give F1 scores for the concepts wherever they do for the task.
        let shows_f1 = self.has("mf1");
        // Where one class has most of the rows, accuracy says little.
        let lopsided =
            |row: &Row| row.scores.get("constant_guess").is_some_and(|s| s.mean > LOPSIDED);
        let imbalanced = !shows_f1 && !self.has("rmse") && self.rows.iter().any(lopsided);
        let suits = |key: &str| match key {
            "macro_f1" => imbalanced,
            "average_precision" => imbalanced || shows_f1,
            _ => !key.starts_with("concept_") || (key == "concept_error") != shows_f1,
        };
        let columns: Vec<_> = (COLUMNS.into_iter())
            .filter(|(key, ..)| self.has(key) && suits(key))
            .filter_map(|(key, heading, as_percent)| Some((key, heading?, as_percent)))
            .collect();
        let mut rows = vec![["features", "model", "concepts"].map(String::from).to_vec()];
        rows[0].extend(columns.iter().map(|column| column.1.into()));
        for row in &self.rows {
            let lost = row.runs.len() - row.seeds;
            let model = if lost > 0 {
                format!("{} ({lost} diverged)", row.model)
            } else {
                row.model.clone()
            };
            let mut cells =
                vec![row.features.clone(), model, format!("{}+{}", row.named, row.unsupervised)];
            cells.extend(columns.iter().map(|&(key, _, as_percent)| {
                let as_percent = as_percent
                    && (key == "accuracy" || key == "concept_error" || row.is_judged_by_accuracy());
                let digits = if key == "explanation_size" { 1 } else { 3 };
                row.scores.get(key).map_or("–".into(), |spread| spread.show(as_percent, digits))
            }));
            rows.push(cells);
        }
        let skipped = usize::from(!self.has_several_files());
        Table {
            rows: rows.into_iter().map(|row| row[skipped..].into()).collect(),
            text_columns: 2 - skipped,
        }
    }

    /// For programs: every score, as fractions.
    fn full_table(&self) -> Table {
        let mut keys: Vec<&str> =
            COLUMNS.iter().map(|column| column.0).filter(|key| self.has(key)).collect();
        let labels =
            self.rows.iter().flat_map(|row| row.scores.keys()).filter(|key| key.starts_with("f1["));
        keys.extend(labels.map(String::as_str).collect::<std::collections::BTreeSet<_>>());
        let mut rows = vec![
            ["features", "model", "named", "unsupervised", "seeds"].map(String::from).to_vec(),
        ];
        rows[0].extend(keys.iter().flat_map(|key| [key.to_string(), format!("{key}_2sd")]));
        for row in &self.rows {
            let mut cells = vec![row.features.clone(), row.model.clone()];
            cells.extend([row.named, row.unsupervised, row.seeds].map(|count| count.to_string()));
            let spreads = keys.iter().map(|key| row.scores.get(*key));
            let numbers =
                spreads.flat_map(|spread| [spread.map(|s| s.mean), spread.and_then(|s| s.two_sd)]);
            cells.extend(numbers.map(|number| number.map(|x| x.to_string()).unwrap_or_default()));
            rows.push(cells);
        }
        Table { rows, text_columns: 2 }
    }

    fn lines(&self, key: &str) -> Vec<Line> {
        let same_line =
            |a: &Row, b: &Row| (&a.features, &a.model, a.size) == (&b.features, &b.model, b.size);
        let line = |rows: &[Row]| {
            let mut name = rows[0].model.clone();
            name.extend(rows[0].size.map(|size| format!(", D = {size}")));
            name.extend(self.has_several_files().then(|| format!(", {}", rows[0].features)));
            let point = |row: &Row| {
                row.scores.get(key).map(|s| Point { x: row.named, y: s.mean, spread: s.two_sd })
            };
            let mut points: Vec<_> = rows.iter().filter_map(point).collect();
            points.sort_by_key(|point| point.x);
            Line { name, points }
        };
        self.rows.chunk_by(same_line).map(line).collect()
    }
}

/// A run's defined scores, with each label's F1 as `f1[k]`.
fn numbers(run: &Record) -> Vec<(String, f64)> {
    // The audit calls its score `accuracy` whatever the metric. A true one comes with an `error`.
    let keys = COLUMNS
        .iter()
        .map(|column| column.0)
        .filter(|&key| key != "accuracy" || run.scores.contains_key("error"));
    let scores = keys.filter_map(|key| Some((key.to_owned(), run.score(key)?)));
    let labels =
        run.scores.get("f1").and_then(|f1| f1.as_array()).into_iter().flatten().enumerate();
    let labels = labels.filter_map(|(label, f1)| Some((format!("f1[{label}]"), f1.as_f64()?)));
    scores.chain(labels).chain([("seconds".into(), run.seconds)]).collect()
}
