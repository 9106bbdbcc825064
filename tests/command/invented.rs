//! Made-up data whose causes are known. Of each five rows, three train, one validates and one tests.

use cbm_auc::data::{Contents, FEATURE_WORDS, LabelValues};
use cbm_auc::host::random;
use rand::Rng;
use rand_distr::StandardNormal;

pub fn names(names: &[&str]) -> Option<Vec<String>> {
    Some(names.iter().map(|&name| name.into()).collect())
}

pub fn normal(seed: u64, count: usize) -> Vec<f32> {
    let mut random = random::stream(seed, "noise", 0);
    (0..count).map(|_| random.sample(StandardNormal)).collect()
}

/// Rows of normal noise.
pub fn noise(rows: usize, width: usize) -> Contents {
    let split = Some((0..rows).map(|row| [0, 0, 0, 1, 2][row % 5]).collect());
    Contents { width, features: normal(1, rows * width), split, ..Contents::default() }
}

pub fn labelled(contents: Contents, is_on: impl Fn(&[f32]) -> bool) -> Contents {
    let labels = contents.features.chunks(contents.width).map(|row| usize::from(is_on(row)));
    Contents { labels: LabelValues::Single(labels.collect()), ..contents.clone() }
}

/// Wines, with two ratings from 1 to 5 and a colour. The score is `50 + 8·body − 4·acid`, 6 more
/// for a red, and noise of 2. The features show each concept roughly.
pub fn wines(rows: usize) -> Contents {
    let (mut contents, causes, mut scores) = (noise(rows, 6), normal(2, 4 * rows), Vec::new());
    for (features, causes) in contents.features.chunks_mut(6).zip(causes.chunks(4)) {
        let [body, acid] = [0, 1].map(|at| (3.0 + 1.1 * causes[at]).round().clamp(1.0, 5.0));
        let colour = usize::from(causes[2] > -0.4) + usize::from(causes[2] > 0.4);
        let concepts =
            [body, acid, (colour == 0).into(), (colour == 1).into(), (colour == 2).into()];
        features.iter_mut().zip(concepts).for_each(|(x, concept)| *x = 0.45 * *x + concept);
        scores.push(50.0 + 8.0 * body - 4.0 * acid + 6.0 * concepts[2] + 2.0 * causes[3]);
        contents.concepts.extend(concepts);
    }
    let concept_names = names(&["body", "acid", "colour::red", "colour::rosé", "colour::white"]);
    Contents { labels: LabelValues::Scores(scores), concept_names, ..contents }
}

/// The same with 1 to 4 stars for classes, whose names are in no order.
pub fn starred_wines(rows: usize) -> Contents {
    let contents = wines(rows);
    let LabelValues::Scores(scores) = &contents.labels else { unreachable!() };
    let class = |score: &f32| [1, 3, 0, 2][[57.0, 64.0, 71.0].partition_point(|cut| cut < score)];
    let labels = LabelValues::Single(scores.iter().map(class).collect());
    Contents {
        labels,
        class_names: names(&["3 stars", "1 star", "4 stars", "2 stars"]),
        ..contents
    }
}

pub const WARDS: [&str; 3] = ["Surgery", "Heart", "Cancer"];

/// A table. Age, a low pressure, the cancer ward and a blank albumin each speak for `died`, and
/// the shoe size says nothing.
pub fn patients(rows: usize) -> Contents {
    let (mut contents, chance, mut labels) = (noise(rows, 5), normal(3, 2 * rows), Vec::new());
    for (row, chance) in contents.features.chunks_mut(5).zip(chance.chunks(2)) {
        let [age, pressure, ward, albumin, shoe] = *row else { unreachable!() };
        let (ward, is_blank) = (usize::from(ward > -0.4) + usize::from(ward > 0.4), albumin > 0.8);
        let shock = pressure + 0.5 * chance[1] < -0.5;
        let risk = 1.2 * age
            + 2.0 * f32::from(shock)
            + 1.5 * f32::from(ward == 2)
            + 1.5 * f32::from(is_blank);
        labels.push(usize::from(risk + chance[0] < 2.6));
        contents.concepts.extend([f32::from(shock), f32::from(age + 0.3 * chance[0] > 0.7)]);
        let albumin = if is_blank { f32::NAN } else { 3.0 + 0.4 * albumin };
        row.copy_from_slice(&[
            (60.0 + 12.0 * age).round(),
            90.0 + 15.0 * pressure,
            ward as f32,
            albumin,
            41.0 + shoe,
        ]);
    }
    Contents {
        labels: LabelValues::Single(labels),
        class_names: names(&["died", "survived"]),
        concept_names: names(&["shock", "frail"]),
        feature_names: names(&["age", "pressure", "ward", "albumin", "shoe size"]),
        ..with_wards(contents, &WARDS)
    }
}

pub fn with_wards(mut patients: Contents, wards: &[&str]) -> Contents {
    let words = serde_json::json!([null, null, wards, null, null]);
    patients.metadata.insert(FEATURE_WORDS.into(), words.to_string());
    patients
}
