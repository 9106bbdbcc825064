//! A model's sizes: the quantities behind the paper's Table 1.

use super::{Network, Spec};
use crate::settings::Settings;
use crate::task::Task;
use crate::writing::table::Table;
use indicatif::HumanCount;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub features: usize,
    #[serde(flatten)]
    pub task: Task,
    pub parameters: usize,
    /// Trained parameters, by the first part of their names.
    pub parts: BTreeMap<String, usize>,
    /// `J^c_h` for one row, where the model has a stability loss.
    pub jacobian: Option<Jacobian>,
    pub settings: Settings,
}

#[derive(Debug, Serialize)]
pub struct Jacobian {
    pub rows: usize,
    pub columns: usize,
    pub values: usize,
}

impl Summary {
    pub fn of(spec: &Spec) -> Self {
        let mut parts = BTreeMap::new();
        for parameter in Network::new(spec).parameters.iter().filter(|parameter| parameter.trained)
        {
            *parts.entry(parameter.layer().to_owned()).or_default() += parameter.elements();
        }
        let (rows, columns) = (spec.concepts(), spec.adapted_width());
        Self {
            features: spec.features,
            task: spec.task.clone(),
            parameters: parts.values().sum(),
            parts,
            jacobian: spec.kind().takes("stability").then_some(Jacobian {
                rows,
                columns,
                values: rows * columns,
            }),
            settings: spec.settings.clone(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { model, named, unsupervised, .. } = &self.settings;
        let (features, task) = (self.features, &self.task);
        writeln!(
            f,
            "{model}: {features} features, {named} named and {unsupervised} unsupervised concepts, {task}\n"
        )?;
        let counts = self
            .parts
            .iter()
            .map(|(part, &count)| (part.as_str(), count))
            .chain([("total", self.parameters)]);
        let mut rows = vec![vec!["part".into(), "parameters".into()]];
        rows.extend(
            counts.map(|(part, count)| vec![part.into(), HumanCount(count as u64).to_string()]),
        );
        writeln!(f, "{}", Table { rows, text_columns: 1 })?;
        if let Some(Jacobian { rows, columns, values }) = self.jacobian {
            let values = HumanCount(values as u64);
            writeln!(
                f,
                "\nThe concepts' Jacobian is {rows}×{columns}: {values} values for each row."
            )?;
        }
        write!(f, "\n{}", toml::to_string(&self.settings).map_err(|_| fmt::Error)?.trim_end())
    }
}
