//! Effects from the average row, a table's columns as reasons, and words for unnamed concepts.

use crate::common::assert_mentions;
use crate::invented::{labelled, noise, patients};
use crate::sandbox::{Sandbox, list, number, sum_of};
use approx::assert_abs_diff_eq;
use cbm_auc::data::Contents;
use cbm_auc::{Features, Model, Question};
use serde_json::Value;

#[test]
fn effects_and_columns_sum_to_the_log_odds_and_find_the_causes() {
    for flags in ["", "--adapter 16 --winners 2 --theta-hidden 4", "--model cem"] {
        let sandbox = Sandbox::with(&patients(3000)).trained(flags);
        sandbox.save("new.bin", &patients(200));
        let (model, mut question) =
            (Model::load(sandbox.path("run")).unwrap(), Question::default());
        question.class = Some("died".into());
        let all = model
            .explain_all(&Features::open(sandbox.path("new.bin")).unwrap(), &question, &mut ())
            .unwrap();
        let mut sizes = [0.0; 5];
        for own in list(&all) {
            let (output, died) = (number(&own["output"]), number(&own["confidence"]));
            assert_abs_diff_eq!(1.0 / (1.0 + (-output).exp()), died, epsilon = 1e-5);
            assert_abs_diff_eq!(
                sum_of(&own["contributions"], "effect") + number(&own["baseline"]),
                output,
                epsilon = 1e-4
            );
            assert_abs_diff_eq!(
                sum_of(&own["columns"], "effect") + number(&own["average_output"]),
                output,
                epsilon = 1e-3
            );
            sizes
                .iter_mut()
                .zip(list(&own["columns"]))
                .for_each(|(size, column)| *size += number(&column["effect"]).abs());
            // Not being in shock counts for the other side.
            let (shock, ward) = (&own["contributions"][0], &own["columns"][2]);
            assert!(number(&shock["value"]) > 0.05 || number(&shock["effect"]) < 0.0, "{shock}");
            assert!(ward["value"] != "Cancer" || number(&ward["effect"]) > 0.0, "{ward}");
        }
        // An adapter without a lasso learns a little from anything.
        let lead = if flags.contains("adapter") { 3.0 } else { 5.0 };
        assert!(sizes[..4].iter().all(|size| *size > lead * sizes[4]), "{flags}: {sizes:?}");
        assert_eq!(all[7], sandbox.json("explain run --features new.bin --row 7 --class died"));
        let text = sandbox.ok("explain run --features new.bin --row 7");
        assert_mentions(&text, &["by column", "shoe size", "the average row", "= log-odds"]);
    }
}

fn descriptions(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let audit = sandbox.json(&format!("audit run --features {file}"));
    list(&audit["unsupervised"])
        .iter()
        .flat_map(|unit| list(&unit["description"]).to_vec())
        .collect()
}

#[test]
fn an_unnamed_concept_is_described_by_the_columns_that_it_goes_with() {
    let sandbox = Sandbox::with(&patients(3000)).trained("");
    let found = descriptions(&sandbox, "data.bin");
    assert!(
        found.iter().any(|words| words == "ward is Cancer" || words == "ward is not Cancer"),
        "{found:?}"
    );
    assert_mentions(&sandbox.ok("explain run --features data.bin --row 0"), &[" (unsupervised_"]);
}

#[test]
fn or_by_the_words_of_its_texts_and_by_none_if_those_are_of_other_rows() {
    let contents = labelled(noise(3000, 4), |row| row[0] > 0.0);
    let text = |(row, x): (usize, &[f32])| {
        let taste = if x[0] > 0.9 {
            "Delicious"
        } else if x[0] < -0.9 {
            "bland"
        } else {
            "fine"
        };
        format!("The dish{} was {taste}.", row * 7 % 41)
    };
    let mut texts: Vec<_> = contents.features.chunks(4).enumerate().map(text).collect();
    let sandbox =
        Sandbox::with(&Contents { texts: Some(texts.clone()), ..contents.clone() }).trained("");
    let found = descriptions(&sandbox, "data.bin");
    assert!(
        !found.is_empty() && found.iter().all(|word| word == "“delicious”" || word == "“bland”"),
        "{found:?}"
    );
    texts.rotate_left(5);
    sandbox.save("shuffled.bin", &Contents { texts: Some(texts), ..contents });
    assert_eq!(descriptions(&sandbox, "shuffled.bin"), [""; 0]);
}
