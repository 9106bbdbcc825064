use crate::common::{assert_mentions, demo_contents, skipped};
use crate::sandbox::{Sandbox, list, stderr};
use cbm_auc::experiments::Grid;
use cbm_auc::settings::Flags;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

const SWEEP: &str = "sweep --features data.bin --grid grid.toml --threads 1";
const GRID: &str = "epochs = 20\nunsupervised = 4\noptimizer = 'sgd'\nlr = [0.00001, 0.1, 1000.0]\nalpha = [0.1, 0.5]\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", GRID);
    sandbox
}

#[test]
fn the_papers_grid_has_120_settings_that_are_valid_and_differ() {
    let grid =
        Grid::read(concat!(env!("CARGO_MANIFEST_DIR"), "/grids/paper.toml").as_ref()).unwrap();
    let parsed = grid
        .settings()
        .into_iter()
        .map(|(arguments, _)| format!("{:?}", Flags::parse(&arguments).unwrap()));
    assert_eq!(parsed.collect::<std::collections::HashSet<_>>().len(), 120);
}

#[test]
fn it_survives_divergence_and_chooses_on_validation_alone() {
    let sandbox = sandbox();
    let ranking = sandbox.json(&format!("{SWEEP} --out out"));
    assert!(
        ranking["finished"] == 6
            && ranking["diverged"] == 2
            && ranking["best"]["settings"]["lr"] == 0.1,
        "{ranking}"
    );
    let best = sandbox.json("train --features data.bin --config out/best.toml");
    assert_eq!(best["val"]["accuracy"], ranking["best"]["score"]);

    let mut spoilt = demo_contents(600);
    spoilt.features.chunks_mut(64).skip(4).step_by(5).for_each(|test_row| test_row.reverse());
    sandbox.save("data.bin", &spoilt);
    assert_eq!(sandbox.json(SWEEP)["ranking"], ranking["ranking"]);
}

#[test]
fn it_goes_on_after_a_kill() {
    let sandbox = sandbox();
    let mut child = sandbox
        .shell(&format!("exec engine {SWEEP}"))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(child.stderr.as_mut().unwrap())
            .lines()
            .any(|line| line.unwrap().contains(": accuracy"))
    );
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = sandbox.run(SWEEP);
    assert!(
        resumed.status.success() && !stderr(&resumed).contains("and 0 already"),
        "{}",
        stderr(&resumed)
    );
    assert_eq!(
        sandbox.json(SWEEP)["ranking"],
        sandbox.json(&format!("{SWEEP} --out whole"))["ranking"]
    );
}

#[test]
fn shards_merge_under_gnu_parallel() {
    let sandbox = sandbox();
    let version = sandbox.shell("parallel --version").output().unwrap();
    if !version.stdout.starts_with(b"GNU parallel") {
        return skipped("GNU parallel is not installed");
    }
    let script = format!("parallel -j3 engine {SWEEP} --out shared --shard {{}}/3 ::: 1 2 3");
    let output = sandbox.shell(&script).env("HOME", sandbox.path("")).output().unwrap();
    assert_eq!(stderr(&output).matches("2 trials to run").count(), 3, "{}", stderr(&output));
    sandbox.ok(&format!("{SWEEP} --out whole"));
    for name in ["sweep.csv", "best.toml"] {
        assert_eq!(sandbox.text(&format!("shared/{name}")), sandbox.text(&format!("whole/{name}")));
    }
}

#[test]
fn one_shard_chooses_nothing() {
    let sandbox = sandbox();
    let ranking = sandbox.json(&format!("{SWEEP} --out out --shard 0/3"));
    assert!(
        ranking["finished"] == 2
            && ranking["best"].is_null()
            && !sandbox.path("out/best.toml").exists()
    );
}

#[test]
fn seeds_are_averaged_and_contradictions_skipped() {
    let sandbox = sandbox();
    sandbox.write("grid.toml", "\u{feff}[Grid]\r\nEpochs = 1\r\n\r\nSeed = [0, 1]\r\nunsupervised = [2, 8]\r\nwinners = 4\r\ntheta_hidden = [[4, 4], '8']");
    assert_mentions(&stderr(&sandbox.run(SWEEP)), &["skipped", "--winners is 4"]);
    let ranking = sandbox.json(SWEEP);
    assert!(list(&ranking["ranking"]).len() == 2 && ranking["best"]["seeds"] == 2, "{ranking}");
}

#[test]
fn a_bad_grid_gets_its_cause_named() {
    let sandbox = sandbox();
    for (grid, part) in [
        ("", "empty"),
        ("lr = []", "no values"),
        ("lamda = [1]", "--lambda"),
        ("lr = [1, 'x']", "--lr"),
        ("theta-hidden = [8, 4]", "[[8, 4]]"),
    ] {
        sandbox.write("grid.toml", grid);
        sandbox.refuses(SWEEP, 2, &["grid.toml", part]);
    }
    sandbox.refuses(&format!("{SWEEP} --shard 4/3"), 2, &["I/N"]);
}
