//! What a dataset records of each row's target, and the same as another task or model reads it.

use super::text::number;
use super::{Dataset, Number, Values};
use crate::error::usage;
use crate::task::{Task, TaskName};
use anyhow::Result;
use std::sync::Arc;

pub const MAX_GRADES: usize = 100;

/// The number in each name, as in `3` or `2 stars`, if each has one and no two are alike.
pub fn numbers_in(names: &[String]) -> Option<Vec<f64>> {
    let only_number = |name: &String| {
        let mut found = name.split_whitespace().filter_map(number).filter(|x| x.is_finite());
        found.next().filter(|_| found.next().is_none())
    };
    let numbers: Vec<_> = names.iter().map(only_number).collect::<Option<_>>()?;
    (in_order(numbers.iter().copied()).len() == numbers.len()).then_some(numbers)
}

/// The distinct ones, leaving out NaN.
pub fn in_order(numbers: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut numbers: Vec<_> = numbers.filter(|x| !x.is_nan()).collect();
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    numbers
}

impl Dataset<'_> {
    pub fn task(&self) -> Option<&Task> {
        self.task.as_ref()
    }

    fn is_task(&self, name: TaskName) -> bool {
        self.task().is_some_and(|task| task.name() == name)
    }

    /// Whether the classes' names are numbers, which give them an order.
    pub fn has_numbered_classes(&self) -> bool {
        self.class_names().and_then(numbers_in).is_some()
    }

    /// The same rows with their labels read as `--task` says.
    pub fn with_task(&self, wanted: TaskName) -> Result<Self> {
        let Some(task) = self.task().filter(|own| ![own.name(), TaskName::Auto].contains(&wanted))
        else {
            return Ok(self.clone());
        };
        let (path, names) =
            (self.path().display(), self.class_names().filter(|_| task.has_classes()));
        let of_classes =
            names.map_or(Some((0..task.classes).map(|k| k as f64).collect()), numbers_in);
        let of_row = |row: usize| match self.label(row) {
            Some(class) => of_classes.as_ref().map_or(class as f64, |numbers| numbers[class]),
            None => self.score(row).unwrap_or(f64::NAN),
        };
        let numbers: Vec<_> = (0..self.rows()).map(of_row).collect();
        let (labels, class_names) = match wanted {
            _ if wanted == TaskName::Multi || self.has_label_matrix() => {
                usage!("{path} has {task}, which --task cannot change: pack it again")
            }
            TaskName::Regression if of_classes.is_none() => {
                usage!("the classes of {path} are words, so they are no score: try --task ordinal")
            }
            TaskName::Regression => (numbers, None),
            _ => {
                let of_names = of_classes.as_ref().filter(|_| names.is_some());
                let grades = match (names, of_names) {
                    (Some(names), None) => (0..names.len()).map(|k| k as f64).collect(),
                    _ => in_order(of_names.unwrap_or(&numbers).iter().copied()),
                };
                if !(1..=MAX_GRADES).contains(&grades.len()) {
                    let count = grades.len();
                    usage!(
                        "{path} has {count} distinct labels, and grades may be 1 to {MAX_GRADES}: try --task regression"
                    );
                }
                let name = |&grade: &f64| match (names, of_names) {
                    (Some(names), Some(all)) => {
                        names[all.iter().position(|&x| x == grade).expect("it is one")].clone()
                    }
                    (Some(names), None) => names[grade as usize].clone(),
                    (None, _) => (grade as f32).to_string(),
                };
                let place = |x: &f64| {
                    grades.iter().position(|grade| grade == x).map_or(-1.0, |at| at as f64)
                };
                (numbers.iter().map(place).collect(), Some(grades.iter().map(name).collect()))
            }
        };
        let mut data = Self { output_places: None, fingerprint: Arc::default(), ..self.clone() };
        let bytes = bytemuck::cast_slice::<f64, u8>(&labels).to_vec();
        data.parts.labels = Some(Values::new(bytes, Number::F64, vec![self.rows()])?);
        (data.parts.task, data.parts.class_names) = (wanted, class_names);
        data.task = super::check::labels(&data)?;
        Ok(data)
    }

    /// The same rows with the classes of `task`, given the place among those of each of its own.
    /// A class without a place is still a label, which no output stands for.
    pub fn with_outputs(
        mut self,
        task: &Task,
        names: Option<&[String]>,
        places: Vec<Option<usize>>,
    ) -> Self {
        let is_same = self.task() == Some(task);
        self.parts.class_names =
            names.map(Arc::from).or(self.parts.class_names.filter(|_| is_same));
        if places.iter().copied().eq((0..task.classes).map(Some)) {
            return self;
        }
        let earlier = self.output_places.take();
        let composed =
            |earlier: Arc<[Option<usize>]>| earlier.iter().map(|&place| places[place?]).collect();
        let output_places = Some(earlier.map_or_else(|| places[..].into(), composed));
        Self { task: Some(task.clone()), output_places, fingerprint: Arc::default(), ..self }
    }

    /// Whether the labels are stored as a target for each output, and not as one number.
    pub fn has_label_matrix(&self) -> bool {
        self.is_task(TaskName::Multi)
    }

    /// A one-hot row, the 0/1 row of a multi-label file, or a score. What is unknown is NaN.
    pub fn targets_into(&self, row: usize, out: &mut [f32]) {
        match (&self.parts.labels, &self.output_places) {
            (Some(labels), _) if self.is_task(TaskName::Regression) => labels.decode(row, out),
            (Some(labels), None) if self.has_label_matrix() => labels.decode_known(row, out),
            (Some(labels), Some(places)) if self.has_label_matrix() => {
                out.fill(f32::NAN);
                let stored = (0..).zip(&**places).map(|(k, place)| (labels.value(row, k), place));
                for (value, place) in stored.filter(|(value, _)| *value >= 0.0) {
                    place.iter().for_each(|&place| out[place] = value as f32);
                }
            }
            _ => {
                out.fill(if self.has_label(row) { 0.0 } else { f32::NAN });
                self.label(row).into_iter().for_each(|label| out[label] = 1.0);
            }
        }
    }

    /// The row's class or grade, if it is known and the file has one for each row.
    pub fn label(&self, row: usize) -> Option<usize> {
        let (labels, task) = self.parts.labels.as_ref().zip(self.task())?;
        let is_class = task.has_classes() && !self.has_label_matrix();
        let stored = Some(labels.value(row, 0)).filter(|&label| is_class && label >= 0.0)? as usize;
        match &self.output_places {
            Some(places) => *places.get(stored)?,
            // A file that is overwritten while it is open can hold anything.
            None => (stored < task.classes).then_some(stored),
        }
    }

    /// The row's score, if it is known and the file has scores.
    pub fn score(&self, row: usize) -> Option<f64> {
        let labels = self.parts.labels.as_ref().filter(|_| self.is_task(TaskName::Regression))?;
        Some(labels.value(row, 0)).filter(|score| !score.is_nan())
    }

    /// The known ones of `rows`, from the lowest.
    pub fn sorted_scores(&self, rows: &[usize]) -> Vec<f64> {
        let mut scores: Vec<_> = rows.iter().filter_map(|&row| self.score(row)).collect();
        scores.sort_unstable_by(f64::total_cmp);
        scores
    }

    /// Those of `rows` whose class no output stands for.
    pub fn strangers(&self, rows: &[usize]) -> Vec<usize> {
        let has_places = self.output_places.is_some() && !self.has_label_matrix();
        let is_stranger =
            |&row: &usize| has_places && self.has_label(row) && self.label(row).is_none();
        rows.iter().copied().filter(is_stranger).collect()
    }

    /// Whether the row's class or score, or any of its targets, is known.
    pub fn has_label(&self, row: usize) -> bool {
        let least = if self.is_task(TaskName::Regression) { f64::MIN } else { 0.0 };
        let known = |labels: &Values| (0..labels.columns()).any(|k| labels.value(row, k) >= least);
        self.parts.labels.as_ref().is_some_and(known)
    }

    /// Those of `rows` that have a label, and so can be scored.
    pub fn labelled(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().copied().filter(|&row| self.has_label(row)).collect()
    }
}
