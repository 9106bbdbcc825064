//! Chooses each product's tile on first use of a card, and remembers the choice.

use super::card::Card;
use super::gemm::{Problem, Tile};
use super::launch::Launch;
use super::memory::Memory;
use super::signatures::{FATBIN, GemmParameters};
use crate::graph::Shape;
use crate::plan::{Buffer, BufferId, Dtype, Place, Program, View};
use crate::{atomic, random};
use anyhow::{Result, ensure};
use bytemuck::Zeroable;
use rand::Rng;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_64;

/// A candidate is timed again until it has had this long, or this many tries.
const SECONDS_PER_CANDIDATE: f64 = 0.005;
const TRIES: usize = 8;

pub struct Tuner {
    file: Option<PathBuf>,
    /// The rows of the fastest tile, by problem.
    choices: BTreeMap<String, usize>,
}

impl Tuner {
    /// A cache that is missing or damaged only costs the time to measure again.
    pub fn open(card: &Card) -> Self {
        let name = card.name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = format!("{name}-{}-{:016x}.json", card.multiprocessors, xxh3_64(FATBIN));
        let file = dirs::cache_dir().map(|folder| folder.join("cbm-auc").join(name));
        let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
        Self { choices: file.as_ref().and_then(read).unwrap_or_default(), file }
    }

    pub fn choose(&mut self, card: &Card, problem: &Problem) -> Result<Tile> {
        let tiles = problem.tiles(card);
        if let [only] = tiles[..] {
            return Ok(only);
        }
        let key = format!("{problem:?}");
        if let Some(tile) = tiles.iter().find(|tile| self.choices.get(&key) == Some(&tile.rows)) {
            return Ok(*tile);
        }
        let fastest = verify_and_time(card, problem, &tiles)?;
        self.choices.insert(key, fastest.rows);
        // A read-only home must not stop a run.
        self.save().ok();
        Ok(fastest)
    }

    fn save(&self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        file.parent().map(fs::create_dir_all).transpose()?;
        atomic::write(file, serde_json::to_vec_pretty(&self.choices)?)
    }
}

fn verify_and_time(card: &Card, problem: &Problem, tiles: &[Tile]) -> Result<Tile> {
    let Problem { dtype, batch, m, n, k, .. } = *problem;
    let buffers = [(m * k, dtype), (k * n, dtype), (m * n, Dtype::F32)]
        .map(|(each, dtype)| Buffer { elements: batch * each, dtype, place: Place::Own });
    let program =
        Program { operands: dtype, buffers: buffers.to_vec(), arena_bytes: 0, plans: Vec::new() };
    let mut memory = Memory::new(card.context.new_stream()?, &program)?;
    let mut random = random::stream(0, "tuning", 0);
    for (operand, buffer) in buffers[..2].iter().enumerate() {
        let values = (0..buffer.elements).map(|_| random.random_range(-1.0..1.0));
        memory.write(BufferId(operand), &values.collect::<Vec<f32>>())?;
    }
    let [left, right, output] = [0, 1, 2]
        .map(|i| memory.array(View { buffer: BufferId(i), shape: Shape { rows: 1, cols: 1 } }));
    let operands = GemmParameters { left, right, output, scale: 1.0, ..Zeroable::zeroed() };

    let mut values = vec![0.0; buffers[2].elements];
    let mut expected = None;
    let mut fastest = (f64::INFINITY, tiles[0]);
    for tile in tiles {
        let launch = problem.launch(card, &mut memory, tile, operands)?;
        values.fill(f32::NAN);
        memory.write(BufferId(2), &values)?;
        let seconds = shortest_time(&launch, &memory)?;
        memory.read(BufferId(2), &mut values)?;
        let bits = xxh3_64(bytemuck::cast_slice(&values));
        ensure!(
            *expected.get_or_insert(bits) == bits,
            "two tile shapes disagree on a {m}×{n}×{k} product in {} on {}: run `engine doctor`",
            dtype.name(),
            card.name
        );
        if seconds < fastest.0 {
            fastest = (seconds, *tile);
        }
    }
    Ok(fastest.1)
}

fn shortest_time(launch: &Launch, memory: &Memory) -> Result<f64> {
    let mut times: Vec<f64> = Vec::new();
    while times.len() < TRIES && times.iter().sum::<f64>() < SECONDS_PER_CANDIDATE {
        times.extend(Launch::time_each(std::slice::from_ref(launch), &memory.stream)?);
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}
