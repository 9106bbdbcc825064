//! Inputs that could give a wrong result without a word.

use crate::common::{assert_mentions, demo_contents};
use crate::invented::{labelled, names, noise, normal, patients};
use crate::sandbox::{Sandbox, TRAIN, list, number, stderr};
use cbm_auc::data::{Contents, LabelValues};
use cbm_auc::metrics::argmax;
use cbm_auc::model::{KINDS, Model};
use serde_json::Value;
use std::ops::Range;

/// These rows of the demo, without a split.
fn demo_rows(rows: Range<usize>) -> Contents {
    let all = demo_contents(rows.end);
    Contents {
        features: all.features[64 * rows.start..].into(),
        concepts: all.concepts[10 * rows.start..].into(),
        labels: LabelValues::Single(rows.map(|row| row % 8).collect()),
        split: None,
        ids: None,
        ..all
    }
}

#[test]
fn a_few_training_rows_among_new_ones_move_the_audit_by_no_more_than_their_share() {
    let sandbox = Sandbox::with(&Contents { split: Some(vec![0; 600]), ..demo_rows(0..600) });
    sandbox.save("new.bin", &demo_rows(600..1600));
    sandbox.save("mixed.bin", &demo_rows(597..1600));
    let keys = [
        "accuracy",
        "true_concepts",
        "named_at_mean",
        "unsupervised_off",
        "theta_fixed",
        "true_concepts_only",
    ];
    for kind in KINDS.iter().filter(|kind| !["linear", "multitask"].contains(&kind.name)) {
        let run = kind.name;
        sandbox.ok(&format!("{TRAIN} --model {run} --out {run}"));
        std::fs::copy(sandbox.path(&format!("{run}/model.safetensors")), sandbox.path("alone"))
            .unwrap();
        let audit = |model: &str, file: &str| {
            sandbox.json(&format!("audit {model} --features {file}.bin --split all"))
        };
        let (new, mixed) = (audit(run, "new"), audit(run, "mixed"));
        assert_eq!(new, audit("alone", "new"), "{run}");
        assert_eq!(
            [&new["verdict"], &new["dead_units"]],
            [&mixed["verdict"], &mixed["dead_units"]]
        );
        let figures = |audit: &Value| {
            let curves = list(&audit["interventions"])
                .iter()
                .flat_map(|curve| list(&curve["scores"]).to_vec());
            Vec::from_iter(
                keys.iter()
                    .map(|key| audit[key].clone())
                    .chain(curves)
                    .filter_map(|own| own.as_f64()),
            )
        };
        assert!(
            figures(&new).iter().zip(figures(&mixed)).all(|(a, b)| (a - b).abs() <= 3.0 / 1003.0),
            "{run}"
        );
    }
}

#[test]
fn coin_flips_explain_nothing_of_new_rows() {
    let file = |seed: u64, rows: usize| {
        let features = normal(seed, 16 * rows);
        let labels =
            LabelValues::Single(features.chunks(16).map(|row| argmax(&row[..10])).collect());
        let concepts = normal(seed + 1, 100 * rows).into_iter().map(|x| (x > 0.0).into()).collect();
        Contents { width: 16, features, labels, concepts, ..Contents::default() }
    };
    let sandbox = Sandbox::with(&file(10, 2000)).trained("--epochs 3");
    sandbox.save("new.bin", &file(20, 200));
    assert!(number(&sandbox.json("audit run --features new.bin")["true_concepts_only"]) < 0.18);
    sandbox.ok(&format!("{TRAIN} --epochs 3 --model m-senn --out unnamed"));
    assert!(
        (number(&sandbox.json("eval unnamed --features new.bin")["concept_auc"]) - 0.5).abs()
            < 0.02
    );
}

#[test]
fn average_precision_is_of_the_rarer_class_and_says_so() {
    let sandbox = Sandbox::with(&patients(1000));
    for (flag, class, name) in [("", 0, "died"), ("--positive Survived", 1, "survived")] {
        let test = sandbox.json(&format!("{TRAIN} {flag} --out run{class}"))["test"].take();
        assert!(
            test["positive_class"] == name
                && test["average_precision"] == test["per_class"][class]["average_precision"]
        );
    }
    let text = sandbox.ok("eval run0 --features data.bin");
    assert!(
        text.lines().any(|line| line.contains("of the class") && line.ends_with("died")),
        "{text}"
    );
    sandbox.refuses(&format!("{TRAIN} --positive dead"), 2, &["--positive", "\"died\""]);
    Sandbox::new().refuses(&format!("{TRAIN} --positive 1"), 2, &["two classes"]);
}

#[test]
fn a_far_value_is_clipped_and_its_row_is_marked() {
    let sandbox =
        Sandbox::with(&labelled(noise(1000, 3), |row| row[0] + 0.2 * row[1] > 0.0)).trained("");
    let rows = [-9999.0, -1e20, -3.3, 0.0].map(|value| [1.5, value, 0.0]);
    sandbox.save("new.bin", &Contents { width: 3, features: rows.concat(), ..Contents::default() });
    let lines = sandbox.lines("predict run --features new.bin");
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| &line["unusual"])),
        [true, true, false, false]
    );
    assert!(
        lines[0]["probabilities"] == lines[1]["probabilities"]
            && lines[0]["class"] == lines[2]["class"]
    );
    assert_eq!(
        sandbox.json("explain run --features new.bin --row 0")["confidence"],
        lines[0]["confidence"]
    );
    let table = sandbox.ok("predict run --features new.bin");
    assert!(
        table
            .lines()
            .zip(["unusual", "true", "true", "false"])
            .all(|(line, end)| line.ends_with(end)),
        "{table}"
    );
}

#[test]
fn a_model_file_holds_nothing_of_any_one_row() {
    let sizes = [500, 5000].map(|rows| {
        let contents = Contents { split: None, ..labelled(noise(rows, 4), |row| row[0] > 0.0) };
        let sandbox = Sandbox::with(&contents).trained("--epochs 1");
        std::fs::copy(sandbox.path("run/model.safetensors"), sandbox.path("alone")).unwrap();
        let columns =
            Model::load(&sandbox.path("alone")).unwrap().provenance.features.unwrap().columns;
        assert!(
            columns
                .lowest
                .iter()
                .chain(&columns.highest)
                .all(|end| !contents.features.contains(end))
        );

        // Without the record, it still knows its own file, and does not guess about another.
        assert_eq!(
            sandbox.json("eval alone --features data.bin"),
            sandbox.json("eval run --features data.bin")
        );
        sandbox.save(
            "more.bin",
            &Contents { split: None, ..labelled(noise(rows + 1, 4), |row| row[0] > 0.0) },
        );
        sandbox.refuses("eval alone --features more.bin", 1, &["rows.json", "--split all"]);
        assert!(
            number(&sandbox.json("eval run/model.safetensors --features more.bin")["rows"])
                < 0.2 * rows as f64
        );
        sandbox.bytes("alone").len()
    });
    assert!(sizes[1] < sizes[0] + 500, "{sizes:?}");
}

#[test]
fn only_rows_that_trained_are_training_rows() {
    let sandbox = Sandbox::with(&Contents { split: Some(vec![0; 600]), ..demo_contents(600) })
        .trained("--inner-folds 0");
    let rows = |split| {
        sandbox.json(&format!("eval run --features data.bin --split {split}"))["rows"].take()
    };
    assert_eq!([rows("train"), rows("val")], [540, 60]);
}

#[test]
fn a_config_file_that_does_not_mention_calibration_calibrates() {
    let sandbox = Sandbox::new().trained("");
    let settings = sandbox.text("run/settings.toml");
    assert_mentions(&settings, &["calibrate = true\n"]);
    sandbox.write("less.toml", settings.replace("calibrate = true\n", ""));
    sandbox.ok("train --features data.bin --config less.toml --out again");
    assert!(sandbox.same_model("run", "again"));
}

#[test]
fn classes_are_matched_by_name_and_a_strange_one_is_an_error() {
    let sandbox = Sandbox::with(&patients(1000)).trained("");
    let own = sandbox.json("eval run --features data.bin");
    let LabelValues::Single(classes) = patients(1000).labels else { unreachable!() };
    let labels = LabelValues::Single(classes.iter().map(|class| 1 - class).collect());
    sandbox.save(
        "turned.bin",
        &Contents { labels, class_names: names(&["Survived", "Died"]), ..patients(1000) },
    );
    assert_eq!(sandbox.json("eval run --features turned.bin")["accuracy"], own["accuracy"]);
    sandbox.save(
        "other.bin",
        &Contents { class_names: names(&["moved", "survived"]), ..patients(1000) },
    );
    let output = sandbox.run("eval run --features other.bin --json");
    assert_mentions(&stderr(&output), &["a class that the model never saw"]);
    let scores: Value = serde_json::from_slice(&output.stdout).unwrap();
    let hits = number(&own["per_class"][1]["recall"]) * number(&own["per_class"][1]["rows"]);
    assert!((number(&scores["accuracy"]) - hits / 200.0).abs() < 1e-9);
}

#[test]
fn no_output_replaces_a_feature_file_or_a_part_of_a_run() {
    let sandbox = Sandbox::new().trained("--max-steps 1");
    sandbox.save("other.csv", &demo_contents(8));
    let inputs = "run --features data.bin";
    let commands = [
        "export run".into(),
        format!("predict {inputs}"),
        format!("ask {inputs}"),
        format!("doubts {inputs}"),
        format!("report {inputs}"),
    ];
    for out in ["other.csv", "run/model.safetensors", "run/checkpoint.safetensors", "run/rows.json"]
    {
        let before = sandbox.bytes(out);
        commands.iter().for_each(|command| {
            sandbox.refuses(&format!("{command} -o {out}"), 2, &["would be lost"])
        });
        assert!(sandbox.bytes(out) == before);
    }
}
