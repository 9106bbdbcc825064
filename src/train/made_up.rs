//! Random data in the shapes of the paper's data sets, for benchmarks and for counting a step's work.

use crate::data::{Contents, Dataset, LabelValues};
use crate::host::random;
use crate::model::Problem;
use crate::settings::Preset;
use crate::task::{Task, TaskName};
use anyhow::Result;
use rand::Rng;

pub fn problem(preset: Preset, train_rows: usize) -> Problem {
    let (concepts, task) = match preset {
        Preset::Cub => (112, Task::classes(200)),
        Preset::BddOia => (21, Task::labels(4)),
    };
    Problem { train_rows, features: 2048, concepts, concept_support: 0.5, task }
}

/// Every row is a training row.
pub fn file(problem: Problem) -> Result<Dataset<'static>> {
    let Problem { train_rows: rows, features: width, concepts, task, .. } = problem;
    let mut random = random::stream(0, "made-up data", 0);
    let features = (0..rows * width).map(|_| random.random_range(-2.0f32..2.0).max(0.0)).collect();
    let concepts = (0..rows * concepts).map(|_| f32::from(random.random::<bool>())).collect();
    let outputs = task.outputs;
    let labels = match task.name() {
        TaskName::Multi => LabelValues::Multi {
            outputs,
            values: (0..rows * outputs).map(|_| random.random::<bool>().into()).collect(),
        },
        _ => LabelValues::Single((0..rows).map(|_| random.random_range(0..outputs)).collect()),
    };
    let class_names = Some((0..task.outputs).map(|class| class.to_string()).collect());
    let split = Some(vec![0; rows]);
    Dataset::from_contents(&Contents {
        width,
        features,
        labels,
        concepts,
        split,
        class_names,
        ..Contents::default()
    })
}
