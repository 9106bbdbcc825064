//! A feature file described for a person or a script.

use super::{Dataset, Scale, Split, warnings};
use crate::task::TaskName;
use crate::writing::text::{printable, shortened};
use serde::Serialize;
use std::fmt;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub file: String,
    pub rows: usize,
    pub width: usize,
    pub dtype: String,
    /// `None` without labels, and for a score.
    pub classes: Option<usize>,
    pub multilabel: bool,
    pub task: Option<TaskName>,
    /// How many rows have no known class or target, in a file that has labels.
    pub unlabelled: usize,
    pub concepts: usize,
    /// For each concept, if any is graded.
    pub concept_scales: Vec<Scale>,
    /// The share of concept labels that is unknown.
    pub unknown_concepts: f64,
    /// The model that labelled the concepts, if one did.
    pub concepts_labelled_by: Option<String>,
    /// `None` if the file has no split of its own.
    pub split: Option<SplitSizes>,
    /// How many groups of rows there are. `None` if the file has no groups.
    pub groups: Option<usize>,
    /// Whether each row has a text to show.
    pub texts: bool,
    pub feature_names: Option<Vec<String>>,
    /// How many columns hold words, and how many have blanks.
    pub word_columns: usize,
    pub blank_columns: usize,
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
            classes: file.task().filter(|task| task.has_classes()).map(|task| task.classes),
            task: file.task().map(|task| task.name()),
            multilabel: file.has_label_matrix(),
            unlabelled: file
                .task()
                .map_or(0, |_| (0..file.rows()).filter(|&row| !file.has_label(row)).count()),
            concepts: file.named(),
            concept_scales: file.concept_scales().into(),
            unknown_concepts: unknown as f64 / (file.rows() * file.named()).max(1) as f64,
            concepts_labelled_by: file.concepts_labelled_by(),
            split: file.has_split().then_some(SplitSizes { train, val, test }),
            groups: file.has_groups().then(|| count_groups(file)),
            texts: file.texts().is_some(),
            feature_names: file.feature_names().map(Vec::from),
            word_columns: (0..file.columns()).filter_map(|column| file.words(column)).count(),
            blank_columns: (0..file.columns()).filter(|&column| file.has_blanks(column)).count(),
            maps: file.map_size(),
            metadata: file.parts.metadata.keys().cloned().collect(),
            warnings: warnings(file, &splits),
        }
    }
}

fn count_groups(file: &Dataset) -> usize {
    let mut groups: Vec<_> = (0..file.rows()).map(|row| file.group(row)).collect();
    groups.sort_unstable();
    groups.dedup();
    groups.len()
}

/// The first few names, and the last.
fn some_of(names: &[String]) -> String {
    let mut shown: Vec<_> = names.iter().map(|name| shortened(name, 30)).collect();
    if shown.len() > 6 {
        shown.splice(4..shown.len() - 1, ["…".to_owned()]);
    }
    shown.join(", ")
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = match self.classes {
            None if self.task.is_some() => "a score".into(),
            Some(count) if self.task == Some(TaskName::Ordinal) => format!("{count} grades"),
            None => "none, so the file serves for prediction only".into(),
            Some(count) if self.multilabel => format!("{count} yes-or-no targets (multi-label)"),
            Some(count) => format!("{count} classes"),
        };
        let labels = match self.unlabelled {
            0 => labels,
            count => format!("{labels}, unknown for {count} of the rows"),
        };
        let concepts = match (self.concepts, self.unknown_concepts) {
            (0, _) => "none".into(),
            (count, 0.0) => count.to_string(),
            (count, unknown) => format!("{count}, with {:.1}% of labels unknown", 100.0 * unknown),
        };
        let mut graded: Vec<_> = self.concept_scales.iter().filter(|own| own.is_graded()).collect();
        let count = graded.len();
        graded.dedup();
        let concepts = match graded[..] {
            [] => concepts,
            [scale] => format!("{concepts}; {count} graded, {scale}"),
            _ => format!("{concepts}; {count} graded, each on its own scale"),
        };
        let concepts = match &self.concepts_labelled_by {
            Some(model) => format!("{concepts}, model-labelled by {model}"),
            None => concepts,
        };
        let split = match &self.split {
            Some(SplitSizes { train, val, test }) => {
                format!("{train} train, {val} val, {test} test")
            }
            None if self.groups.is_some() => {
                "none; training makes a stratified 70/15/15 of whole groups from its seed".into()
            }
            None => "none; training makes a stratified 70/15/15 from its seed".into(),
        };
        let maps = self.maps.map_or("none".into(), |(rows, columns)| format!("{rows}×{columns}"));
        let metadata =
            if self.metadata.is_empty() { "none".into() } else { self.metadata.join(", ") };
        let mut features = format!("{} rows × {}, {}", self.rows, self.width, self.dtype);
        for (count, what) in [(self.word_columns, "words"), (self.blank_columns, "blanks")] {
            features.extend((count > 0).then(|| format!("; {what} in {count} of the columns")));
        }
        f.write_str(&self.file)?;
        let lines = [
            ("features", Some(features)),
            ("columns", self.feature_names.as_deref().map(some_of)),
            ("labels", Some(labels)),
            ("concepts", Some(concepts)),
            ("groups", self.groups.map(|count| count.to_string())),
            ("split", Some(split)),
            ("texts", self.texts.then(|| "one for each row".into())),
            ("maps", Some(maps)),
            ("metadata", Some(metadata)),
        ];
        lines
            .iter()
            .filter_map(|(name, text)| Some((name, text.as_ref()?)))
            .try_for_each(|(name, text)| write!(f, "\n  {name:<9} {}", printable(text)))
    }
}
