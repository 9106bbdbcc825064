//! Safetensors files, the engine's own feature files among them.

use super::bundle::{Bundle, Keyed};
use crate::data::container::{Header, parse_list};
use crate::data::{VERSION_KEY, tensor_name};
use crate::pack::array::{Array, Bytes};
use crate::pack::texts::Texts;
use crate::pack::values::Values;
use crate::task::TaskName;
use anyhow::{Context, Result, bail};

pub fn open(bytes: Bytes) -> Result<Bundle> {
    let mut header = Header::read(&bytes)?;
    let mut bundle =
        Bundle { metadata: header.metadata.take().unwrap_or_default(), ..Bundle::default() };
    // From version 2, a feature file's tensors may go by other names, and are offered by the plain.
    let has_version = bundle.metadata.contains_key(VERSION_KEY);
    for name in header.names() {
        let tasks = [TaskName::Regression, TaskName::Ordinal];
        let meanings =
            ["features", "concepts", "labels"].map(|plain| tasks.map(|task| (plain, task)));
        let is_it = |&(plain, task): &(&'static str, TaskName)| {
            has_version && tensor_name(plain, task, &bundle.metadata) == name
        };
        let (key, task) =
            meanings.into_iter().flatten().find(is_it).unwrap_or((name, TaskName::Auto));
        bundle.is_feature_file |= key == "features";
        if key == "labels" {
            bundle.task = task;
        }
        let (tensor, bytes) = (header.tensor(name), bytes.clone());
        bundle.entries.push(Keyed::new(key, move || match &tensor {
            Ok(tensor) => {
                let tensor = tensor.as_ref().context("the header names the tensor")?;
                Array::dense(bytes.skip(tensor.start)?, tensor.number.into(), &tensor.shape, false)
                    .map(Values::Numbers)
            }
            Err(error) => bail!("{error}"),
        }));
    }
    for key in ["ids", "class_names", "concept_names", "feature_names", "texts"] {
        let list = match parse_list(&bundle.metadata, key) {
            // Version 1 of the feature file left these two keys free, so a file may use them for other things.
            Err(_) if ["feature_names", "texts"].contains(&key) => None,
            list => list?,
        };
        if let Some(list) = list.map(Texts::from_iter) {
            bundle.metadata.remove(key);
            bundle.entries.push(Keyed::new(key, move || Ok(Values::Texts(list.clone()))));
        }
    }
    Ok(bundle)
}
