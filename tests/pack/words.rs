//! Concepts as words, tags and scores, and numbers that are listed in one cell.

use crate::sample::{self, Folder, assert_mentions, concepts_of, features_of, labels_of, lines};

const X: &str = "--features @cases/x.csv --labels @cases/y.csv";
const C: &str = "--features @x.npy --concepts %c";

#[test]
fn a_column_of_words_becomes_a_group() {
    let flags = format!("{X} --concepts @cases/word-concepts.csv --missing no+majority");
    let file = Folder::new().pack(&flags);
    let names = "size::big size::small nucleus::band nucleus::round nucleus::segmented granules";
    assert_eq!(file.concept_names().unwrap().join(" "), names);
    assert_eq!(concepts_of(&file)[2], [1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    assert_eq!(concepts_of(&file)[3], [0.0, 1.0, -1.0, -1.0, -1.0, 1.0]);
}

#[test]
fn no_none_and_unknown_are_values_among_words() {
    let rows = ["no,unknown", "no,", "No,Good", "mild,none", "no,good", "NA,good"];
    let folder = Folder::new();
    let file =
        folder.write("c", format!("pain,food\n{}", lines(|row| rows[row % 6].into()))).pack(C);
    let names = "pain::mild pain::no food::good food::none food::unknown";
    assert_eq!(file.concept_names().unwrap().join(" "), names);
    assert_eq!(concepts_of(&file)[..2], [[0., 1., 0., 0., 1.], [0., 1., -1., -1., -1.]]);
}

#[test]
fn a_slip_among_numbers_or_among_yes_and_no_is_not_a_word() {
    for values in [["1", "0"], ["yes", "no"]] {
        let rows = lines(|row| format!("{},1", if row == 7 { "yse" } else { values[row % 2] }));
        Folder::new()
            .write("c", format!("a,b\n{rows}"))
            .refuses(C, &["line 9, column a", "\"yse\""]);
    }
}

#[test]
fn free_text_and_a_copy_of_the_labels_are_not_taken_unasked() {
    let rows = lines(|row| format!("1,{},bird {row} flew", sample::CLASSES[row % 3]));
    let folder = Folder::new();
    folder.write("c", format!("ring,kind,story\n{rows}"));
    let (file, notes) = folder.pack_with_notes(&format!("{C} --labels @y-unicode.npy"));
    assert_eq!(file.concept_names().unwrap(), ["ring"]);
    assert_mentions(&notes, &["not used for --concepts: kind, story"]);
}

#[test]
fn the_files_of_all_splits_share_their_words() {
    let folder = Folder::new();
    folder.write("train", format!("ring,size,note\n{}", "1,big,seen\n0,small,seen\n".repeat(3)));
    folder.write("val", format!("ring,size\n{}", "1,tiny\n".repeat(3)));
    folder.write("test", format!("ring,size\n{}", "1,\n".repeat(3)));
    let file =
        folder.pack("--features @x_train.npy @x_val.npy @x_test.npy --concepts %train %val %test");
    assert_eq!(file.concept_names().unwrap(), ["ring", "size::big", "size::small", "size::tiny"]);
    let rows = [0, 6, 9].map(|row| concepts_of(&file).remove(row));
    assert_eq!(rows, [[1., 1., 0., 0.], [1., 0., 0., 1.], [1., -1., -1., -1.]]);
}

#[test]
fn words_are_read_from_records_and_from_a_bare_list() {
    let size = |row: usize| ["big", "small"][row % 2];
    let folder = Folder::new();
    folder.write(
        "c.jsonl",
        lines(|row| format!(r#"{{"id":"s{row:02}","size":"{}","ring":true}}"#, size(row))),
    );
    let file = folder.pack(&format!("{X} --concepts %c.jsonl:size..ring"));
    assert_eq!(file.concept_names().unwrap(), ["size::big", "size::small", "ring"]);
    assert_eq!(concepts_of(&file)[1], [0.0, 1.0, 1.0]);
    let file = folder.write("c", format!("size\n{}", lines(|row| size(row).into()))).pack(C);
    assert_eq!(file.concept_names().unwrap(), ["size::big", "size::small"]);
}

#[test]
fn tags_are_read_in_every_spelling() {
    let file = Folder::new().pack(&format!("{X} --concepts @cases/tags-in-a-cell.csv"));
    let expected = [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0; 3]].repeat(4);
    assert_eq!(file.concept_names().unwrap(), ["papule", "plaque", "scale"]);
    assert_eq!(concepts_of(&file), expected);

    let folder = Folder::new();
    for cells in [
        ["['papule' 'scale']", "['plaque']", "[]"],
        ["{scale,papule}", "{plaque}", "{}"],
        ["papule|scale", "plaque", ""],
        ["papule; scale", "plaque", ""],
    ] {
        folder.write(
            "c",
            format!("id\ttags\n{}", lines(|row| format!("s{row:02}\t{}", cells[row % 3]))),
        );
        let file = folder.pack(&format!("{X} --concepts %c --blank absent"));
        assert_eq!(concepts_of(&file), expected, "{cells:?}");
    }
    folder.write("c.json", format!("[{}]", [r#"["papule","scale"],["plaque"],[]"#; 4].join(",")));
    assert_eq!(concepts_of(&folder.pack(&format!("{X} --concepts %c.json"))), expected);
    let file =
        folder.pack("--features @cases/x.csv --labels @cases/tags-in-a-cell.csv --task multi");
    assert_eq!(sample::targets_of(&file), expected);
}

#[test]
fn scores_are_rescaled_when_asked() {
    let (folder, flags) = (Folder::new(), format!("{X} --concepts @cases/cosines.csv"));
    assert_mentions(&folder.pack_with_notes(&flags).1, &["a dark spot (from -0.2 to 0.4)"]);
    let found = concepts_of(&folder.pack(&format!("{flags} --rescale-concepts")));
    for (row, values) in found.iter().enumerate() {
        approx::assert_abs_diff_eq!(values[0], [0.0, 0.5, 1.0][row % 3], epsilon = 1e-6);
        assert_eq!(values[1], [1.0, 0.0][row % 2]);
    }
    folder.write("c", format!("a,b\n{}", "-1,1\n0,1\n3,\n".repeat(4)));
    let found = concepts_of(&folder.pack(&format!("{C} --rescale-concepts")));
    assert_eq!(found[..3], [[0.0, 1.0], [0.25, 1.0], [1.0, -1.0]]);
}

#[test]
fn embeddings_in_a_cell_in_parquet_or_in_hdf5_are_the_same_features() {
    let expected = features_of(&Folder::new().pack(X));
    for name in ["vector-in-a-cell.csv", "embeddings.parquet", "features.h5"] {
        let file = Folder::new().pack(&format!("--features @cases/{name}"));
        assert_eq!(features_of(&file), expected, "{name}");
        assert_eq!(labels_of(&file), [0, 1].repeat(6), "{name}");
    }
}

#[test]
fn numpys_printed_arrays_are_read_unless_they_were_shortened() {
    let folder = Folder::new();
    folder.write("x", "age,vec\n7,\"[ 1.  2.\n  3.]\"\n8,[4e0 5. 6.]\n");
    let (file, notes) = folder.pack_with_notes("--features %x");
    assert_eq!(features_of(&file), [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_mentions(&notes, &["not used for --features: age"]);
    let both = folder.pack("--features %x:age,vec");
    assert_eq!(features_of(&both)[1], [8.0, 4.0, 5.0, 6.0]);
    assert_eq!(both.feature_names().unwrap(), ["age", "vec[0]", "vec[1]", "vec[2]"]);
    folder
        .write("x", "id,vec\na,[1 2 ... 3]\nb,[1 2 ... 3]\n")
        .refuses("--features %x", &["line 2", "shortened"]);
    folder
        .write("x", "id,vec\na,[1 2]\nb,[1 2 3]\n")
        .refuses("--features %x", &["line 3", "3 values"]);
}
