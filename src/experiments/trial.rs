//! One training, and the scores that are kept of it.

use crate::data::{Dataset, Split};
use crate::hardware::Precision;
use crate::inference::NotFinite;
use crate::pipeline::{Request, Training};
use crate::plan::Device;
use crate::settings::{Flags, Settings};
use crate::train::{Diverged, Event, Job};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;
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
    request: Request,
    pub settings: Settings,
    precision: Precision,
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
        let Job { splits, spec, .. } = Job::new(data, &flags)?;
        let (path, settings) = (data.path().display(), spec.settings);
        ensure!(
            !data.labelled(splits.rows(split)).is_empty(),
            "{path} has no {split} rows to score"
        );
        let resolved = serde_json::to_string(&settings)?;
        let identity = format!("{} {fingerprint} {resolved} {split} {precision:?}", *ENGINE);
        let request = Request { flags, scored: vec![split], ..Request::default() };
        let key = xxh3_64(identity.as_bytes());
        Ok(Self { label, data: data.clone(), request, settings, precision, key })
    }

    pub fn run(&self, device: &dyn Device, warn: &mut dyn FnMut(String)) -> Result<Record> {
        let start = Instant::now();
        let mut observer = |event: Event| {
            if let Event::Warning(text) = event {
                warn(text);
            }
        };
        let training =
            Training::prepare(&self.data, &self.request, device, self.precision, &mut observer)?;
        let fitted = training.run(&mut observer);
        let mut record = Record {
            settings: self.settings.clone(),
            device: device.description(),
            precision: training.operands.name().into(),
            seconds: start.elapsed().as_secs_f64(),
            diverged: None,
            scores: Map::new(),
        };
        match fitted {
            Ok(fitted) => {
                let parts = [
                    serde_json::to_value(fitted.verdict)?,
                    serde_json::to_value(&fitted.scores[0].1)?,
                ];
                record
                    .scores
                    .extend(parts.iter().filter_map(Value::as_object).flat_map(Map::clone));
                // With hundreds of classes, these tables would be most of every record.
                record.scores.retain(|key, _| !key.starts_with("per_") && key != "reliability");
                (record.settings, record.seconds) =
                    (fitted.outcome.model.spec.settings, fitted.outcome.seconds);
            }
            Err(error) if error.is::<Diverged>() || error.is::<NotFinite>() => {
                record.diverged = Some(error.to_string());
            }
            Err(error) => return Err(error),
        }
        Ok(record)
    }
}
