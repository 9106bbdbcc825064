//! `ask`, `--coverage`, `--what-if` and `doubts`.

use crate::common::{assert_mentions, demo_contents, multilabel_contents};
use crate::invented::{labelled, noise, normal, patients, starred_wines, wines};
use crate::sandbox::{Sandbox, list, number, stderr};
use approx::assert_abs_diff_eq;
use cbm_auc::data::{Contents, LabelValues};
use serde_json::Value;

const ASK: &str = "ask run --features data.bin";
const PREDICT: &str = "predict run --features data.bin";

fn entropy(chances: impl Iterator<Item = f64>) -> f64 {
    chances.filter(|&p| p > 0.0).map(|p| -p * p.ln()).sum()
}

#[test]
fn the_gain_is_the_information_that_trying_every_answer_finds() {
    for model in ["cbm-auc", "cem"] {
        let sandbox = Sandbox::with(&demo_contents(300))
            .trained(&format!("--model {model} --epochs 40 --swap 0.6"));
        let (own, concepts) = (sandbox.lines(PREDICT), demo_contents(1).concept_names.unwrap());
        let with_answer = |concept: &String| {
            let (group, value) = concept.split_once("::").unwrap();
            let rows: String = (0..300).map(|row| format!("{row},{value}\n")).collect();
            sandbox.write("c.csv", format!("row,{group}\n{rows}"));
            sandbox.lines(&format!("{PREDICT} --corrections c.csv"))
        };
        let outcomes: Vec<_> = concepts.iter().zip(concepts.iter().map(with_answer)).collect();
        let gain = |row: usize, group: &str| {
            let (mut mean, mut left) = ([0.0; 8], 0.0);
            for (concept, lines) in
                outcomes.iter().filter(|(concept, _)| concept.starts_with(group))
            {
                let (chance, then) =
                    (number(&own[row]["concepts"][concept]), list(&lines[row]["probabilities"]));
                mean.iter_mut().zip(then).for_each(|(mean, p)| *mean += chance * number(p));
                left += chance * entropy(then.iter().map(number));
            }
            entropy(mean.into_iter()) - left
        };
        let asked = sandbox.lines(ASK);
        assert!(asked.len() == 300 && number(&asked[0]["gain"]) > 0.03, "{model}: {}", asked[0]);
        assert!(asked.is_sorted_by(|a, b| number(&a["gain"]) >= number(&b["gain"])));
        for line in &asked {
            let row = number(&line["row"]) as usize;
            let best = ["wings", "scales", "tail", "breath"]
                .map(|group| gain(row, group))
                .into_iter()
                .fold(0.0, f64::max);
            assert_abs_diff_eq!(number(&line["gain"]), best, epsilon = 3e-3);
            assert_abs_diff_eq!(
                gain(row, line["question"].as_str().unwrap()),
                best,
                epsilon = 3e-3
            );
        }
    }
}

#[test]
fn a_filled_in_sheet_goes_straight_back_and_nothing_is_asked_twice() {
    let (contents, mut given) = (wines(1000), String::new());
    let sandbox =
        Sandbox::with(&contents).trained("--epochs 40 --drop-unsupervised 0.8 --swap 0.4");
    let error = |given: &str| {
        number(&sandbox.json(&format!("eval run --features data.bin {given}"))["rmse"])
    };
    let mut errors = vec![error("")];
    for (round, usual) in ["body", "acid", "colour"].into_iter().enumerate() {
        let sheet = sandbox.ok(&format!("{ASK} --split test {given}"));
        assert!(sheet.starts_with("row,id,question,gain,answer\n") && sheet.lines().count() == 201);
        assert!(sheet.matches(usual).count() > 60, "{sheet}");
        let answer = |line: &str| {
            let cells: Vec<_> = line.split(',').collect();
            let Ok(row) = cells[0].parse::<usize>() else {
                return format!("{line};notes\n").replace(',', ";");
            };
            let truth = &contents.concepts[5 * row..][..5];
            let answer = match cells[2] {
                _ if row == 4 => "?".into(),
                "colour" => ["RED", "rosé", "white"]
                    [truth[2..].iter().position(|&on| on == 1.0).unwrap()]
                .into(),
                rating => truth[usize::from(rating == "acid")].to_string(),
            };
            format!("{line}{answer};seen\n").replace(',', ";")
        };
        sandbox.write(&format!("{round}.csv"), sheet.lines().map(answer).collect::<String>());
        given += &format!(" --corrections {round}.csv");
        errors.push(error(&given));
    }
    assert!(errors.is_sorted_by(|a, b| a > b) && errors[3] < 0.7 * errors[0], "{errors:?}");
    assert!(sandbox.lines(&format!("{ASK} --split test {given}")).is_empty());
    sandbox.write("typo.csv", "row,id,question,gain,answer\n4,,colour,0.1,rde\n");
    for command in [ASK, PREDICT, "doubts run --features data.bin"] {
        sandbox.refuses(&format!("{command} -o 0.csv"), 2, &["holds answers"]);
        sandbox.refuses(&format!("{command} -o typo.csv"), 2, &["holds answers"]);
    }
}

#[test]
fn a_group_that_takes_several_values_is_answered_with_a_list() {
    let mut contents = demo_contents(300);
    contents.concepts.chunks_mut(10).step_by(3).for_each(|row| row[2] = 1.0);
    let sandbox = Sandbox::with(&contents).trained("");
    sandbox.write("c.csv", "row,question,answer\n0,scales,red; silver\n1,scales,none\n");
    let lines = sandbox.lines(&format!("{PREDICT} --corrections c.csv"));
    let scales = |row: usize| {
        ["red", "green", "silver"]
            .map(|name| number(&lines[row]["concepts"][format!("scales::{name}")]))
    };
    assert_eq!([scales(0), scales(1)], [[1.0, 0.0, 1.0], [0.0; 3]]);
    assert!(sandbox.lines(ASK).iter().any(|line| line["question"] == "scales"));
}

#[test]
fn the_promise_holds_for_a_rare_class_and_with_groups() {
    for size in [1, 5] {
        // The rows of a group are near copies, with one label and in one split.
        let (groups, mut contents) = (6000, noise(6000 * size, 3));
        let causes = normal(5, 2 * groups);
        let cause = |row: usize, which: usize| causes[2 * (row / size) + which];
        (0..)
            .zip(contents.features.chunks_mut(3))
            .for_each(|(row, x)| x[0] = 0.1 * x[0] + cause(row, 0));
        let rows = 0..groups * size;
        contents.labels = LabelValues::Single(
            rows.clone()
                .map(|row| usize::from(cause(row, 0) + 0.6 * cause(row, 1) > 1.8))
                .collect(),
        );
        contents.split = Some(rows.clone().map(|row| [0, 1, 2][row / size % 3]).collect());
        contents.groups = Some(rows.map(|row| (row / size) as i64).collect());
        let sandbox = Sandbox::with(&contents).trained("--epochs 4");
        let scores = sandbox.json("eval run --features data.bin --coverage 0.9");
        let rare = &scores["per_class"][1];
        assert!(number(&rare["recall"]) < 0.6, "the plain decision misses it: {rare}");
        assert!((0.84..0.97).contains(&number(&rare["coverage"])), "{rare}");
        // The likeliest class is always possible, so the common one gets more than is promised.
        assert!(number(&scores["per_class"][0]["coverage"]) > 0.9, "{scores}");
        assert!(number(&scores["answered"]) > 0.7, "{scores}");
    }
}

/// Each kind of task, with the flags that train it.
fn every_task() -> [(Contents, &'static str); 4] {
    [
        (demo_contents(2000), ""),
        (multilabel_contents(2000), ""),
        (wines(2000), ""),
        (starred_wines(2000), "--task ordinal"),
    ]
}

#[test]
fn the_whole_loop_works_for_every_task() {
    for (contents, flags) in every_task() {
        let sandbox = Sandbox::with(&contents).trained(&format!("--epochs 5 {flags}"));
        let [narrow, wide] = [0.8, 0.95]
            .map(|p| sandbox.json(&format!("eval run --features data.bin --coverage {p}")));
        assert!(
            number(&narrow["coverage"]) > 0.76 && number(&wide["coverage"]) > 0.92,
            "{narrow} {wide}"
        );
        assert!(number(&narrow["coverage"]) < number(&wide["coverage"]));
        let lines = sandbox.lines(&format!("{PREDICT} --coverage 95%"));
        let settled =
            lines.iter().skip(4).step_by(5).filter(|line| line["settled"] == true).count();
        assert_abs_diff_eq!(settled as f64 / 400.0, number(&wide["answered"]));
        assert!(lines.iter().all(|line| line["possible"].is_array() || line["low"].is_number()));
        for line in lines.iter().filter(|line| line["class"].is_string()) {
            assert!(list(&line["possible"]).contains(&line["class"]), "{line}");
        }
        assert!(number(&sandbox.lines(ASK)[0]["gain"]) > 0.01);
        assert!(
            sandbox
                .lines("doubts run --features data.bin")
                .iter()
                .any(|line| line["column"].to_string().contains("label"))
        );
        let audit = sandbox.json("audit run --features data.bin");
        assert!(list(&audit["interventions"]).iter().any(|curve| curve["order"] == "information"));
        sandbox.refuses(
            &format!("{PREDICT} --coverage 0.9999"),
            1,
            &["too few held-out rows", "the most is"],
        );
    }
}

#[test]
fn a_what_if_has_the_effect_that_a_correction_leaves_to_the_unsupervised_concepts() {
    // The concept decides the class, and every feature shows it.
    let mut contents = labelled(noise(1000, 8), |row| row[0] > 0.0);
    let LabelValues::Single(classes) = contents.labels.clone() else { unreachable!() };
    contents.concepts = classes.iter().map(|&class| class as f32).collect();
    (0..).zip(&mut contents.features).for_each(|(i, x)| *x += 2.0 * classes[i / 8] as f32);
    let sandbox = Sandbox::with(&contents).trained("--swap 0 --drop-unsupervised 0");
    let row = classes.iter().position(|&class| class == 0).unwrap();
    let explain = format!("explain run --features data.bin --row {row} --class 1");
    let [corrected, supposed] =
        ["set", "what-if"].map(|flag| sandbox.json(&format!("{explain} --{flag} concept_0=1")));
    assert!(
        number(&corrected["confidence"]) < 0.6 && number(&supposed["confidence"]) > 0.9,
        "{corrected} {supposed}"
    );
    sandbox.write("w.csv", format!("row,concept_0\n{row},yes\n"));
    let (own, lines) =
        (sandbox.lines(PREDICT), sandbox.lines(&format!("{PREDICT} --what-if w.csv")));
    assert_abs_diff_eq!(
        number(&lines[row]["probabilities"][1]),
        number(&supposed["confidence"]),
        epsilon = 1e-5
    );
    assert_eq!(lines[row + 1], own[row + 1]);
    assert_mentions(
        &sandbox.ok(&format!("{explain} --what-if concept_0=1")),
        &["if the row were so", "no proof of cause"],
    );
}

#[test]
fn planted_mistakes_are_the_first_doubts() {
    let mut contents = wines(2000);
    let LabelValues::Scores(scores) = &mut contents.labels else { unreachable!() };
    scores[14] += 30.0;
    let light = (0..2000).find(|&row| contents.features[6 * row] < 0.8).unwrap();
    contents.concepts[5 * light] = 5.0;
    let found = Sandbox::with(&contents).trained("").lines("doubts run --features data.bin");
    let has = |found: &[Value], row: usize, column: &str| {
        found.iter().position(|line| line["row"] == row && line["column"] == column)
    };
    assert!(has(&found[..5], 14, "label").is_some(), "{:?}", &found[..5]);
    let body = &found[has(&found[..5], light, "body").unwrap()];
    assert!(body["recorded"] == 5 && body["suggested"] == 1, "{body}");

    let mut contents = patients(2000);
    let flipped: Vec<_> = (0..2000).step_by(50).collect();
    flipped
        .iter()
        .for_each(|row| contents.concepts[2 * row + 1] = 1.0 - contents.concepts[2 * row + 1]);
    let mut found = Sandbox::with(&contents).trained("").lines("doubts run --features data.bin");
    found.retain(|line| line["column"] == "frail");
    assert!(flipped.iter().filter_map(|&row| has(&found[..30], row, "frail")).count() > 22);
}

#[test]
fn an_older_model_says_what_it_lacks_and_how_to_get_it() {
    let (sandbox, fixtures) =
        (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"));
    let inputs = format!("'{fixtures}/run-v2' --features '{fixtures}/run-v1/features.bin'");
    let concept =
        sandbox.json(&format!("explain {inputs} --row 0"))["contributions"][0]["concept"].take();
    for command in [
        "ask".into(),
        "predict --coverage 0.9".into(),
        format!("explain --row 0 --what-if {concept}=1"),
    ] {
        let output = sandbox.run(&format!("{command} {inputs}"));
        assert!(output.status.code() == Some(1) && output.stdout.is_empty());
        assert_mentions(&stderr(&output), &["this model lacks", "train it again"]);
    }
    assert!(
        sandbox
            .ok(&format!("doubts {inputs}"))
            .starts_with("row,id,column,recorded,suggested,doubt")
    );
}
