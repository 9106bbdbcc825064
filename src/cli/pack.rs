//! `engine pack`.
