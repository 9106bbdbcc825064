//! `--set` for a group, and `--corrections`.

use crate::common::demo_contents;
use crate::sandbox::{Sandbox, list, number};
use approx::assert_abs_diff_eq;
use serde_json::Value;

const PREDICT: &str = "predict run --features data.bin --format jsonl";
const EXPLAIN: &str = "explain run --features data.bin";

fn predictions(sandbox: &Sandbox, table: &str) -> Vec<Value> {
    sandbox.write("c.csv", table);
    let lines = sandbox.ok(&format!("{PREDICT} --corrections c.csv"));
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_group_is_set_by_turning_one_member_on_and_the_others_off() {
    let sandbox = Sandbox::new().trained("");
    let each = "--set scales::red=0 --set scales::green=1 --set scales::silver=0";
    assert_eq!(
        sandbox.json(&format!("{EXPLAIN} --row 0 --set Scales=GREEN")),
        sandbox.json(&format!("{EXPLAIN} --row 0 {each}"))
    );
    sandbox.refuses(&format!("{EXPLAIN} --row 0 --set scales=gren"), 2, &["\"gren\"", "\"green\""]);
}

#[test]
fn a_table_corrects_its_rows_as_explain_does_and_leaves_the_rest() {
    for model in ["cbm-auc", "cem", "pcbm --residual"] {
        let sandbox = Sandbox::new().trained(&format!("--model {model}"));
        let corrected = predictions(
            &sandbox,
            "id,scales,tail::forked\ndragon-0599,green,\ndragon-0002,,0.25\n",
        );
        let own = sandbox.ok(PREDICT);
        let changed =
            own.lines().zip(&corrected).filter(|(a, b)| a.parse::<Value>().unwrap() != **b);
        assert_eq!(changed.map(|(_, line)| &line["row"]).collect::<Vec<_>>(), [2, 599]);
        for (row, setting) in [(599, "scales=green"), (2, "tail::forked=0.25")] {
            let explained =
                sandbox.json(&format!("{EXPLAIN} --row {row} --set {setting} --class 4"));
            let probability = number(&corrected[row]["probabilities"][4]);
            assert_abs_diff_eq!(probability, number(&explained["confidence"]), epsilon = 1e-5);
            for term in list(&explained["contributions"]) {
                let value = &corrected[row]["concepts"][term["concept"].as_str().unwrap()];
                assert_abs_diff_eq!(number(value), number(&term["value"]), epsilon = 1e-5);
            }
        }
        let untidy = "Checked on Monday\n\nRow;TAIL::Forked; Scales\n599;;Green\n;;\n2;0,25;\n";
        assert_eq!(predictions(&sandbox, untidy), corrected);
    }
}

#[test]
fn eval_with_every_true_concept_scores_what_the_audit_does() {
    let (sandbox, contents) = (Sandbox::new().trained("--model cbm"), demo_contents(600));
    let mut table = format!("row,{}\n", contents.concept_names.unwrap().join(","));
    for (row, labels) in contents.concepts.chunks(10).enumerate() {
        table +=
            &format!("{row},{}\n", Vec::from_iter(labels.iter().map(f32::to_string)).join(","));
    }
    sandbox.write("c.csv", table);
    let audit = sandbox.json("audit run --features data.bin");
    let scores = sandbox.json("eval run --features data.bin --corrections c.csv");
    assert_eq!(scores["accuracy"], audit["true_concepts"]);
    assert_ne!(scores["accuracy"], audit["accuracy"]);
}

#[test]
fn a_fault_in_the_table_is_named() {
    let sandbox = Sandbox::new().trained("--max-steps 1");
    for (table, parts) in [
        ("id,scales\ndragon-9999,red\n", ["line 2", "dragon-9999"]),
        ("row,scales\n1,red\n600,red\n", ["line 3", "rows 0 to 599"]),
        ("row,id,scales\n1,dragon-0002,red\n", ["dragon-0001", "dragon-0002"]),
        ("row,horns\n1,1\n", ["column 2", "horns"]),
        ("row,scales\n1,blue\n", ["scales", "blue"]),
        ("row,scales::red\n1,2\n", ["scales::red", "from 0 to 1"]),
        ("row,scales::red\n1,perhaps\n", ["scales::red", "perhaps"]),
        ("row,scales,scales::red\n1,green,1\n", ["scales::red", "already set"]),
        ("scales,tail\nred,forked\n", ["c.csv", "id or row"]),
    ] {
        sandbox.write("c.csv", table);
        sandbox.refuses(&format!("{PREDICT} --corrections c.csv -o p.jsonl"), 1, &parts);
    }
    assert!(!sandbox.path("p.jsonl").exists());
    sandbox.write("c.csv", "row,scales\n1,red\n");
    sandbox.refuses(&format!("{PREDICT} --corrections c.csv -o c.csv"), 2, &["one of the inputs"]);
}
