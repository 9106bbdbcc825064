//! Each warning fires on its own fault, and on no other.

use crate::feature_file::{changed, names};
use crate::sample::assert_mentions;
use cbm_auc::data::{Contents, LabelValues, warnings};

fn warnings_after(change: impl FnOnce(&mut Contents)) -> Vec<String> {
    let file = changed(change).unwrap();
    warnings(&file, &file.split(0))
}

#[track_caller]
fn assert_warns(change: impl FnOnce(&mut Contents), parts: &[&str]) {
    let found = warnings_after(change);
    assert_eq!(found.len(), 1, "{found:?}");
    assert_mentions(&found[0], parts);
}

fn fill_column(values: &mut [f32], column: usize, value: f32) {
    let width = values.len() / 12;
    values.chunks_mut(width).for_each(|row| row[column] = value);
}

#[test]
fn a_clean_file_has_none() {
    assert_eq!(warnings_after(|_| {}), [""; 0]);
}

#[test]
fn other_things_under_the_newer_names_are_ignored() {
    for key in ["texts", "feature_names"] {
        assert_warns(|file| _ = file.metadata.insert(key.into(), "mine".into()), &[key, "ignored"]);
    }
    assert_warns(|file| file.groups = Some(vec![1; 5]), &["`groups`", "ignored"]);
}

#[test]
fn about_labels() {
    assert_warns(|file| file.labels = LabelValues::Single([1, 2, 3].repeat(4)), &["run from 1"]);
    assert_warns(|file| file.class_names = names(&["a", "b", "c", "d"]), &["no training rows: d"]);
    let only_in_test = [vec![0, 1, 0, 1, 0, 1], vec![2; 6]].concat();
    assert_warns(|file| file.labels = LabelValues::Single(only_in_test), &["no training rows: 2"]);
    assert_warns(|file| file.labels = LabelValues::Single(vec![0; 12]), &["every training row"]);
    let one_hot = LabelValues::Multi { outputs: 2, values: [1.0, 0.0, 0.0, 1.0].repeat(6) };
    assert_warns(|file| file.labels = one_hot, &["exactly one 1"]);
    assert_warns(|file| file.split = Some(vec![2; 12]), &["no training rows"]);
}

#[test]
fn about_features() {
    assert_warns(|file| fill_column(&mut file.features, 3, 7.0), &["constant", "column 3"]);
    assert_warns(|file| file.features.copy_within(5..10, 50), &["row 10 (test) = row 1 (train)"]);
    assert_eq!(warnings_after(|file| file.features.copy_within(5..10, 10)), [""; 0]);
}

#[test]
fn about_concepts() {
    assert_warns(|file| fill_column(&mut file.concepts, 1, 0.0), &["concept is constant", ": 1"]);
    assert_warns(|file| fill_column(&mut file.concepts, 2, -1.0), &["unknown on every", ": 2"]);
    let rare = Contents {
        width: 1,
        features: (0..200).map(|row| row as f32).collect(),
        concepts: (0..200).flat_map(|row| [row < 1, row < 3]).map(f32::from).collect(),
        concept_names: names(&["seldom", "enough"]),
        split: Some(vec![0; 200]),
        ..Contents::default()
    };
    assert_warns(|file| *file = rare, &["1 concept is rare", "seldom"]);
}

#[test]
fn about_names() {
    assert_warns(
        |file| file.concept_names = names(&["a", "b", "a"]),
        &["duplicate in `concept_names`: a"],
    );
    assert_warns(|file| file.ids = names(&["a"]), &["`ids` has 1 entries for 12 rows"]);
    assert_eq!(changed(|file| file.concept_names = names(&["a"])).unwrap().concept_names(), None);
}

#[test]
fn about_a_class_that_was_typed_with_a_full_stop() {
    let mistyped = names(&["benign", "malignant", "Benign."]);
    assert_warns(|file| file.class_names = mistyped, &[r#""benign" and "Benign.""#]);
    for different in [["B", "B+", "B-"], ["5", ".5", "0.5"]] {
        assert_eq!(warnings_after(|file| file.class_names = names(&different)), [""; 0]);
    }
}

#[test]
fn about_a_row_of_totals() {
    let ending_in_totals = |last_label| {
        move |file: &mut Contents| {
            file.ids =
                Some((0..11).map(|row| format!("p{row}")).chain(["TOTAL:".into()]).collect());
            let LabelValues::Single(labels) = &mut file.labels else { panic!() };
            labels[11] = last_label;
        }
    };
    assert_warns(ending_in_totals(LabelValues::UNKNOWN), &["a table's totals", "row 11 (TOTAL:)"]);
    assert_eq!(warnings_after(ending_in_totals(0)), [""; 0]);
}
