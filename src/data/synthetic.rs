//! The built-in demo: made-up dragons, with causes that are named and causes that are not.

use super::{Contents, Dataset, LabelValues, split};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use std::path::Path;

const ROWS: usize = 2400;
const WIDTH: usize = 64;

/// A dragon has exactly one value from each group.
const GROUPS: [(&str, &[&str]); 4] = [
    ("wings", &["feathered", "leathery"]),
    ("scales", &["red", "green", "silver"]),
    ("tail", &["forked", "spiked"]),
    ("breath", &["fire", "frost", "smoke"]),
];

/// Each kind's usual values. The first four are two pairs of look-alikes.
const KINDS: [(&str, [&str; 4]); 8] = [
    ("Cinder drake", ["leathery", "red", "spiked", "fire"]),
    ("Ember drake", ["leathery", "red", "spiked", "fire"]),
    ("Glacier wyvern", ["feathered", "silver", "forked", "frost"]),
    ("Moon wyvern", ["feathered", "silver", "forked", "frost"]),
    ("Marsh wyrm", ["leathery", "green", "forked", "smoke"]),
    ("Fern wyrm", ["feathered", "green", "forked", "smoke"]),
    ("Jungle dragon", ["feathered", "green", "spiked", "fire"]),
    ("Cave dragon", ["leathery", "silver", "spiked", "smoke"]),
];

/// How often a group's value is drawn at random instead.
const UNUSUAL: f64 = 0.12;
/// Causes without labels. They tell even kinds from odd ones, and so the look-alikes apart.
const HIDDEN_CAUSES: usize = 3;
const SIGNAL: f32 = 0.25;
const NOISE: f32 = 0.4;

pub fn demo(seed: u64) -> Dataset<'static> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let concept_names: Vec<_> = GROUPS
        .iter()
        .flat_map(|(group, values)| values.iter().map(move |value| format!("{group}::{value}")))
        .collect();
    let named = concept_names.len();
    let mixing: Vec<f32> =
        (0..WIDTH * (named + HIDDEN_CAUSES)).map(|_| SIGNAL * normal(&mut random)).collect();

    let labels: Vec<_> = (0..ROWS).map(|row| row % KINDS.len()).collect();
    let (mut features, mut concepts) = (Vec::new(), Vec::new());
    for &kind in &labels {
        let causes = draw_causes(kind, &mut random);
        concepts.extend(&causes[..named]);
        for weights in mixing.chunks(causes.len()) {
            let signal: f32 = weights.iter().zip(&causes).map(|(w, cause)| w * cause).sum();
            features.push(signal + NOISE * normal(&mut random));
        }
    }

    let contents = Contents {
        width: WIDTH,
        features,
        concepts,
        split: Some(split::stratified(&labels, seed).iter().map(|&split| split as u8).collect()),
        labels: LabelValues::Single(labels),
        class_names: Some(KINDS.iter().map(|kind| kind.0.into()).collect()),
        concept_names: Some(concept_names),
        ids: Some((0..ROWS).map(|row| format!("dragon-{row:04}")).collect()),
        metadata: [("source".into(), "synthetic demo".into())].into(),
        ..Contents::default()
    };
    let file = contents.to_bytes().and_then(|bytes| Dataset::from_bytes(Path::new("demo"), bytes));
    file.expect("the demo is a valid file")
}

/// The named concepts, then the hidden causes.
fn draw_causes(kind: usize, random: &mut impl Rng) -> Vec<f32> {
    let mut causes = Vec::new();
    for ((_, values), mut chosen) in GROUPS.into_iter().zip(KINDS[kind].1) {
        if random.random_bool(UNUSUAL) {
            chosen = values[random.random_range(0..values.len())];
        }
        causes.extend(values.iter().map(|&value| f32::from(value == chosen)));
    }
    let side = if kind.is_multiple_of(2) { 0.5 } else { -0.5 };
    causes.extend((0..HIDDEN_CAUSES).map(|_| side + 0.4 * normal(random)));
    causes
}

fn normal(random: &mut impl Rng) -> f32 {
    random.sample(StandardNormal)
}
