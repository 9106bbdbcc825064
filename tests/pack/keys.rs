//! What counts as a key, and the joins that could be meant in two ways.

use crate::sample::{Folder, assert_labels_fit, assert_mentions, features_of, labels_of};

const EITHER: [&str; 2] = ["--join id", "--join position"];

/// A table of the given rows, in their order.
fn table(
    header: &str,
    rows: impl Iterator<Item = usize>,
    line: impl Fn(usize) -> String,
) -> String {
    format!("{header}\n{}", String::from_iter(rows.map(|row| line(row) + "\n")))
}

fn measured(row: usize) -> String {
    format!("{}.1,{row}.5", row % 3)
}

fn shuffled() -> impl Iterator<Item = usize> {
    (0..60).map(|row| (row * 7 + 5) % 60)
}

#[test]
fn a_named_index_or_a_shared_column_is_a_key() {
    for name in ["named-index-{}.parquet", "late-key-{}.csv"] {
        let [x, y] = ["x", "y"].map(|side| name.replace("{}", side));
        let file = Folder::new().pack(&format!("--features @keys/{x} --labels @keys/{y}"));
        assert_labels_fit(&file);
        assert_eq!(file.ids().unwrap()[7], "s7");
    }
}

#[test]
fn a_key_may_be_numbers_several_columns_or_under_another_heading() {
    type Spell = fn(usize) -> String;
    let keys: [(&str, &str, Spell); 4] = [
        ("No", "no", |row| row.to_string()),
        ("Lab code", "lab_code", |row| (9000 + 3 * row).to_string()),
        ("patient,visit", "patient,visit", |row| format!("p{},v{}", row / 4, row % 4)),
        ("tube", "specimen", |row| format!("t {row}")),
    ];
    let folder = Folder::new();
    for (own, other, key) in keys {
        let label = |row| format!("{},{}", row % 3, key(row));
        folder
            .write("x", table(&format!("a,b,{own}"), 0..60, |row| measured(row) + "," + &key(row)))
            .write("y", table(&format!("label,{other}"), shuffled(), label));
        assert_labels_fit(&folder.pack("--features %x --labels %y"));
    }
    let record = |row| format!("{{\"kind\":{},\"tube\":\"t {row}\"}}", row % 3);
    folder.write("y.jsonl", table("", shuffled(), record));
    assert_labels_fit(&folder.pack("--features %x --labels %y.jsonl"));
}

#[test]
fn many_rows_can_share_one_row_of_labels() {
    let folder = Folder::new();
    folder
        .write("x", table("a,b,slide", 0..60, |row| format!("{},s{}", measured(row), row % 6)))
        .write("y", table("label,slide", (0..6).rev(), |row| format!("{},s{row}", row % 3)));
    assert_labels_fit(&folder.pack("--features %x --labels %y"));
}

#[test]
fn row_numbers_in_another_order_need_the_flag() {
    let folder = Folder::new();
    folder.write("y", table("label", 0..60, |row| (row % 3).to_string()));
    for x in ["shuffled-x.csv", "reversed-x.parquet", "number-index.parquet"] {
        for y in ["@keys/sorted-y.csv", "%y"] {
            let flags = format!("--features @keys/{x} --labels {y}");
            folder.refuses(&flags, &EITHER);
            assert_labels_fit(&folder.pack(&format!("{flags} --join id")));
            let file = folder.pack(&format!("{flags} --join position"));
            assert_eq!(labels_of(&file), [0, 1, 2].repeat(20));
        }
    }
}

#[test]
fn an_index_that_is_left_from_a_larger_table_is_no_obstacle() {
    let folder = Folder::new();
    folder
        .write("x", table(",a,b", shuffled(), |row| format!("{},{}", 5 * row, measured(row))))
        .write("y", table("label", shuffled(), |row| (row % 3).to_string()));
    assert_labels_fit(&folder.pack("--features %x --labels %y"));
}

#[test]
fn keys_that_contradict_the_order_or_each_other_are_refused() {
    let (folder, flags) = (Folder::new(), "--features %x --labels %y");
    folder
        .write("x", table("a,b,site", 0..60, |row| format!("{},s{}", measured(row), row / 9)))
        .write("y", table("label,site", shuffled(), |row| format!("{},s{}", row % 3, row / 9)))
        .refuses(flags, &["\"site\"", "--join position"]);

    let renumbered = |row| format!("{},{},t{row}", 59 - row, row % 3);
    folder
        .write("x", table("id,a,b,tube", 0..60, |row| format!("{row},{},t{row}", measured(row))))
        .write("y", table("id,label,tube", shuffled(), renumbered))
        .refuses(flags, &["\"id\"", "\"tube\"", "--ids"]);
    assert_labels_fit(&folder.pack(&format!("{flags} --ids %x:tube")));
}

#[test]
fn features_without_ids_cannot_be_in_two_orders() {
    let folder = Folder::new();
    let flags = "--features %x --labels %y --concepts %c";
    folder
        .write("x", table("a,b", 0..60, measured))
        .write("y", table("label,tube", 0..60, |row| format!("{},t{row}", row % 3)))
        .write("c", table("wet,tube", shuffled(), |row| format!("{},t{row}", row % 2)))
        .refuses(flags, &["different orders", "--ids"]);
    let file = folder.pack(&format!("{flags} --ids %y"));
    assert_labels_fit(&file);
    assert_eq!(crate::sample::concepts_of(&file).concat(), [0.0, 1.0].repeat(30));

    folder.write("t", table("text,tube", 0..60, |row| format!("Row {row},t{row}")));
    folder.write("y", table("label,tube", shuffled(), |row| format!("{},t{row}", row % 3)));
    assert_labels_fit(&folder.pack(&format!("{flags} --texts %t")));
}

#[test]
fn shards_go_by_their_numbers() {
    let folder = Folder::new();
    let mut names = Vec::from_iter((0..12).map(|shard| format!("%part_{shard}")));
    for (shard, name) in names.iter().enumerate() {
        folder.write(&name[1..], table("a,b", 5 * shard..5 * shard + 5, measured));
    }
    names.sort();
    let flags = format!("--features {} --labels @keys/sorted-y.csv", names.join(" "));
    let (file, notes) = folder.pack_with_notes(&flags);
    assert_labels_fit(&file);
    assert_eq!(features_of(&file)[10][1], 10.5);
    assert_mentions(&notes, &["order of their numbers"]);
    folder.write("a", "0\n".repeat(5)).write("b", "1\n".repeat(5));
    folder.refuses("--features %part_1 %part_0 --labels %b %a", &["go by their numbers"]);
}

#[test]
fn an_index_is_never_a_feature() {
    let names =
        "number-index.parquet number-index.csv saved-twice.csv two-levels.parquet dask.parquet";
    for name in names.split(' ') {
        let file = Folder::new().pack(&format!("--features @keys/{name}"));
        assert_eq!(file.feature_names().unwrap(), ["a", "b"], "{name}");
        assert_labels_fit(&file);
    }
    let folder = Folder::new();
    for header in [",X", "level_0,index", "Unnamed: 0.1,Unnamed: 0", ","] {
        let line = |row| format!("{row},{row},{},{}", measured(row), row % 3);
        folder.write("x", table(&format!("{header},a,b,label"), shuffled(), line));
        assert_labels_fit(&folder.pack("--features %x"));
    }
}
