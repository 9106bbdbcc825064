//! `engine predict`.

use anyhow::{Result, bail};

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    bail!("`engine predict` is not built yet")
}
