//! Files of every released format version still open. Never remake these fixtures.

use crate::common::assert_mentions;
use crate::sandbox::{Sandbox, list, number, stderr};
use approx::assert_abs_diff_eq;
use serde_json::Value;

fn version_1() -> Sandbox {
    let sandbox = Sandbox::new();
    let copy = format!("cp -r '{}/tests/fixtures/run-v1' run", env!("CARGO_MANIFEST_DIR"));
    assert!(sandbox.shell(&copy).status().unwrap().success());
    sandbox
}

#[test]
fn a_model_of_version_1_explains_as_it_did() {
    let sandbox = version_1();
    let then: Value = serde_json::from_str(&sandbox.text("run/explained.json")).unwrap();
    let now = sandbox.json("explain run --features run/features.bin --row 1");
    assert_eq!(now["class"], then["class"]);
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

#[test]
fn a_checkpoint_of_version_1_resumes_to_the_end_that_it_had() {
    let sandbox = version_1();
    let output = sandbox.run("train --features run/features.bin --config run/settings.toml --out run --resume --precision f32");
    assert_mentions(&stderr(&output), &["Resuming after step 3 of"]);
    let last_loss = |name| {
        number(
            &serde_json::from_str::<Value>(sandbox.text(name).lines().last().unwrap()).unwrap()["loss"],
        )
    };
    assert_abs_diff_eq!(
        last_loss("run/metrics.jsonl"),
        last_loss("run/unbroken.jsonl"),
        epsilon = 1e-3
    );
}

#[test]
fn a_later_version_asks_for_an_update() {
    let sandbox = version_1();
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
        let sandbox = version_1();
        sandbox.ok(&format!("train --features run/features.bin --out run --resume {flags}"));
        sandbox.bytes("run/model.safetensors")
    });
    assert!(by_config == by_itself);
}

#[test]
fn settings_of_version_1_get_none_of_the_later_recipe() {
    let sandbox = version_1();
    sandbox.ok("train --features run/features.bin --config run/settings.toml --out again");
    assert_eq!(sandbox.json("inspect again")["settings"], sandbox.json("inspect run")["settings"]);
    let output = sandbox.run("train --features run/features.bin --init run --epochs 1");
    assert!(output.status.success());
    assert_mentions(&stderr(&output), &["do not record the rows"]);
}
