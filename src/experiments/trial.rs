//! One training, and the scores that are kept of it.

use crate::data::{Dataset, Split};
use crate::hardware::Precision;
use crate::inference::Applied;
use crate::inference::NotFinite;
use crate::metrics::Metric;
use crate::pipeline;
use crate::plan::{Device, Dtype};
use crate::settings::{Flags, Settings};
use crate::train::{Diverged, Job, Outline, Trained};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};
use xxhash_rust::xxh3::xxh3_64;

/// The file that holds the engine's code, where that is a library and not the running program.
pub static LIBRARY: OnceLock<PathBuf> = OnceLock::new();

/// Tells builds of the engine apart, since another may train or score differently. Two builds
/// often share a version number, so the program's own bytes count too.
static ENGINE: LazyLock<String> = LazyLock::new(|| {
    let path = LIBRARY.get().cloned().map_or_else(std::env::current_exe, Ok);
    let program = path.and_then(std::fs::read).unwrap_or_default();
    format!("{} {}", env!("CARGO_PKG_VERSION"), xxh3_64(&program))
});

pub struct Trial<'a> {
    pub label: String,
    data: Dataset<'a>,
    flags: Flags,
    split: Split,
    pub settings: Settings,
    pub metric: Metric,
    pub(super) outline: Outline,
    pub(super) precision: Precision,
    /// The same for the same engine, data, settings, split and precision, on any machine.
    pub key: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub settings: Settings,
    pub device: String,
    pub precision: String,
    pub seconds: f64,
    /// Why there are no scores.
    pub diverged: Option<String>,
    /// The keys of `eval` and of `audit`.
    pub scores: Map<String, Value>,
}

impl Record {
    pub fn score(&self, key: &str) -> Option<f64> {
        self.scores.get(key)?.as_f64()
    }
}

impl<'a> Trial<'a> {
    pub fn new(
        label: String,
        data: &Dataset<'a>,
        flags: Flags,
        split: Split,
        precision: Precision,
    ) -> Result<Self> {
        let fingerprint = data.fingerprint();
        let job = Job::new(data, &flags)?;
        let (outline, Job { splits, spec, .. }) = (Outline::of(&job), job);
        let (path, metric, settings) = (data.path().display(), spec.task.metric(), spec.settings);
        ensure!(
            !data.labelled(splits.rows(split)).is_empty(),
            "{path} has no {split} rows to score"
        );
        let resolved = serde_json::to_string(&settings)?;
        let identity = format!("{} {fingerprint} {resolved} {split} {precision:?}", *ENGINE);
        let key = xxh3_64(identity.as_bytes());
        Ok(Self {
            label,
            data: data.clone(),
            flags,
            split,
            settings,
            metric,
            outline,
            precision,
            key,
        })
    }

    pub(super) fn job(&self) -> Result<Job<'a>> {
        Job::new(&self.data, &self.flags)
    }

    /// Calibrates and scores what `job` trained: this trial's own, or the search's choice for it.
    pub(super) fn record(
        &self,
        (job, trained): (&Job, Trained),
        (device, operands): (&dyn Device, Dtype),
        warn: &mut dyn FnMut(String),
    ) -> Result<Record> {
        let mut record = Record {
            settings: job.spec.settings.clone(),
            device: device.description(),
            precision: operands.name().into(),
            seconds: trained.seconds,
            diverged: None,
            scores: Map::new(),
        };
        let model =
            trained.weights.map_err(Into::into).and_then(|weights| job.finish(weights, device));
        match model.and_then(|model| {
            pipeline::score(Applied::new(&model, &job.data, device), &[self.split], 1, warn)
        }) {
            Ok((scores, verdict)) => {
                let parts = [serde_json::to_value(verdict)?, serde_json::to_value(&scores[0].1)?];
                record
                    .scores
                    .extend(parts.iter().filter_map(Value::as_object).flat_map(Map::clone));
                // With hundreds of classes, these tables would be most of every record.
                record.scores.retain(|key, _| !key.starts_with("per_") && key != "reliability");
            }
            Err(error) if error.is::<Diverged>() || error.is::<NotFinite>() => {
                record.diverged = Some(error.to_string());
            }
            Err(error) => return Err(error),
        }
        Ok(record)
    }
}
