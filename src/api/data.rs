//! The data that the public API takes.

use super::Error;
use crate::data::{Dataset, FEATURE_WORDS, Number, Parts, Values, synthetic};
use crate::inference::Selection;
use crate::task::TaskName;
use anyhow::ensure;
use bytemuck::Pod;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

/// Checked rows of features, with whatever is known of each. It borrows its values.
#[derive(Debug)]
pub struct Data<'a>(#[doc(hidden)] pub Dataset<'a>);

/// A checked feature file, read in place. It serves wherever [`Data`] is asked for.
#[derive(Debug)]
pub struct Features(Data<'static>);

/// Arrays in memory, each row after row. Start from [`Arrays::new`], and set what else is known.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Arrays<'a> {
    pub features: &'a [f32],
    /// The features in each row.
    pub width: usize,
    /// Each row's class from 0, or -1 for unknown.
    pub labels: Option<&'a [i64]>,
    /// In place of `labels`: each row's yes-or-no targets, as 1, 0, or NaN for unknown.
    pub targets: Option<&'a [f32]>,
    /// In place of `labels`: each row's score, or NaN for unknown.
    pub scores: Option<&'a [f32]>,
    /// Each row's concept labels, from 0 to 1 or as ratings, or NaN for unknown.
    pub concepts: Option<&'a [f32]>,
    /// For each row, 0 to train, 1 to validate or 2 to test. Without it, the seed decides.
    pub split: Option<&'a [u8]>,
    /// The same number for rows that belong together, such as one patient's.
    pub groups: Option<&'a [i64]>,
    pub class_names: Option<&'a [String]>,
    pub concept_names: Option<&'a [String]>,
    /// With these, the features are a table's, in which NaN is a blank.
    pub feature_names: Option<&'a [String]>,
    /// For each such column, its words if it has words. A cell then holds its word's place.
    pub feature_words: Option<&'a [Option<Vec<String>>]>,
}

/// The rows to score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    Train,
    Val,
    Test,
    /// Every row, as for new data.
    All,
}

impl From<Split> for Selection {
    fn from(split: Split) -> Self {
        [Self::Train, Self::Val, Self::Test, Self::All][split as usize]
    }
}

impl<'a> Arrays<'a> {
    pub fn new(features: &'a [f32], width: usize) -> Self {
        Self { features, width, ..Self::default() }
    }

    fn parts(&self) -> anyhow::Result<Parts<'a>> {
        fn view<T: Pod>(
            values: &[T],
            number: Number,
            shape: Vec<usize>,
        ) -> anyhow::Result<Values<'_>> {
            Values::new(bytemuck::cast_slice::<T, u8>(values), number, shape)
        }
        let given = [self.labels.is_some(), self.targets.is_some(), self.scores.is_some()];
        ensure!(
            given.iter().filter(|&&own| own).count() <= 1,
            "give labels, targets or scores, not both"
        );
        let words = self.feature_words.map(serde_json::to_string).transpose()?;
        let rows = self.features.len() / self.width.max(1);
        let matrix =
            |values: &'a [f32]| view(values, Number::F32, vec![rows, values.len() / rows.max(1)]);
        let numbers = |values: &'a [i64]| view(values, Number::I64, vec![values.len()]);
        Ok(Parts {
            labels: self
                .labels
                .map(numbers)
                .or(self.targets.or(self.scores).map(matrix))
                .transpose()?,
            task: self.scores.map_or(TaskName::Auto, |_| TaskName::Regression),
            metadata: Arc::new(
                words.map(|json| (FEATURE_WORDS.into(), json)).into_iter().collect(),
            ),
            concepts: self.concepts.map(matrix).transpose()?,
            split: self
                .split
                .map(|codes| view(codes, Number::U8, vec![codes.len()]))
                .transpose()?,
            groups: self.groups.map(numbers).transpose()?,
            class_names: self.class_names.map(Into::into),
            concept_names: self.concept_names.map(Into::into),
            feature_names: self.feature_names.map(Into::into),
            ..Parts::of(view(self.features, Number::F32, vec![rows, self.width])?)
        })
    }
}

impl<'a> Data<'a> {
    /// Checks the arrays, and copies none of their values.
    ///
    /// ```
    /// use cbm_auc::{Arrays, Data, Model, Split};
    ///
    /// let features: Vec<f32> = (0..200).flat_map(|row| [(row % 2) as f32, row as f32 / 200.0]).collect();
    /// let labels: Vec<i64> = (0..200).map(|row| row % 2).collect();
    /// let mut arrays = Arrays::new(&features, 2);
    /// arrays.labels = Some(&labels);
    /// let data = Data::from_arrays(&arrays)?;
    /// let model = Model::fit(&data, &["--epochs", "20"], &mut ())?;
    /// assert_eq!(model.evaluate(&data, Split::Test, &mut ())?["accuracy"], 1.0);
    /// # Ok::<(), cbm_auc::Error>(())
    /// ```
    pub fn from_arrays(arrays: &Arrays<'a>) -> Result<Self, Error> {
        let checked = arrays.parts().and_then(|parts| Dataset::new(Path::new("the data"), parts));
        checked.map(Self).map_err(Error)
    }

    /// The number of rows, in all splits.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }
}

impl Features {
    /// Maps a file made by `engine pack`, `engine-extract` or safetensors. If it is overwritten while
    /// open, whatever reads it fails.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Dataset::open(path.as_ref()).map(|data| Self(Data(data))).map_err(Error)
    }

    /// The synthetic data that `engine train` uses when it is given none.
    pub fn demo() -> Self {
        Self(Data(synthetic::demo(0)))
    }

    /// The number of rows, in all splits.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }
}

impl Deref for Features {
    type Target = Data<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
