//! Reading, checking and splitting a feature file.

use crate::sample::{self, Folder, assert_mentions, concepts_of, features_of, fixture, labels_of};
use cbm_auc::data::container::Header;
use cbm_auc::data::{Contents, Dataset, LabelValues, Number, Splits, Summary, synthetic};
use cbm_auc::task::Task;
use std::collections::HashSet;
use std::path::Path;

pub fn names(names: &[&str]) -> Option<Vec<String>> {
    Some(names.iter().map(|name| name.to_string()).collect())
}

pub fn contents() -> Contents {
    Contents {
        width: 5,
        features: sample::features().concat(),
        labels: LabelValues::Single(sample::labels()),
        concepts: sample::concepts().concat(),
        split: Some(vec![0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 2]),
        ..Contents::default()
    }
}

pub fn changed(change: impl FnOnce(&mut Contents)) -> anyhow::Result<Dataset<'static>> {
    let mut contents = contents();
    change(&mut contents);
    Dataset::from_contents(&contents)
}

#[track_caller]
fn assert_refused(file: anyhow::Result<Dataset<'static>>, parts: &[&str]) {
    assert_mentions(&format!("{:#}", file.unwrap_err()), parts);
}

/// The tensors lie in the order given, aligned or not.
fn from_tensors(tensors: &[(&str, Number, &[usize], &[u8])]) -> anyhow::Result<Dataset<'static>> {
    let (mut header, mut data) = (Header::default(), Vec::new());
    for &(name, number, shape, bytes) in tensors {
        header.push(name, number, shape.into());
        data.extend(bytes);
    }
    Dataset::from_bytes(Path::new("test"), [header.to_bytes()?, data].concat())
}

pub fn assert_is_version_1(file: &Dataset<'static>) {
    sample::assert_whole(file);
    assert_eq!(file.task(), Some(&Task::classes(3)));
    assert_eq!(file.class_names().unwrap(), sample::CLASSES);
    assert_eq!(file.concept_names().unwrap(), sample::CONCEPTS);
    assert_eq!(file.metadata("preprocessing"), Some(r#"{"resize": 8, "crop": 8}"#));
    assert_eq!(file.map_size(), Some((1, 2)));
    let mut maps = [0.0; 10];
    file.maps_into(4, &mut maps);
    assert_eq!(maps, [-1.0, -0.75, -0.5, -0.25, 0.0, 1.0, 1.25, 1.5, 1.75, 2.0]);
}

#[test]
fn a_file_of_version_1_still_reads_the_same() {
    let file = Dataset::open(&fixture("../features-v1.bin")).unwrap();
    assert_is_version_1(&file);
    // Checkpoints record this.
    assert_eq!(file.fingerprint(), 9_769_507_459_375_182_849);
    let summary = Summary::of(&file).to_string();
    assert_mentions(&summary, &["12 rows × 5, f16", "3 classes", "6 train, 3 val, 3 test", "1×2"]);
}

#[test]
fn every_float_type_reads_at_an_odd_offset() {
    let values: Vec<f32> = (0..1100).map(|index| (index % 61) as f32 / 4.0 - 5.0).collect();
    let encode =
        |bytes: fn(f32) -> Vec<u8>| values.iter().copied().flat_map(bytes).collect::<Vec<_>>();
    let encodings = [
        (Number::F16, encode(|value| half::f16::from_f32(value).to_le_bytes().into())),
        (Number::Bf16, encode(|value| half::bf16::from_f32(value).to_le_bytes().into())),
        (Number::F32, encode(|value| value.to_le_bytes().into())),
        (Number::F64, encode(|value| f64::from(value).to_le_bytes().into())),
    ];
    for (number, bytes) in encodings {
        let file = from_tensors(&[
            ("split", Number::U8, &[1], &[0]),
            ("features", number, &[1, 1100], &bytes),
        ]);
        assert_eq!(features_of(&file.unwrap())[0], values, "{number}");
    }
}

#[test]
fn a_bad_value_is_named_by_tensor_and_row() {
    assert_refused(
        changed(|file| file.features[37] = f32::NAN),
        &["`features` has NaN at row 7, column 2"],
    );
    assert_refused(
        changed(|file| file.concepts[10] = 2.0),
        &["`concepts` has 2 at row 3, column 1"],
    );
    assert_refused(changed(|file| file.split = Some(vec![3; 12])), &["`split` has 3 at row 0"]);
    assert_refused(
        changed(|file| file.class_names = names(&["a", "b"])),
        &["`labels` has 2 at row 2"],
    );
    assert_refused(
        changed(|file| file.labels = LabelValues::Single(vec![1 << 40; 12])),
        &["`labels`", "limit"],
    );
    assert_refused(
        changed(|file| file.labels = LabelValues::Single(vec![usize::MAX - 1; 12])),
        &["`labels` has -2"],
    );
    let soft = LabelValues::Multi { outputs: 2, values: vec![0.5; 24] };
    assert_refused(changed(|file| file.labels = soft), &["`labels` has 0.5 at row 0", "0 or 1"]);
    let maps = Some(((1, 1), vec![f32::INFINITY; 60]));
    assert_refused(changed(|file| file.maps = maps), &["`maps` has inf at row 0"]);
    let huge =
        from_tensors(&[("features", Number::F64, &[2, 1], bytemuck::cast_slice(&[0.0, 1e300]))]);
    assert_refused(huge, &["1e300 at row 1", "f32"]);
}

#[test]
fn a_file_that_is_inconsistent_or_cut_short_says_where() {
    assert_refused(changed(|file| file.split = Some(vec![0; 11])), &["`split` has 11 rows", "12"]);
    assert_refused(changed(|file| file.features.clear()), &["`features` is empty"]);
    assert_refused(
        from_tensors(&[("x", Number::U8, &[1], &[0])]),
        &["no tensor called `features`", "\"x\""],
    );
    assert_refused(from_tensors(&[("features", Number::F16, &[1], &[0; 2])]), &["rows×width"]);
    assert_refused(
        from_tensors(&[("features", Number::F16, &[9, 2], &[0; 22])]),
        &["truncated", "`features`, at row 5 of 9"],
    );
    assert_refused(
        from_tensors(&[("features", Number::F16, &[1, 1], &[0; 5])]),
        &["3 stray bytes"],
    );
    assert_refused(
        from_tensors(&[("features", Number::U8, &[1, 1_000_001], &vec![0; 1_000_001])]),
        &["the limit is"],
    );
    assert_refused(
        changed(|file| _ = file.metadata.insert("ids".into(), "['a']".into())),
        &["`ids`", "json.dumps"],
    );
    assert_refused(Dataset::open(&fixture("x.npy")), &["x.npy", "engine pack"]);
}

#[test]
fn minus_one_and_nan_are_unknown() {
    let file = changed(|file| file.concepts[..3].copy_from_slice(&[-1.0, f32::NAN, 0.5])).unwrap();
    assert_eq!(concepts_of(&file)[0], [-1.0, -1.0, 0.5]);
}

fn with_labels(labels: LabelValues, rows: usize) -> Dataset<'static> {
    let contents = Contents { width: 1, features: vec![0.0; rows], labels, ..Contents::default() };
    Dataset::from_contents(&contents).unwrap()
}

/// Models record only their seed, so a change here would leak training rows into their tests.
#[test]
fn the_seeded_split_never_changes() {
    let single = with_labels(LabelValues::Single((0..40).map(|row| row % 3).collect()), 40);
    let values = (0..80).map(|index| f32::from(index % 7 < 2)).collect();
    let multi = with_labels(LabelValues::Multi { outputs: 2, values }, 40);
    let held_out = [single.split(0), single.split(1), multi.split(0)]
        .map(|Splits { val, test, .. }| [val, test]);
    assert_eq!(
        held_out,
        [
            [[9, 11, 14, 19, 27, 31], [1, 28, 29, 36, 38, 39]],
            [[2, 4, 9, 34, 35, 36], [6, 16, 19, 24, 32, 38]],
            [[3, 9, 11, 19, 27, 39], [1, 2, 14, 28, 29, 36]]
        ]
    );
}

#[test]
fn the_seeded_split_is_stratified_even_with_tiny_classes() {
    let large = with_labels(LabelValues::Single((0..300).map(|row| row % 3).collect()), 300);
    assert_eq!(large.class_counts(large.split(7).val), [15; 3]);
    assert_eq!(large.class_counts(large.split(7).test), [15; 3]);
    let pairs = with_labels(LabelValues::Single((0..200).map(|row| row / 2).collect()), 200);
    let splits = pairs.split(7);
    assert_eq!((splits.val.len(), splits.test.len()), (30, 30));
    assert!(!pairs.class_counts(splits.train).contains(&0));
}

#[test]
fn the_fingerprint_follows_what_training_reads() {
    let changes: [fn(&mut Contents); 6] = [
        |_| {},
        |file| file.features[59] += 1.0,
        |file| file.concepts[0] = 1.0,
        |file| file.labels = LabelValues::Single(vec![2; 12]),
        |file| file.split = None,
        |file| file.class_names = names(&["a", "b", "c", "d"]),
    ];
    let prints = changes.map(|change| changed(change).unwrap().fingerprint());
    assert_eq!(HashSet::from(prints).len(), prints.len());
    assert_eq!(changed(|file| file.ids = Some(sample::ids())).unwrap().fingerprint(), prints[0]);
}

#[test]
fn the_demo_is_seeded_clean_and_needs_more_than_its_named_concepts() {
    let (demo, folder) = (synthetic::demo(0), Folder::new());
    demo.save(&folder.path("demo.bin")).unwrap();
    assert_eq!(
        Dataset::open(&folder.path("demo.bin")).unwrap().fingerprint(),
        synthetic::demo(0).fingerprint()
    );
    assert_ne!(synthetic::demo(1).fingerprint(), demo.fingerprint());
    assert_eq!(Summary::of(&demo).warnings, [""; 0]);

    // No rule from concepts to classes beats naming the commonest class of each combination.
    let mut counts = std::collections::HashMap::new();
    for (concepts, label) in concepts_of(&demo).iter().zip(labels_of(&demo)) {
        counts.entry(format!("{concepts:?}")).or_insert([0; 8])[label] += 1;
    }
    let best: usize = counts.values().filter_map(|classes| classes.iter().max()).sum();
    assert!((0.6..0.75).contains(&(best as f64 / demo.rows() as f64)), "{best}");
}
