//! Trains on a feature file, or on the demo, and prints the first rows' classes and concepts:
//! `cargo run --release --example train [FILE]`.

use cbm_auc::{Error, Features, Model};

fn main() -> Result<(), Error> {
    let features = std::env::args_os().nth(1).map_or(Ok(Features::demo()), Features::open)?;
    let model = Model::train(&features, &["--seed", "1"])?;
    let (classes, concepts) = (model.class_names(), model.concept_names());
    for prediction in model.predict(&features)?.iter().take(5) {
        let values = concepts.iter().zip(&prediction.concepts);
        let on: Vec<_> = values.filter(|(_, value)| **value > 0.5).map(|(name, _)| name).collect();
        let confidence = prediction.probabilities[prediction.class];
        println!("{} ({confidence:.2}): {on:?}", classes[prediction.class]);
    }
    Ok(())
}
