//! A feature file made in memory.

use super::container::Header;
use super::{Dataset, Number};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Debug, Default)]
pub enum LabelValues {
    #[default]
    None,
    /// A class for each row, or [`LabelValues::UNKNOWN`].
    Single(Vec<usize>),
    /// `outputs` values for each row, each 0 or 1, or NaN for unknown.
    Multi { outputs: usize, values: Vec<f32> },
    /// A score for each row, or NaN for unknown.
    Scores(Vec<f32>),
}

impl LabelValues {
    /// The class of a row without a label, which is stored as -1.
    pub const UNKNOWN: usize = usize::MAX;
}

/// Matrices are row after row.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub width: usize,
    pub features: Vec<f32>,
    pub labels: LabelValues,
    /// Empty, or the same number of values for each row.
    pub concepts: Vec<f32>,
    pub split: Option<Vec<u8>>,
    pub groups: Option<Vec<i64>>,
    /// The rows and columns of each map, and the values.
    pub maps: Option<((usize, usize), Vec<f32>)>,
    pub class_names: Option<Vec<String>>,
    pub concept_names: Option<Vec<String>>,
    pub feature_names: Option<Vec<String>>,
    pub ids: Option<Vec<String>>,
    pub texts: Option<Vec<String>>,
    pub metadata: BTreeMap<String, String>,
}

impl Dataset<'static> {
    pub fn from_contents(contents: &Contents) -> Result<Self> {
        Self::from_bytes(Path::new("(in memory)"), contents.to_bytes()?)
    }
}

impl Contents {
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut header = Header::default();
        let mut data = Vec::new();
        let mut add = |name: &str, number: Number, row_shape: &[usize], bytes: &[u8]| {
            let (count, columns) = (bytes.len() / number.size(), row_shape.iter().product());
            ensure!(
                columns > 0 && count.is_multiple_of(columns),
                "`{name}` has {count} values, which do not make rows of {columns}"
            );
            header.push(name, number, [&[count / columns], row_shape].concat());
            data.extend_from_slice(bytes);
            Ok(())
        };
        let floats = bytemuck::cast_slice::<f32, u8>;

        match &self.labels {
            LabelValues::None => {}
            LabelValues::Single(classes) => {
                let classes: Vec<_> = classes.iter().map(|&class| class as i64).collect();
                add("labels", Number::I64, &[], bytemuck::cast_slice(&classes))?;
            }
            LabelValues::Multi { outputs, values } => {
                add("labels", Number::F32, &[*outputs], floats(values))?;
            }
            LabelValues::Scores(scores) => add("scores", Number::F32, &[], floats(scores))?,
        }
        if let Some(groups) = &self.groups {
            add("groups", Number::I64, &[], bytemuck::cast_slice(groups))?;
        }
        add("features", Number::F32, &[self.width], floats(&self.features))?;
        if !self.concepts.is_empty() {
            let named = self.concepts.len().div_ceil((self.features.len() / self.width).max(1));
            add("concepts", Number::F32, &[named], floats(&self.concepts))?;
        }
        if let Some(((rows, columns), values)) = &self.maps {
            add("maps", Number::F32, &[*rows, *columns, self.width], floats(values))?;
        }
        if let Some(split) = &self.split {
            add("split", Number::U8, &[], split)?;
        }

        header.metadata = Some(self.metadata.clone());
        header.set_list("class_names", self.class_names.as_deref());
        header.set_list("concept_names", self.concept_names.as_deref());
        header.set_list("feature_names", self.feature_names.as_deref());
        header.set_list("ids", self.ids.as_deref());
        header.set_list("texts", self.texts.as_deref());
        super::mark_version(&mut header);
        Ok([header.to_bytes()?, data].concat())
    }
}
