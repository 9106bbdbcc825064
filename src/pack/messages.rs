//! Keeps what messages quote of an input short, however long a cell or a heading is.

use crate::error::Usage;
use crate::writing::text::{printable, shortened};

const MAX_QUOTED_CHARACTERS: usize = 80;
const MAX_MESSAGE_CHARACTERS: usize = 1200;

pub fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text, MAX_QUOTED_CHARACTERS))
}

/// Names, with a long list cut short.
pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let short = |name| shortened(name, MAX_QUOTED_CHARACTERS);
    let names: Vec<_> = names.into_iter().collect();
    let mut names: Vec<_> = names.iter().map(|name| short(name.as_ref())).collect();
    if names.len() > SHOWN {
        names.splice(SHOWN - 2..names.len() - 1, ["…".to_owned()]);
    }
    names.join(", ")
}

/// A whole note or error. Libraries quote their input too, and at any length.
pub fn bounded(message: &str) -> String {
    shortened(&printable(message), MAX_MESSAGE_CHARACTERS)
}

pub fn bounded_error(error: anyhow::Error) -> anyhow::Error {
    let whole = format!("{error:#}");
    match bounded(&whole) {
        short if short == whole => error,
        short if error.is::<Usage>() => Usage(short).into(),
        short => anyhow::Error::msg(short),
    }
}
