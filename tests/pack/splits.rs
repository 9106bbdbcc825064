//! Splits that are given as lists, and groups of rows that no split may divide.

use crate::sample::{Folder, assert_mentions, fixture, lines};
use cbm_auc::data::{Dataset, Split, Splits, Summary};

const X: &str = "--features @cases/x.csv --labels @cases/y.csv";

fn expected() -> Splits {
    Splits { train: (0..7).collect(), val: vec![7, 8], test: vec![9, 10, 11] }
}

#[test]
fn every_form_of_list_gives_the_same_split() {
    let folder = Folder::new();
    let part = |row: usize| usize::from(row > 6) + usize::from(row > 8);
    let masks = ["True,False,False", "False,True,False", "False,False,True"];
    folder
        .write(
            "short-rows",
            "Train,Validation,Test\ns00,s07,s09\ns01,s08,s10\ns02,,s11\ns03\ns04\ns05\ns06\n",
        )
        .write("floats", "train,val,test\n0,7.0,9.0\n1,8.0,10.0\n2,,11.0\n3,,\n4,,\n5,,\n6,,\n")
        .write(
            "from-1.json",
            r#"{"train_idx": [1,2,3,4,5,6,7], "val_idx": [8,9], "test_idx": [12,10,11]}"#,
        )
        .write(
            "masks",
            format!(
                ",train,val,test\n{}",
                lines(|row| format!("s{:02},{}", 11 - row, masks[part(11 - row)]))
            ),
        )
        .write("a", "slide\nS08\nS07\n")
        .write("b", "slide\ns09\ns10\ns11\n")
        .write("dev.csv", "id,label\ns07,x\ns08,y\n")
        .write("test.csv", "id,label\ns09,x\ns10,y\ns11,x\n");
    let forms = [
        "@cases/split-columns.csv",
        "@cases/train_indexes.csv @cases/valid_indexes.csv @cases/test_indexes.csv",
        "%short-rows",
        "%floats",
        "%from-1.json",
        "%masks",
        "val=%a test=%b",
        "%dev.csv %test.csv",
    ];
    for form in forms {
        assert_eq!(folder.pack(&format!("{X} --split {form}")).split(0), expected(), "{form}");
    }
}

#[test]
fn lists_that_could_be_read_in_two_ways_are_refused() {
    let (folder, flags) = (Folder::new(), format!("{X} --split test=%t"));
    folder.write("t", "3\n4\n").refuses(&flags, &["from 0 or from 1", "--split-lists"]);
    assert_eq!(folder.pack(&format!("{flags} --split-lists from-0")).split(0).test, [3, 4]);
    assert_eq!(folder.pack(&format!("{flags} --split-lists from-1")).split(0).test, [2, 3]);

    let flags = "--features @x.npy --ids %ids --split test=%t";
    folder.write("ids", lines(|row| (11 - row).to_string())).write("t", "0\n4\n");
    folder.refuses(flags, &["ids or row numbers"]);
    assert_eq!(folder.pack(&format!("{flags} --split-lists ids")).split(0).test, [7, 11]);
}

#[test]
fn lists_may_name_groups() {
    let folder = Folder::new();
    let flags = "--features @cases/patients.csv --groups @cases/patients.csv --split test=%t";
    assert_eq!(folder.write("t", "102\n").pack(flags).split(0).test, [3, 4, 5]);

    let flags = "--features @x.npy --groups %g --split test=%t";
    folder.write("g", lines(|row| (row / 3).to_string())).write("t", "0\n3\n");
    folder.refuses(flags, &["groups or row numbers"]);
    let file = folder.pack(&format!("{flags} --split-lists groups"));
    assert_eq!(file.split(0).test, [0, 1, 2, 9, 10, 11]);
}

#[test]
fn identifiers_beside_or_inside_an_array_are_pointed_out() {
    let folder = Folder::new();
    let json =
        r#"{"features": [[7, 1], [7, 2]], "feature_names": ["mrn", "area"], "groups": [1, 1]}"#;
    let (file, notes) = folder.write("x.json", json).pack_with_notes("--features %x.json");
    assert!(!file.has_groups());
    assert_mentions(&notes, &["the feature mrn looks like an identifier", "x.json:groups"]);
}

#[test]
fn lists_must_have_each_row_once() {
    let (folder, flags) = (Folder::new(), format!("{X} --split train=%a test=%b"));
    folder.write("a", "s00\ns01\n").write("b", "s02\ns01\n");
    folder.refuses(&flags, &["line 2", "\"s01\" is in both"]);
    folder.write("b", "s02\n").refuses(&flags, &["9 of the 12 rows", "\"s03\""]);
    folder.write("a", "0\n5\n").write("b", "12\n").refuses(&flags, &["\"12\"", "from 0 to 11"]);
}

#[test]
fn a_column_of_codes_for_each_splits_file_is_not_a_list() {
    let folder = Folder::new();
    folder.write("train", "0\n0\n0\n0\n0\n1\n").write("test", "2\n2\n1\n");
    let file = folder.pack("--features @x_train.npy @x_test.npy --split %train %test");
    assert_eq!(file.split(0).val, [5, 8]);
}

#[test]
fn an_identifier_is_never_a_feature_in_silence() {
    let folder = Folder::new();
    let (file, notes) = folder.pack_with_notes("--features @cases/patients.csv");
    assert_eq!(file.feature_names().unwrap(), ["area", "border"]);
    assert_mentions(&notes, &["--groups", "patients.csv:patient_id"]);
    let (file, notes) = folder.pack_with_notes("--features @cases/patients.csv:patient_id..border");
    assert_eq!(file.width(), 3);
    assert_mentions(&notes, &["patient_id is a feature"]);

    let rows = lines(|row| format!("{row},{0},{0},{0},{0},{0},{0}", row / 4));
    folder.write("x", format!("lipid,PatientID,Subject No,id_visit,slideId,has_id,grid\n{rows}"));
    assert_eq!(folder.pack("--features %x").feature_names().unwrap(), ["lipid", "has_id", "grid"]);
}

#[track_caller]
fn assert_groups_of_three(file: &Dataset) {
    assert_eq!(Summary::of(file).groups, Some(4));
    assert!((0..12).all(|row| file.group(row) == file.group(row / 3 * 3)));
}

#[test]
fn groups_are_whole_in_one_split() {
    let folder = Folder::new();
    for key in [":patient_id", ""] {
        let file = folder
            .pack(&format!("--features @cases/patients.csv --groups @cases/patients.csv{key}"));
        assert_eq!(file.width(), 2);
        assert_groups_of_three(&file);
        for (seed, split) in (0..8).flat_map(|seed| Split::ALL.map(|split| (seed, split))) {
            let rows = file.split(seed).rows(split).to_vec();
            assert!(rows.iter().all(|row| (0..3).all(|mate| rows.contains(&(row / 3 * 3 + mate)))));
        }
    }
}

#[test]
fn groups_and_texts_are_any_text_and_are_joined_by_id() {
    let folder = Folder::new();
    let names = ["Ann", "bob", "007", "Dr. X"];
    let row_of = |row: usize| format!("s{row:02},{},\"Said \"\"hi\"\",\n{row}\"", names[row / 3]);
    folder.write("t", format!("id,who,words\n{}", lines(|row| row_of(11 - row))));
    let (file, notes) = folder.pack_with_notes(&format!(
        "{X} --groups %t:who --texts %t:words --split @cases/split-columns.csv"
    ));
    assert_groups_of_three(&file);
    assert_eq!(file.texts().unwrap()[4], "Said \"hi\",\n4");
    assert_mentions(
        &notes,
        &["1 group has rows in more than one split", "row 7 (val) with row 6 (train)"],
    );

    folder.write("t", lines(|row| format!("\"Good\", they said, {row} times")));
    let file = folder.pack(&format!("{X} --texts %t"));
    assert_eq!(file.texts().unwrap()[2], "\"Good\", they said, 2 times");
    folder.write(
        "g",
        format!(
            "id,patient\n{}",
            lines(|row| format!("s{row:02},{}", if row < 2 { "" } else { "p" }))
        ),
    );
    assert_eq!(Summary::of(&folder.pack(&format!("{X} --groups %g"))).groups, Some(3));
}

#[test]
fn a_file_with_every_optional_part_opens_and_repacks_whole() {
    let original = Dataset::open(&fixture("../features-v1-groups.bin")).unwrap();
    let repacked = Folder::new().pack("--features @../features-v1-groups.bin");
    for file in [&original, &repacked] {
        assert_groups_of_three(file);
        assert_eq!((file.label(10), file.label(11)), (Some(1), None));
        assert_eq!(file.feature_names().unwrap(), ["a", "b", "c", "d", "e"]);
        assert_eq!(file.texts().unwrap()[11], "Bird 11");
        assert_eq!(file.split(3), original.split(3));
        let shown = Summary::of(file).to_string();
        assert_mentions(&shown, &["a, b, c, d, e", "1 of the rows", "groups    4", "texts "]);
    }
}
