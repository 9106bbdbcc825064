//! A folder to run commands in.

use crate::common::{assert_mentions, demo_contents};
use cbm_auc::data::{Contents, Dataset};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use tempfile::TempDir;

/// Trains on data.bin in a fraction of a second.
pub const TRAIN: &str =
    "train --features data.bin --epochs 12 --lr 0.02 --unsupervised 6 --search=false --threads 1";

pub struct Sandbox(TempDir);

impl Sandbox {
    /// With `contents` as data.bin.
    pub fn with(contents: &Contents) -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.save("data.bin", contents);
        sandbox
    }

    pub fn new() -> Self {
        Self::with(&demo_contents(600))
    }

    /// With a model in the folder `run`.
    pub fn trained(self, flags: &str) -> Self {
        self.ok(&format!("{TRAIN} --out run {flags}"));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, contents: &Contents) {
        Dataset::from_contents(contents).unwrap().save(&self.path(name)).unwrap();
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// A bash script in which `engine` is the binary under test.
    pub fn shell(&self, script: &str) -> Command {
        let binaries = PathBuf::from(env!("CARGO_BIN_EXE_engine")).with_file_name("");
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command
            .args(["-c", script])
            .env("PATH", path)
            .env("CUDA_VISIBLE_DEVICES", "")
            .current_dir(&self.0);
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.shell(&format!("exec engine {arguments}")).output().unwrap()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments}: {}", stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    /// What a command prints as JSON Lines.
    #[track_caller]
    pub fn lines(&self, arguments: &str) -> Vec<Value> {
        let printed = self.ok(&format!("{arguments} --format jsonl"));
        printed.lines().map(|line| line.parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, parts: &[&str]) {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(status), "{arguments}: {}", stderr(&output));
        assert_mentions(&stderr(&output), parts);
    }

    pub fn same_model(&self, first: &str, second: &str) -> bool {
        self.bytes(&format!("{first}/model.safetensors"))
            == self.bytes(&format!("{second}/model.safetensors"))
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Of one key over a list of objects.
pub fn sum_of(objects: &Value, key: &str) -> f64 {
    list(objects).iter().map(|object| number(&object[key])).sum()
}
