//! The one distinction between failures that callers act on.

use std::fmt;

/// A request that contradicts itself or leaves something open. The command line exits with 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Returns early with a [`Usage`] error.
macro_rules! usage {
    ($($message:tt)*) => {
        return Err($crate::error::Usage(format!($($message)*)).into())
    };
}
pub(crate) use usage;
