//! One training, and the scores that are kept of it.

use crate::data::{Dataset, Split};
use crate::explain::Verdict;
use crate::hardware::Precision;
use crate::inference::{NotFinite, evaluate};
use crate::plan::Device;
use crate::settings::{Flags, Settings};
use crate::train::{Diverged, Job};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::Path;
use std::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

/// A feature file, hashed once for all its trials.
pub struct Source {
    pub file: Dataset<'static>,
    fingerprint: u64,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Dataset::open(path)?;
        Ok(Self { fingerprint: file.fingerprint(), file })
    }
}

pub struct Trial<'a> {
    pub label: String,
    source: &'a Source,
    flags: Flags,
    pub settings: Settings,
    split: Split,
    precision: Precision,
    /// The same for the same data, settings, split and precision, wherever it is worked out.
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
        source: &'a Source,
        flags: Flags,
        split: Split,
        precision: Precision,
    ) -> Result<Self> {
        let job = Job::new(&source.file, &flags)?;
        let path = source.file.path().display();
        ensure!(!job.splits.rows(split).is_empty(), "{path} has no {split} rows to score");
        let settings = job.spec.settings;
        let identity = format!(
            "{} {} {split} {precision:?}",
            source.fingerprint,
            serde_json::to_string(&settings)?
        );
        Ok(Self {
            label,
            source,
            flags,
            settings,
            split,
            precision,
            key: xxh3_64(identity.as_bytes()),
        })
    }

    pub fn run(&self, device: &dyn Device, warn: &mut dyn FnMut(String)) -> Result<Record> {
        let (file, start) = (&self.source.file, Instant::now());
        let operands = self.precision.choose(device, &self.settings, warn)?;
        let fitted = Job::new(file, &self.flags)?.fit(device, operands);
        let mut record = Record {
            settings: self.settings.clone(),
            device: device.description(),
            precision: operands.name().into(),
            seconds: start.elapsed().as_secs_f64(),
            diverged: None,
            scores: Map::new(),
        };
        let scored = fitted.and_then(|model| {
            let [scores] = evaluate(&model, device, file, [self.split])?;
            let verdict = Verdict::on(self.split, &model, device, file)?;
            Ok([serde_json::to_value(verdict)?, serde_json::to_value(scores)?])
        });
        match scored {
            Ok(parts) => {
                record.scores.extend(parts.iter().filter_map(Value::as_object).flat_map(Map::clone))
            }
            Err(error) if error.is::<Diverged>() || error.is::<NotFinite>() => {
                record.diverged = Some(error.to_string());
            }
            Err(error) => return Err(error),
        }
        Ok(record)
    }
}
