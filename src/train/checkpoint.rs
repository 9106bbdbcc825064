//! `checkpoint.safetensors`: every state of the device, and the host's progress.

use super::folder::CHECKPOINT_FILE;
use super::progress::Progress;
use crate::data::{Encoding, Scale};
use crate::model::{SeenRows, TensorFile, kind_named};
use crate::settings::Settings;
use crate::task::Task;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

pub(super) const FORMAT_VERSION: u32 = 3;

/// What a run takes over from the weights that it starts from. Its checkpoints keep this, so that
/// it resumes on the same rows whether or not those weights are still there.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Inheritance {
    /// `None` for a run that starts from its seed.
    pub rows: Option<SeenRows>,
    pub concept_columns: Option<Vec<usize>>,
    pub inert: Vec<usize>,
    pub scales: Option<Vec<Scale>>,
    pub task: Option<Task>,
    /// A run that starts from its seed fits its own.
    pub encoding: Option<Encoding>,
    /// Whether the run's split was drawn without regard to `groups`.
    pub ignores_groups: bool,
    /// Whether wild values counted towards the scale of its features.
    pub scales_by_all_values: bool,
}

/// What a run must share with a checkpoint to continue it, and to give the same bits.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub settings: Settings,
    /// Rows, features, outputs and concepts.
    pub sizes: [usize; 4],
    pub fingerprint: u64,
    pub hardware: String,
    /// Of the classes, the concepts and the features.
    #[serde(default)]
    pub names: [Option<Vec<String>>; 3],
    pub inheritance: Inheritance,
}

impl Identity {
    pub fn differences(&self, saved: &Self) -> Result<Vec<String>> {
        let sizes = ["rows", "features", "outputs", "concepts"]
            .iter()
            .zip(saved.sizes.iter().zip(self.sizes));
        let mut found: Vec<String> = (sizes.filter(|(_, (then, now))| *then != now))
            .map(|(what, (then, now))| format!("the data had {then} {what}, and now has {now}"))
            .collect();
        if found.is_empty() && self.fingerprint != saved.fingerprint {
            found.push(
                "the feature file's values (features, labels, concepts, groups or split) differ"
                    .into(),
            );
        }
        let lists = ["class", "concept", "feature"].iter().zip(saved.names.iter().zip(&self.names));
        found.extend(lists.filter_map(|(what, (then, now))| {
            let mut pairs = then.as_ref()?.iter().zip(now.as_ref()?).enumerate();
            let (index, (then, now)) = pairs.find(|(_, (then, now))| then != now)?;
            Some(format!("{what} {index} was {then:?}, and is now {now:?}"))
        }));
        let (then, now) =
            (serde_json::to_value(&saved.settings)?, serde_json::to_value(&self.settings)?);
        let changed =
            now.as_object().into_iter().flatten().filter(|(flag, now)| then[flag] != **now);
        let kind = kind_named(&self.settings.model).expect("the settings were resolved");
        let changed = changed.filter(|(flag, _)| kind.heeds(flag));
        found.extend(
            changed.map(|(flag, now)| format!("--{flag} was {}, and is now {now}", then[flag])),
        );
        Ok(found)
    }
}

pub(super) struct Checkpoint {
    pub file: TensorFile,
    pub identity: Identity,
    pub progress: Progress,
}

impl Checkpoint {
    /// `None` if the folder has none yet.
    pub fn in_folder(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CHECKPOINT_FILE);
        let opened = path.exists().then(|| Self::open(&path)).transpose();
        opened.with_context(|| format!("cannot resume from {}", path.display()))
    }

    fn open(path: &Path) -> Result<Self> {
        let file = TensorFile::open(path)?;
        let version: u32 = file.json("checkpoint_version")?.context("it is not a checkpoint")?;
        ensure!(version <= FORMAT_VERSION, "its format is version {version}: update the engine");
        let (identity, progress) = file
            .json("identity")?
            .zip(file.json("progress")?)
            .context("its metadata is damaged")?;
        let identity: Identity =
            serde_json::from_value(migrated(identity)).context("its metadata is damaged")?;
        // The run goes on with these settings, which no flag has checked.
        let is_whole = identity.inheritance.encoding.iter().all(Encoding::is_consistent);
        ensure!(identity.settings.can_train() && is_whole, "its metadata is damaged");
        Ok(Self { file, identity, progress })
    }
}

/// Puts an identity of an earlier version in today's terms, so that no other code knows of versions.
fn migrated(mut identity: Value) -> Value {
    // Version 1 has no inheritance, and did not read `groups`.
    if identity.is_object() && !identity["inheritance"].is_object() {
        identity["inheritance"] = json!({"ignores_groups": true});
    }
    // It had one way to scale, which version 2 calls plain.
    let scaling = &identity["settings"]["scaling"];
    if identity.is_object() && (scaling.is_null() || scaling == "plain") {
        identity["inheritance"]["scales_by_all_values"] = true.into();
    }
    identity
}
