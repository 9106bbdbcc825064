//! The number types that a tensor may hold, decoded from little-endian bytes at any alignment.

use half::{bf16, f16};
use safetensors::Dtype;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

const DTYPES: [(Number, Dtype); 13] = [
    (Number::Bool, Dtype::BOOL),
    (Number::U8, Dtype::U8),
    (Number::U16, Dtype::U16),
    (Number::U32, Dtype::U32),
    (Number::U64, Dtype::U64),
    (Number::I8, Dtype::I8),
    (Number::I16, Dtype::I16),
    (Number::I32, Dtype::I32),
    (Number::I64, Dtype::I64),
    (Number::F16, Dtype::F16),
    (Number::Bf16, Dtype::BF16),
    (Number::F32, Dtype::F32),
    (Number::F64, Dtype::F64),
];

impl Number {
    pub fn from_dtype(dtype: Dtype) -> Option<Self> {
        DTYPES.iter().find(|pair| pair.1 == dtype).map(|pair| pair.0)
    }

    pub fn dtype(self) -> Dtype {
        DTYPES[self as usize].1
    }

    /// Bytes for each value.
    pub fn size(self) -> usize {
        self.dtype().bitsize() / 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// The value that `bytes` starts with.
    pub fn read(self, bytes: &[u8]) -> f64 {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("a whole value")
        }
        match self {
            Self::Bool => f64::from(bytes[0] != 0),
            Self::U8 => bytes[0].into(),
            Self::U16 => u16::from_le_bytes(first(bytes)).into(),
            Self::U32 => u32::from_le_bytes(first(bytes)).into(),
            Self::U64 => u64::from_le_bytes(first(bytes)) as f64,
            Self::I8 => i8::from_le_bytes(first(bytes)).into(),
            Self::I16 => i16::from_le_bytes(first(bytes)).into(),
            Self::I32 => i32::from_le_bytes(first(bytes)).into(),
            Self::I64 => i64::from_le_bytes(first(bytes)) as f64,
            Self::F16 => f16::from_le_bytes(first(bytes)).into(),
            Self::Bf16 => bf16::from_le_bytes(first(bytes)).into(),
            Self::F32 => f32::from_le_bytes(first(bytes)).into(),
            Self::F64 => f64::from_le_bytes(first(bytes)),
        }
    }

    /// Converts every value. The types that features come in have vectorised loops.
    pub fn decode(self, bytes: &[u8], out: &mut [f32]) {
        assert_eq!(bytes.len(), out.len() * self.size(), "the buffer must be as long as the row");
        match self {
            Self::F16 => crate::cpu::widen_f16(bytes, out),
            Self::Bf16 => decode_each(bytes, out, |value| {
                f32::from_bits(u32::from(u16::from_le_bytes(value)) << 16)
            }),
            Self::F32 => decode_each(bytes, out, f32::from_le_bytes),
            Self::F64 => decode_each(bytes, out, |value| f64::from_le_bytes(value) as f32),
            Self::U8 => decode_each(bytes, out, |[value]| value.into()),
            _ => {
                for (out, value) in out.iter_mut().zip(bytes.chunks_exact(self.size())) {
                    *out = self.read(value) as f32;
                }
            }
        }
    }
}

fn decode_each<const N: usize>(bytes: &[u8], out: &mut [f32], convert: impl Fn([u8; N]) -> f32) {
    for (out, value) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = convert(*value);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
