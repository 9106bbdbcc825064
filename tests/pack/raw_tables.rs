//! Words and blanks among a table's features.

use crate::sample::*;
use cbm_auc::data::{Dataset, Number};
use serde_json::{Value, json};

fn column(file: &Dataset, name: &str) -> Value {
    let column = file.feature_names().unwrap().iter().position(|own| own == name).unwrap();
    (0..file.rows()).map(|row| file.cell(row, column)).collect()
}

const WARD: &str = "\
age,sex,smoker,cancer,aid,outcome
61.5,Male,yes,no,none,died
,female,no,yes,stick,lived
48,male ,,no,unknown,lived
NA,male,No,spread,?,died
";

#[test]
fn words_and_blanks_are_kept_as_typed() {
    let folder = Folder::new();
    let german = WARD.replace(',', ";").replace('.', ",").replace('\n', "\r\n;;;;;\r\n");
    for table in [WARD.into(), format!("Ward 7\n\n{german}")] {
        let file =
            folder.write("t.csv", table).pack("--features %t.csv:age..aid --labels %t.csv:outcome");
        assert_eq!(column(&file, "age"), json!([61.5, null, 48, null]));
        assert_eq!(column(&file, "sex"), json!(["male", "female", "male", "male"]));
        assert_eq!(column(&file, "smoker"), json!([1, 0, null, 0]));
        assert_eq!(column(&file, "cancer"), json!(["no", "yes", "no", "spread"]));
        assert_eq!(column(&file, "aid"), json!(["none", "stick", "unknown", null]));
        assert_eq!(file.words(4).unwrap(), ["none", "stick", "unknown"]);
    }
    std::fs::rename(folder.path("out.bin"), folder.path("first.bin")).unwrap();
    let again = folder.pack("--features %first.bin");
    assert_eq!(column(&again, "aid"), json!(["none", "stick", "unknown", null]));
    assert_eq!(labels_of(&again), [0, 1, 1, 0]);
}

#[test]
fn the_files_of_all_splits_share_their_words() {
    let folder = Folder::new();
    folder
        .write("train.csv", "x,stage\n1.5,2\n2.5,1.0\n")
        .write("test.csv", "x,stage\n3.5,2a\n4.5,2b\n5.5,2A\n");
    let file = folder.pack("--features %train.csv %test.csv");
    assert_eq!(column(&file, "stage"), json!(["2", "1", "2a", "2b", "2a"]));
}

#[test]
fn a_word_among_numbers_is_a_slip_unless_a_flag_says_otherwise() {
    let folder = Folder::new();
    let cell = |row: usize| if row == 150 { "<5".into() } else { (5 + row % 3).to_string() };
    let rows: String = (0..200).map(|row| format!("{row}.5,{}\n", cell(row))).collect();
    folder.write("t.csv", format!("x,crp\n{rows}"));
    folder
        .refuses("--features %t.csv", &["line 152, column crp", "\"<5\"", "--missing", "--words"]);
    assert_eq!(folder.pack("--features %t.csv --missing <5 --missing 5").cell(150, 1), Value::Null);
    assert_eq!(folder.pack("--features %t.csv --missing <5 --missing 5").cell(0, 1), 5);
    assert_eq!(
        folder.pack("--features %t.csv --words CRP").words(1).unwrap(),
        ["5", "6", "7", "<5"]
    );
    folder.refuses("--features %t.csv --words cpr", &["--words", "cpr"]);
    folder.write("t.csv", format!("x,mass\n{}", lines(|row| format!("0.5,{row} kg"))));
    folder.refuses("--features %t.csv:x,mass", &["line 2, column mass", "not a number"]);
}

#[test]
fn what_is_no_feature_is_refused() {
    let folder = Folder::new();
    let rows: String = (0..3000).map(|row| format!("{row}.5,town {}\n", row / 2)).collect();
    folder.write("t.csv", format!("x,town\n{rows}"));
    folder.refuses("--features %t.csv", &["town has 1500 distinct words", "limit is 1000"]);
    folder.write("t.csv", "a,b,label\n1.5,red,x\n,,y\n");
    folder.refuses("--features %t.csv:a,b", &["line 3 has no value in any feature"]);
    folder.refuses(
        "--features %t.csv:a..label --labels %t.csv:label",
        &["label, which --labels gives"],
    );
    let row = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..400).map(cell)).join(",") + "\n";
    let blank = row(&|at| if at == 7 { String::new() } else { "0.5".into() });
    folder.write("t.csv", row(&|at| format!("f{at}")) + &row(&|_| "0.25".into()) + &blank);
    folder.refuses("--features %t.csv", &["line 3, column f7", "blank"]);
}

#[test]
fn without_a_list_only_words_that_describe_the_rows_are_features() {
    let (folder, header) =
        (Folder::new(), "x,sex,name,photo,fold,group,notes,verdict,pain,label\n");
    let row = |row: usize| {
        let (sex, fold) = (["f", "m"][row / 6], ["train", "test"][row / 9]);
        let (verdict, pain) = (CLASSES[row % 3], ["mild", "bad"][row % 2]);
        format!(
            "{row}.5,{sex},name {row},{}.png,{fold},g{},seen,{verdict},{pain},{}",
            row / 2,
            row / 4,
            row % 3
        )
    };
    folder.write("t.csv", header.to_owned() + &lines(row));
    let (file, notes) = folder.pack_with_notes("--features %t.csv --concepts %t.csv:pain");
    assert_eq!(file.feature_names().unwrap(), ["x", "sex"]);
    assert_mentions(&notes, &["photo, fold, group, notes", "name, verdict", "sex (2 kinds)"]);
    let notes = folder.pack_with_notes("--features %t.csv:x,pain --concepts %t.csv:pain").1;
    assert_mentions(&notes, &["features, though they are for --concepts: pain"]);

    folder.write("new.csv", "x,sex\n1.5,f\n");
    assert_eq!(column(&folder.pack("--features %new.csv"), "sex"), json!(["f"]));

    let key = |row: usize| format!("{},{}", ["north", "south", "east"][row / 4], row % 4);
    folder
        .write("x.csv", format!("site,visit,x\n{}", lines(|row| format!("{},{row}.5", key(row)))));
    folder.write(
        "y.csv",
        format!(
            "site,visit,label\n{}",
            lines(|row| format!("{},{}", key(11 - row), (11 - row) % 3))
        ),
    );
    let file = folder.pack("--features %x.csv --labels %y.csv");
    assert_eq!(
        (file.feature_names().unwrap(), labels_of(&file)),
        (&["x".to_owned()][..], labels())
    );
}

#[test]
fn a_row_of_totals_is_found_beside_words() {
    let rows = lines(|row| format!("{},{row}.5,2", CLASSES[row % 3]));
    let folder = Folder::new();
    folder.write("t.csv", format!("bird,a,b\n{rows}Total,72,24\n"));
    folder.refuses("--features %t.csv", &["line 14 sums up"]);
}

#[test]
fn a_column_far_from_zero_keeps_its_digits() {
    let folder = Folder::new();
    folder.write(
        "t.csv",
        format!("time,x\n{}", lines(|row| format!("{}.5,0.{row}", 1_700_000_000 + row))),
    );
    assert_eq!(folder.pack("--features %t.csv").stored_cell(3, 0), 1_700_000_003.5);
    assert_eq!(folder.pack("--features %t.csv:x").number(), Number::F32);
    folder.write("one.csv", "time,x\n1700000003.5,0.5\n");
    assert_eq!(folder.pack("--features %one.csv").stored_cell(0, 0), 1_700_000_003.5);
}

#[test]
fn bands_of_numbers_are_words() {
    let folder = Folder::new();
    let rows: String =
        (0..60).map(|row| format!("{row}.5,{}-{}\n", row % 15 * 5, row % 15 * 5 + 4)).collect();
    let file = folder.write("t.csv", format!("x,age\n{rows}")).pack("--features %t.csv");
    assert_eq!((file.words(1).unwrap().len(), file.cell(5, 1)), (15, json!("25-29")));
}
