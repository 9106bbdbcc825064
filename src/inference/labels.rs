//! What is known of a row, in the form that a model needs.

use crate::data::Dataset;
use crate::model::Spec;

/// One row's labels, in buffers that are reused from row to row.
pub struct RowLabels<'a> {
    file: &'a Dataset<'a>,
    columns: &'a [usize],
    has_targets: bool,
    /// NaN where unknown.
    pub targets: Vec<f32>,
    /// All the file's concepts; NaN where unknown.
    pub concepts: Vec<f32>,
    /// The model's named concepts; all NaN if the file has none.
    pub named: Vec<f32>,
}

impl<'a> RowLabels<'a> {
    pub fn new(file: &'a Dataset<'a>, spec: &'a Spec) -> Self {
        let targets = vec![f32::NAN; spec.task.classes];
        let (concepts, named) = (vec![0.0; file.named()], vec![f32::NAN; spec.named()]);
        let has_targets = file.task() == Some(&spec.task);
        Self { file, columns: &spec.concept_columns, has_targets, targets, concepts, named }
    }

    pub fn read(&mut self, row: usize) -> &Self {
        if self.has_targets {
            self.file.targets_into(row, &mut self.targets);
        }
        if !self.concepts.is_empty() {
            self.file.concepts_into(row, &mut self.concepts);
            self.named
                .iter_mut()
                .zip(self.columns)
                .for_each(|(value, &column)| *value = self.concepts[column]);
        }
        self
    }

    /// The row's class, or its labels that are on. A score is of no class.
    pub fn classes(&self) -> Vec<usize> {
        let has_classes = self.file.task().is_some_and(|task| task.has_classes());
        (0..self.targets.len()).filter(|&class| has_classes && self.targets[class] > 0.0).collect()
    }
}
