//! Names keep their meaning: in another order, with quotes, or with spaces that only look alike.

use crate::sample::{self, Folder, concepts_of, known_labels_of, labels_of, lines, targets_of};
use std::fs;

const X: &str = "--features @cases/x.csv";

/// Packs, and keeps the result as `first.bin`.
fn packed(flags: &str) -> Folder {
    let folder = Folder::new();
    folder.pack(flags);
    fs::rename(folder.path("out.bin"), folder.path("first.bin")).unwrap();
    folder
}

#[test]
fn class_names_in_another_order_renumber_the_classes() {
    let folder = packed(&format!("{X} --labels @cases/y.csv"));
    let file = folder.pack("--features %first.bin --class-names @cases/classes-reversed.txt");
    assert_eq!(file.class_names().unwrap(), ["malignant", "benign"]);
    assert_eq!(labels_of(&file), [1, 0].repeat(6));

    let flags = "--features %first.bin --class-names %names";
    let file = folder.write("names", "harmless\nmalignant").pack(flags);
    assert_eq!((labels_of(&file)[0], &*file.class_names().unwrap()[0]), (0, "harmless"));
    folder.write("names", "malignant\nharmless").refuses(flags, &["\"malignant\"", "lacks benign"]);
}

#[test]
fn names_in_another_order_move_concepts_and_targets() {
    let reversed =
        |rows: Vec<Vec<f32>>| Vec::from_iter(rows.iter().map(|row| vec![row[2], row[1], row[0]]));
    let folder = packed("--features @x-ids.csv --labels @c-ids.tsv --concepts @../features-v1.bin");
    folder.write("names", "EYES::large\nbill::short\nbill::long");
    for data in ["%first.bin", "@x-ids.csv --concepts @c-ids.tsv"] {
        let file = folder.pack(&format!("--features {data} --concept-names %names"));
        assert_eq!(concepts_of(&file), reversed(sample::concepts()), "{data}");
        assert_eq!(file.concept_names().unwrap()[0], "EYES::large");
    }
    for data in ["%first.bin", "@x-ids.csv --labels @c-ids.tsv"] {
        let file = folder.pack(&format!("--features {data} --class-names %names"));
        assert_eq!(targets_of(&file), reversed(sample::concepts()), "{data}");
    }
}

#[test]
fn classes_that_are_called_by_numbers_survive_repacking() {
    let folder = Folder::new();
    folder.write("y", lines(|row| (2 + row % 2).to_string()));
    let folder = packed(&format!("{X} --labels {} --first-label 1", folder.path("y").display()));
    let file = folder.pack("--features %first.bin");
    assert_eq!(file.class_names().unwrap(), ["1", "2", "3"]);
    assert_eq!(known_labels_of(&file), [1, 2].repeat(6));
    let file = folder
        .write("names.json", r#"["3", "2", "1"]"#)
        .pack("--features %first.bin --class-names %names.json");
    assert_eq!(known_labels_of(&file), [1, 0].repeat(6));
}

#[test]
fn quotes_inside_a_name_are_kept() {
    let flags =
        format!("{X} --concepts @cases/blank-is-no.csv --concept-names @cases/quoted-names.txt");
    let folder = Folder::new();
    assert_eq!(
        folder.pack(&flags).concept_names().unwrap(),
        ["\"Stop\" or \"Yield\" sign", "wet road"]
    );
    folder.write("c", format!("\"a\" or \"b\"\t\"\"\"c\"\"\"\n{}", "1\t0\n".repeat(12)));
    let file = folder.pack("--features @x.npy --concepts %c");
    assert_eq!(file.concept_names().unwrap(), ["\"a\" or \"b\"", "\"c\""]);
}

#[test]
fn a_stray_quote_does_not_swallow_rows() {
    let rows = lines(|row| format!("s{row:02},{}a", if [6, 9].contains(&row) { "\"" } else { "" }));
    let flags = format!("{X} --labels %y");
    Folder::new().write("y", format!("id,label\n{rows}")).refuses(&flags, &["quote on line 8"]);
}

#[test]
fn labels_that_look_alike_are_one_class() {
    let file = Folder::new().pack(&format!("{X} --labels @cases/no-break-space.csv"));
    assert_eq!(file.class_names().unwrap(), ["blue nevus", "melanoma"]);
    assert_eq!(labels_of(&file), [0, 1].repeat(6));
    let spellings = ["h\u{e9}ron gris", "he\u{301}ron  gris", "h\u{e9}ron gris\u{200b}"];
    let file = Folder::new()
        .write("y", lines(|row| spellings[row % 3].into()))
        .pack("--features @x.npy --labels %y");
    assert_eq!(file.class_names().unwrap(), spellings[..1].to_vec());
}

#[test]
fn a_column_called_y_is_the_labels_unless_it_is_one_of_several_targets() {
    let folder = Folder::new();
    let file = folder.pack(&format!("{X} --labels @cases/y-column.csv"));
    assert_eq!(labels_of(&file), [0, 1].repeat(6));
    assert_eq!((file.split(0).val, file.split(0).test), (vec![4, 10], vec![5, 11]));
    let file = folder
        .write("y", format!("y,z\n{}", "1,1\n".repeat(12)))
        .pack("--features @x.npy --labels %y");
    assert_eq!(file.class_names().unwrap(), ["y", "z"]);
}

#[test]
fn the_header_of_a_table_of_words_is_found() {
    let folder = Folder::new();
    let file = folder.pack(&format!("{X} --labels @cases/all-text.csv:diagnosis"));
    assert_eq!(file.class_names().unwrap(), ["benign", "malignant"]);
    assert_eq!(labels_of(&file), [0, 1].repeat(6));
    folder.refuses(&format!("{X} --labels @cases/all-text.csv"), &["slide, site, diagnosis"]);
}

#[test]
fn headings_name_the_features() {
    assert_eq!(Folder::new().pack(X).feature_names().unwrap(), ["area", "border", "colour"]);
    assert_eq!(Folder::new().pack("--features @x-pandas.csv").feature_names(), None);
}
