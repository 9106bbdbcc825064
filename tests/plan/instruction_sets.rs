//! The whole back end with each instruction set of this processor. Element-wise kernels keep one set
//! for the life of a process, so each needs a process of its own.

use crate::common::{assert_mentions, words};
use cbm_auc::cpu::InstructionSet;
use std::process::{Command, Output};

fn engine(instructions: &str, arguments: &str, folder: &std::path::Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_engine"));
    command.args(words(arguments)).args(["--device", "cpu"]).current_dir(folder);
    command.env("ENGINE_INSTRUCTIONS", instructions).output().unwrap()
}

#[test]
fn every_kernel_agrees_with_the_reference_in_every_set() {
    for set in InstructionSet::available() {
        let output = engine(set.key(), "doctor", &std::env::temp_dir());
        assert!(output.status.success(), "{set:?}: {output:?}");
        assert_mentions(
            &String::from_utf8_lossy(&output.stdout),
            &[&format!(", {}, ", set.name())],
        );
    }
}

#[test]
fn a_seed_gives_the_same_weights_at_any_number_of_threads_in_every_set() {
    let folder = tempfile::tempdir().unwrap();
    // The layers are wide enough for their products to be shared among threads.
    let train =
        "train --preset cub --theta-hidden 300,200 --unsupervised 6 --winners 3 --max-steps 3";
    for set in InstructionSet::available() {
        for precision in ["f32", "bf16"] {
            let [one, three] = [1, 3].map(|threads| {
                let run = format!("{}-{precision}-{threads}", set.key());
                let flags =
                    format!("{train} --precision {precision} --threads {threads} --out {run}");
                let output = engine(set.key(), &flags, folder.path());
                assert!(output.status.success(), "{run}: {output:?}");
                std::fs::read(folder.path().join(run).join("model.safetensors")).unwrap()
            });
            assert!(one == three, "threads change the weights in {precision} with {set:?}");
        }
    }
}

#[test]
fn an_unknown_set_is_a_usage_error() {
    let folder = tempfile::tempdir().unwrap();
    let output = engine("mmx", "train", folder.path());
    assert_eq!(output.status.code(), Some(2));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["ENGINE_INSTRUCTIONS", "portable"]);
}
