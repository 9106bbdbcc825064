//! Rows without a label, unknown targets, and the marks that mean unknown or absent.

use crate::sample::{Folder, assert_mentions, concepts_of, known_labels_of, lines, targets_of};

const X: &str = "--features @cases/x.csv";

fn column(matrix: &[Vec<f32>], column: usize) -> Vec<f32> {
    matrix.iter().map(|row| row[column]).collect()
}

#[test]
fn a_blank_can_mean_absent_while_minus_one_is_unknown() {
    let flags = format!("{X} --concepts @cases/blank-is-no.csv");
    let told = Folder::new().pack(&format!("{flags} --blank absent --minus-one unknown"));
    assert_eq!(column(&concepts_of(&told), 0), [1.0, 0.0, 0.0, -1.0].repeat(3));
    assert_eq!(column(&concepts_of(&told), 1), [0.0, 1.0, 0.0].repeat(4));
    assert_eq!(concepts_of(&Folder::new().pack(&flags))[0], [1.0, -1.0]);
}

#[test]
fn blank_absent_spares_a_written_nan_in_every_format() {
    let folder = Folder::new();
    folder.write("c.csv", format!("a,b\n{}", "1,NaN\n,0\n,\n".repeat(4)));
    folder.write("c.json", format!("[{}]", ["[1, NaN], [null, 0], null"; 4].join(",")));
    for name in ["c.csv", "c.json"] {
        let file = folder.pack(&format!("--features @x.npy --concepts %{name} --blank absent"));
        assert_eq!(concepts_of(&file), [[1.0, -1.0], [0.0, 0.0], [0.0, 0.0]].repeat(4), "{name}");
    }
}

#[test]
fn pythons_nan_in_json_is_unknown() {
    let file = Folder::new().pack(&format!("{X} --concepts @cases/nan.json"));
    assert_eq!(column(&concepts_of(&file), 1), [-1.0, 1.0, 1.0].repeat(4));

    let folder = Folder::new();
    folder
        .write("y.jsonl", lines(|_| r#"{"label": "\"NaN\" Infinity \\", "x": -Infinity}"#.into()));
    let file = folder.pack("--features @x.npy --labels %y.jsonl");
    assert_eq!(file.class_names().unwrap(), [r#""NaN" Infinity \"#]);
}

#[test]
fn targets_can_be_unknown() {
    let file = Folder::new().pack(&format!("{X} --labels @cases/unknown-targets.csv"));
    let unknown = |target| column(&targets_of(&file), target).iter().filter(|v| v.is_nan()).count();
    assert!(file.has_label_matrix());
    assert_eq!([unknown(0), unknown(1)], [4, 3]);
    let flags = format!("{X} --labels @cases/blank-is-no.csv --blank absent --minus-one absent");
    assert_eq!(
        targets_of(&Folder::new().pack(&flags))[..4],
        [[1., 0.], [0., 1.], [0.; 2], [0.; 2]]
    );
}

#[test]
fn rows_can_lack_a_label() {
    let folder = Folder::new();
    let (file, notes) = folder.pack_with_notes(&format!("{X} --labels @cases/unlabelled.csv"));
    assert_eq!(file.task().unwrap().classes, 2);
    assert_eq!(known_labels_of(&file), [0, 1, 0, 1, 0, 1, 0, 1, -1, -1, -1, -1]);
    assert_eq!(file.split(0).test, [8, 9, 10, 11]);
    assert_mentions(&notes, &["4 of the 12 rows have no label", "--first-label -1"]);

    folder.write("blank.csv", "id,label\ns01,b\ns00,a\ns02,\ns03,NA\n");
    folder.write(
        "keyless.jsonl",
        "{\"id\":\"s02\"}\n{\"id\":\"s01\",\"label\":1}\n{\"id\":\"s00\",\"label\":0}",
    );
    folder.write("one-hot.csv", "id,a,b\ns00,1,0\ns01,0,1\ns02,,\n");
    for labels in ["blank.csv", "keyless.jsonl", "one-hot.csv --task single"] {
        let file = folder.pack(&format!("{X} --labels %{labels}"));
        assert_eq!(known_labels_of(&file), [&[0, 1][..], &[-1; 10]].concat(), "{labels}");
    }
}

#[test]
fn missing_names_words_and_numbers() {
    let folder = Folder::new();
    let flags = format!("{X} --labels @cases/disputed-labels.csv --first-label 1");
    folder.refuses(&flags, &["line 5", "--missing"]);
    let file = folder.pack(&format!("{flags} --missing No+Majority"));
    assert_eq!(file.class_names().unwrap(), ["1", "2", "3"]);
    assert_eq!(known_labels_of(&file), [0, 1, 2, -1].repeat(3));

    folder.write("c.csv", format!("a,b\n{}", "unsure,999\n1,0\n0,1.0\n".repeat(4)));
    let file = folder.pack("--features @x.npy --concepts %c.csv --missing 999 --missing unsure");
    assert_eq!(concepts_of(&file)[..3], [[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]]);
}

#[test]
fn labels_of_one_and_minus_one_need_the_flag() {
    let (folder, flags) = (Folder::new(), format!("{X} --labels @cases/plus-minus.csv"));
    let with = |flag: &str| known_labels_of(&folder.pack(&format!("{flags} {flag}")));
    folder.refuses(&flags, &["--minus-one"]);
    folder.refuses(&format!("{flags} --task multi"), &["--minus-one"]);
    assert_eq!(with("--minus-one absent"), [0, 1].repeat(6));
    assert_eq!(with("--minus-one unknown"), [-1, 1].repeat(6));
    assert_eq!(with("--first-label -1"), [0, 2].repeat(6));
}

#[test]
fn minus_one_beside_other_classes_never_becomes_class_zero_unasked() {
    let folder = Folder::new();
    folder.write("y", "-1\n0\n1\n".repeat(4)).write("names", "bad\nfair\ngood\n");
    let flags = "--features @x.npy --labels %y";
    assert_eq!(
        known_labels_of(&folder.pack(&format!("{flags} --minus-one absent")))[..3],
        [-1, 0, 1]
    );
    folder.refuses(&format!("{flags} --class-names %names"), &["--first-label -1", "--missing -1"]);
    let file = folder.pack(&format!("{flags} --first-label -1"));
    assert_eq!(known_labels_of(&file)[..3], [0, 1, 2]);
    assert_eq!(file.class_names().unwrap(), ["-1", "0", "1"]);
}
