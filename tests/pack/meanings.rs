//! What labels, concepts and splits mean, and the flags that settle what is ambiguous.

use crate::sample::{self, CLASSES, Folder, assert_mentions, concepts_of, labels_of, lines};

const LABELS: &str = "--features @x.npy --labels %y.csv";
const CONCEPTS: &str = "--features @x.npy --labels @y-unicode.npy --concepts %c.csv";

#[test]
fn labels_from_one_warn_until_the_flag_settles_them() {
    let folder = Folder::new();
    folder
        .write("y.csv", lines(|row| (row % 3 + 1).to_string()))
        .write("names.txt", CLASSES.join("\n"));
    assert_mentions(&folder.pack_with_notes(LABELS).1, &["run from 1"]);
    let named = format!("{LABELS} --class-names %names.txt");
    folder.refuses(&named, &["--first-label 1"]);
    assert_eq!(labels_of(&folder.pack(&format!("{named} --first-label 1"))), sample::labels());
}

#[test]
fn numbered_names_say_which_label_is_which() {
    let lists = [
        ("names.txt", "1 heron\n2 owl\n3 wren\n"),
        ("names.csv", "Name;Number\nwren;3\nheron;1\nowl;2\n"),
        ("names.json", r#"{"2": "owl", "1": "heron", "3": "wren"}"#),
        ("names.json", r#"{"owl": 2, "heron": 1, "wren": 3}"#),
    ];
    for (name, list) in lists {
        for first in [0, 1] {
            let folder = Folder::new();
            folder.write("y.csv", lines(|row| (row % 3 + first).to_string())).write(name, list);
            let file = folder.pack(&format!("{LABELS} --class-names %{name}"));
            assert_eq!(labels_of(&file), sample::labels(), "{list}");
            assert_eq!(file.class_names().unwrap(), CLASSES, "{list}");
        }
    }
}

#[test]
fn names_keep_their_commas_spaces_and_order() {
    let folder = Folder::new();
    for names in
        [["tench, Tinca tinca", "goldfish, Carassius", "hen"], ["class 1", "class 2", "class 3"]]
    {
        folder.write("names.txt", names.join("\n"));
        let file = folder.pack("--features @x.npy --labels @y.npy --class-names %names.txt");
        assert_eq!(file.class_names().unwrap(), names);
    }
    let flags = "--features @x.npy --labels @y-unicode.npy --class-names %names.txt";
    assert_eq!(
        labels_of(&folder.write("names.txt", "Wren\nOwl\nHeron").pack(flags))[..3],
        [2, 1, 0]
    );
    folder.write("names.txt", "wren\nheron").refuses(flags, &["row 1", "\"owl\" is not among"]);
}

#[test]
fn a_list_of_names_that_may_have_a_title_is_pointed_out() {
    let folder = Folder::new();
    folder.write("names.txt", "My parts\na\nb\nc\n");
    let (file, notes) = folder
        .pack_with_notes("--features @x.npy --concepts @c-bool.npy --concept-names %names.txt");
    assert_eq!(file.concept_names(), None);
    assert_mentions(&notes, &["\"My parts\" is a title", "4 entries for 3 concepts"]);
}

#[test]
fn labels_in_another_case_are_one_class() {
    let folder = Folder::new();
    folder.write("y.csv", lines(|row| if row == 4 { "OWL" } else { CLASSES[row % 3] }.into()));
    let (file, notes) = folder.pack_with_notes(LABELS);
    assert_eq!(labels_of(&file), sample::labels());
    assert_eq!(file.class_names().unwrap(), CLASSES);
    assert_mentions(&notes, &["only in case"]);
}

#[test]
fn a_bad_label_is_named_with_its_line() {
    let cases = [
        ("1.5", "whole number"),
        ("-2", "--first-label"),
        ("1e9", "limit"),
        ("two", "not a number"),
    ];
    for (label, problem) in cases {
        let text = lines(|row| if row == 7 { label } else { "1" }.into());
        Folder::new().write("y.csv", text).refuses(LABELS, &["line 8", problem]);
    }
}

#[test]
fn one_hot_and_soft_labels_need_a_task() {
    let folder = Folder::new();
    folder.write("y.csv", lines(|row| ["1,0,0", "0,1,0", "0,0,1"][row % 3].into()));
    folder.refuses(LABELS, &["--task single", "--task multi"]);
    assert_eq!(labels_of(&folder.pack(&format!("{LABELS} --task single"))), sample::labels());
    assert!(folder.pack(&format!("{LABELS} --task multi")).has_label_matrix());

    folder.write("y.csv", lines(|row| [".8,.1,.1", ".3,.4,.3", "0,0,1"][row % 3].into()));
    folder.refuses(LABELS, &["line 1", "--task single"]);
    assert_eq!(labels_of(&folder.pack(&format!("{LABELS} --task single"))), sample::labels());
}

#[test]
fn concepts_may_be_soft_or_unknown() {
    let rows = ["0.25,,1", "NaN,-1,50%", ",,", "yes,FALSE,?"];
    let file = Folder::new()
        .write("c.csv", format!("a,b,c\n{}", lines(|row| rows[row % 4].into())))
        .pack(CONCEPTS);
    let expected = [[0.25, -1.0, 1.0], [-1.0, -1.0, 0.5], [-1.0; 3], [1.0, 0.0, -1.0]];
    assert_eq!(concepts_of(&file), expected.repeat(3));
}

#[test]
fn signs_and_percentages_need_their_flags() {
    let folder = Folder::new();
    let first_row = |flag: &str| concepts_of(&folder.pack(&format!("{CONCEPTS} {flag}"))).remove(0);
    folder.write("c.csv", lines(|_| "1,-1".into())).refuses(CONCEPTS, &["--minus-one"]);
    assert_eq!(first_row("--minus-one absent"), [1.0, 0.0]);
    assert_eq!(first_row("--minus-one unknown"), [1.0, -1.0]);
    folder
        .write("c.csv", lines(|_| "0 75".into()))
        .refuses(&format!("{CONCEPTS} --concept-max 10"), &["line 1", "75", "from 0 to 10"]);
    assert_eq!(first_row("--concept-max 100"), [0.0, 0.75]);
}

#[test]
fn a_matrix_gives_each_row_its_classs_concepts() {
    let matrices = [
        "1,0\n0.5,1\n0,0\n",
        "class,a,b\nwren,0,0\nHeron,1,0\nowl,0.5,1\n",
        ",a,b\nowl,0.5,1\nwren,0,0\nheron,1,0\n",
    ];
    let folder = Folder::new();
    for matrix in matrices {
        for flags in [CONCEPTS, &CONCEPTS.replace("--concepts", "--class-concepts")] {
            let file = folder.write("c.csv", matrix).pack(flags);
            assert_eq!(
                concepts_of(&file),
                [[1.0, 0.0], [0.5, 1.0], [0.0, 0.0]].repeat(4),
                "{matrix}"
            );
        }
    }
    let flags = CONCEPTS.replace("--concepts", "--class-concepts");
    folder.write("c.csv", "1,0,1\n0,0,1\n").refuses(&flags, &["2×3", "3 classes"]);
    folder
        .write("c.csv", "class,a\nowl,1\nwren,0\n")
        .refuses(&flags, &["no row for the class heron"]);
}

#[test]
fn a_split_is_words_or_codes() {
    let (folder, flags) = (Folder::new(), "--features @x.npy --split %s.txt");
    for words in [["Train", "VALIDATION", "test"], ["0", "1.0", "2"]] {
        folder.write("s.txt", lines(|row| words[(row / 3).saturating_sub(1)].into()));
        assert_eq!(folder.pack(flags).split(0), sample::splits());
    }
    // As CUB's train_test_split.txt, where 1 marks a training row.
    folder.write("s.txt", lines(|row| format!("{} {}", row + 1, u8::from(row < 6))));
    folder.refuses(flags, &["--split-codes test,train"]);
    assert_eq!(
        folder.pack(&format!("{flags} --split-codes test,train")).split(0).train,
        [0, 1, 2, 3, 4, 5]
    );
    folder.write("s.txt", lines(|row| row.to_string())).refuses(flags, &["line 4", "\"3\""]);
}
