//! A feature file described for a person or a script.

use super::{Dataset, Split, warnings};
use serde::Serialize;
use std::fmt;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub file: String,
    pub rows: usize,
    pub width: usize,
    pub dtype: String,
    /// `None` without labels.
    pub classes: Option<usize>,
    pub multilabel: bool,
    pub concepts: usize,
    /// The share of concept labels that is unknown.
    pub unknown_concepts: f64,
    /// `None` if the file has no split of its own.
    pub split: Option<SplitSizes>,
    /// Rows and columns.
    pub maps: Option<(usize, usize)>,
    /// The keys of the metadata.
    pub metadata: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct SplitSizes {
    pub train: usize,
    pub val: usize,
    pub test: usize,
}

impl Summary {
    /// Where the file has no split, the warnings are those of the split that seed 0 makes.
    pub fn of(file: &Dataset) -> Self {
        let splits = file.split(0);
        let [train, val, test] = Split::ALL.map(|split| splits.rows(split).len());
        let mut values = vec![0.0; file.named()];
        let mut unknown = 0;
        for row in 0..file.rows() {
            file.concepts_into(row, &mut values);
            unknown += values.iter().filter(|value| value.is_nan()).count();
        }
        Self {
            file: file.path().display().to_string(),
            rows: file.rows(),
            width: file.width(),
            dtype: file.number().to_string(),
            classes: file.task().map(|task| task.outputs),
            multilabel: file.task().is_some_and(|task| task.multilabel),
            concepts: file.named(),
            unknown_concepts: unknown as f64 / (file.rows() * file.named()).max(1) as f64,
            split: file.has_split().then_some(SplitSizes { train, val, test }),
            maps: file.map_size(),
            metadata: file.parts.metadata.keys().cloned().collect(),
            warnings: warnings(file, &splits),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = match self.classes {
            None => "none, so the file serves for prediction only".into(),
            Some(count) if self.multilabel => format!("{count} yes-or-no targets (multi-label)"),
            Some(count) => format!("{count} classes"),
        };
        let concepts = match (self.concepts, self.unknown_concepts) {
            (0, _) => "none".into(),
            (count, 0.0) => count.to_string(),
            (count, unknown) => format!("{count}, with {:.1}% of labels unknown", 100.0 * unknown),
        };
        let split = match &self.split {
            Some(SplitSizes { train, val, test }) => {
                format!("{train} train, {val} val, {test} test")
            }
            None => "none; training makes a stratified 70/15/15 from its seed".into(),
        };
        let maps = self.maps.map_or("none".into(), |(rows, columns)| format!("{rows}×{columns}"));
        let metadata =
            if self.metadata.is_empty() { "none".into() } else { self.metadata.join(", ") };
        let features = format!("{} rows × {}, {}", self.rows, self.width, self.dtype);
        f.write_str(&self.file)?;
        let lines = [
            ("features", features),
            ("labels", labels),
            ("concepts", concepts),
            ("split", split),
            ("maps", maps),
            ("metadata", metadata),
        ];
        lines.iter().try_for_each(|(name, text)| {
            write!(f, "\n  {name:<9} {}", crate::text::printable(text))
        })
    }
}
