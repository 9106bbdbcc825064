//! Data that is not what a model was trained for gets matched, refused or warned of.

use crate::common::{assert_mentions, demo_contents};
use crate::sandbox::{Sandbox, TRAIN, stderr};
use cbm_auc::data::Contents;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

/// The demo with named features, in the order of `columns`.
fn with_columns(columns: &[usize]) -> Contents {
    let contents = demo_contents(600);
    let features =
        contents.features.chunks(64).flat_map(|row| columns.iter().map(|&c| row[c % 64]));
    Contents {
        width: columns.len(),
        features: features.collect(),
        feature_names: Some(columns.iter().map(|column| format!("x{column}")).collect()),
        ..contents.clone()
    }
}

fn in_order() -> Contents {
    with_columns(&(0..64).collect::<Vec<_>>())
}

fn warnings(sandbox: &Sandbox, contents: &Contents) -> String {
    sandbox.save("other.bin", contents);
    let output = sandbox.run("predict run --features other.bin");
    assert!(output.status.success(), "{}", stderr(&output));
    stderr(&output)
}

#[test]
fn features_are_matched_by_name() {
    let sandbox = Sandbox::with(&in_order()).trained("");
    let (expected, scores) = (
        sandbox.ok("predict run --features data.bin"),
        sandbox.json("eval run --features data.bin"),
    );
    let mut reversed = with_columns(&(0..65).rev().collect::<Vec<_>>());
    reversed.feature_names.as_mut().unwrap()[1] = " X63".into();
    assert_mentions(&warnings(&sandbox, &reversed), &["1 feature is new to the model", "x64"]);
    assert_eq!(sandbox.ok("predict run --features other.bin"), expected);
    assert_eq!(sandbox.json("eval run --features other.bin"), scores);
    // Even at a rate of 0, θ's running statistics move, which can change a close decision.
    let [as_trained, reordered] = ["data", "other"].map(|name| {
        sandbox.json(&format!("{TRAIN} --features {name}.bin --init run --lr 0"))["test"].clone()
    });
    assert_eq!(reordered, as_trained);
    let accuracy = |scores: &serde_json::Value| scores["accuracy"].as_f64().unwrap();
    assert!((accuracy(&reordered) - accuracy(&scores)).abs() < 0.02);

    sandbox.save("other.bin", &with_columns(&(1..65).collect::<Vec<_>>()));
    sandbox.refuses("predict run --features other.bin", 1, &["missing", "\"x0\""]);
    let feature_names = Some((0..64).map(|column| column.to_string()).collect());
    assert_mentions(
        &warnings(&sandbox, &Contents { feature_names, ..in_order() }),
        &["by position"],
    );
}

#[test]
fn rows_and_features_unlike_the_training_ones_are_named() {
    let sandbox = Sandbox::with(&in_order()).trained("");
    let changed = |change: fn(usize, usize, f32) -> f32| {
        let mut contents = in_order();
        (0..).zip(&mut contents.features).for_each(|(i, x)| *x = change(i / 64, i % 64, *x));
        warnings(&sandbox, &contents)
    };
    assert_eq!(warnings(&sandbox, &demo_contents(2400)), "", "new rows of the same kind");
    let wild = changed(|row, column, x| if (row, column) == (17, 5) { -9999.0 } else { x });
    assert_mentions(&wild, &["1 row is far outside", "row 17 (dragon-0017) has -9999 in \"x5\""]);
    for command in
        ["explain run --features other.bin --row 17", "eval run --features other.bin --split train"]
    {
        assert_mentions(&stderr(&sandbox.run(command)), &["row 17"]);
    }
    let shifted = changed(|_, column, x| if column == 9 { x + 5.0 } else { x });
    assert_mentions(&shifted, &["1 feature is unlike the training rows", "\"x9\""]);
    assert_mentions(&changed(|_, _, x| x / 50.0), &["64 features are unlike"]);
    // Much the same ranges in every column, and another meaning.
    let mirrored = with_columns(&(0..64).rev().collect::<Vec<_>>());
    assert_mentions(
        &warnings(&sandbox, &Contents { feature_names: None, ..mirrored }),
        &["another backbone"],
    );
}

#[test]
fn a_recorded_backbone_is_compared() {
    let from = |name: &str| Contents {
        metadata: [("preprocessing".into(), format!(r#"{{"backbone": "{name}"}}"#))].into(),
        ..demo_contents(100)
    };
    let sandbox = Sandbox::with(&from("first")).trained("--max-steps 1");
    assert_mentions(&warnings(&sandbox, &from("second")), &["\"first\"", "\"second\""]);
}

#[test]
fn init_and_resume_compare_names() {
    let sandbox = Sandbox::with(&in_order()).trained("--max-steps 2");
    let [mut other_concept, mut renamed] = [in_order(), in_order()];
    other_concept.concept_names.as_mut().unwrap()[0] = "another".into();
    renamed.class_names.as_mut().unwrap()[0] = "another".into();
    for (contents, parts) in [
        (other_concept, ["the concept \"another\"", "concept 0"]),
        (renamed, ["a class that the model lacks", "class 0"]),
    ] {
        sandbox.save("data.bin", &contents);
        sandbox.refuses(&format!("{TRAIN} --init run"), 1, &parts[..1]);
        sandbox.refuses(&format!("{TRAIN} --out run --resume"), 1, &parts[1..]);
    }
}

#[test]
fn no_output_takes_the_place_of_a_runs_files() {
    let sandbox = Sandbox::new().trained("--max-steps 1");
    std::fs::copy(sandbox.path("run/model.safetensors"), sandbox.path("other.safetensors"))
        .unwrap();
    for out in [
        "run/model.safetensors",
        "run/checkpoint.safetensors",
        "run/settings.toml",
        "other.safetensors",
    ] {
        let before = sandbox.bytes(out);
        for command in ["predict", "report"] {
            sandbox.refuses(&format!("{command} run --features data.bin -o {out}"), 2, &[out]);
        }
        assert!(sandbox.bytes(out) == before);
    }
}

#[test]
fn a_file_that_is_overwritten_ends_the_run_with_a_whole_checkpoint() {
    // Its epochs' lines overfill a pipe, so it cannot end until the test reads them.
    let train = format!("{TRAIN} --epochs 3000 --model linear");
    let sandbox = Sandbox::with(&demo_contents(100));
    sandbox.ok(&format!("{train} --out whole"));
    sandbox.ok(&format!("{train} --out run --max-steps 5"));
    let original = sandbox.bytes("data.bin");
    let mut mixed = original.clone();
    mixed[original.len() / 2..].fill(0xff);
    for replacement in [&original[..100], &mixed] {
        let mut command = sandbox.shell(&format!("exec engine {train} --out run --resume"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap());
        assert!(said.by_ref().lines().any(|line| line.unwrap().starts_with("epoch")));
        sandbox.write("data.bin", replacement);
        let mut rest = String::new();
        said.read_to_string(&mut rest).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_mentions(&rest, &["data.bin was overwritten"]);
        sandbox.write("data.bin", &original);
    }
    sandbox.ok(&format!("{train} --out run --resume"));
    assert!(sandbox.same_model("whole", "run"));
}

#[test]
fn a_table_with_its_columns_in_another_order_gets_the_same_predictions() {
    let sandbox = Sandbox::new();
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/pack/cases");
    sandbox.ok(&format!("pack --features '{cases}/x.csv' --labels '{cases}/y.csv' -o data.bin"));
    sandbox.ok(&format!("pack --features '{cases}/x-reordered.csv' -o other.bin"));
    sandbox.ok(&format!("{TRAIN} --out run"));
    let [own, other] =
        ["data", "other"].map(|name| sandbox.ok(&format!("predict run --features {name}.bin")));
    assert!(own == other && own.lines().count() == 13, "{own}{other}");
}
