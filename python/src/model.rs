//! A trained model, and each command that applies one.

use crate::caller::{Caller, exception};
use crate::data::{Data, Memory};
use anyhow::{Result, bail, ensure};
use cbm_auc::data::Dataset;
use cbm_auc::explain::{Audit, Explanation, Question, Setting};
use cbm_auc::hardware::DeviceFlags;
use cbm_auc::inference::{
    Answer, Corrections, Purpose, Reasoner, Rows, Selection, align, evaluate, predict_corrected,
    warn_of_far_rows,
};
use cbm_auc::pipeline::Keywords;
use cbm_auc::plan::Device;
use cbm_auc::settings::parse_arguments;
use cbm_auc::train::{Observer, read_history};
use cbm_auc::{atomic, export, model, pipeline, report};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde_json::{json, to_string};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Asking whether Ctrl-C was pressed takes the GIL, which another thread may be slow to give up.
const ASKING_INTERVAL: Duration = Duration::from_millis(100);

#[pyclass(frozen, module = "cbm_auc._native")]
pub struct Model(model::Model);

/// What every use of a model needs: the rows, the flags that choose a device, and the listener.
#[derive(FromPyObject)]
struct Call<'py> {
    data: Bound<'py, Data>,
    device: Vec<String>,
    listener: Bound<'py, PyAny>,
}

#[pymethods]
impl Model {
    /// The model, and its epochs as JSON.
    #[staticmethod]
    fn fit(data: &Data, flags: Vec<String>, listener: Bound<PyAny>) -> PyResult<(Self, String)> {
        Caller::run(listener, |caller| {
            let Keywords { flags, hardware } = parse_arguments(&flags)?;
            let request = pipeline::Request { flags, ..Default::default() };
            let fitted = pipeline::fit(&data.0, &request, hardware, caller)?;
            Ok((Self(fitted.outcome.model), to_string(&caller.history)?))
        })
    }

    /// As `fit`. Only a run folder has epochs.
    #[staticmethod]
    fn load(path: PathBuf, listener: Bound<PyAny>) -> PyResult<(Self, String)> {
        Caller::run(listener, |caller| {
            let model = model::Model::load(&path)?;
            let history = path.is_dir().then(|| read_history(&path)).transpose();
            let history = history.inspect_err(|error| caller.warn(format!("{error:#}")));
            Ok((Self(model), to_string(&history.ok().flatten().unwrap_or_default())?))
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(&path)).map_err(exception)
    }

    fn export(&self, py: Python, path: PathBuf, corrections: bool) -> PyResult<()> {
        py.detach(|| write_result(path, export::to_onnx(&self.0, corrections)?.file))
            .map_err(exception)
    }

    fn describe(&self) -> String {
        let model::Model { spec, provenance, class_names, concept_names, .. } = &self.0;
        let description = json!({
            "settings": spec.settings,
            "features": spec.features,
            "feature_names": provenance.feature_names,
            "multilabel": spec.task.multilabel,
            "outputs": self.0.output_names(),
            "has_class_names": class_names.is_some(),
            "label_type": provenance.label_type,
            "units": self.0.unit_names(),
            "file_concepts": spec.file_concepts,
            "file_concept_names": concept_names,
            "concept_columns": spec.concept_columns,
        });
        description.to_string()
    }

    /// One of the results, as f32, row after row. `chosen` is 1 for the class, or each label, that
    /// the model gives.
    fn predict<'py>(
        &self,
        call: Call<'py>,
        result: &str,
        corrections: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let (py, model) = (call.listener.py(), &self.0);
        let corrections = corrections.as_ref().map(Memory::of).transpose()?;
        let values = self.apply(call, Purpose::Answers, |data, device, caller| {
            let corrections = corrections.map(|bytes| {
                let values = bytes.as_ref().as_chunks().0.iter().copied().map(f32::from_le_bytes);
                Corrections::new(model, data, values.collect())
            });
            let rows: Vec<_> = (0..data.rows()).collect();
            warn_of_far_rows(model, data, &rows, &mut |text| caller.warn(text));
            let (mut values, mut asked) = (Vec::new(), Instant::now());
            predict_corrected(model, device, data, corrections.transpose()?.as_ref(), |_, row| {
                let answer = || Answer::new(row.logits, model.spec.task.multilabel);
                match result {
                    "logits" => values.extend(row.logits),
                    "concepts" => values.extend(row.concepts),
                    "probabilities" => values.extend(answer().probabilities),
                    "chosen" => {
                        let start = values.len();
                        values.resize(start + row.logits.len(), 0f32);
                        answer().chosen.into_iter().for_each(|class| values[start + class] = 1.0);
                    }
                    _ => bail!("a prediction has no {result}"),
                }
                if asked.elapsed() > ASKING_INTERVAL {
                    ensure!(!caller.cancelled(), "the prediction was cancelled");
                    asked = Instant::now();
                }
                Ok(())
            })?;
            Ok(values)
        })?;
        Ok(PyByteArray::new(py, bytemuck::cast_slice(&values)))
    }

    /// Of the first row. Each setting is a concept or a group, and its value.
    fn explain(
        &self,
        call: Call,
        class: Option<String>,
        versus: Option<String>,
        settings: Vec<(String, String)>,
    ) -> PyResult<String> {
        self.apply(call, Purpose::OneRow, |data, device, caller| {
            let settings =
                settings.into_iter().map(|(name, value)| Setting { name, value }).collect();
            let question = Question { row: 0, class, versus, settings, ..Question::default() };
            let explanation =
                Explanation::of(&mut Reasoner::new(&self.0, device, data)?, &question)?;
            warn_of_far_rows(&self.0, data, &[0], &mut |text| caller.warn(text));
            Ok(to_string(&explanation)?)
        })
    }

    fn evaluate(&self, call: Call) -> PyResult<String> {
        self.apply(call, Purpose::Scores, |data, device, caller| {
            let rows = self.all_rows(data, caller)?;
            Ok(to_string(&evaluate(&self.0, device, data, &[rows])?[0])?)
        })
    }

    fn audit(&self, call: Call) -> PyResult<String> {
        self.apply(call, Purpose::Scores, |data, device, caller| {
            let mut reasoner = Reasoner::new(&self.0, device, data)?;
            Ok(to_string(&Audit::run(&mut reasoner, &self.all_rows(data, caller)?)?)?)
        })
    }

    /// The page. `history` is the JSON that came with the model.
    fn report(
        &self,
        call: Call,
        title: String,
        history: &str,
        images: Option<PathBuf>,
        path: Option<PathBuf>,
    ) -> PyResult<String> {
        self.apply(call, Purpose::Scores, |data, device, caller| {
            let (history, images) = (&serde_json::from_str::<Vec<_>>(history)?, images.as_deref());
            let request = report::Request { title, split: Selection::All, images, history };
            let report = report::render(&mut Reasoner::new(&self.0, device, data)?, &request)?;
            report.warnings.into_iter().for_each(|text| caller.warn(text));
            path.map(|path| write_result(path, &report.html)).transpose()?;
            Ok(report.html)
        })
    }
}

impl Model {
    /// Runs `work` on the data as the model reads it.
    fn apply<T: Send>(
        &self,
        call: Call,
        purpose: Purpose,
        work: impl Send + FnOnce(&Dataset, &dyn Device, &mut Caller) -> Result<T>,
    ) -> PyResult<T> {
        let (data, flags) = (&call.data.get().0, &call.device);
        Caller::run(call.listener.clone(), |caller| {
            let aligned = align(&self.0, data, &mut |text| caller.warn(text))?;
            let needed = purpose.work(&self.0, &aligned);
            let device = parse_arguments::<DeviceFlags>(flags)?
                .open(needed, &mut |text| caller.warn(text))?;
            work(&aligned, &*device, caller)
        })
    }

    fn all_rows(&self, data: &Dataset, caller: &mut Caller) -> Result<Rows> {
        let rows = Rows::choose(&self.0, data, Selection::All, &mut |text| caller.warn(text))?;
        ensure!(!rows.scored.is_empty(), "no row has a label to score against");
        Ok(rows)
    }
}

fn write_result(path: PathBuf, bytes: impl AsRef<[u8]>) -> Result<()> {
    let is_model = path.is_file() && model::Model::is_at(&path);
    ensure!(!is_model, "{} is a trained model: choose another path", path.display());
    atomic::write(&path, bytes)
}
