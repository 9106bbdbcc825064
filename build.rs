//! Compiles the CUDA kernels if nvcc is there, and writes their signatures as Rust.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Each card's generation, and the oldest one whose kernels it shares. Sharing saves compiling the
/// source again: only the last step, to machine code, is repeated.
const ARCHITECTURES: [(u32, u32); 8] =
    [(70, 70), (75, 75), (80, 80), (86, 80), (89, 80), (90, 80), (100, 80), (120, 80)];

/// Narrows that list, to make a build quicker: `70,80`, or `none`.
const CHOICE: &str = "ENGINE_CUDA_ARCHITECTURES";

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    for name in ["NVCC", "CUDA_HOME", CHOICE] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let fatbin = out.join("kernels.fatbin");
    fs::write(&fatbin, []).expect("OUT_DIR is writable");
    let architectures = compile_kernels(&fatbin);
    let read = |name| fs::read_to_string(name).expect("the header is in the crate");
    let mut rust = translate(&read("kernels/signatures.cuh"));
    rust += &translate_forms(&read("kernels/forms.cuh"));
    writeln!(rust, "pub const ARCHITECTURES: &[u32] = &{architectures:?};").unwrap();
    fs::write(out.join("signatures.rs"), rust).expect("OUT_DIR is writable");
    println!("cargo::rustc-env=ENGINE_FATBIN={}", fatbin.display());
}

fn wanted_architectures() -> Vec<(u32, u32)> {
    let choice = env::var(CHOICE).unwrap_or_default().to_lowercase().replace("sm_", "");
    let words: Vec<&str> = choice.split([',', ';', ' ']).filter(|word| !word.is_empty()).collect();
    let known = ARCHITECTURES.map(|(sm, _)| sm.to_string());
    if let Some(word) = words.iter().find(|w| **w != "none" && !known.contains(&w.to_string())) {
        println!("cargo::error={CHOICE} names {word}; choose from {}, or none", known.join(","));
        return Vec::new();
    }
    let is_wanted = |(sm, _): &(u32, u32)| words.is_empty() || words.contains(&&*sm.to_string());
    ARCHITECTURES.into_iter().filter(is_wanted).collect()
}

/// Returns the architectures built: those that are wanted, and that this nvcc knows.
fn compile_kernels(fatbin: &Path) -> Vec<u32> {
    let wanted = wanted_architectures();
    if wanted.is_empty() {
        return Vec::new();
    }
    let asked = env::var_os("NVCC").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin/nvcc"));
    let nvcc = asked.clone().or(home.filter(|path| path.exists())).unwrap_or("nvcc".into());
    let listing = match Command::new(&nvcc).arg("--list-gpu-code").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(error) => {
            assert!(asked.is_none(), "NVCC is {}, which does not run: {error}", nvcc.display());
            println!("cargo::rerun-if-env-changed=PATH");
            println!("cargo::warning=no nvcc was found, so this build runs on the CPU only");
            return Vec::new();
        }
    };
    let offered = |(sm, _): &(u32, u32)| listing.lines().any(|l| l.trim() == format!("sm_{sm}"));
    let (built, missing): (Vec<_>, Vec<_>) = wanted.into_iter().partition(offered);
    for (sm, _) in missing {
        println!("cargo::warning={} cannot build for sm_{sm}; CUDA 12.9 can", nvcc.display());
    }
    let (_, newest) = built.last().expect("nvcc builds for none of the cards: use CUDA 12");
    let status = Command::new(&nvcc)
        .args(["-std=c++17", "-fatbin", "--threads=0", "-Wno-deprecated-gpu-targets"])
        .args(
            built.iter().map(|(sm, source)| format!("-gencode=arch=compute_{source},code=sm_{sm}")),
        )
        // The driver compiles this PTX for cards newer than the build.
        .arg(format!("-gencode=arch=compute_{newest},code=compute_{newest}"))
        .args(["kernels/module.cu", "-o"])
        .arg(fatbin)
        .status();
    assert!(status.is_ok_and(|status| status.success()), "nvcc could not compile the kernels");
    built.into_iter().map(|(sm, _)| sm).collect()
}

fn words_of(line: &str) -> Vec<&str> {
    line.split([' ', ';', ',', '(', ')', '\\']).filter(|word| !word.is_empty()).collect()
}

/// Turns the lists of tiles, epilogues and maps into Rust. src/cuda/signatures.rs has their types.
fn translate_forms(header: &str) -> String {
    let (mut tiles, mut epilogues, mut maps) = (String::new(), String::new(), String::new());
    for line in header.lines() {
        match words_of(line)[..] {
            [] | ["//" | "#pragma" | "#define", ..] => Ok(()),
            ["TILE", rows, cols, blocks, stages] => {
                let [f32, f16, bf16] = ["f32", "f16", "bf16"]
                    .map(|operands| format!("Entry::new(\"gemm_{operands}_{rows}x{cols}\")"));
                writeln!(
                    tiles,
                    "Tile {{ rows: {rows}, cols: {cols}, blocks: {blocks}, stages: {stages}, \
                     entries: [{f32}, {f16}, {bf16}] }},"
                )
            }
            ["EPILOGUE", output, tail, function, input, tail_output, dotted] => writeln!(
                epilogues,
                "Epilogue(Storage::{output}, Tail::{tail}, Function::{function}, \
                 Storage::{input}, Storage::{tail_output}, Storage::{dotted}),"
            ),
            ["MAP", name, kernel, formula] => writeln!(
                maps,
                "MapForm {{ entry: Entry::new({name:?}), kernel: {kernel:?}, formula: {formula} }},"
            ),
            _ => panic!("forms.cuh has a line that build.rs cannot translate: {line}"),
        }
        .unwrap();
    }
    format!(
        "pub const TILES: &[Tile] = &[{tiles}];\n\
         pub const EPILOGUES: &[Epilogue] = &[{epilogues}];\n\
         pub const MAP_FORMS: &[MapForm] = &[{maps}];\n"
    )
}

/// Turns the header's constants, enums, structs and kernel list into Rust, line by line.
fn translate(header: &str) -> String {
    const DERIVES: &str = "#[repr(C)] #[derive(Clone, Copy, Debug)]";
    let mut rust = String::new();
    let mut kernels = String::new();
    let mut in_enum = false;
    for line in header.lines().map(str::trim) {
        let translation = match words_of(line)[..] {
            [] | ["//" | "#pragma" | "#include" | "#define", ..] => continue,
            ["constexpr", "int", name, "=", value] => format!("pub const {name}: usize = {value};"),
            ["enum", "class", name, ":", "int32_t", "{"] => {
                in_enum = true;
                format!("#[repr(i32)] #[derive(Clone, Copy, Debug, PartialEq)] pub enum {name} {{")
            }
            ["struct", name, "{"] => format!(
                "unsafe impl bytemuck::Zeroable for {name} {{}}\n\
                 unsafe impl cudarc::driver::DeviceRepr for {name} {{}}\n\
                 {DERIVES} pub struct {name} {{"
            ),
            ["}"] => {
                in_enum = false;
                "}".into()
            }
            [variant] if in_enum => format!("{variant},"),
            ["X", name, parameters] => {
                let constant = name.to_uppercase();
                writeln!(
                    kernels,
                    "pub const {constant}: Entry<{parameters}> = Entry::new({name:?});"
                )
                .unwrap();
                continue;
            }
            [kind, field] => translate_field(kind, field),
            _ => panic!("signatures.cuh has a line that build.rs cannot translate: {line}"),
        };
        writeln!(rust, "{translation}").unwrap();
    }
    rust + &kernels
}

fn translate_field(kind: &str, field: &str) -> String {
    let kind = match kind {
        "int32_t" => "i32",
        "uint32_t" => "u32",
        "float" => "f32",
        pointer if pointer.ends_with('*') => "u64",
        named => named,
    };
    match field.trim_end_matches(']').split_once('[') {
        Some((name, length)) => format!("pub {name}: [{kind}; {length}],"),
        None => format!("pub r#{field}: {kind},"),
    }
}
