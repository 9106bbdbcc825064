//! Columns that a program holds, read by the rules that `pack` has for the same cells in a file.

use super::array::{Array, Bytes};
use super::classes::LabelColumn;
use super::concepts::Concepts;
use super::conventions::Conventions;
use super::features::Features;
use super::join::Rows;
use super::joined::Joined;
use super::labels::{ParsedLabels, Targets};
use super::names::Names;
use super::request::Request;
use super::source::RowSource;
use super::values::Values;
use super::words::Encoder;
use crate::data::{CONCEPT_SCALES, FEATURE_WORDS, Number, Scale};
use crate::settings::parse_arguments;
use anyhow::{Result, anyhow, ensure};
use std::collections::BTreeMap;

pub enum Cells {
    /// Little-endian f64, row after row, and how many a row has. NaN is unknown.
    Numbers(Vec<u8>, usize),
    /// One column, as a table would spell it.
    Texts(Vec<String>),
}

pub struct Table {
    /// What messages call it.
    pub name: String,
    pub headings: Option<Vec<String>>,
    pub columns: Vec<Cells>,
}

/// Row after row, with NaN for unknown.
pub struct Matrix<T = f32> {
    pub names: Option<Vec<String>>,
    pub width: usize,
    pub values: Vec<T>,
    /// What a feature file would say of them.
    pub metadata: BTreeMap<String, String>,
}

const OF_MARKS: &str = "write 1 for present, 0 for absent, and NaN for unknown";

impl Table {
    /// `words` are the headings of columns whose cells are categories, whatever they look like.
    pub fn features(self, words: Vec<String>) -> Result<Matrix<f64>> {
        with_flags(&[], "write NaN for unknown, or make the column categorical", |request| {
            request.words = words;
            let (mut sources, scratch) = ([self.source()?], &std::env::temp_dir());
            let words = Features { request, labels: None, scratch }
                .encode(&mut sources, &mut Vec::new())?;
            let (array, mut buffer, mut values) = (sources[0].array()?, Vec::new(), Vec::new());
            (0..array.rows()).for_each(|row| array.append_precise(row, &mut buffer, &mut values));
            let mut metadata = BTreeMap::new();
            if words.iter().any(Option::is_some) {
                metadata.insert(FEATURE_WORDS.into(), serde_json::to_string(&words)?);
            }
            Ok(Matrix {
                names: sources[0].headings.clone(),
                width: array.columns(),
                values,
                metadata,
            })
        })
    }

    /// `known` are a model's concepts, whose groups keep all their values. `scale` is that of
    /// `--concept-scale`.
    pub fn concepts(self, known: &[String], scale: Option<(f32, f32)>) -> Result<Matrix> {
        with_flags(
            &[],
            &format!("{OF_MARKS}, or give a rating's ends as `concept_scale`"),
            |request| {
                request.concept_scale = scale.map(|(low, high)| Scale::between(low, high));
                let concepts = Concepts::new(self.encoded(request, known)?, request)?;
                let rows = (0..concepts.joined.picks.len()).map(|row| concepts.row(row));
                let values = rows.collect::<Result<Vec<_>>>()?.concat();
                let scales = concepts.stated_scales().map(|json| (CONCEPT_SCALES.into(), json));
                let metadata = scales.into_iter().collect();
                Ok(Matrix { width: concepts.order.len(), names: concepts.names, values, metadata })
            },
        )
    }

    pub fn targets(self) -> Result<Matrix> {
        with_flags(&["--task=multi"], OF_MARKS, |request| {
            let joined = self.encoded(request, &[])?;
            let labels = ParsedLabels::read(&joined, None, None, request, &mut Vec::new())?;
            let Targets::Matrix { outputs, values } = labels.targets else {
                unreachable!("the task is multi")
            };
            let value = |target: i8| if target < 0 { f32::NAN } else { target.into() };
            Ok(Matrix {
                names: labels.names,
                width: outputs,
                values: values.into_iter().map(value).collect(),
                metadata: BTreeMap::new(),
            })
        })
    }

    /// The names in one column of texts, and each row's place among them. A name among `known`
    /// keeps that spelling. `notes` hears of spellings that are taken for one class.
    pub fn classes(
        self,
        known: Vec<String>,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<String>, Vec<Option<u32>>)> {
        with_flags(&[], "write None for unknown", |request| {
            let (known, joined) =
                (Names::new("the model".into(), known), Rows::of(vec![self.source()?]).1);
            let found = LabelColumn::read(&joined, request, Some(&known)).by_name(&known, notes)?;
            Ok((found.names.unwrap_or_default(), found.of_rows))
        })
    }

    fn source(self) -> Result<RowSource> {
        let values = |cells| match cells {
            Cells::Texts(texts) => {
                Ok(Values::Texts(texts.iter().map(|text| text.trim()).collect()))
            }
            Cells::Numbers(bytes, width) => {
                let shape = [bytes.len() / size_of::<f64>() / width.max(1), width];
                Array::dense(Bytes::new(bytes), Number::F64.into(), &shape, false)
                    .map(Values::Numbers)
            }
        };
        let columns = self.columns.into_iter().map(values).collect::<Result<Vec<_>>>();
        let values = columns.and_then(|columns| {
            ensure!(columns.first().is_some_and(|first| first.rows() > 0), "it is empty");
            Values::side_by_side(columns)
        });
        let values = values.map_err(|error| anyhow!("cannot use {}: {error}", self.name))?;
        let column_names = self.headings.clone().unwrap_or_default();
        Ok(RowSource { headings: self.headings, column_names, ..RowSource::new(self.name, values) })
    }

    fn encoded(self, request: &Request, concept_names: &[String]) -> Result<Joined> {
        let (mut sources, conventions) = (vec![self.source()?], &Conventions::of(request));
        Encoder { conventions, class_names: &[], concept_names, scratch: &std::env::temp_dir() }
            .encode(&mut sources, &mut Vec::new())?;
        Ok(Rows::of(sources).1)
    }
}

/// A program has no flags to say, so an error gives other advice in their place.
fn with_flags<T>(
    flags: &[&str],
    advice: &str,
    read: impl FnOnce(&mut Request) -> Result<T>,
) -> Result<T> {
    read(&mut parse_arguments(&[&["--features=-", "--out=-"], flags].concat())?).map_err(|error| {
        let text = format!("{error:#}");
        let start = text.find(" --").and_then(|flag| text[..flag].rfind([';', ':']));
        match start.map(|start| &text[..start]) {
            Some(cause) => anyhow!("{cause}: {advice}"),
            None => error,
        }
    })
}
