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

/// Keeps the cause and any tip, and leaves out the advice that suits only a command line.
impl From<clap::Error> for Usage {
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let lines = text.trim_start_matches("error: ").lines().map(str::trim);
        let cause =
            lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
        Self(cause.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; "))
    }
}
