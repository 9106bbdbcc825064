//! The default recipe on data that is awkward in each of the ways that it allows for.

use crate::common::{assert_mentions, demo_contents};
use crate::invented::{labelled, noise};
use crate::sandbox::{Sandbox, TRAIN, list, number, stderr};
use cbm_auc::data::{Contents, LabelValues};
use cbm_auc::host::random;
use cbm_auc::model::Model;
use rand::Rng;
use serde_json::Value;

const DEFAULTS: &str = "train --features data.bin --search=false --threads 1";

fn predictions(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.lines("predict run --features data.bin")
}

#[test]
fn probabilities_are_calibrated_and_no_decision_changes() {
    let sandbox = Sandbox::with(&demo_contents(2400));
    let [raw, calibrated] = ["=false", ""].map(|choice| {
        sandbox
            .json(&format!("{TRAIN} --categorical=false --label-smoothing 0.4 --calibrate{choice}"))
            ["test"]
            .take()
    });
    assert_eq!(raw["accuracy"], calibrated["accuracy"]);
    assert!(number(&raw["ece"]) > 0.2 && number(&calibrated["ece"]) < 0.06, "{raw} {calibrated}");
}

#[test]
fn a_file_without_validation_rows_is_calibrated_or_the_lack_of_it_is_said() {
    for (rows, said) in [(600, "600 train, 0 val"), (9, "not calibrated")] {
        let sandbox =
            Sandbox::with(&Contents { split: Some(vec![0; rows]), ..demo_contents(rows) });
        assert_mentions(&stderr(&sandbox.run(&format!("{TRAIN} --out run"))), &[said]);
        assert_eq!(Model::load(&sandbox.path("run")).unwrap().provenance.calibrated, rows == 600);
    }
}

#[test]
fn validation_rows_that_are_all_right_do_not_make_a_model_certain() {
    let mut contents = labelled(noise(150, 2), |row| row[0] > 0.0);
    contents.features.iter_mut().step_by(2).for_each(|x| *x += 4.0 * x.signum());
    let sandbox = Sandbox::with(&contents);
    assert_eq!(
        sandbox.json(&format!("{DEFAULTS} --inner-folds 0 --out run"))["val"]["accuracy"],
        1.0
    );
    let all: Vec<_> = predictions(&sandbox).iter().map(|row| number(&row["confidence"])).collect();
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    assert!((0.9..0.97).contains(&mean), "{mean}");
}

#[test]
fn named_concepts_are_within_0_and_1_and_unsupervised_ones_sparse_and_not_negative() {
    let sandbox = Sandbox::new().trained("--unsupervised 16");
    for row in predictions(&sandbox) {
        let values: Vec<_> = row["concepts"].as_object().unwrap().values().map(number).collect();
        let (named, unsupervised) = values.split_at(10);
        assert!(named.iter().all(|value| (0.0..=1.0).contains(value)), "{row}");
        assert!(unsupervised.iter().all(|&value| value >= 0.0), "{row}");
        assert!(unsupervised.iter().filter(|&&value| value > 0.0).count() <= 12, "{row}");
    }
}

#[test]
fn no_more_concepts_than_asked_for_bear_on_a_class_and_such_a_run_resumes() {
    for model in ["cbm-auc", "cbm"] {
        let flags = format!("--model {model} --concepts-per-class 4 --keep best --epochs 30");
        let sandbox = Sandbox::new().trained(&flags);
        for class in 0..8 {
            let explained = sandbox
                .json(&format!("explain run --features data.bin --row {class} --class {class}"));
            let bearing = list(&explained["contributions"])
                .iter()
                .filter(|term| number(&term["relevance"]) != 0.0);
            assert_eq!(bearing.count(), 4, "{model}");
        }
        assert!(number(&sandbox.json("eval run --features data.bin")["accuracy"]) > 0.4, "{model}");
        for stop in [30, 63, 180] {
            sandbox.ok(&format!("{TRAIN} {flags} --out parts --resume --max-steps {stop}"));
        }
        assert!(sandbox.same_model("run", "parts"), "{model}");
    }
}

#[test]
fn erasing_gives_a_correction_its_whole_effect() {
    // The concept decides the class, and every feature shows it.
    let mut contents = labelled(noise(1000, 8), |row| row[0] > 0.0);
    let LabelValues::Single(classes) = contents.labels.clone() else { unreachable!() };
    contents.concepts = classes.iter().map(|&class| class as f32).collect();
    (0..).zip(&mut contents.features).for_each(|(i, x)| *x += 2.0 * classes[i / 8] as f32);
    let sandbox = Sandbox::with(&contents);
    let row = classes.iter().position(|&class| class == 0).unwrap();
    let [plain, erased] = ["=false", ""].map(|choice| {
        let flags = format!("--swap 0 --drop-unsupervised 0 --erase{choice} --out run{choice}");
        sandbox.ok(&format!("{TRAIN} {flags}"));
        let explain = format!("explain run{choice} --features data.bin --row {row} --class 1");
        number(&sandbox.json(&format!("{explain} --set concept_0=1"))["confidence"])
    });
    assert!(plain < 0.6 && erased > 0.9, "{plain} {erased}");
    sandbox.refuses(&format!("{TRAIN} --erase --adapter 8"), 2, &["--erase", "--adapter"]);
}

#[test]
fn columns_in_any_units_count_alike() {
    for width in [6, 200] {
        let mut contents = labelled(noise(2000, width), |row| row[1] > 0.0);
        (0..).zip(&mut contents.features).for_each(|(i, x)| *x *= [1e4, 1e-3][i % 2]);
        let accuracy = number(&Sandbox::with(&contents).json(TRAIN)["test"]["accuracy"]);
        assert!(accuracy > 0.85, "{width} columns: {accuracy}");
    }
}

#[test]
fn a_wild_row_is_named_and_costs_nothing() {
    let clean = Sandbox::with(&demo_contents(1200)).json(TRAIN)["test"].take();
    assert!(number(&clean["accuracy"]) > 0.8, "{clean}");
    let [wild, wilder] = [-9999.0, -999_999.0].map(|code| {
        let mut contents = demo_contents(1200);
        // One trains, and one would calibrate.
        for row in [75, 78] {
            contents.features[64 * row..][..64].fill(code);
        }
        let sandbox = Sandbox::with(&contents);
        let said = stderr(&sandbox.run(&format!("{TRAIN} --out run")));
        assert_mentions(
            &said,
            &["1 training row has a wild value", "row 75 (dragon-0075)", "row 78"],
        );
        sandbox.json("eval run --features data.bin")
    });
    // If the value reached the scale, a step or the calibration, its size would show.
    assert_eq!(wild["nll"], wilder["nll"]);
    for key in ["accuracy", "nll"] {
        assert!((number(&wild[key]) - number(&clean[key])).abs() < 0.04, "{wild} {clean}");
    }
}

#[test]
fn the_rare_peaks_of_features_after_a_relu_are_not_wild() {
    let mut contents = labelled(noise(1000, 256), |row| row[0] > 0.0);
    contents.features.iter_mut().for_each(|x| *x = if *x > 2.2 { *x } else { 0.02 * x.max(0.0) });
    let said = stderr(&Sandbox::with(&contents).run(&format!("{TRAIN} --max-steps 1")));
    assert!(said.contains("Device") && !said.contains("warning"), "{said}");
}

#[test]
fn a_rare_class_is_found_and_balanced_weights_find_more_of_it() {
    let mut contents = labelled(noise(20_000, 8), |row| row[0] + 0.3 * row[7] > 2.1);
    contents.features.iter_mut().skip(7).step_by(8).for_each(|x| *x = 0.0);
    let sandbox = Sandbox::with(&contents);
    let [plain, balanced] = ["none", "balanced"].map(|weights| {
        sandbox.json(&format!("{DEFAULTS} --class-weights {weights}"))["test"]["per_class"][1]
            .take()
    });
    assert!(number(&plain["f1"]) > 0.6, "{plain}");
    assert!(number(&balanced["recall"]) > number(&plain["recall"]) + 0.1, "{balanced} {plain}");
}

#[test]
fn many_rare_labels_are_learned() {
    let (rows, labels) = (3000, 40);
    let mut contents = noise(rows, labels);
    let mut random = random::stream(2, "labels", 0);
    let values: Vec<f32> = (0..rows * labels).map(|_| random.random_bool(0.02).into()).collect();
    contents.features.iter_mut().zip(&values).for_each(|(x, on)| *x = 0.1 * *x + on);
    contents.labels = LabelValues::Multi { outputs: labels, values };
    let result = Sandbox::with(&contents).json(DEFAULTS);
    assert!(number(&result["test"]["mf1"]) > 0.85, "{}", result["test"]["mf1"]);
}

#[test]
fn concepts_are_learned_from_few_labels() {
    let mut contents = demo_contents(2400);
    for row in (0..2400).filter(|row| row % 5 < 3 && row % 41 != 0) {
        contents.concepts[10 * row..][..10].fill(f32::NAN);
    }
    let result = Sandbox::with(&contents).json(DEFAULTS);
    assert!(number(&result["test"]["concept_auc"]) > 0.9, "{}", result["test"]["concept_auc"]);
    assert!(
        number(&result["audit"]["true_concepts"]) > number(&result["audit"]["accuracy"]) - 0.02
    );
}

#[test]
fn validation_rows_of_one_class_do_not_move_every_answer_to_it() {
    let mut contents = labelled(noise(1000, 3), |row| row[0] + 0.5 * row[2] > 0.0);
    contents.features.iter_mut().skip(2).step_by(3).for_each(|x| *x = 0.0);
    let LabelValues::Single(classes) = &contents.labels else { unreachable!() };
    // Every validation row of class 1 belongs to one patient, and few of them are left.
    let is_rare = |row: usize| row % 5 == 3 && classes[row] == 1;
    let split = |row: usize| if is_rare(row) && row > 200 { 0 } else { [0, 0, 0, 1, 2][row % 5] };
    contents.split = Some((0..1000).map(split).collect());
    contents.groups = Some(
        (0..1000).map(|row| if is_rare(row) && row <= 200 { -1 } else { row as i64 }).collect(),
    );
    let sandbox = Sandbox::with(&contents);
    let [raw, calibrated] = ["=false", ""].map(|choice| {
        sandbox.json(&format!("{TRAIN} --inner-folds 0 --calibrate{choice}"))["test"]["accuracy"].take()
    });
    assert!(raw == calibrated && number(&raw) > 0.8, "{raw} {calibrated}");
}

#[test]
fn a_long_tail_is_data_and_a_large_constant_does_no_harm() {
    let mut contents = labelled(noise(2000, 3), |row| row[0] > 1.6);
    contents.concepts = contents.features.chunks(3).map(|row| (row[1] > 0.0).into()).collect();
    for row in contents.features.chunks_mut(3) {
        (row[0], row[2]) = ((2.0 * row[0]).exp(), 1.7e12);
    }
    let sandbox = Sandbox::with(&contents);
    let said = stderr(&sandbox.run(&format!("{TRAIN} --epochs 40 --out run")));
    assert!(said.contains("constant") && !said.contains("wild"), "{said}");
    let scores = sandbox.json("eval run --features data.bin");
    assert!(number(&scores["roc_auc"]) > 0.98 && number(&scores["concept_auc"]) > 0.99, "{scores}");
}

#[test]
fn a_model_that_is_not_finished_says_so_and_its_own_settings_raise_no_warning() {
    let sandbox = Sandbox::new();
    for flags in ["--model pcbm", "--concepts-per-class 2"] {
        let said = stderr(&sandbox.run(&format!("{TRAIN} {flags} --max-steps 20")));
        assert_mentions(&said, &["not yet the one that was asked for"]);
    }
    sandbox.ok(&format!("{TRAIN} --model linear --out run"));
    let said = stderr(&sandbox.run("train --features data.bin --config run/settings.toml"));
    assert!(said.contains("linear") && !said.contains("warning"), "{said}");
}
