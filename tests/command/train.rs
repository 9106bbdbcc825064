use crate::common::{assert_mentions, demo_contents, multilabel_contents};
use crate::sandbox::{Sandbox, TRAIN, list, number, stderr};
use cbm_auc::data::Contents;
use cbm_auc::model::Model;

#[test]
fn the_demo_says_what_it_is_learns_and_uses_its_concepts() {
    let sandbox = Sandbox::new();
    let output = sandbox.run("train");
    assert_mentions(&stderr(&output), &["synthetic", "Device: cpu", "epoch"]);
    assert!(
        !output.stderr.contains(&0x1b) && !output.stderr.contains(&b'\r'),
        "a pipe gets plain text"
    );
    assert_mentions(
        &String::from_utf8_lossy(&output.stdout),
        &["The model uses its named concepts"],
    );
    let scores = sandbox.json("eval runs/demo-1 --features runs/demo-1/demo.bin");
    assert!(number(&scores["accuracy"]) > 0.8, "{scores}");
}

#[test]
fn json_has_the_promised_keys_and_agrees_with_eval() {
    let sandbox = Sandbox::new();
    let result = sandbox.json(&format!("{TRAIN} --out run --precision f32"));
    assert_eq!([&result["run"], &result["device"], &result["precision"]], ["run", "cpu", "f32"]);
    assert!(result["steps"] == 72 && number(&result["seconds"]) > 0.0);
    assert_eq!(result["test"], sandbox.json("eval run --features data.bin"));
    assert_eq!(
        result["val"],
        sandbox.json("eval run/model.safetensors --features data.bin --split val")
    );
    let expected = [
        ("accuracy", 0.7..1.0),
        ("concept_error", 0.0..0.05),
        ("concept_rmse", 0.005..0.3),
        ("r2", 0.6..1.0),
    ];
    for (key, range) in expected {
        assert!(range.contains(&number(&result["test"][key])), "{key}: {}", result["test"][key]);
    }
    assert!(number(&result["test"]["stability"]) > 0.0);
}

#[test]
fn every_model_learns() {
    let sandbox = Sandbox::new();
    for (model, least) in [
        ("linear", 0.7),
        ("multitask --adapter 32", 0.7),
        ("cbm", 0.4),
        ("cbm --cbm-training sequential", 0.35),
        ("cbm --cbm-training independent", 0.35),
        ("m-senn", 0.7),
        ("m-senn --decoder", 0.7),
        ("cbm-auc --decoder --concept-loss bce --balance-concepts", 0.7),
        ("cbm-auc --stability literal --optimizer sgd --lr 0.1", 0.6),
        ("cbm-auc --precision bf16 --stability exact --schedule step:8", 0.7),
    ] {
        let result = sandbox.json(&format!("{TRAIN} --model {model}"));
        assert!(number(&result["test"]["accuracy"]) > least, "{model}: {result}");
    }
    let result = Sandbox::with(&multilabel_contents(600)).json(TRAIN);
    assert!(
        number(&result["test"]["mf1"]) > 0.8 && number(&result["test"]["f1_all"]) > 0.7,
        "{result}"
    );
}

#[test]
fn the_seed_decides_the_bits_and_the_threads_do_not() {
    let sandbox = Sandbox::new();
    for (out, flags) in [("a", ""), ("b", "--threads 3"), ("c", "--seed 1")] {
        sandbox.ok(&format!(
            "{TRAIN} --epochs 1 --theta-hidden 300,200 --stability exact --out {out} {flags}"
        ));
    }
    let weights = |run| Model::load(&sandbox.path(run)).unwrap().weights;
    assert!(sandbox.same_model("a", "b") && weights("a") != weights("c"));
}

#[test]
fn the_defaults_do_not_care_how_large_the_features_are() {
    let accuracy = |factor: f32| {
        let mut contents = demo_contents(600);
        contents.features.iter_mut().for_each(|x| *x = (*x + 3.0) * factor);
        number(&Sandbox::with(&contents).json(TRAIN)["test"]["accuracy"])
    };
    let [small, plain, large] = [1e-3, 1.0, 1e3].map(accuracy);
    assert!(
        plain > 0.7 && (small - plain).abs() < 0.03 && (large - plain).abs() < 0.03,
        "{small} {plain} {large}"
    );
}

#[test]
fn the_best_epoch_is_kept() {
    let sandbox = Sandbox::new();
    let score =
        |line: &str| number(&serde_json::from_str::<serde_json::Value>(line).unwrap()["val_score"]);
    // The last epoch must not be the best, or any choice would pass.
    let ending_badly = |seed: u32| {
        let flags = format!("--out {seed} --seed {seed} --keep best --lr 0.5 --schedule constant");
        // Calibration moves categorical concepts, and so the accuracy.
        let result = sandbox.json(&format!("{TRAIN} {flags} --categorical=false"));
        let scores: Vec<_> =
            sandbox.text(&format!("{seed}/metrics.jsonl")).lines().map(score).collect();
        let best = scores.iter().copied().fold(0.0, f64::max);
        (scores[11] < best).then_some((result, scores, best))
    };
    let (result, scores, best) = (0..10).find_map(ending_badly).unwrap();
    assert_eq!(number(&result["val"]["accuracy"]), best);
    assert_eq!(result["kept_epoch"], scores.iter().rposition(|&score| score == best).unwrap() + 1);
}

#[test]
fn a_last_batch_of_one_row_joins_the_one_before() {
    let sandbox = Sandbox::with(&Contents { split: Some(vec![0; 129]), ..demo_contents(129) });
    let result = sandbox.json(&format!("{TRAIN} --epochs 3 --batch-size 64"));
    assert!(
        result["steps"] == 6 && result["val"].is_null() && result["test"].is_null(),
        "{result}"
    );
}

#[test]
fn a_concept_that_is_never_on_and_no_winners_give_defined_scores() {
    let mut contents = demo_contents(600);
    contents.concepts.iter_mut().step_by(10).for_each(|label| *label = 0.0);
    let sandbox = Sandbox::with(&contents);
    let result = sandbox
        .json(&format!("{TRAIN} --winners 0 --concept-loss bce --balance-concepts --out run"));
    assert!(
        result["test"]["concept_f1"][0].is_null() && number(&result["test"]["concept_auc"]) > 0.8,
        "{result}"
    );
    assert_eq!(list(&sandbox.json("audit run --features data.bin")["dead_units"]).len(), 6);
}

#[test]
fn a_flag_overrides_a_config_file_which_overrides_a_preset() {
    let sandbox = Sandbox::new().trained("--epochs 2");
    sandbox.ok("train --features data.bin --config run/settings.toml --out again");
    assert!(sandbox.same_model("run", "again"));
    sandbox.write("c.toml", "\u{feff}Preset = 'bdd-oia'\r\n\r\nLR = 0.5\r\nalpha = 0.25\r\nadapter = 0\r\ntheta_hidden = [8, 4]");
    sandbox.ok("train --features data.bin --lr 0.125 --config c.toml --max-steps 1 --out mixed");
    let settings = &sandbox.json("inspect mixed")["settings"];
    assert_eq!(
        [&settings["lr"], &settings["alpha"], &settings["batch-size"]].map(number),
        [0.125, 0.25, 16.0]
    );
}

#[test]
fn inspect_counts_each_part() {
    let sandbox = Sandbox::new().trained("--max-steps 1 --theta-hidden 5 --discriminator-hidden 3");
    let summary = sandbox.json("inspect run");
    let theta = 65 * 5 + 2 * 5 + 6 * 16 * 8;
    assert_eq!(
        summary["parts"],
        serde_json::json!({"concepts": 65 * 16, "head": 8, "discriminator": 81 * 3 + 4 * 3 + 4, "theta": theta})
    );
    assert_eq!(summary["jacobian"]["values"], 16 * 64);
    assert_eq!(sandbox.json("inspect data.bin")["rows"], 600);
}

#[test]
fn a_profile_times_and_counts_each_instruction() {
    let profile = &Sandbox::new().json(&format!("{TRAIN} --profile --max-steps 0"))["profile"];
    let flops: f64 = list(&profile["instructions"]).iter().map(|each| number(&each["flops"])).sum();
    assert_eq!(flops, number(&profile["flops"]));
    let seconds: Vec<_> =
        list(&profile["instructions"]).iter().map(|each| number(&each["seconds"])).collect();
    assert!(
        seconds.len() == number(&profile["launches"]) as usize && seconds.iter().all(|&s| s > 0.0)
    );
    // The concept layer alone multiplies 64 rows by 64×16 weights, forwards and for its gradient.
    let concept_layer = 2.0 * (2 * 64 * 64 * 16) as f64;
    assert!((concept_layer..20.0 * concept_layer).contains(&flops), "{flops}");
    // Adam reads and writes each of those weights, and its two moments.
    let (floor, least) = (number(&profile["floor_bytes"]), (6 * 4 * 64 * 16) as f64);
    assert!(least < floor && floor < number(&profile["bytes"]), "{profile}");
}

#[test]
fn the_default_epochs_show_about_the_same_rows_at_any_batch_size() {
    let sandbox = Sandbox::new();
    for batch in [8, 64, 120] {
        sandbox.ok(&format!(
            "train --features data.bin --batch-size {batch} --search=false --max-steps 1 --out {batch}"
        ));
        let epochs =
            number(&sandbox.json(&format!("inspect {batch}"))["settings"]["epochs"]) as usize;
        assert!(
            (64_000..64_360).contains(&(epochs * 360)),
            "{epochs} epochs in batches of {batch}"
        );
    }
}

#[test]
fn version_help_and_completions() {
    let sandbox = Sandbox::new();
    assert_mentions(&sandbox.ok("--version"), &[env!("CARGO_PKG_VERSION"), "CPU"]);
    assert_mentions(&sandbox.ok("completions bash"), &["--theta-hidden"]);
    for command in
        "train eval predict explain audit report compare sweep pack inspect doctor".split(' ')
    {
        assert_mentions(
            &sandbox.ok(&format!("{command} --help")),
            &["Example", &format!("  engine {command}")],
        );
    }
}
