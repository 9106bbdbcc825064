//! Safetensors files, the engine's own feature files among them.

use super::bundle::{Bundle, Keyed};
use crate::data::container::{Header, parse_list};
use crate::pack::array::{Array, Bytes};
use crate::pack::texts::Texts;
use crate::pack::values::Values;
use anyhow::{Context, Result, bail};

pub fn open(bytes: Bytes) -> Result<Bundle> {
    let mut header = Header::read(&bytes)?;
    let mut bundle = Bundle {
        metadata: header.metadata.take().unwrap_or_default(),
        is_feature_file: header.names().any(|name| name == "features"),
        ..Bundle::default()
    };
    for name in header.names() {
        let (tensor, bytes) = (header.tensor(name), bytes.clone());
        bundle.entries.push(Keyed::new(name, move || match &tensor {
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
            // The first release left these two keys free, so a file may use them for other things.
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
