//! Columns that a program holds, read by the rules that `pack` has for the same cells in a file.

use super::array::{Array, Bytes};
use super::classes::LabelColumn;
use super::concepts::Concepts;
use super::conventions::Conventions;
use super::join::Rows;
use super::joined::Joined;
use super::labels::{ParsedLabels, Targets};
use super::names::Names;
use super::request::Request;
use super::source::RowSource;
use super::values::Values;
use super::words::Encoder;
use crate::data::Number;
use crate::settings::parse_arguments;
use anyhow::{Result, anyhow, ensure};

pub enum Cells {
    /// Little-endian f32, row after row, and how many a row has. NaN is unknown.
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
pub struct Matrix {
    pub names: Option<Vec<String>>,
    pub width: usize,
    pub values: Vec<f32>,
}

impl Table {
    /// `known` are a model's concepts, whose groups keep all their values.
    pub fn concepts(self, known: &[String]) -> Result<Matrix> {
        with_flags(&[], |request| {
            let concepts = Concepts::new(self.encoded(request, known)?, request)?;
            let rows = (0..concepts.joined.picks.len()).map(|row| concepts.row(row));
            let values = rows.collect::<Result<Vec<_>>>()?.concat();
            Ok(Matrix { width: concepts.order.len(), names: concepts.names, values })
        })
    }

    pub fn targets(self) -> Result<Matrix> {
        with_flags(&["--task=multi"], |request| {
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
        with_flags(&[], |request| {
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
                let shape = [bytes.len() / size_of::<f32>() / width.max(1), width];
                Array::dense(Bytes::new(bytes), Number::F32.into(), &shape, false)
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
fn with_flags<T>(flags: &[&str], read: impl FnOnce(&Request) -> Result<T>) -> Result<T> {
    read(&parse_arguments(&[&["--features=-", "--out=-"], flags].concat())?).map_err(|error| {
        let text = format!("{error:#}");
        let advice = text.find(" --").and_then(|flag| text[..flag].rfind([';', ':']));
        match advice.map(|start| &text[..start]) {
            Some(cause) => {
                anyhow!("{cause}: write 1 for present, 0 for absent, and NaN for unknown")
            }
            None => error,
        }
    })
}
