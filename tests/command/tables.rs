//! Words and blanks among a table's features.

use crate::common::assert_mentions;
use crate::invented::{labelled, noise, patients, with_wards};
use crate::sandbox::{Sandbox, TRAIN, number, stderr};
use cbm_auc::data::{Contents, Dataset, LabelValues, Number, Parts, Values};
use serde_json::Value;

/// Unlabelled rows of the patients' columns.
fn predicted(sandbox: &Sandbox, wards: &[&str], rows: &[[f32; 5]]) -> Vec<Value> {
    let feature_names = patients(1).feature_names;
    let contents =
        Contents { width: 5, features: rows.concat(), feature_names, ..Contents::default() };
    sandbox.save("new.bin", &with_wards(contents, wards));
    sandbox.lines("predict run --features new.bin")
}

#[test]
fn new_rows_come_in_as_they_were_typed() {
    let sandbox = Sandbox::with(&patients(3000)).trained("");
    assert!(number(&sandbox.json("eval run --features data.bin")["roc_auc"]) > 0.9);
    let row = |ward: f32, albumin: f32| [66.0, 90.0, ward, albumin, 41.0];
    let died = |line: &Value| number(&line["probabilities"][0]);
    let own = predicted(
        &sandbox,
        &["Heart", "Cancer"],
        &[row(0.0, 3.0), row(1.0, 3.0), row(0.0, f32::NAN)],
    );
    assert!(died(&own[1]) > 3.0 * died(&own[0]) && died(&own[2]) > 3.0 * died(&own[0]), "{own:?}");
    assert!(own.iter().all(|line| line["unusual"] == false));

    let rows = [row(0.0, 3.0), row(1.0, 3.0), row(f32::NAN, 3.0)];
    let other = predicted(&sandbox, &[" cancer", "Eyes"], &rows);
    assert_eq!([died(&other[0]), died(&other[1])], [died(&own[1]), died(&other[2])]);
    assert!(other[1]["unusual"] == true && other[2]["unusual"] == true);
    let said = stderr(&sandbox.run("predict run --features new.bin"));
    assert_mentions(&said, &["never saw", "row 1 has \"Eyes\" in \"ward\"", "row 2 has a blank"]);
}

#[test]
fn codes_that_differ_only_in_their_zeros_are_different_words() {
    let (sandbox, codes) = (Sandbox::new(), ["250.1", "250.10", "038", "7.0"]);
    let line = |row: usize| format!("{row}.5,{},{}\n", codes[row % 4], ["ill", "well"][row % 2]);
    sandbox.write("t.csv", format!("x,code,label\n{}", String::from_iter((0..400).map(line))));
    sandbox.ok("pack --features t.csv:x,code --words code --labels t.csv:label -o data.bin");
    let file = Dataset::open(&sandbox.path("data.bin")).unwrap();
    assert_eq!(file.words(1).unwrap(), ["038", "250.1", "250.10", "7"]);
    let sandbox = sandbox.trained("");
    sandbox.write("t.csv", "x,code\n200,250.1\n200,250.10\n200,38\n200,7.00\n");
    let predicted = |flags: &str| {
        sandbox.ok(&format!("pack --features t.csv:x,code {flags} -o new.bin"));
        let lines = sandbox.lines("predict run --features new.bin").into_iter();
        let is_ill = |line: &Value| number(&line["probabilities"][0]) > 0.5;
        Vec::from_iter(lines.map(|line| (line["unusual"] == false).then(|| is_ill(&line))))
    };
    assert_eq!(predicted("--words code"), [true, false, true, false].map(Some));
    // As numbers, the first two could be either code.
    assert_eq!(predicted(""), [None, None, Some(true), Some(false)]);
    // In f32 this would be 38.
    sandbox.write("t.csv", "x,code\n200,38.0000001\n");
    assert_eq!(predicted("--words code"), [None]);
}

#[test]
fn the_order_and_the_case_of_a_files_words_change_no_weight() {
    let mut respelled = with_wards(patients(300), &["CANCER", "HEART", "SURGERY"]);
    respelled.features.iter_mut().skip(2).step_by(5).for_each(|ward| *ward = 2.0 - *ward);
    let [first, second] = [patients(300), respelled].map(|contents| {
        cbm_auc::model::Model::load(&Sandbox::with(&contents).trained("").path("run"))
            .unwrap()
            .weights
    });
    assert!(first == second);
}

#[test]
fn what_cannot_be_read_is_named() {
    let refusal = |contents: &Contents| Dataset::from_contents(contents).unwrap_err().to_string();
    let mut empty = patients(20);
    empty.features[15..20].fill(f32::NAN);
    assert_mentions(&refusal(&empty), &["row 3", "no value"]);
    let mut embedding = noise(20, 8);
    embedding.features[9] = f32::NAN;
    assert_mentions(&refusal(&embedding), &["row 1, column 1", "only a table"]);

    let wards: Vec<_> = (0..300).map(|ward| format!("bed {ward}")).collect();
    let mut beds = with_wards(patients(300), &Vec::from_iter(wards.iter().map(String::as_str)));
    (0..300).for_each(|row| beds.features[5 * row + 2] = row as f32);
    Sandbox::with(&beds).refuses(TRAIN, 1, &["\"ward\" has 180 distinct words"]);

    let sandbox = Sandbox::with(&patients(100)).trained("");
    let mut worded = Contents { features: vec![0.0; 5], labels: LabelValues::None, ..patients(1) };
    worded
        .metadata
        .insert("feature_words".into(), r#"[["old"], null, ["Heart"], null, null]"#.into());
    sandbox.save("new.bin", &worded);
    sandbox.refuses("predict run --features new.bin", 1, &["\"old\" in \"age\"", "only numbers"]);
    let plain = Sandbox::with(&labelled(noise(100, 5), |row| row[0] > 0.0)).trained("");
    plain.save("new.bin", &patients(5));
    plain.refuses("predict run --features new.bin", 1, &["\"ward\"", "words or blanks"]);
}

#[test]
fn a_time_in_f64_loses_nothing() {
    let plain = labelled(noise(2000, 2), |row| row[0] > 0.0);
    let sandbox = Sandbox::with(&plain);
    let times: Vec<_> = plain.features.iter().map(|&x| 1.7e9 + 100.0 * f64::from(x)).collect();
    let labels: Vec<u8> = plain.features.iter().step_by(2).map(|&x| (x > 0.0).into()).collect();
    let features =
        Values::new(bytemuck::cast_slice::<f64, u8>(&times), Number::F64, vec![2000, 2]).unwrap();
    let parts =
        Parts { labels: Values::new(labels, Number::U8, vec![2000]).ok(), ..Parts::of(features) };
    Dataset::new("times".as_ref(), parts).unwrap().save(&sandbox.path("data.bin")).unwrap();
    let sandbox = sandbox.trained("");
    assert!(number(&sandbox.json("eval run --features data.bin")["accuracy"]) > 0.97);
}

#[test]
fn a_run_goes_on_with_the_encoding_that_it_began_with() {
    let sandbox = Sandbox::with(&patients(400)).trained("");
    for stop in [5, 48] {
        sandbox.ok(&format!("{TRAIN} --out parts --resume --max-steps {stop}"));
    }
    assert!(sandbox.same_model("run", "parts"));
    sandbox.save("data.bin", &with_wards(patients(400), &["Surgery", "Heart", "Eyes"]));
    sandbox.refuses(&format!("{TRAIN} --init run --out more"), 0, &["\"Eyes\""]);
}
