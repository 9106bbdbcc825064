//! Picks a map's kernel, and divides its sums among threads and blocks.

use super::addresses::type_of;
use super::launch::{Grid, Launch};
use super::prepare::{Instruction, Preparer, function_of};
use super::signatures::{self as abi, BLOCK, Entry, MAP_FORMS, QUAD, Storage, WARP};
use crate::graph::{Function, Shape};
use crate::plan::{Dtype, Factor, Map, View};
use bytemuck::Zeroable;

/// A sum is not divided so finely that a thread has fewer runs of values than this.
const RUNS_PER_THREAD: usize = 4;

/// The values that a thread of a compiled map takes at once: 16 bytes of its narrowest array.
fn width_of(formula: &str) -> usize {
    if formula.contains('n') { 2 * QUAD } else { QUAD }
}

impl Preparer<'_> {
    pub fn map(&mut self, map: &Map) -> Instruction {
        let Shape { rows, cols } = map.domain;
        let (outputs, across) = (map.output.shape.rows, map.output.shape.cols == 1);
        let sums = map.output.shape != map.domain;
        let general = match (sums, across) {
            (false, _) => abi::MAP,
            (true, true) => abi::SUM_ACROSS,
            (true, false) => abi::SUM_DOWN,
        };
        let map = self.in_standard_order(map);
        let compiled = self.compiled_form(&map, general.name);
        let (entry, width) = *compiled.as_ref().unwrap_or(&(general, QUAD));
        let (run, runs_in_row) = (rows / outputs, cols.div_ceil(width));
        let mut p = abi::MapParameters {
            run: run as i32,
            runs_in_row: abi::Divisor::new(runs_in_row),
            ..self.terms(&map)
        };
        let mut grid = Grid::of_threads(rows * runs_in_row);
        if sums {
            let (sums, length) =
                if across { (outputs, run * runs_in_row) } else { (outputs * runs_in_row, run) };
            let wanted = length.div_ceil(RUNS_PER_THREAD).next_power_of_two();
            let team = match across {
                true if wanted > WARP => BLOCK,
                // Summing down, that leaves eight neighbours along a row, which make a whole cache line.
                _ => wanted.min(BLOCK / 8),
            };
            let blocks = sums.div_ceil(BLOCK / team);
            let room = 4 * self.chip.multiprocessors / blocks;
            let parts = room.min(length / (team * RUNS_PER_THREAD)).max(1);
            let parts = if across && team < BLOCK { 1 } else { parts };
            (p.team, p.split.count) = (team as i32, parts as i32);
            if parts > 1 {
                p.split.parts = self.scratch.floats(parts * blocks * BLOCK / team * width);
                p.split.tickets = self.scratch.tickets(blocks);
            }
            grid = Grid::of_blocks(blocks, parts);
        }
        Instruction { interpreted: compiled.err(), ..Launch::new(entry, grid, p).into() }
    }

    /// How a formula of kernels/forms.cuh spells an input.
    fn letter(&self, input: View) -> char {
        match self.addresses.storage(Some(input)) {
            Storage::Narrow => 'n',
            Storage::Wide => 'w',
            Storage::Lone => 'l',
            Storage::Absent | Storage::Any => unreachable!("it is there, and has a type"),
        }
    }

    /// Sorts factors and terms, so that one formula serves every order in which a graph may have them.
    fn in_standard_order(&self, map: &Map) -> Map {
        let rank = |factor: &Factor| "nwl".find(self.letter(factor.input));
        let mut map = map.clone();
        map.terms.iter_mut().for_each(|term| term.factors.sort_by_key(rank));
        map.terms.sort_by_key(|term| term.factors.iter().map(rank).collect::<Vec<_>>());
        map
    }

    /// The map's own kernel and its width, or else what [`Instruction::interpreted`] should say.
    fn compiled_form(
        &self,
        map: &Map,
        kernel: &str,
    ) -> Result<(Entry<abi::MapParameters>, usize), String> {
        let spell = |factors: &[Factor]| factors.iter().map(|f| self.letter(f.input)).collect();
        let terms: Vec<String> = map.terms.iter().map(|term| spell(&term.factors)).collect();
        let output = if self.addresses.dtype(map.output) == Dtype::F32 { 'w' } else { 'n' };
        let formula = format!("{output}={}", terms.join("+"));
        let mut factors = map.terms.iter().flat_map(|term| &term.factors);
        if factors.any(|factor| factor.function != Function::Identity) {
            return Err("no formula has a function".into());
        }
        if !map.domain.cols.is_multiple_of(width_of(&formula)) {
            return Err("its rows are not whole runs of 16 bytes".into());
        }
        let form = MAP_FORMS.iter().find(|form| form.kernel == kernel && form.formula == formula);
        form.filter(|_| !self.forced.interpret)
            .map(|form| (form.entry, width_of(&formula)))
            .ok_or(format!("MAP(name, {kernel}, {formula:?})"))
    }

    fn terms(&self, map: &Map) -> abi::MapParameters {
        let inputs = map.terms.iter().flat_map(|term| &term.factors).map(|factor| factor.input);
        let mut types = inputs.chain([map.output]).map(|view| self.addresses.dtype(view));
        let mut p = abi::MapParameters {
            count: map.terms.len() as i32,
            rows: map.domain.rows as i32,
            cols: map.domain.cols as i32,
            output: self.addresses.array(map.output),
            narrow: type_of(types.find(|dtype| *dtype != Dtype::F32).unwrap_or(Dtype::F32)),
            ..Zeroable::zeroed()
        };
        for (slot, term) in p.terms.iter_mut().zip(&map.terms) {
            (slot.coefficient, slot.count) = (term.coefficient, term.factors.len() as i32);
            for (slot, &Factor { function, input }) in slot.factors.iter_mut().zip(&term.factors) {
                slot.input = self.addresses.spread(input, map.domain);
                slot.function = function_of(function);
            }
        }
        p
    }
}
