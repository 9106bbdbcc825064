//! A folder with a small feature file, in which `engine` runs under the stand-in.

use crate::common::{demo_contents, words};
use crate::standin;
use cbm_auc::data::Dataset;
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use tempfile::TempDir;

pub const ENGINE: &str = env!("CARGO_BIN_EXE_engine");

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let data = Dataset::from_contents(&demo_contents(500)).unwrap();
        data.save(&folder.path("data.bin")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, settings: &str, arguments: &str) -> Command {
        let mut command = standin::command(settings, ENGINE);
        command.env("XDG_CACHE_HOME", self.0.path()).args(words(arguments)).current_dir(&self.0);
        command
    }

    pub fn run(&self, settings: &str, arguments: &str) -> Output {
        self.command(settings, arguments).output().unwrap()
    }

    pub fn json(&self, settings: &str, arguments: &str) -> Value {
        let output = self.run(settings, arguments);
        assert!(output.status.success(), "{}", stderr(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}
