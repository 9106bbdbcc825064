use crate::common::{assert_mentions, demo_contents, multilabel_contents};
use crate::sandbox::{Sandbox, TRAIN, list, number, stderr};
use approx::assert_abs_diff_eq;

const COMPARE: &str =
    "compare --features data.bin --epochs 12 --lr 0.02 --search=false --threads 1 --out out";

#[test]
fn a_row_is_the_mean_and_two_sd_of_what_train_gives() {
    let sandbox = Sandbox::new();
    let command = format!("{COMPARE} --seeds 2 --unsupervised 6");
    let comparison = sandbox.json(&command);
    let models: Vec<_> =
        list(&comparison["rows"]).iter().map(|row| row["model"].as_str().unwrap()).collect();
    assert_eq!(models, ["linear", "cbm", "m-senn", "cbm-auc"]);
    let [a, b] = [0, 1].map(|seed| {
        number(&sandbox.json(&format!("{TRAIN} --seed {seed}"))["test"]["concept_rmse"])
    });
    let spread = &comparison["rows"][3]["scores"]["concept_rmse"];
    assert_abs_diff_eq!(number(&spread["mean"]), (a + b) / 2.0, epsilon = 1e-12);
    assert_abs_diff_eq!(number(&spread["two_sd"]), (a - b).abs() * 2f64.sqrt(), epsilon = 1e-12);
    assert_mentions(&sandbox.text("out/compare.md"), &["| cbm-auc | 10+6 |", " ± "]);
    assert_mentions(
        &sandbox.text("out/compare.csv"),
        &["accuracy,accuracy_2sd", &spread["mean"].to_string()],
    );
    assert_mentions(&stderr(&sandbox.run(&command)), &["0 trials to run, and 8 already"]);
}

#[test]
fn named_concepts_are_removed_while_their_total_stays() {
    let sandbox = Sandbox::new();
    let rows = &sandbox.json(&format!("{COMPARE} --seeds 1 --named-counts 1,10"))["rows"];
    let shapes: Vec<_> =
        list(rows).iter().map(|row| format!("{}+{}", row["named"], row["unsupervised"])).collect();
    assert_eq!(shapes, ["1+0", "10+0", "1+9", "10+0"]);
    let accuracy = |row: usize| number(&rows[row]["scores"]["accuracy"]["mean"]);
    assert!(accuracy(2) > accuracy(0) + 0.3, "{rows}");
    assert_mentions(&sandbox.text("out/figure2-task.svg"), &["<polyline", "task error", "cbm-auc"]);
    assert_mentions(&sandbox.text("out/figure2-r2.svg"), &["<polyline", "r²"]);
}

#[test]
fn several_files_and_sizes() {
    let sandbox = Sandbox::with(&multilabel_contents(100));
    sandbox.save("=other.bin", &multilabel_contents(120));
    let table = sandbox.ok("compare --features data.bin =other.bin --models cbm,senn --sizes 12,20 --seeds 1 --epochs 1 --out out");
    assert_mentions(&table, &["mF1", "F1_all", "concept mF1", "0+12", "0+20"]);
    assert!(!table.contains("accuracy") && !table.contains('±'));
    assert_eq!(
        sandbox
            .text("out/compare.csv")
            .lines()
            .filter(|line| line.starts_with("'=other.bin"))
            .count(),
        3
    );
    sandbox.save("data.bin", &demo_contents(100));
    sandbox.refuses(&format!("{COMPARE} --sizes 5"), 2, &["fewer than the 10 named"]);
}

#[test]
fn another_build_of_the_engine_does_not_reuse_trials() {
    let sandbox = Sandbox::with(&demo_contents(60));
    let command = format!("{COMPARE} --models linear --seeds 1");
    sandbox.ok(&command);
    // A byte after the end of a program changes nothing that it does.
    let script = format!(
        "cp \"$(command -v engine)\" other && ./other {command} && printf x >> other && ./other {command}"
    );
    let said = stderr(&sandbox.shell(&script).output().unwrap());
    let plans: Vec<_> = said.lines().filter(|line| line.contains("trials to run")).collect();
    assert!(plans[0].starts_with("0 trials") && plans[1].starts_with("1 trials"), "{said}");
}
