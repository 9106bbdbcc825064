use crate::common::{demo_contents, multilabel_contents};
use crate::sandbox::{Sandbox, list, number};
use cbm_auc::data::{Contents, LabelValues};
use serde_json::Value;

fn records(sandbox: &Sandbox, name: &str) -> Vec<csv::StringRecord> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).from_path(sandbox.path(name)).unwrap();
    reader.records().map(Result::unwrap).collect()
}

#[test]
fn rows_without_labels_get_what_explain_says() {
    let sandbox = Sandbox::new().trained("");
    sandbox.save(
        "new.bin",
        &Contents { labels: LabelValues::None, concepts: vec![], split: None, ..demo_contents(70) },
    );
    sandbox.ok("predict run --features new.bin -o p.csv");
    sandbox.ok("predict run --features new.bin -o p.JSONL");
    let (table, explained) =
        (records(&sandbox, "p.csv"), sandbox.json("explain run --features new.bin --row 69"));
    let line: Value =
        serde_json::from_str(sandbox.text("p.JSONL").lines().nth(69).unwrap()).unwrap();
    assert_eq!(
        table[0].iter().take(5).collect::<Vec<_>>(),
        ["row", "id", "class", "confidence", "wings::feathered"]
    );
    assert!(table.len() == 71 && table[70][1] == *"dragon-0069");
    assert!(explained["class"] == table[70][2] && explained["class"] == line["class"]);
    assert!((number(&explained["confidence"]) - table[70][3].parse::<f64>().unwrap()).abs() < 1e-4);
    for (term, cell) in list(&explained["contributions"]).iter().zip(table[70].iter().skip(4)) {
        assert_eq!(number(&term["value"]), cell.parse::<f64>().unwrap());
        assert_eq!(term["value"], line["concepts"][term["concept"].as_str().unwrap()]);
    }
}

#[test]
fn a_multilabel_model_gives_a_confidence_for_each_label() {
    let sandbox = Sandbox::with(&multilabel_contents(600)).trained("");
    sandbox.ok("predict run --features data.bin -o p.csv");
    let table = records(&sandbox, "p.csv");
    assert_eq!(&table[0][3], "confidence:odd");
    assert!(
        table[1..]
            .iter()
            .all(|row| row[2].contains("odd") == (row[3].parse::<f32>().unwrap() > 0.5))
    );
}

#[test]
fn names_stay_text_in_a_spreadsheet_and_in_the_report() {
    let mut contents = demo_contents(80);
    let hostile = "=cmd|' /C calc'!A0,\"</script><img src=x>\n";
    contents.ids = Some(vec![hostile.into(); 80]);
    contents.class_names = Some((0..8).map(|class| format!("@{class}<img src=x>")).collect());
    contents.concept_names.as_mut().unwrap()[..3]
        .clone_from_slice(&["+<img src=x>", "class", "-1.5"].map(String::from));
    let sandbox = Sandbox::with(&contents).trained("");
    sandbox.ok("predict run --features data.bin -o p.csv");
    let table = records(&sandbox, "p.csv");
    assert_eq!(
        table[0].iter().skip(4).take(3).collect::<Vec<_>>(),
        ["'+<img src=x>", "class#2", "-1.5"]
    );
    assert!(table[1][1] == format!("'{hostile}") && table[1][2].starts_with("'@"));
    sandbox.ok("report run --features data.bin -o r.html");
    let page = sandbox.text("r.html");
    assert!(!page.contains("<img") && page.matches("</script>").count() == 2);
}

#[test]
fn a_file_that_does_not_suit_the_model_gets_both_sides_named() {
    let sandbox = Sandbox::new().trained("--max-steps 1");
    let mut other = demo_contents(8);
    other.concept_names.as_mut().unwrap()[2] = "scales::blue".into();
    sandbox.save("names.bin", &other);
    sandbox.save(
        "narrow.bin",
        &Contents { width: 32, features: vec![0.0; 64], ..Contents::default() },
    );
    sandbox.refuses(
        "predict run --features names.bin -o p.csv",
        1,
        &["scales::red", "scales::blue"],
    );
    sandbox.refuses("predict run --features narrow.bin -o p.csv", 1, &["64", "32"]);
    sandbox.refuses("predict run --features data.bin -o ./data.bin", 2, &["a feature file"]);
    assert!(!sandbox.path("p.csv").exists());
}

#[test]
fn probabilities_come_after_the_other_columns() {
    let sandbox = Sandbox::new().trained("");
    sandbox.ok("predict run --features data.bin -o plain.csv");
    sandbox.ok("predict run --features data.bin -o p.csv --probabilities");
    let (plain, table) = (records(&sandbox, "plain.csv"), records(&sandbox, "p.csv"));
    let width = plain[0].len();
    assert!(plain.iter().zip(&table).all(|(a, b)| a.iter().eq(b.iter().take(width))));
    assert_eq!((&table[0][width], table[0].len()), ("probability:Cinder drake", width + 8));
    let lines = sandbox.ok("predict run --features data.bin --format jsonl");
    let line: Value = lines.lines().next().unwrap().parse().unwrap();
    let cells: Vec<f64> = table[1].iter().skip(width).map(|cell| cell.parse().unwrap()).collect();
    assert_eq!(list(&line["probabilities"]), cells);
}
