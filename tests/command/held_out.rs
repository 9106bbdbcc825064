//! A row that a model has learned from is never scored as held out without a word.

use crate::common::{assert_mentions, demo_contents, multilabel_contents};
use crate::sandbox::{Sandbox, TRAIN, list, number, stderr};
use cbm_auc::data::{Contents, Dataset, LabelValues, Split};
use cbm_auc::hardware::Hardware;
use cbm_auc::inference::{Applied, Selection};
use cbm_auc::model::Model;
use cbm_auc::pipeline::{self, Request};
use cbm_auc::settings::Flags;
use cbm_auc::train::{Event, Job, Origin};
use proptest::prelude::*;
use std::collections::HashSet;
use std::path::Path;

/// These rows of an imagined table, where row n is known by its features and is in group n / 3.
fn table(rows: &[usize], grouped: bool, split: Option<Vec<u8>>) -> Contents {
    Contents {
        width: 2,
        features: rows.iter().flat_map(|&row| [row as f32, (row % 7) as f32]).collect(),
        labels: LabelValues::Single(rows.iter().map(|row| row % 2).collect()),
        groups: grouped.then(|| rows.iter().map(|&row| row as i64 / 3).collect()),
        split,
        ..Contents::default()
    }
}

/// The model, and the places of the rows that it trained on.
fn train(data: &Dataset, seed: u64, init: Option<&Path>) -> (Model, Vec<usize>) {
    let flags = Flags::parse(&[
        "--model=linear",
        "--search=false",
        "--epochs=1",
        &format!("--seed={seed}"),
    ])
    .unwrap();
    let job = Job::from_origin(data, &flags, Origin::read(init, None).unwrap()).unwrap();
    let request = Request { flags, init: init.map(Into::into), ..Request::default() };
    let fitted = pipeline::fit(data, &request, Hardware::default(), &mut |_: Event| {});
    (fitted.unwrap().outcome.model, job.splits.train)
}

fn shuffled_rows() -> impl Strategy<Value = Vec<usize>> {
    (30..90usize).prop_flat_map(|count| Just((0..count).collect::<Vec<_>>()).prop_shuffle())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_shuffle_append_or_seed_lets_a_training_row_pass_as_held_out(
        files in [shuffled_rows(), shuffled_rows(), shuffled_rows()],
        seeds in [0..1000u64, 0..1000u64],
        grouped: bool,
        own_splits: [bool; 3],
    ) {
        let data = [0, 1, 2].map(|file| {
            let split = (0..files[file].len()).map(|place| [0, 0, 1, 2][place % 4]).collect();
            Dataset::from_contents(&table(&files[file], grouped, own_splits[file].then_some(split))).unwrap()
        });
        let folder = tempfile::TempDir::new().unwrap();
        let path = folder.path().join("model.safetensors");
        let (first, first_places) = train(&data[0], seeds[0], None);
        first.save(&path).unwrap();
        std::fs::write(path.with_file_name("rows.json"), serde_json::to_string(&first.provenance.rows).unwrap()).unwrap();
        let (second, second_places) = train(&data[1], seeds[1], Some(&path));

        let mut trained: HashSet<_> = first_places.iter().map(|&place| files[0][place]).collect();
        for (index, model) in [Model::load(&path).unwrap(), second].iter().enumerate() {
            if index == 1 {
                trained.extend(second_places.iter().map(|&place| files[1][place]));
            }
            for (file, selection) in (0..3).flat_map(|f| [(f, Selection::Val), (f, Selection::Test)]) {
                let rows = Applied::new(model, &data[file], &*cbm_auc::cpu::open(Some(1)).unwrap()).any_rows(selection, &mut drop).unwrap();
                let scored: Vec<_> = rows.scored.iter().map(|&place| files[file][place]).collect();
                prop_assert!(scored.iter().all(|row| !trained.contains(row)));
                // A file's own split may divide a group; `inspect` and `train` warn of that.
                if grouped && !own_splits[file] {
                    let present = trained.iter().filter(|row| files[file].contains(row));
                    let groups: HashSet<_> = present.map(|row| row / 3).collect();
                    prop_assert!(scored.iter().all(|row| !groups.contains(&(row / 3))));
                }
            }
            let mut warnings = Vec::new();
            Applied::new(model, &data[2], &*cbm_auc::cpu::open(Some(1)).unwrap()).any_rows(Selection::All, &mut |text| warnings.push(text)).unwrap();
            let overlaps = files[2].iter().any(|row| trained.contains(row));
            prop_assert_eq!(warnings.iter().any(|text| text.contains("training rows")), overlaps);
        }
    }
}

#[test]
fn a_changed_file_is_scored_on_the_same_test_rows_and_on_the_new_ones() {
    let unsplit = |rows| Contents { split: None, ..demo_contents(rows) };
    let sandbox = Sandbox::with(&unsplit(400)).trained("");
    let before = sandbox.json("eval run --features data.bin");
    sandbox.save("more.bin", &unsplit(401));
    assert_eq!(
        number(&sandbox.json("eval run --features more.bin")["rows"]),
        number(&before["rows"]) + 1.0
    );
    let again = sandbox.json(&format!("{TRAIN} --init run --seed 5 --lr 0"));
    assert_eq!(again["test"]["accuracy"], before["accuracy"]);

    let all = sandbox.run("eval run --features more.bin --split all --json");
    assert_mentions(&stderr(&all), &["280 rows are among the model's training rows"]);
    assert_mentions(&String::from_utf8_lossy(&all.stdout), &["\"rows\": 401"]);
    sandbox.save("own.bin", &Contents { split: Some(vec![2; 400]), ..demo_contents(400) });
    let own = sandbox.run("audit run --features own.bin");
    assert_mentions(&stderr(&own), &["340 rows are left out of the test rows"]);
}

#[test]
fn splits_and_folds_keep_groups_whole_and_classes_even() {
    let rows: Vec<_> = (0..600).collect();
    let mut contents = table(&rows, true, None);
    // Ten groups have the rare class.
    contents.labels =
        LabelValues::Single(rows.iter().map(|row| usize::from(row % 60 < 3)).collect());
    let data = Dataset::from_contents(&contents).unwrap();
    let folds = data.folds(5, 3).unwrap();
    let mut tested = Vec::new();
    for fold in folds.iter().chain([&data]) {
        let splits = fold.split(1);
        for split in Split::ALL {
            let rows = splits.rows(split);
            assert!(rows.chunk_by(|a, b| a / 3 == b / 3).all(|group| group.len() == 3));
            assert!(data.class_counts(rows.iter().copied())[1] > 0, "{split}");
        }
        let expected = if fold.has_split() { 120 } else { 90 };
        assert!(splits.test.len().abs_diff(expected) <= 3, "{}", splits.test.len());
        tested.extend(splits.test.into_iter().filter(|_| fold.has_split()));
    }
    tested.sort_unstable();
    assert_eq!(tested, rows);

    let sandbox = Sandbox::with(&contents);
    let compare = "compare --features data.bin --models linear --search=false --epochs 1 --folds";
    let runs = &sandbox.json(&format!("{compare} 4"))["rows"][0]["runs"];
    assert_eq!(list(runs).iter().map(|run| number(&run["scores"]["rows"])).sum::<f64>(), 600.0);
    sandbox.refuses(&format!("{compare} 201"), 1, &["200 groups", "201 folds"]);
}

#[test]
fn a_row_without_a_label_trains_its_concepts_and_counts_in_no_score() {
    let mut contents = demo_contents(600);
    let LabelValues::Single(labels) = &mut contents.labels else { unreachable!() };
    // The rows that keep their labels lose their concepts, so only the others can teach those.
    for row in (0..600).filter(|row| row % 5 < 3 || row % 3 == 0) {
        match row % 3 {
            0 => labels[row] = LabelValues::UNKNOWN,
            _ => contents.concepts[10 * row..][..10].fill(f32::NAN),
        }
    }
    let test = &Sandbox::with(&contents).json(TRAIN)["test"];
    assert!(test["rows"] == 80 && number(&test["accuracy"]) > 0.6, "{test}");
    assert!(number(&test["concept_auc"]) > 0.85, "{test}");
}

#[test]
fn an_unknown_target_is_not_taken_for_a_no() {
    let mut contents = multilabel_contents(600);
    let LabelValues::Multi { values, .. } = &mut contents.labels else { unreachable!() };
    let hidden = values.iter_mut().step_by(3).filter(|target| **target == 1.0).enumerate();
    hidden.filter(|(index, _)| index % 3 > 0).for_each(|(_, target)| *target = f32::NAN);
    let test = &Sandbox::with(&contents).json(TRAIN)["test"];
    assert!(test["rows"] == 120 && number(&test["f1"][0]) > 0.75, "{test}");
}

#[test]
fn rows_that_are_left_out_of_a_file_without_a_split_are_counted() {
    let rows = |range: std::ops::Range<usize>| table(&range.collect::<Vec<_>>(), false, None);
    let sandbox = Sandbox::with(&rows(0..100)).trained("");
    sandbox.save("more.bin", &rows(0..120));
    assert_mentions(
        &stderr(&sandbox.run("eval run --features more.bin")),
        &["85 of the 120 rows", "--split all"],
    );
    sandbox.save("new.bin", &rows(100..200));
    assert_eq!(sandbox.json("eval run --features new.bin")["rows"], 100);
}

#[test]
fn rows_that_the_starting_weights_trained_on_do_not_calibrate() {
    let with_split = |split: fn(usize) -> u8| Contents {
        split: Some((0..600).map(split).collect()),
        ..demo_contents(600)
    };
    let sandbox = Sandbox::with(&with_split(|row| u8::from(row >= 500))).trained("");
    sandbox.save("data.bin", &with_split(|row| u8::from(row < 100)));
    assert_mentions(&stderr(&sandbox.run(&format!("{TRAIN} --init run"))), &["not calibrated"]);
}
