//! Whatever ends a run, `--resume` finishes it with the same bits.

use crate::common::{assert_mentions, demo_contents};
use crate::sandbox::{Sandbox, TRAIN, stderr};
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::time::Duration;

/// Its epochs' lines overfill a pipe, so it cannot end until the test reads them.
const LONG: &str = "--epochs 3000 --batch-size 16 --theta-hidden 4 --discriminator-hidden 4";

fn sandbox() -> Sandbox {
    Sandbox::with(&demo_contents(50))
}

/// Returns once an epoch has ended.
fn start(sandbox: &Sandbox, flags: &str) -> Child {
    let mut command = sandbox.shell(&format!("exec engine {TRAIN} {LONG} {flags}"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("epoch")));
    child
}

fn signal(sandbox: &Sandbox, child: &mut Child, name: &str) -> String {
    assert!(sandbox.shell(&format!("kill -{name} {}", child.id())).status().unwrap().success());
    let mut rest = String::new();
    child.stderr.take().unwrap().read_to_string(&mut rest).unwrap();
    assert!(!child.wait().unwrap().success());
    rest
}

#[test]
fn signals_save_and_a_kill_loses_nothing() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{TRAIN} {LONG} --out whole"));
    for name in ["KILL", "INT", "KILL", "TERM"] {
        let mut child = start(&sandbox, "--out parts --resume");
        std::thread::sleep(Duration::from_millis(3));
        let rest = signal(&sandbox, &mut child, name);
        assert!(name == "KILL" || rest.contains("stopped and saved"), "{rest}");
    }
    sandbox.write("parts/.unfinished-left-by-a-kill", "half a checkpoint");
    let output = sandbox.run(&format!("{TRAIN} {LONG} --out parts --resume"));
    assert_mentions(&stderr(&output), &["Resuming after step"]);
    assert!(
        sandbox.same_model("whole", "parts")
            && !sandbox.path("parts/.unfinished-left-by-a-kill").exists()
    );
    assert_eq!(sandbox.text("parts/metrics.jsonl").lines().count(), 3000);
}

#[test]
fn two_runs_cannot_write_one_folder() {
    let sandbox = sandbox();
    let mut child = start(&sandbox, "--out run");
    sandbox.refuses(&format!("{TRAIN} {LONG} --out run --resume"), 1, &["another run is writing"]);
    signal(&sandbox, &mut child, "KILL");
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint_whole() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{TRAIN} --batch-size 8 --out whole"));
    sandbox.ok(&format!("{TRAIN} --batch-size 8 --out parts --max-steps 7"));
    let before = sandbox.bytes("parts/checkpoint.safetensors");
    let script = format!("ulimit -f 8; exec engine {TRAIN} --batch-size 8 --out parts --resume");
    let output = sandbox.shell(&script).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&stderr(&output), &["cannot be saved", "--resume"]);
    assert!(before == sandbox.bytes("parts/checkpoint.safetensors"));
    sandbox.ok(&format!("{TRAIN} --batch-size 8 --out parts --resume"));
    assert!(sandbox.same_model("whole", "parts"));
}

#[test]
fn a_run_is_never_overwritten_or_resumed_with_other_data_or_settings() {
    let sandbox = sandbox().trained("--max-steps 2");
    let before = sandbox.bytes("run/model.safetensors");
    sandbox.refuses(&format!("{TRAIN} --out run"), 1, &["already holds a run", "--resume"]);
    sandbox.refuses(
        &format!("{TRAIN} --out run --resume --lr 0.5"),
        1,
        &["--lr was 0.02, and is now 0.5"],
    );
    let mut other = demo_contents(50);
    other.features[77] += 1.0;
    sandbox.save("data.bin", &other);
    sandbox.refuses(&format!("{TRAIN} --out run --resume"), 1, &["values", "differ"]);
    assert!(before == sandbox.bytes("run/model.safetensors"));
}

#[test]
fn a_loss_that_stops_being_finite_gets_advice_and_keeps_the_last_good_model() {
    let sandbox = sandbox();
    // Each step multiplies the weights by about a thousand.
    let flags = "--model cbm --optimizer sgd --lr 1 --weight-decay 1000 --schedule constant --epochs 50 --out run";
    sandbox.refuses(
        &format!("{TRAIN} {flags}"),
        1,
        &["stopped being finite", "lower --lr", "is kept in"],
    );
    assert_eq!(sandbox.json("eval run --features data.bin")["rows"], 10);
}
