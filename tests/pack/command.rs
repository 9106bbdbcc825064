//! The command itself: its output, its exit status, and its use of memory and disk.

use crate::sample::{Folder, assert_mentions, fixture};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Output};

/// Runs `engine ARGUMENTS` in the folder, after the shell has run `limits`.
fn engine(folder: &Folder, limits: &str, arguments: &str) -> Output {
    Command::new("bash")
        .args(["-c", &format!("{limits}\nexec \"$ENGINE\" {arguments}")])
        .env("ENGINE", env!("CARGO_BIN_EXE_engine"))
        .env("FIXTURES", fixture(""))
        .current_dir(folder.0.path())
        .output()
        .unwrap()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// A .npy file of f32 zeros, which takes no room on the disk.
fn write_zeros(folder: &Folder, rows: u64, width: u64) {
    let header =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {width})}}\n");
    let start = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let mut file = File::create(folder.path("zeros.npy")).unwrap();
    file.write_all(&start).unwrap();
    file.set_len(start.len() as u64 + rows * width * 4).unwrap();
}

#[test]
fn json_goes_to_stdout_and_warnings_to_stderr() {
    let folder = Folder::new();
    folder.write("y.txt", "1\n2\n".repeat(6));
    let output = engine(
        &folder,
        "",
        r#"pack --features "$FIXTURES/x.npy" --labels y.txt -o out.bin --json"#,
    );
    assert_mentions(&stderr(&output), &["warning:", "run from 1"]);
    let mut printed: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_mentions(printed["warnings"].take()[0].as_str().unwrap(), &["run from 1"]);
    let expected = json!({
        "file": "out.bin", "rows": 12, "width": 5, "dtype": "f32", "classes": 3, "multilabel": false,
        "concepts": 0, "unknown_concepts": 0.0, "split": null, "maps": null, "metadata": [],
        "unlabelled": 0, "groups": null, "texts": false, "feature_names": null, "concepts_labelled_by": null,
        "task": "single", "concept_scales": [], "word_columns": 0, "blank_columns": 0,
        "warnings": null, "notes": [],
    });
    assert_eq!(printed, expected);
}

#[test]
fn an_open_question_exits_with_2_and_a_bad_file_with_1() {
    let status = |name| {
        let arguments = format!(r#"pack --features "$FIXTURES/{name}" -o out.bin"#);
        engine(&Folder::new(), "", &arguments).status.code()
    };
    assert_eq!(["x.npy", "complex.npy", "compressed.npz"].map(status), [Some(0), Some(1), Some(2)]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_larger_than_the_heap_is_packed_and_read_back() {
    let folder = Folder::new();
    write_zeros(&folder, 12_000, 2048);
    let output = engine(&folder, "ulimit -d 40000", "pack --features zeros.npy -o out.bin");
    assert!(output.status.success(), "{}", stderr(&output));
    assert!(fs::metadata(folder.path("out.bin")).unwrap().len() > 98_000_000);
}

#[test]
#[cfg(target_os = "linux")]
fn ids_take_little_more_memory_than_their_text() {
    const ROWS: u64 = 200_000;
    let folder = Folder::new();
    write_zeros(&folder, ROWS, 2);
    let id = |row| format!("slides/patient-{row:07}.png");
    folder.write("ids", String::from_iter((0..ROWS).map(|row| id(row) + "\n")));
    let labels = (0..ROWS).rev().map(|row| format!("{},{}\n", id(row), row % 3));
    folder.write("y", format!("id,label\n{}", String::from_iter(labels)));
    let arguments = "pack --features zeros.npy --ids ids --labels y -o out.bin";
    let output = engine(&folder, "ulimit -d 60000", arguments);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn a_write_that_fails_keeps_the_old_file() {
    let folder = Folder::new();
    write_zeros(folder.write("out.bin", "precious"), 1000, 1000);
    let output =
        engine(&folder, "trap '' XFSZ; ulimit -f 100", "pack --features zeros.npy -o out.bin");
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&stderr(&output), &["cannot write out.bin"]);
    assert_eq!(fs::read(folder.path("out.bin")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn what_is_beyond_the_limits_is_refused_unread() {
    let folder = Folder::new();
    write_zeros(&folder, 100_000_001, 1);
    folder.refuses("--features %zeros.npy", &["100000001 rows", "the limit is 100000000"]);
    write_zeros(&folder, 2, 1_000_001);
    folder.refuses("--features %zeros.npy", &["1000001 columns", "the limit is 1000000"]);
}
