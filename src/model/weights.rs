//! Parameter values on the host and in safetensors files.

use super::network::{Critic, Head};
use super::{Linear, Network};
use crate::atomic;
use crate::data::Number;
use crate::data::container::{self, Header, show_shape};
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

/// Turns raw features into normalised ones: `(x − centre)·factor`.
#[derive(Clone, Debug)]
pub struct FeatureScale {
    pub centre: Vec<f32>,
    pub factor: f32,
}

impl FeatureScale {
    pub fn apply(&self, features: &mut [f32]) {
        features
            .iter_mut()
            .zip(&self.centre)
            .for_each(|(x, centre)| *x = (*x - centre) * self.factor);
    }

    pub fn inverse(&self) -> Self {
        Self {
            centre: self.centre.iter().map(|x| -x * self.factor).collect(),
            factor: self.factor.recip(),
        }
    }

    /// Turns weights for normalised features into weights that give the same results on raw ones.
    pub fn fold_into(&self, weights: &mut Weights, network: &Network) {
        let (readers, writer) = network.layers_touching_features();
        for layer in readers {
            let [matrix, bias] = layer.values_mut(weights);
            for (row, bias) in matrix.chunks_mut(layer.weight.cols()).zip(bias) {
                // The discriminator reads the concepts first, and the features last.
                let row = &mut row[layer.weight.cols() - self.centre.len()..];
                row.iter_mut().for_each(|weight| *weight *= self.factor);
                let offset: f64 =
                    row.iter().zip(&self.centre).map(|(&w, &c)| f64::from(w) * f64::from(c)).sum();
                *bias -= offset as f32;
            }
        }
        if let Some(layer) = writer {
            let [matrix, bias] = layer.values_mut(weights);
            matrix.iter_mut().for_each(|weight| *weight /= self.factor);
            self.inverse().apply(bias);
        }
    }
}

impl Linear {
    fn values_mut<'a>(&self, weights: &'a mut Weights) -> [&'a mut Vec<f32>; 2] {
        let own =
            |(name, _): &(&String, _)| *name == self.weight.name() || *name == self.bias.name();
        let mut found = weights.iter_mut().filter(own).map(|(_, values)| values);
        let (bias, matrix) = found.next().zip(found.next()).expect("`bias` sorts before `weight`");
        [matrix, bias]
    }
}

impl Network {
    /// The layers that read the raw features, and the one that reconstructs them.
    fn layers_touching_features(&self) -> (Vec<&Linear>, Option<&Linear>) {
        if let Some(adapter) = &self.adapter {
            return (vec![adapter], None);
        }
        let head = match &self.head {
            Head::Theta(theta) => Some(&theta.hidden[0].0),
            Head::Linear(fc) => (!self.spec.settings.model.has_bottleneck()).then_some(fc),
        };
        let (discriminator, decoder) = match &self.critic {
            Some(Critic::Discriminator(layers)) => (layers.0.first(), None),
            Some(Critic::Decoder(layers)) => (None, layers.0.last()),
            None => (None, None),
        };
        (self.encoder.iter().chain(head).chain(discriminator).collect(), decoder)
    }
}
