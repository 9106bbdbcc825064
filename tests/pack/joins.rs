//! Lining rows up: by id, by position, and across one file for each split.

use crate::sample::{self, CLASSES, CONCEPTS, Folder, assert_mentions, assert_whole, lines};
use crate::sample::{concepts_of, features_of, labels_of, targets_of};

const KOH: &str = "--labels @koh_test.pkl @koh_train.pkl @koh_val.pkl";

#[test]
fn shuffled_tables_are_joined_by_id() {
    let file =
        Folder::new().pack("--features @x-ids.csv --labels @y-ids.csv --concepts @c-ids.tsv");
    assert_whole(&file);
    assert_eq!(file.class_names().unwrap(), CLASSES);
    assert_eq!(file.concept_names().unwrap(), CONCEPTS);
}

#[test]
fn one_table_can_hold_everything() {
    let folder = Folder::new();
    assert_whole(&folder.pack("--features @all.csv --concepts @all.csv:bill::long..eyes::large"));
    folder.refuses("--features @all.csv --concepts @all.csv", &["same columns", "FIRST..LAST"]);
}

#[test]
fn files_for_each_split_are_paired_by_name() {
    let folder = Folder::new();
    let features = "--features @x_train.npy @x_val.npy @x_test.npy";
    assert_whole(&folder.pack(&format!("{features} --ids @ids.txt {KOH}")));

    folder.write("a", "0\n1\n2\n0\n1\n2").write("b", "0\n1\n2").write("c", "2\n2\n2");
    let file = folder.pack(&format!("{features} --labels test=%c train=%a val=%b"));
    assert_eq!(labels_of(&file), [0, 1, 2, 0, 1, 2, 0, 1, 2, 2, 2, 2]);
    assert_eq!(file.split(0), sample::splits());
    folder.refuses(&format!("{features} --labels %b %a %c"), &["3 rows", "x_train.npy has 6"]);
    folder.refuses("--features @x.npy @x.pt", &["train=", "--split"]);
    folder.refuses("--features train=@x.npy test=@c-bool.npy", &["3 columns", "has 5"]);
}

#[test]
fn kohs_pickles_give_labels_concepts_and_split() {
    let folder = Folder::new();
    assert_whole(&folder.pack(&format!("--features @x.npy --ids @ids.txt {KOH}")));
    folder.refuses(&format!("--features @x.npy {KOH}"), &["--ids"]);
    let own_order = "--features @x_train.npy --ids @koh_train.pkl --labels @koh_train.pkl";
    assert_eq!(labels_of(&folder.pack(own_order)), [2, 0, 2, 0, 1, 1]);
}

#[test]
fn bdd_oia_gives_four_actions_and_reasons() {
    let flags = "--features @x-ids.csv --labels @bdd-actions.json --concepts @bdd-reasons.json";
    let (file, notes) = Folder::new().pack_with_notes(flags);
    let actions: Vec<_> =
        sample::concepts().iter().map(|row| [&row[..], &[1.0]].concat()).collect();
    assert!(file.has_label_matrix());
    assert_eq!(targets_of(&file), actions);
    assert_eq!(concepts_of(&file), sample::concepts());
    assert_eq!(file.class_names().unwrap(), ["forward", "stop", "left", "right"]);
    assert_mentions(&notes, &["fifth action"]);
}

#[test]
fn ids_match_in_another_case_with_other_slashes_and_without_extensions() {
    let spellings: [fn(&str) -> String; 3] = [
        |id| format!("C:\\Photos\\{}", id.replace('/', "\\").to_uppercase()),
        |id| format!("./{id}"),
        |id| id.replace(".jpg", ""),
    ];
    for spell in spellings {
        let rows = lines(|row| format!("{},{}", spell(&sample::ids()[11 - row]), (11 - row) % 3));
        let file = Folder::new()
            .write("y.csv", format!("id,label\n{rows}"))
            .pack("--features @x-ids.csv --labels %y.csv");
        assert_eq!(labels_of(&file), sample::labels());
    }
}

#[test]
fn ids_that_do_not_line_up_are_named() {
    let folder = Folder::new();
    let all = lines(|row| format!("{},1", sample::ids()[row]));
    let flags = "--features @x-ids.csv --labels %y.csv";
    let (file, notes) =
        folder.write("y.csv", all.replace("owl/04", "wren/04")).pack_with_notes(flags);
    assert_eq!(file.label(4), None);
    assert_mentions(&notes, &["1 of the 12", "owl/04.jpg"]);
    folder
        .write("y.csv", format!("{all}owl/04.jpg,2"))
        .refuses(flags, &["owl/04.jpg", "earlier row"]);
    folder.write("y.csv", all.replace('/', "-")).refuses(flags, &["share no id", "heron-00.jpg"]);

    let (file, notes) = folder.write("y.csv", format!("{all}emu/12.jpg,2")).pack_with_notes(flags);
    assert_eq!(features_of(&file), sample::features());
    assert_mentions(&notes, &["no features: 1", "line 13"]);
}

#[test]
fn rows_without_concepts_are_unknown() {
    let folder = Folder::new();
    folder.write("c.csv", "id,a,b\nowl/01.jpg,1,0\n");
    let (file, notes) = folder.pack_with_notes("--features @x-ids.csv --concepts %c.csv");
    assert_eq!(concepts_of(&file)[..2], [[-1.0, -1.0], [1.0, 0.0]]);
    assert_mentions(&notes, &["11 of the 12"]);
}

#[test]
fn joining_by_position_is_noted_and_refused_where_ids_could_be_row_numbers() {
    let folder = Folder::new();
    let (_, notes) = folder.pack_with_notes("--features @x.npy --labels @y-ids.csv");
    assert_mentions(&notes, &["no ids", "order of"]);
    folder.write("y.csv", format!(",label\n{}", lines(|row| format!("{},0", 11 - row))));
    folder.refuses("--features @x.npy --labels %y.csv", &["--ids"]);
    folder.refuses("--features @x_val.npy --labels @y.npy", &["12 rows", "has 3"]);
}
