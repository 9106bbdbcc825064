//! When `auto` takes a card, and how often a process opens it.

use crate::common::{assert_mentions, has_kernels};
use crate::folder::{Folder, stderr};
use crate::standin::within;
use cbm_auc::{Device, Features, Model};

/// Enough counted work for a card to pay, of which it takes only a step.
const LARGE: &str = "train --features data.bin --json --unsupervised 6 --theta-hidden 256,256 \
    --batch-size 32 --epochs 100000 --max-steps 1 --search=false --inner-folds 0";
const OPENING: &str = "cuDevicePrimaryCtxRetain";

#[test]
fn small_work_starts_no_driver_and_large_work_takes_the_card() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    let small = "train --features data.bin --json --epochs 2 --out run";
    assert_eq!(folder.json("SM=80 LOG=small", small)["device"], "cpu");
    let predict = "predict run --features data.bin -o rows.csv";
    assert!(folder.run("SM=80 LOG=small", predict).status.success());
    assert!(!folder.path("small").exists(), "{}", folder.text("small"));
    assert_eq!(folder.json("SM=80 LOG=large", LARGE)["device"], "cuda:0");
    assert_eq!(folder.text("large").matches(OPENING).count(), 1);
}

#[test]
fn auto_says_why_it_passes_over_a_card() {
    if !has_kernels() {
        return;
    }
    let folder = Folder::new();
    for (settings, reason) in [
        ("CARDS=0", "sees no card"),
        ("DRIVER=11080", "driver 525"),
        ("SM=61", "sm_61"),
        ("MEMORY_MB=8", "free"),
        ("SM=80 WRONG_TENSOR_CORES=1", "disagree with the exact answers"),
    ] {
        let output = folder.run(settings, LARGE);
        assert!(output.status.success(), "{}", stderr(&output));
        assert_mentions(&stderr(&output), &["warning: using the CPU", reason, "Device: cpu"]);
    }
    let output = folder.command("CARDS=0", LARGE).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert!(output.status.success() && !stderr(&output).contains("using the CPU"));
}

#[test]
fn a_library_chooses_its_device_and_opens_a_card_once() {
    if !has_kernels() {
        return;
    }
    let log = concat!(env!("CARGO_TARGET_TMPDIR"), "/library.log");
    std::fs::remove_file(log).ok();
    within(&format!("SM=80 LOG={log}"), || {
        let calls =
            |name: &str| std::fs::read_to_string(log).unwrap_or_default().matches(name).count();
        let features = Features::demo();
        let model = Model::train(&features, &["--epochs", "1", "--device", "cpu"]).unwrap();
        let on_cpu = model.predict(&features).unwrap();
        assert_eq!(calls(OPENING), 0);
        let model = model.on(Device::Cuda(0));
        for _ in 0..3 {
            let before = calls("cuGraphLaunch");
            assert_eq!(model.predict(&features).unwrap()[0].class, on_cpu[0].class);
            assert!(calls("cuGraphLaunch") > before);
        }
        assert_eq!((calls(OPENING), calls("cuModuleLoad")), (1, 1));
    });
}
