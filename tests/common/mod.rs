//! Helpers for several test binaries.
#![allow(dead_code, reason = "each test binary uses a part")]

use cbm_auc::data::{Contents, Dataset, LabelValues, synthetic};
use std::io::Write;

/// Says so past the test harness's capture, which would hide it.
pub fn skipped(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(
        std::env::var_os("ENGINE_TEST_ALL").is_none() || reason.contains("real card"),
        "{test}: {reason}"
    );
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
}

/// Whether this build has CUDA kernels. If not, it reports the calling test as skipped.
pub fn has_kernels() -> bool {
    let built = !cbm_auc::cuda::architectures().is_empty();
    if !built {
        skipped("this build found no nvcc");
    }
    built
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub fn words(flags: &str) -> Vec<&str> {
    flags.split_whitespace().collect()
}

/// The first rows of the demo, to change: 64 features, 8 classes and 10 concepts.
pub fn demo_contents(rows: usize) -> Contents {
    let demo = synthetic::demo(0);
    let gather = |width: usize, read: fn(&Dataset<'static>, usize, &mut [f32])| {
        let mut values = vec![0.0; rows * width];
        values.chunks_mut(width).enumerate().for_each(|(row, out)| read(&demo, row, out));
        values
    };
    Contents {
        width: demo.width(),
        features: gather(demo.width(), Dataset::features_into),
        concepts: gather(demo.named(), Dataset::concepts_into),
        labels: LabelValues::Single((0..rows).map(|row| demo.label(row).unwrap()).collect()),
        split: Some((0..rows).map(|row| [0, 0, 0, 1, 2][row % 5]).collect()),
        class_names: demo.class_names().map(Vec::from),
        concept_names: demo.concept_names().map(Vec::from),
        ids: demo.ids().map(|ids| ids[..rows].into()),
        ..Contents::default()
    }
}

/// The same with three yes-or-no targets: the bits of each row's class.
pub fn multilabel_contents(rows: usize) -> Contents {
    let values =
        (0..rows).flat_map(|row| [0, 1, 2].map(|bit| ((row % 8) >> bit & 1) as f32)).collect();
    let class_names = Some(["odd", "second pair", "second half"].map(String::from).into());
    Contents {
        labels: LabelValues::Multi { outputs: 3, values },
        class_names,
        ..demo_contents(rows)
    }
}
