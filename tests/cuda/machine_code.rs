//! What nvcc made of the kernels: budgets on their loops, and how many blocks fit on an SM.

use crate::common::has_kernels;
use crate::toolkit::{Program, dump};
use cbm_auc::cuda::{self, Chip, TILES};

/// One line of SASS.
#[derive(Clone)]
struct Instruction {
    address: u64,
    /// With its modifiers, such as `LDG.E.128`.
    name: String,
    /// Where it jumps to, if it is a branch.
    target: Option<u64>,
}

fn parse(code: &str) -> Vec<Instruction> {
    let instruction = |line: &str| {
        let (address, rest) = line.trim().strip_prefix("/*")?.split_once("*/")?;
        let text = rest.split_once(';')?.0;
        let name = text.split_whitespace().find(|word| !word.starts_with('@'))?;
        let target = text.rsplit_once("0x").filter(|_| name.starts_with("BRA"));
        Some(Instruction {
            address: u64::from_str_radix(address, 16).ok()?,
            // The compiler pads cp.async with loads into RZ that never run.
            name: if text.contains("LDS RZ,") { "NOP" } else { name }.into(),
            target: target.and_then(|(_, digits)| u64::from_str_radix(digits.trim(), 16).ok()),
        })
    };
    code.lines().filter_map(instruction).collect()
}

fn count(code: &[Instruction], start: &str) -> usize {
    code.iter().filter(|instruction| instruction.name.starts_with(start)).count()
}

/// The spans of backward branches that hold such an instruction, and no smaller span that does.
fn innermost_loops<'a>(code: &'a [Instruction], holding: &str) -> Vec<&'a [Instruction]> {
    let span = |(end, last): (usize, &Instruction)| {
        let start = code[..end].iter().position(|first| Some(first.address) == last.target)?;
        (count(&code[start..end], holding) > 0).then_some((start, end))
    };
    let spans: Vec<_> = code.iter().enumerate().filter_map(span).collect();
    let is_innermost = |outer: &&(usize, usize)| {
        spans.iter().all(|s| s == *outer || s.0 < outer.0 || s.1 > outer.1)
    };
    spans.iter().filter(is_innermost).map(|&(start, end)| &code[start..=end]).collect()
}

/// The limits are a little above what CUTLASS spends on the same tile. From Hopper on, an address
/// cannot take a kernel's parameter as an operand, which costs the scaled loops more.
fn check_main_loop(sm: u32, is_scaled: bool, body: &[Instruction]) -> Result<(), String> {
    let (most_others, most_loads) = match sm {
        70 => (0.4, 0.07),
        90.. if is_scaled => (2.2, 0.28),
        _ => (1.6, 0.28),
    };
    let products = count(body, "HMMA") as f64;
    let others = body.len() as f64 / products - 1.0;
    let loads = count(body, "LDS") as f64 / products;
    let (branches, spills) = (count(body, "BRA"), count(body, "LDL") + count(body, "STL"));
    match others <= most_others && loads <= most_loads && branches == 1 && spills == 0 {
        true => Ok(()),
        false => Err(format!(
            "{others:.2} others, {loads:.2} loads, {branches} branches, {spills} spills"
        )),
    }
}

fn code_of(sm: u32, kernel: &str) -> Option<Vec<Instruction>> {
    Some(parse(&dump(sm, &["-sass", "-fun", kernel])?[0].1))
}

/// The largest tile's 16-bit kernels, for each architecture that was built.
fn largest_kernels() -> Vec<(u32, &'static str)> {
    let [_, f16, bf16] = TILES.last().unwrap().entries.map(|entry| entry.name);
    let names = [f16, bf16, "gemm_f16_scaled", "gemm_bf16_scaled"];
    let kernels = cuda::architectures().iter().flat_map(|&sm| names.map(|name| (sm, name)));
    kernels.filter(|&(sm, name)| sm >= 80 || !name.contains("bf16")).collect()
}

#[test]
fn the_largest_tile_keeps_to_its_budgets_in_every_layout() {
    has_kernels();
    for (sm, kernel) in largest_kernels() {
        let Some(code) = code_of(sm, kernel) else { return };
        let loops = innermost_loops(&code, "HMMA");
        let is_scaled = kernel.ends_with("scaled");
        assert_eq!(loops.len(), if is_scaled { 3 } else { 4 }, "{kernel} on sm_{sm}");
        let (product, fetch) = match sm {
            80.. if is_scaled => ("HMMA.16816.F32", "LDG"),
            70 => ("HMMA.884.F32", "LDG.E.128"),
            75 => ("HMMA.1688.F32", "LDG.E.128"),
            _ => ("HMMA.16816.F32", "LDGSTS.E.BYPASS"),
        };
        for body in loops {
            assert_eq!(check_main_loop(sm, is_scaled, body), Ok(()), "{kernel} on sm_{sm}");
            assert!(count(body, product) > 0 && count(body, fetch) >= 8, "{kernel} on sm_{sm}");
            for (name, planted) in [("BRA", 1), ("STL", 1), ("LDS.128", 8), ("IADD3", 200)] {
                let fault = Instruction { name: name.into(), ..body[0].clone() };
                let faulty = [body, &vec![fault; planted * if sm == 75 { 3 } else { 1 }]].concat();
                assert!(
                    check_main_loop(sm, is_scaled, &faulty).is_err(),
                    "{planted} {name} on sm_{sm}"
                );
            }
        }

        // Adam's loop takes 16 values in each turn. The interpreter's has the same two functions.
        let is_lean = |body: &&[Instruction]| {
            let whole = count(body, "LDG") == count(body, "LDG.E.128");
            whole
                && count(body, "MUFU") == 2 * 16
                && body.len() <= 40 * 16
                && count(body, "BRA") <= 16
        };
        let updates = innermost_loops(&code, "MUFU.SQRT");
        let lean: Vec<_> = updates.iter().map(is_lean).collect();
        assert!(lean == [true, false] || lean == [false, true], "{kernel} on sm_{sm}: {lean:?}");
    }
}

#[test]
fn compiled_maps_load_16_bytes_at_a_time_without_a_loop() {
    has_kernels();
    for &sm in cuda::architectures() {
        let (Some(compiled), Some(interpreted)) = (code_of(sm, "map_scale"), code_of(sm, "map"))
        else {
            return;
        };
        let is_lean = |code: &[Instruction]| {
            count(code, "LDG") == count(code, "LDG.E.128")
                && innermost_loops(code, "LDG").is_empty()
        };
        assert!(is_lean(&compiled) && !is_lean(&interpreted), "sm_{sm}");
    }
}

/// A number in cuobjdump's line of resources, such as `REG:40`.
fn resource(usage: &str, name: &str) -> usize {
    let word = usage.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix(':'));
    word.unwrap().parse().unwrap()
}

#[test]
fn kernels_keep_to_their_registers_and_every_tile_has_its_blocks_on_an_sm() {
    let Some(occupancy) = Program::compile("occupancy", None) else { return };
    for &sm in cuda::architectures() {
        let Some(kernels) = dump(sm, &["-res-usage"]) else { return };
        for (name, usage) in &kernels {
            // A product may park a few values while its main loop, which is checked apart, runs.
            let allowed = if name.starts_with("gemm_") { 32 } else { 0 };
            let spilled = resource(usage, "STACK") + resource(usage, "LOCAL");
            assert!(spilled <= allowed, "{name} on sm_{sm} spills {spilled} bytes");
        }
        for (tile, name) in TILES.iter().flat_map(|t| t.entries.map(|entry| (t, entry.name))) {
            let (_, usage) = kernels.iter().find(|(kernel, _)| kernel == name).unwrap();
            // From Hopper on, cuobjdump counts the driver's kilobyte, which the calculator adds itself.
            let own = resource(usage, "SHARED").saturating_sub(if sm >= 90 { 1024 } else { 0 });
            let dynamic = tile.shared_bytes(Chip { architecture: sm, multiprocessors: 1 });
            let blocks = |planted: usize| -> usize {
                let kernel = [sm as usize, 128, resource(usage, "REG"), own + planted, dynamic];
                occupancy.run(&kernel).trim().parse().unwrap()
            };
            // These cards' 100 KB hold three of the small tile's rings.
            let wanted = if [86, 89, 120].contains(&sm) { tile.blocks.min(3) } else { tile.blocks };
            assert!(blocks(0) >= wanted, "{name} on sm_{sm}: {} blocks", blocks(0));
            assert!(blocks(72 << 10) < wanted, "{name} on sm_{sm} with a large static array");
        }
    }
}
