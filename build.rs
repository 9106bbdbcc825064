//! Compiles the CUDA kernels if nvcc is there, and writes their signatures as Rust.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const ARCHITECTURES: [u32; 3] = [70, 80, 90];

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    for name in ["NVCC", "CUDA_HOME"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let fatbin = out.join("kernels.fatbin");
    let architectures = compile_kernels(&fatbin);
    let header = fs::read_to_string("kernels/signatures.cuh").expect("the header is in the crate");
    let mut rust = translate(&header);
    writeln!(rust, "pub const ARCHITECTURES: &[u32] = &{architectures:?};").unwrap();
    fs::write(out.join("signatures.rs"), rust).expect("OUT_DIR is writable");
    println!("cargo::rustc-env=ENGINE_FATBIN={}", fatbin.display());
}

/// Returns the architectures built: none without nvcc, and no sm_70 from CUDA 13 on.
fn compile_kernels(fatbin: &Path) -> Vec<u32> {
    let asked = env::var_os("NVCC").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin/nvcc"));
    let nvcc = asked.clone().or(home.filter(|path| path.exists())).unwrap_or("nvcc".into());
    let listing = match Command::new(&nvcc).arg("--list-gpu-code").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(error) => {
            assert!(asked.is_none(), "NVCC is {}, which does not run: {error}", nvcc.display());
            println!("cargo::rerun-if-env-changed=PATH");
            println!("cargo::warning=no nvcc was found, so this build runs on the CPU only");
            fs::write(fatbin, []).expect("OUT_DIR is writable");
            return Vec::new();
        }
    };
    let offered = |sm: &u32| listing.lines().any(|line| line.trim() == format!("sm_{sm}"));
    let (built, missing): (Vec<u32>, Vec<u32>) = ARCHITECTURES.into_iter().partition(offered);
    for sm in missing {
        println!("cargo::warning={} cannot build for sm_{sm}; CUDA 12 can", nvcc.display());
    }
    let newest = built.last().expect("nvcc is too old: the kernels need CUDA 12");
    let status = Command::new(&nvcc)
        .args(["-std=c++17", "-fatbin", "--threads=0", "-Wno-deprecated-gpu-targets"])
        .args(built.iter().map(|sm| format!("-gencode=arch=compute_{sm},code=sm_{sm}")))
        // The driver compiles this PTX for cards newer than the build.
        .arg(format!("-gencode=arch=compute_{newest},code=compute_{newest}"))
        .args(["kernels/module.cu", "-o"])
        .arg(fatbin)
        .status();
    assert!(status.is_ok_and(|status| status.success()), "nvcc could not compile the kernels");
    built
}

/// Turns the header's constants, enums, structs and kernel list into Rust, line by line.
fn translate(header: &str) -> String {
    const DERIVES: &str = "#[repr(C)] #[derive(Clone, Copy, Debug)]";
    let mut rust = String::new();
    let mut kernels = String::new();
    let mut in_enum = false;
    for line in header.lines().map(str::trim) {
        let words: Vec<&str> =
            line.split([' ', ';', ',', '(', ')', '\\']).filter(|word| !word.is_empty()).collect();
        let translation = match words[..] {
            [] | ["//" | "#pragma" | "#include" | "#define", ..] => continue,
            ["constexpr", "int", name, "=", value] => format!("pub const {name}: usize = {value};"),
            ["enum", "class", name, ":", "int32_t", "{"] => {
                in_enum = true;
                format!("#[repr(i32)] #[derive(Clone, Copy, Debug)] pub enum {name} {{")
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
        "float" => "f32",
        pointer if pointer.ends_with('*') => "u64",
        named => named,
    };
    match field.trim_end_matches(']').split_once('[') {
        Some((name, length)) => format!("pub {name}: [{kind}; {length}],"),
        None => format!("pub r#{field}: {kind},"),
    }
}
