//! The settings that the data chooses.

use crate::common::assert_mentions;
use crate::invented::{labelled, noise, normal, wines};
use crate::sandbox::{Sandbox, list, number, stderr};
use cbm_auc::data::{Contents, LabelValues};
use cbm_auc::metrics::argmax;
use cbm_auc::model::Model;
use serde_json::Value;

const DEFAULTS: &str = "train --features data.bin";

fn chosen(result: &Value) -> &Value {
    &list(&result["search"]).iter().find(|candidate| candidate["chosen"] == true).unwrap()["settings"]
}

/// No plane separates its concept, which is also its class. All but two columns are useless.
fn crossed(rows: usize, width: usize) -> Contents {
    let is_on = |row: &[f32]| row[0] * row[1] > 0.0;
    let contents = labelled(noise(rows, width), is_on);
    Contents {
        concepts: contents.features.chunks(width).map(|row| is_on(row).into()).collect(),
        ..contents
    }
}

#[test]
fn a_crossed_concept_among_useless_columns_gets_an_adapter_and_a_lasso() {
    let sandbox = Sandbox::with(&crossed(4000, 60));
    let result = sandbox.json(DEFAULTS);
    assert!(
        chosen(&result)["adapter"] == 64 && number(&chosen(&result)["lasso"]) > 0.0,
        "{}",
        result["search"]
    );
    assert!(
        number(&result["test"]["concept_auc"]) > 0.98 && number(&result["test"]["accuracy"]) > 0.94,
        "{}",
        result["test"]
    );

    let output = sandbox.run(&format!("{DEFAULTS} --model cbm --adapter 0 --json"));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        list(&result["search"]).iter().all(|candidate| candidate["settings"]["adapter"].is_null())
    );
    assert!(
        number(&result["black_box"]["score"]) > number(&result["black_box"]["model_score"]) + 0.2
    );
    assert_mentions(
        &stderr(&output),
        &["Search:", "a black box gets", "warning: the explanations cost much"],
    );
}

#[test]
fn where_one_layer_is_enough_it_is_taken() {
    let mut contents = labelled(noise(2000, 4), |row| row[0] + 2.0 * row[3] > 0.0);
    contents.features.iter_mut().skip(3).step_by(4).for_each(|x| *x = 0.0);
    contents.concepts = contents.features.chunks(4).map(|row| (row[0] > 0.0).into()).collect();
    let result = Sandbox::with(&contents).json(&format!("{DEFAULTS} --epochs 20"));
    assert!(
        list(&result["search"]).len() > 4 && chosen(&result)["adapter"].is_null(),
        "{}",
        result["search"]
    );
}

#[test]
fn classes_that_the_concepts_do_not_explain_get_room() {
    let (mut contents, planes) = (noise(6000, 48), normal(7, 48 * 30));
    let scores = |row: &[f32]| {
        Vec::from_iter(planes.chunks(48).map(|plane| cbm_auc::host::vectors::dot(plane, row)))
    };
    contents.labels = LabelValues::Single(
        contents.features.chunks(48).map(|row| argmax(&scores(row)[..24])).collect(),
    );
    contents.concepts = contents
        .features
        .chunks(48)
        .flat_map(|row| scores(row).split_off(24))
        .map(|x| (x > 0.0).into())
        .collect();
    let result = Sandbox::with(&contents).json(DEFAULTS);
    let other = &result["black_box"];
    assert!(
        chosen(&result)["nonnegative"] == false
            && number(&other["model_score"]) > number(&other["score"]) - 0.04,
        "{other} {}",
        result["search"]
    );
}

#[test]
fn the_choice_is_repeated_without_a_search_and_follows_neither_the_test_rows_nor_the_threads() {
    for rows in [300, 4000] {
        let (mut contents, train) =
            (wines(rows), format!("{DEFAULTS} --epochs 4 --unsupervised 4"));
        let sandbox = Sandbox::with(&contents);
        let result = sandbox.json(&format!("{train} --out run --threads 1"));
        let again = sandbox.json(&format!("{DEFAULTS} --config run/settings.toml --out again"));
        assert!(list(&result["search"]).len() > 3 && list(&again["search"]).is_empty());
        for stop in [2, 1000] {
            sandbox.ok(&format!("{train} --out parts --resume --max-steps {stop}"));
        }
        assert!(
            sandbox.same_model("run", "again") && sandbox.same_model("run", "parts"),
            "{rows} rows"
        );

        let LabelValues::Scores(scores) = &mut contents.labels else { unreachable!() };
        for row in (4..rows).step_by(5) {
            scores[row] = 1e4 - scores[row];
            contents.features[6 * row..][..6].iter_mut().for_each(|x| *x *= -50.0);
            contents.concepts[5 * row..][..5].copy_from_slice(&[1.0, 5.0, 1.0, 1.0, 1.0]);
        }
        sandbox.save("data.bin", &contents);
        let spoilt = sandbox.json(&format!("{train} --out spoilt --threads 3"));
        assert_eq!(
            [&spoilt["search"], &spoilt["black_box"]],
            [&result["search"], &result["black_box"]]
        );
        let [own, other] = ["run", "spoilt"].map(|run| Model::load(&sandbox.path(run)).unwrap());
        assert!(own.weights == other.weights);
        assert_eq!(
            own.provenance.thresholds.unwrap().limits(0.9),
            other.provenance.thresholds.unwrap().limits(0.9)
        );
    }
}

#[test]
fn a_run_that_the_search_has_trained_is_the_run_that_it_would_have_been() {
    // The flags leave the search nothing to change.
    let train = format!("{DEFAULTS} --epochs 3 --model linear --weight-decay 0.001");
    let sandbox = Sandbox::with(&wines(4000));
    let said = stderr(&sandbox.run(&format!("{train} --out run")));
    assert_mentions(&said, &["kept the recipe", "epoch 1/3", "epoch 3/3"]);
    sandbox.ok(&format!("{train} --search=false --out plain"));
    assert!(sandbox.same_model("run", "plain"));
    assert_mentions(
        &stderr(&sandbox.run(&format!("{train} --out run --resume"))),
        &["after step 114 of 114"],
    );
}

#[test]
fn a_small_file_gives_up_no_rows_and_is_calibrated() {
    let contents = Contents {
        split: Some(vec![0; 60]),
        ..labelled(noise(60, 30), |row| row[0] + row[1] > 0.0)
    };
    let sandbox = Sandbox::with(&contents);
    let fresh =
        labelled(Contents { features: normal(9, 30 * 2000), split: None, ..noise(1, 30) }, |row| {
            row[0] + row[1] > 0.0
        });
    sandbox.save("new.bin", &fresh);
    let [raw, calibrated] = ["=false", ""].map(|choice| {
        let said = stderr(&sandbox.run(&format!(
            "{DEFAULTS} --search=false --weight-decay 0 --calibrate{choice} --out run{choice}"
        )));
        assert!(said.contains("60 train, 0 val") && !said.contains("not calibrated"), "{said}");
        number(&sandbox.json(&format!("eval run{choice} --features new.bin"))["overconfidence"])
    });
    // The folds have fewer rows than the model, so they err towards doubt.
    assert!(raw > 0.1 && (-0.1..0.03).contains(&calibrated), "{raw} {calibrated}");
}

#[test]
fn a_search_shows_its_progress_and_can_be_cancelled() {
    struct Impatient(usize);
    impl cbm_auc::Observer for Impatient {
        fn searching(&mut self, _: usize, _: usize) {
            self.0 += 1;
        }
        fn progress(&mut self, _: usize, _: usize) {
            panic!("the run itself began");
        }
        fn cancelled(&mut self) -> bool {
            true
        }
    }
    let mut heard = Impatient(0);
    let error = cbm_auc::Model::fit(&cbm_auc::Features::demo(), &["--epochs=100000"], &mut heard)
        .unwrap_err();
    assert!(heard.0 > 0 && error.to_string().contains("cancelled"), "{error}");
}

#[test]
fn the_report_says_what_the_explanations_cost() {
    let sandbox = Sandbox::with(&labelled(noise(300, 4), |row| row[0] > 0.0));
    for (search, is_said) in [(true, true), (false, false)] {
        sandbox.ok(&format!("{DEFAULTS} --search={search} --out {search}"));
        sandbox.ok(&format!("report {search} --features data.bin -o {search}.html"));
        let page = sandbox.text(&format!("{search}.html"));
        assert_eq!(page.contains("a model which explains nothing"), is_said);
    }
}

#[test]
fn with_many_classes_theta_is_steady_at_first_and_a_resumed_run_is_the_same() {
    let mut contents = noise(1400, 8);
    let labels: Vec<_> = (0..1400).map(|row| row / 5 % 70).collect();
    let centres = normal(7, 70 * 8);
    for (row, &class) in contents.features.chunks_mut(8).zip(&labels) {
        row.iter_mut().zip(&centres[8 * class..]).for_each(|(x, centre)| *x = 0.2 * *x + centre);
    }
    contents.concepts = labels.iter().map(|&class| f32::from(centres[8 * class] > 0.0)).collect();
    let sandbox = Sandbox::with(&Contents { labels: LabelValues::Single(labels), ..contents });
    let train = format!("{DEFAULTS} --search=false --inner-folds 0 --epochs 20");
    let result = sandbox.json(&format!("{train} --out whole"));
    assert!(number(&result["test"]["accuracy"]) > 0.9, "{}", result["test"]["accuracy"]);
    let has_loss = |line: &str| line.parse::<Value>().unwrap()["stability_loss"].is_number();
    let history: Vec<_> = sandbox.text("whole/metrics.jsonl").lines().map(has_loss).collect();
    assert_eq!(history, [vec![false; 16], vec![true; 4]].concat());
    assert!(number(&result["test"]["stability"]) > 0.0);

    sandbox.ok(&format!("{train} --out parts --max-steps 30"));
    sandbox.ok(&format!("{train} --out parts --resume"));
    assert!(sandbox.same_model("whole", "parts"));
    sandbox.ok(&format!("{train} --init whole --epochs 2 --out further"));
    assert_eq!(sandbox.json("inspect further")["settings"]["steady-theta"], 0.0);
    sandbox.refuses(&format!("{train} --adapter 4 --steady-theta 0.5"), 2, &["--blank-theta"]);
}
