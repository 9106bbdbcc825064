//! Chooses the tile of each product that several suit, on first use of a card, and remembers the choice.
//!
//! It times the very launches that a run will make, epilogues included, on the program's own memory
//! before that holds anything. So it allocates and copies nothing, and waits for the card once.

use super::card::Card;
use super::launch::{Launch, time_each};
use super::memory::Memory;
use super::prepare::Instruction;
use super::signatures::FATBIN;
use crate::writing::atomic;
use anyhow::Result;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_64;

/// Each rival's best time counts. The first also pays for loading the kernel.
const TRIES: usize = 3;

/// The name of the fastest kernel, by the product's description.
type Choices = BTreeMap<String, String>;

/// Leaves the memory all zeros, as it found it.
pub fn choose_tiles(
    card: &Card,
    memory: &mut Memory,
    plans: &mut [Vec<Instruction>],
) -> Result<()> {
    let contests = plans.iter().flatten().filter_map(|instruction| instruction.rivals.clone());
    let mut contests: BTreeMap<String, Vec<Launch>> = contests.collect();
    if contests.is_empty() {
        return Ok(());
    }
    // A cache that is missing or damaged only costs the time to measure again.
    let file = cache_file(card);
    let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
    let mut choices: Choices = file.as_ref().and_then(read).unwrap_or_default();
    contests.retain(|product, _| !choices.contains_key(product));
    if !contests.is_empty() {
        choices.extend(fastest(card, memory, contests)?);
        memory.clear()?;
        // A read-only home must not stop a run.
        file.map(|file| save(file, &choices).ok());
    }
    for instruction in plans.iter_mut().flatten() {
        let Some((product, rivals)) = instruction.rivals.take() else { continue };
        if let Some(chosen) = rivals.into_iter().find(|rival| rival.name == choices[&product]) {
            instruction.launches = vec![chosen];
        }
    }
    Ok(())
}

fn fastest(
    card: &Card,
    memory: &Memory,
    contests: BTreeMap<String, Vec<Launch>>,
) -> Result<Choices> {
    let rivals = contests.values().flatten();
    let tries: Vec<_> = rivals.flat_map(|launch| [std::slice::from_ref(launch); TRIES]).collect();
    let seconds = time_each(&tries, card, &memory.stream)?;
    let mut best =
        seconds.chunks(TRIES).map(|tries| tries.iter().copied().fold(f64::INFINITY, f64::min));
    let winners = contests.iter().filter_map(|(product, rivals)| {
        let (winner, _) = rivals.iter().zip(&mut best).min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((product.clone(), winner.name.into()))
    });
    Ok(winners.collect())
}

fn cache_file(card: &Card) -> Option<PathBuf> {
    let name = card.name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = format!("{name}-{}-{:016x}.json", card.chip.multiprocessors, xxh3_64(FATBIN));
    Some(dirs::cache_dir()?.join("cbm-auc").join(name))
}

fn save(file: PathBuf, choices: &Choices) -> Result<()> {
    file.parent().map(fs::create_dir_all).transpose()?;
    atomic::write(&file, serde_json::to_vec_pretty(choices)?)
}
