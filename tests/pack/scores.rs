//! Scores and grades as labels, and ratings as concepts.

use crate::sample::*;
use cbm_auc::data::{Dataset, Scale};
use cbm_auc::task::TaskName;

const LABELS: &str = "--features %t.csv:x --labels %t.csv:mark";
const CONCEPTS: &str = "--features %t.csv:x --concepts %t.csv:a,b";

/// A table with the column `x`, and then these headings and cells. A space ends a row.
fn table(headings: &str, rows: &str) -> Folder {
    let row =
        |(row, cells): (usize, &str)| format!("{}.5,{}\n", row * 7 % 5, cells.replace('_', " "));
    let folder = Folder::new();
    folder.write(
        "t.csv",
        format!("x,{headings}\n{}", String::from_iter(rows.split(' ').enumerate().map(row))),
    );
    folder
}

fn scores(file: &Dataset) -> Vec<Option<f64>> {
    (0..file.rows()).map(|row| file.score(row)).collect()
}

/// Packs the last file that was written once more.
fn repacked(folder: &Folder, flags: &str) -> Dataset<'static> {
    std::fs::rename(folder.path("out.bin"), folder.path("first.bin")).unwrap();
    folder.pack(&format!("--features %first.bin{flags}"))
}

#[test]
fn fractions_are_a_score_and_whole_numbers_can_be() {
    let folder = table("mark", "1.5 -1 NA -2.25 ?");
    for file in [folder.pack(LABELS), repacked(&folder, "")] {
        assert_eq!(scores(&file), [Some(1.5), Some(-1.0), None, Some(-2.25), None]);
        assert_eq!(file.class_names().unwrap(), ["mark"]);
    }
    let folder = table("mark", "3 -1 0 2 1 2.5");
    folder.refuses(LABELS, &["line 7", "2.5", "--task regression"]);
    assert_eq!(folder.pack(&format!("{LABELS} --task regression")).score(1), Some(-1.0));
    table("mark", "1.5 2.5 3.5 high").refuses(LABELS, &["line 5", "high", "--missing"]);
    table("mark", "\"1,200\" \"2,350\"").refuses(LABELS, &["thousands"]);
    table("a,b", "1,2 3,4")
        .refuses("--features %t.csv:x --labels %t.csv:a,b --task regression", &["one score"]);
    let notes = table("mark", "1.5 2.5 3 1 2 3.5 2 -999").pack_with_notes(LABELS).1;
    assert_mentions(&notes, &["--missing -999"]);
}

#[test]
fn grades_go_by_their_numbers_or_by_a_list() {
    let flags = format!("{LABELS} --task ordinal");
    for (cells, names, labels) in [
        ("10 2.0 -1 2 1", "1|2|10", [2, 1, -1, 1, 0]),
        ("1.5 1 2 NA 1", "1|1.5|2", [1, 0, 2, -1, 0]),
        ("-2 -1 0 2 -1", "-2|-1|0|2", [0, 1, 2, 3, 1]),
        ("1 -1 0 0 -1", "-1|0|1", [2, 0, 1, 1, 0]),
        ("10_stars 2_Stars 1_star 2_stars 2_stars", "1 star|2 stars|10 stars", [2, 1, 0, 1, 1]),
    ] {
        let folder = table("mark", cells);
        for file in [folder.pack(&flags), repacked(&folder, "")] {
            assert_eq!(file.task().unwrap().name(), TaskName::Ordinal);
            assert_eq!(file.class_names().unwrap().join("|"), names);
            assert_eq!(known_labels_of(&file), labels);
        }
    }
    let folder = table("mark", "4 2 2");
    folder.pack(&flags);
    assert_eq!(scores(&repacked(&folder, " --task regression")), [4.0, 2.0, 2.0].map(Some));

    let folder = table("mark", "high low Mid low");
    folder.refuses(&flags, &["no order", "--class-names"]);
    folder.write("names.txt", "low\nmid\nhigh\n");
    assert_eq!(labels_of(&folder.pack(&format!("{flags} --class-names %names.txt"))), [2, 0, 1, 0]);
}

#[test]
fn ratings_keep_their_units_beside_words() {
    let file = table("a,b", "1,solid 5,none 3,solid -1,none ,solid").pack(CONCEPTS);
    assert_eq!(file.concept_names().unwrap(), ["a", "b::none", "b::solid"]);
    assert_eq!(file.concept_scales(), [Scale::between(1.0, 5.0), Scale::UNIT, Scale::UNIT]);
    assert_eq!(
        Vec::from_iter(concepts_of(&file).iter().map(|row| row[0])),
        [0.0, 1.0, 0.5, -1.0, -1.0]
    );
    let file = table("a,b", "-2,1 -1,-1 2,0").pack(CONCEPTS);
    assert_eq!(concepts_of(&file), [[0.0, 1.0], [0.25, -1.0], [1.0, 0.0]]);
}

#[test]
fn strays_are_named_and_flags_settle_them() {
    let folder = table("a,b", "0,1 1,0 1,1 0,0 2,1 1,0");
    folder.refuses(CONCEPTS, &["line 6, column a", "--missing 2", "--concept-scale"]);
    assert_eq!(concepts_of(&folder.pack(&format!("{CONCEPTS} --missing 2")))[4], [-1.0, 1.0]);
    for file in [folder.pack(&format!("{CONCEPTS} --concept-scale 0,4")), repacked(&folder, "")] {
        assert_eq!(file.concept_scales(), [Scale::between(0.0, 4.0), Scale::UNIT]);
        assert_eq!(concepts_of(&file)[4], [0.5, 1.0]);
    }
    folder.refuses(
        &format!("{CONCEPTS} --concept-scale 1,5"),
        &["line 2, column a", "outside the scale from 1 to 5"],
    );
    folder.refuses(&format!("{CONCEPTS} --concept-scale 5,1"), &["rising"]);
    table("a,b", "1,0 2,1 3,0 4,1 5,0 3,1 2,0 99,1").refuses(CONCEPTS, &["line 9", "--missing 99"]);
    let signs = table("a,b", "-1,1 1,-1").pack(&format!("{CONCEPTS} --concept-scale -1,1"));
    assert_eq!(concepts_of(&signs), [[0.0, 1.0], [1.0, 0.0]]);
}

#[test]
fn a_few_new_rows_pack_and_take_a_models_scale() {
    let scales = [Scale::between(0.0, 4.0); 2];
    for (rows, last) in [("1,4", [0.25, 1.0]), ("0,3 1,0 0,2 1,4 3,1", [0.75, 0.25])] {
        let file = table("a,b", rows).pack(CONCEPTS).with_scales(&scales).unwrap();
        assert_eq!(concepts_of(&file).last().unwrap(), &last);
    }
}
