//! The tools and headers that come with nvcc, and the small C++ programs that use those headers.

use crate::common::{has_kernels, skipped};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// The folder that holds nvcc's `bin`, found as build.rs finds nvcc.
fn home() -> Option<PathBuf> {
    let named = env::var_os("NVCC").map(PathBuf::from);
    let in_home = env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin/nvcc"));
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join("nvcc"));
    let nvcc = named.into_iter().chain(in_home).chain(on_path).find(|nvcc| nvcc.is_file())?;
    Some(nvcc.canonicalize().ok()?.parent()?.parent()?.into())
}

/// `None`, with the test reported as skipped, unless the toolkit has one of these paths.
fn find(paths: &[&str]) -> Option<PathBuf> {
    has_kernels().then_some(())?;
    let found = home().and_then(|home| paths.iter().map(|p| home.join(p)).find(|p| p.exists()));
    if found.is_none() {
        skipped(&format!("CUDA's {} is not installed", paths[0]));
    }
    found
}

pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each kernel's name with its part of what cuobjdump prints for one architecture.
pub fn dump(sm: u32, options: &[&str]) -> Option<Vec<(String, String)>> {
    let tool = find(&["bin/cuobjdump"])?;
    let mut command = Command::new(&tool);
    // It runs nvdisasm, which lies beside it.
    command.env("NVDISASM_PATH", tool.parent().unwrap());
    let text = output_of(command.args(options).args([
        "-arch",
        &format!("sm_{sm}"),
        env!("ENGINE_FATBIN"),
    ]));
    let parts = text.split("Function").skip(1).map(|part| part.split_once('\n').unwrap());
    let kernels: Vec<_> =
        parts.map(|(name, rest)| (name.trim_matches([' ', ':']).into(), rest.into())).collect();
    assert!(!kernels.is_empty(), "sm_{sm} has no such kernels");
    Some(kernels)
}

/// A compiled program of tests/cuda/programs.
pub struct Program(TempDir);

impl Program {
    pub fn compile(name: &str, more_headers: Option<&Path>) -> Option<Self> {
        let header =
            find(&["include/cuda_occupancy.h", "targets/x86_64-linux/include/cuda_occupancy.h"])?;
        let headers = header.parent().unwrap();
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("g++");
        command
            .args(["-std=c++20", "-march=x86-64-v3", "-w", "-o"])
            .arg(folder.path().join("program"));
        for folder in [headers, &headers.join("cccl")].into_iter().chain(more_headers) {
            command.arg("-I").arg(folder);
        }
        output_of(
            command.arg(format!("{}/tests/cuda/programs/{name}.cpp", env!("CARGO_MANIFEST_DIR"))),
        );
        Some(Self(folder))
    }

    pub fn run(&self, arguments: &[usize]) -> String {
        output_of(
            Command::new(self.0.path().join("program"))
                .args(arguments.iter().map(usize::to_string)),
        )
    }
}
