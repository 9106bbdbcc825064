//! `engine` with a card.

use crate::common::{assert_mentions, has_kernels, skipped};
use crate::folder::{ENGINE, Folder, stderr};
use serde_json::Value;
use std::fs;
use std::process::Command;

const TRAIN: &str = "train --features data.bin --json --unsupervised 6 --theta-hidden 16 --lr 0.02 \
    --batch-size 32 --search=false --inner-folds 0 --device cuda";

/// The sum of the numbers that a log of the stand-in gives after `word`.
fn total(log: &str, word: &str) -> usize {
    log.lines().filter_map(|line| line.strip_prefix(word)?.trim().parse::<usize>().ok()).sum()
}

#[test]
fn sixteen_bits_train_as_well_as_f32_on_the_cpu_and_the_model_predicts_there() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    let accuracy = |result: &Value| result["test"]["accuracy"].as_f64().unwrap();
    let cpu =
        accuracy(&folder.json("", &format!("{TRAIN} --epochs 8 --device cpu --precision f32")));
    assert!(cpu > 0.6, "{cpu}");
    for (card, precision) in [("SM=70", "f16"), ("SM=80", "bf16")] {
        let result = folder.json(card, &format!("{TRAIN} --epochs 8 --out {precision}"));
        assert_eq!([&result["device"], &result["precision"]], ["cuda:0", precision]);
        assert!((accuracy(&result) - cpu).abs() < 0.041, "{result} against {cpu}");
        let again =
            folder.json(card, &format!("eval {precision} --features data.bin --device cpu --json"));
        assert_eq!(again["accuracy"], result["test"]["accuracy"]);
    }
}

#[test]
fn a_step_is_one_graph_and_the_host_launches_only_the_delivery_of_its_feed() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    // The first run fills the cache of tile shapes.
    let [_, few, many] = [1, 2, 8].map(|steps| {
        folder.json(&format!("SM=80 LOG={steps}.log"), &format!("{TRAIN} --max-steps {steps}"));
        folder.text(&format!("{steps}.log"))
    });
    let more = |call: &str| {
        many.lines().filter(|l| *l == call).count() - few.lines().filter(|l| *l == call).count()
    };
    assert_eq!((more("cuGraphLaunch"), more("cuLaunchKernel"), more("cuMemAllocAsync")), (6, 6, 0));
}

/// The host's waits in a log of the stand-in, less its looks at the loss: those are the first
/// readings after a training step, whose graph has more nodes than any of inference.
fn waits_besides_looks(log: &str) -> usize {
    let nodes = |line: &str| line.strip_prefix("nodes ")?.parse::<usize>().ok();
    let largest = log.lines().filter_map(nodes).max().unwrap();
    let (mut after_step, mut reading, mut waits) = (false, false, 0);
    for line in log.lines() {
        if let Some(count) = nodes(line) {
            (after_step, reading) = (4 * count > 3 * largest, false);
        }
        reading |= line.starts_with("cuMemcpyDtoH");
        if line == "wait" {
            waits += usize::from(!(after_step && reading));
            after_step &= !reading;
        }
    }
    waits
}

#[test]
fn a_whole_run_seldom_waits_and_sends_little_more_than_row_numbers() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    let run = |name: &str, flags: &str| {
        folder.json(
            &format!("SM=80 SKIP_KERNELS=1 LOG={name}"),
            &format!("train --features data.bin --json --search=false --inner-folds 0 --device cuda {flags}"),
        );
        (waits_besides_looks(&folder.text(name)), total(&folder.text(name), "bytes-in"))
    };
    let ((waits, bytes), (_, fewer_bytes)) =
        (run("long", "--epochs 20"), run("short", "--epochs 10"));
    assert!(waits <= 100, "{waits} waits");
    // An epoch is at least three steps, each of which may send 4 KB. Its features are 100 KB.
    assert!((bytes - fewer_bytes) / 10 < 3 * 4096, "{bytes} and {fewer_bytes} bytes");
    assert!(run("longer", "--epochs 50").0 > 100);
}

#[test]
fn a_resumed_f16_run_has_the_bits_of_an_unbroken_one() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    // A loss this large overflows at the first scales, so steps are taken again.
    let train = format!("{TRAIN} --epochs 2 --lambda 300");
    folder.json("SM=70", &format!("{train} --out whole"));
    folder.json("SM=70", &format!("{train} --out parts --max-steps 7"));
    folder.json("SM=70", &format!("{train} --out parts --resume"));
    assert!(folder.read("whole/model.safetensors") == folder.read("parts/model.safetensors"));
    let checkpoint =
        cbm_auc::model::TensorFile::open(&folder.path("whole/checkpoint.safetensors")).unwrap();
    let progress: Value = checkpoint.json("progress").unwrap().unwrap();
    assert!(progress["loss_scale"]["exponent"].as_i64().unwrap() < 14, "{progress}");
}

#[test]
fn a_run_moves_from_a_card_to_the_cpu_with_a_warning() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    folder.json("SM=70", &format!("{TRAIN} --epochs 2 --out run --max-steps 3"));
    let output =
        folder.run("SM=70", &format!("{TRAIN} --epochs 2 --out run --resume --device cpu"));
    assert!(output.status.success());
    assert_mentions(&stderr(&output), &["sm_70 in f16", "the bits may differ"]);
}

#[test]
fn wrong_tensor_cores_fail_the_doctor_and_send_training_to_f32() {
    if !has_kernels() {
        return;
    }
    let (folder, card) = (Folder::new(), "SM=70 WRONG_TENSOR_CORES=1");
    let output = folder.run(card, &format!("{TRAIN} --max-steps 2"));
    assert_mentions(&stderr(&output), &["warning:", "disagree", "in f32"]);
    assert!(output.status.success());
    assert_eq!(folder.run(card, "doctor").status.code(), Some(1));
}

#[test]
fn each_refusal_says_what_to_do() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    for (settings, flags, parts) in [
        ("CARDS=0", "", ["sees no card", "nvidia-smi"]),
        ("DRIVER=11080", "", ["11.8", "driver 525"]),
        ("SM=61", "", ["sm_61", "--device cpu"]),
        ("SM=80", "--device cuda:3", ["no cuda:3", "cuda:0"]),
        ("SM=70", "--precision bf16", ["no bf16", "--precision f16"]),
        ("MEMORY_MB=64", "--theta-hidden 4096,4096", ["--theta-hidden", "MB of memory"]),
    ] {
        let output = folder.run(settings, &format!("{TRAIN} {flags}"));
        assert!(!output.status.success());
        assert_mentions(&stderr(&output), &parts);
    }
}

#[test]
fn sixteen_seeds_launch_about_as_many_kernels_as_one() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    let [one, sixteen] = [1, 16].map(|seeds| {
        let compare =
            "compare --features data.bin --json --models cbm-auc --epochs 60 --device cuda";
        folder.json(
            &format!("SKIP_KERNELS=1 LOG={seeds}"),
            &format!("{compare} --search=false --seeds {seeds}"),
        );
        let log = folder.text(&seeds.to_string());
        total(&log, "nodes") + log.matches("cuLaunchKernel").count()
    });
    assert!(sixteen <= 3 * one, "{sixteen} and {one}");
}

#[test]
fn an_old_driver_runs_every_card_that_has_machine_code_and_refuses_newer_ptx() {
    if !has_kernels() {
        return;
    }
    let (folder, train) = (Folder::new(), format!("{TRAIN} --max-steps 1"));
    for sm in cbm_auc::cuda::architectures() {
        folder.json(&format!("SM={sm} DRIVER=12000"), &train);
    }
    // No build has machine code for this card.
    folder.json("SM=130 DRIVER=13090", &train);
    let output = folder.run("SM=130 DRIVER=12000", &train);
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&stderr(&output), &["no machine code for sm_130", "Update the driver"]);
}

#[test]
fn without_a_driver_or_kernels_cuda_is_refused_with_the_remedy() {
    if cbm_auc::cuda::count().is_ok() {
        return skipped("this machine has a real card");
    }
    let output = Command::new(ENGINE).args(["doctor", "--device", "cuda"]).output().unwrap();
    let remedy = if cbm_auc::cuda::architectures().is_empty() { "nvcc" } else { "driver" };
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&stderr(&output), &[remedy]);
}

#[test]
fn a_sweep_uses_every_card() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    let grid = "model = 'cbm'\nadapter = 2048\nepochs = 200\nlr = [0.01, 0.02, 0.03, 0.04]";
    fs::write(folder.path("grid.toml"), grid).unwrap();
    let sweep = "sweep --features data.bin --grid grid.toml --threads 1";
    let output = folder.run("SKIP_KERNELS=1 CARDS=2", sweep);
    assert_mentions(&stderr(&output), &["Device: cuda:0", "Device: cuda:1"]);
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &["4 of 4 trials"]);
}
