//! Long lists of numbers inside JSON, as base 64 of their bytes: `#[serde(with = "packed")]`.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytemuck::Pod;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytemuck::cast_slice(values)))
}

pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let bytes =
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(Error::custom)?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}
