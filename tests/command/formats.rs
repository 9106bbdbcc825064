//! Files of every released format version still open. Never remake these fixtures.

use crate::common::assert_mentions;
use crate::sandbox::{Sandbox, list, number, stderr};
use approx::assert_abs_diff_eq;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde_json::Value;

/// With that version's run in the folder `run`. Version 2 has the features of version 1.
fn fixture(version: u32) -> Sandbox {
    named_fixture(&format!("run-v{version}"))
}

fn named_fixture(name: &str) -> Sandbox {
    let (sandbox, fixtures) =
        (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"));
    let copy = format!(
        "mkdir run && cp '{fixtures}/run-v1/features.bin' run && cp '{fixtures}/{name}'/* run"
    );
    assert!(sandbox.shell(&copy).status().unwrap().success());
    sandbox
}

/// With `groups` in the features. Version 1 skipped them, so it would have made the same run.
fn grouped_fixture() -> Sandbox {
    let sandbox = fixture(1);
    let bytes = sandbox.bytes("run/features.bin");
    let groups: Vec<u8> = (0..24).map(|row| row / 2).collect();
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.push(("groups".into(), TensorView::new(Dtype::U8, vec![24], &groups).unwrap()));
    let metadata = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone();
    sandbox.write("run/features.bin", safetensors::serialize(tensors, metadata).unwrap());
    sandbox
}

#[test]
fn a_model_of_each_version_explains_as_it_did() {
    for sandbox in [1, 2, 3].map(fixture) {
        let then: Value = serde_json::from_str(&sandbox.text("run/explained.json")).unwrap();
        let now = sandbox.json("explain run --features run/features.bin --row 1");
        assert_eq!(now["class"], then["class"]);
        assert_abs_diff_eq!(
            number(&now["confidence"]),
            number(&then["confidence"]),
            epsilon = 1e-5
        );
        assert_eq!(list(&now["contributions"]).len(), list(&then["contributions"]).len());
        for (now, then) in list(&now["contributions"]).iter().zip(list(&then["contributions"])) {
            assert_eq!(now["concept"], then["concept"]);
            assert_abs_diff_eq!(
                number(&now["contribution"]),
                number(&then["contribution"]),
                epsilon = 1e-5
            );
        }
    }
}

#[track_caller]
fn assert_still_has(now: &Value, then: &Value) {
    match then {
        Value::Object(all) => all.iter().for_each(|(key, own)| assert_still_has(&now[key], own)),
        Value::Array(all) => {
            assert_eq!(list(now).len(), all.len());
            list(now).iter().zip(all).for_each(|(now, then)| assert_still_has(now, then));
        }
        Value::Number(_) => assert_abs_diff_eq!(number(now), number(then), epsilon = 1e-4),
        _ => assert_eq!(now, then),
    }
}

/// Their feature files are of version 2, with words, blanks, a rating and a category.
#[test]
fn grades_and_scores_of_version_3_predict_as_they_did() {
    for sandbox in ["run-v3", "score-v3"].map(named_fixture) {
        let now = sandbox.lines("predict run --features run/features.bin --coverage 0.8");
        for (now, then) in now.iter().zip(sandbox.text("run/predicted.jsonl").lines()) {
            assert_still_has(now, &then.parse().unwrap());
        }
        assert_eq!(sandbox.json("eval run --features run/features.bin")["rows"], 12);
    }
}

#[test]
fn a_checkpoint_of_each_version_resumes_from_the_weights_that_it_had() {
    for (version, step) in [(1, 3), (2, 5), (3, 5)] {
        let sandbox = fixture(version);
        let resume = "train --features run/features.bin --config run/settings.toml --out run --resume --precision f32";
        let logit =
            || number(&sandbox.json("explain run --features run/features.bin --row 1")["logit"]);
        let saved = logit();
        std::fs::remove_file(sandbox.path("run/model.safetensors")).unwrap();
        sandbox.ok(&format!("{resume} --max-steps {step}"));
        assert_abs_diff_eq!(logit(), saved, epsilon = 1e-5);

        assert_mentions(
            &stderr(&sandbox.run(resume)),
            &[&format!("Resuming after step {step} of")],
        );
        let [resumed, unbroken] = ["run/metrics.jsonl", "run/unbroken.jsonl"].map(|name| {
            serde_json::from_str::<Value>(sandbox.text(name).lines().last().unwrap()).unwrap()
        });
        assert_eq!([&resumed["steps"], &resumed["lr"]], [&unbroken["steps"], &unbroken["lr"]]);
        // The steps that remain make other random draws than the release that began the run did.
        assert_abs_diff_eq!(number(&resumed["loss"]), number(&unbroken["loss"]), epsilon = 0.1);
    }
}

#[test]
fn a_model_of_version_2_still_knows_its_training_rows() {
    let output = fixture(2).run("eval run --features run/features.bin --split all");
    assert_mentions(&stderr(&output), &["among the model's training rows"]);
}

#[test]
fn a_later_version_asks_for_an_update() {
    let sandbox = fixture(1);
    let mut model = sandbox.bytes("run/model.safetensors");
    let key = br#""format_version":"1""#;
    let at = model.windows(key.len()).position(|bytes| bytes == key).unwrap();
    model[at + key.len() - 2] = b'9';
    sandbox.write("run/model.safetensors", model);
    sandbox.refuses("inspect run", 1, &["version 9", "update the engine"]);
}

#[test]
fn a_run_of_version_1_resumes_with_its_own_settings_though_the_defaults_have_changed() {
    let [by_config, by_itself] = ["--config run/settings.toml", ""].map(|flags| {
        let sandbox = fixture(1);
        sandbox.ok(&format!("train --features run/features.bin --out run --resume {flags}"));
        sandbox.bytes("run/model.safetensors")
    });
    assert!(by_config == by_itself);
}

#[test]
fn weights_of_version_1_do_not_pass_for_having_seen_no_rows() {
    let sandbox = fixture(1);
    std::fs::copy(sandbox.path("run/model.safetensors"), sandbox.path("start")).unwrap();
    let resumed = sandbox.run("train --features run/features.bin --init start --out run --resume");
    assert_mentions(&stderr(&resumed), &["do not record the rows", "Resuming"]);
    let output = sandbox.run("train --features run/features.bin --init start --epochs 1");
    assert!(output.status.success());
    assert_mentions(&stderr(&output), &["do not record the rows"]);
}

#[test]
fn a_model_of_version_1_keeps_the_test_rows_that_it_drew_without_groups() {
    let (plain, grouped) = (fixture(1), grouped_fixture());
    let command = "eval run --features run/features.bin";
    assert_eq!(grouped.json(command), plain.json(command));
    assert_mentions(&stderr(&grouped.run(command)), &["may share a group with its training rows"]);
}

#[test]
fn a_run_of_version_1_resumes_without_groups_however_often_it_stops() {
    let (plain, grouped) = (fixture(1), grouped_fixture());
    let command = "train --features run/features.bin --out run --resume";
    plain.ok(command);
    grouped.ok(&format!("{command} --max-steps 4"));
    assert_mentions(&stderr(&grouped.run(command)), &["goes on without them", "after step 4"]);
    assert!(grouped.bytes("run/model.safetensors") == plain.bytes("run/model.safetensors"));
}
