//! Parameter values on the host and in safetensors files.

use super::Network;
use crate::data::Number;
use crate::data::container::{self, Header, show_shape};
use crate::writing::atomic;
use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

/// Row-major values, by parameter name.
pub type Weights = BTreeMap<String, Vec<f32>>;

/// A model or a checkpoint on disk.
pub struct TensorFile {
    bytes: Mmap,
    header: Header,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = container::map(path)?;
        ensure!(Header::starts(&bytes), "it is not a safetensors file");
        Ok(Self { header: Header::read(&bytes)?, bytes })
    }

    /// A value of the metadata.
    pub fn json<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let text = self.header.metadata.as_ref().and_then(|metadata| metadata.get(key));
        let parsed = text.map(|text| serde_json::from_str(text)).transpose();
        parsed.with_context(|| format!("its metadata `{key}` is damaged"))
    }

    /// The size of a tensor's first axis, if the file has that tensor.
    pub fn rows_of(&self, name: &str) -> Option<usize> {
        self.header.tensor(name).ok()??.shape.first().copied()
    }

    pub fn values(&self, name: &str, dimensions: &[usize]) -> Result<Vec<f32>> {
        let tensor =
            self.header.tensor(name)?.with_context(|| format!("it has no tensor `{name}`"))?;
        let (found, needed) = (show_shape(&tensor.shape), show_shape(dimensions));
        ensure!(found == needed, "`{name}` is {found}, and the model needs {needed}");
        let mut values = vec![0.0; dimensions.iter().product()];
        tensor.number.decode(tensor.bytes(&self.bytes), &mut values);
        Ok(values)
    }

    /// Every parameter of `network`.
    pub fn weights(&self, network: &Network) -> Result<Weights> {
        let read = |parameter: &super::Parameter| {
            let (name, dimensions) = (parameter.name(), &parameter.dimensions);
            let values = self.values(name, dimensions)?;
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                anyhow::bail!(
                    "`{name}` holds {} in row {}",
                    values[at],
                    at / (values.len() / dimensions[0])
                );
            }
            Ok((name.to_owned(), values))
        };
        network.parameters.iter().map(read).collect()
    }

    /// Asks `values` for one tensor at a time, so that only one need be in memory.
    pub fn write<V: AsRef<[f32]>>(
        path: &Path,
        metadata: BTreeMap<String, String>,
        tensors: &[(&str, Vec<usize>)],
        mut values: impl FnMut(&str) -> Result<V>,
    ) -> Result<()> {
        let mut header = Header::default();
        header.metadata = Some(metadata);
        for (name, dimensions) in tensors {
            header.push(name, Number::F32, dimensions.clone());
        }
        atomic::write_with(path, |file| {
            file.write_all(&header.to_bytes()?)?;
            for (name, _) in tensors {
                file.write_all(bytemuck::cast_slice(values(name)?.as_ref()))?;
            }
            Ok(())
        })
    }
}
