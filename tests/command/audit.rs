use crate::common::{assert_mentions, demo_contents};
use crate::sandbox::{Sandbox, list, number};
use approx::assert_abs_diff_eq;
use cbm_auc::data::LabelValues;
use cbm_auc::metrics::{Leakage, LeakageTally};
use rand::Rng;

const AUDIT: &str = "audit run --features data.bin";

#[test]
fn a_model_trained_on_random_concept_labels_is_flagged() {
    let (mut contents, mut random) =
        (demo_contents(1200), cbm_auc::host::random::stream(0, "labels", 0));
    contents.concepts.fill_with(|| random.random::<bool>().into());
    let sandbox = Sandbox::with(&contents).trained("");
    let audit = sandbox.json(AUDIT);
    assert!(audit["bypassed"] == true && number(&audit["accuracy"]) > 0.7, "{audit}");
    assert_mentions(&sandbox.ok(AUDIT), &["bypassed", "  - "]);
}

#[test]
fn a_model_that_learns_its_concepts_and_decides_without_them_is_flagged() {
    let flags = "--named 1 --unsupervised 32 --winners 32 --swap 0 --drop-unsupervised 0 --beta 0";
    let audit = Sandbox::with(&demo_contents(1200)).trained(flags).json(AUDIT);
    assert!(audit["verdict"] == "bypassed" && number(&audit["concept_auc"]) > 0.8, "{audit}");
}

#[test]
fn a_plain_cbm_is_cleared() {
    let sandbox = Sandbox::with(&demo_contents(1200)).trained("--model cbm");
    let audit = sandbox.json(AUDIT);
    assert!(audit["bypassed"] == false && audit["verdict"] == "used", "{audit}");
    assert_eq!(audit["accuracy"], sandbox.json("eval run --features data.bin")["accuracy"]);
    assert_eq!([&audit["unsupervised_off"], &audit["theta_fixed"]], [&audit["accuracy"]; 2]);
    assert_eq!(number(&audit["named_at_mean"]), 0.125);
    assert_eq!(list(&audit["interventions"]).len(), 10);
    for curve in list(&audit["interventions"]) {
        let scores = list(&curve["scores"]);
        assert_eq!(scores[0], audit["accuracy"]);
        match curve["order"] == "wrong" {
            true => assert!(number(scores.last().unwrap()) < 0.1),
            false => assert_eq!(scores.last().unwrap(), &audit["true_concepts"]),
        }
    }
}

#[test]
fn labels_that_follow_the_class_get_a_note_and_unsupervised_concepts_a_description() {
    let mut contents = demo_contents(600);
    assert!(!Sandbox::with(&contents).trained("").ok(AUDIT).contains("constant within"));
    contents.concepts = contents.concepts[..80].repeat(75);
    let audit = Sandbox::with(&contents).trained("").json(AUDIT);
    assert_mentions(&audit["notes"].to_string(), &["constant within each class"]);
    let unit = &audit["unsupervised"][0];
    assert!(
        list(&unit["top_rows"]).len() == 6
            && !list(&unit["classes"]).is_empty()
            && unit["closest"].is_string(),
        "{unit}"
    );
}

#[test]
fn a_cbm_that_squeezes_the_class_through_too_few_concepts_is_leaky() {
    let sandbox = Sandbox::with(&demo_contents(2400))
        .trained("--model cbm --named 3 --swap 0 --lambda 0.3 --concept-loss mse");
    let audit = sandbox.json(AUDIT);
    assert!(audit["verdict"] == "leaky" && audit["bypassed"] == true, "{audit}");
    assert!(number(&audit["true_concepts_only"]) < number(&audit["accuracy"]) - 0.1, "{audit}");
    assert!(number(&audit["ctl"]) > 0.03, "{audit}");
    let text = sandbox.ok(AUDIT);
    assert_mentions(&text, &["leak", "--cbm-training independent"]);
    assert!(!text.contains("--unsupervised"), "a cbm does not take it:\n{text}");
}

#[test]
fn concepts_with_the_labels_of_other_rows_are_named() {
    let (mut contents, mut random) =
        (demo_contents(2400), cbm_auc::host::random::stream(0, "labels", 0));
    for row in contents.concepts.chunks_mut(10) {
        [0, 3, 5, 8].into_iter().for_each(|concept| row[concept] = random.random::<bool>().into());
    }
    let audit = Sandbox::with(&contents).trained("--model cbm").json(AUDIT);
    let names = ["wings::feathered", "scales::green", "tail::forked", "breath::frost"];
    assert_eq!(list(&audit["unlearned_concepts"]), names);
    assert!(number(&audit["concept_auc"]) > 0.7 && audit["bypassed"] == true, "{audit}");
}

#[test]
fn a_rare_class_is_judged_by_balanced_accuracy() {
    let mut contents = demo_contents(2400);
    let is_rare = |concepts: &[f32]| usize::from(concepts[0] == 1.0 && concepts[9] == 1.0);
    contents.labels = LabelValues::Single(contents.concepts.chunks(10).map(is_rare).collect());
    contents.class_names = None;
    let sandbox = Sandbox::with(&contents).trained("--model cbm");
    let (audit, scores) = (sandbox.json(AUDIT), sandbox.json("eval run --features data.bin"));
    let balanced = &audit["balanced"];
    assert_eq!(
        [&audit["accuracy"], &balanced["accuracy"]],
        [&scores["accuracy"], &scores["balanced_accuracy"]]
    );
    assert!(balanced["constant_guess"] == 0.5 && balanced["named_at_mean"] == 0.5, "{audit}");
    assert!(audit["verdict"] == "used" && audit["true_concepts_only_balanced"] == 1.0, "{audit}");
    assert_mentions(&sandbox.ok(AUDIT), &["test balanced accuracy goes from"]);
}

#[test]
fn a_model_no_better_than_a_constant_guess_is_said_to_be_so_first() {
    let mut contents = demo_contents(600);
    contents.features.fill(1.0);
    contents.labels = LabelValues::Single((0..600).map(|row| usize::from(row % 7 == 0)).collect());
    contents.class_names = Some(vec!["well".into(), "ill".into()]);
    let text = Sandbox::with(&contents).trained("").ok("eval run --features data.bin");
    assert_mentions(text.lines().next().unwrap(), &["no better than a constant guess", "\"well\""]);
    assert!(!text.contains("top-5"), "{text}");
}

/// The leakage of two concepts, which are fair coins, in a task of four classes that is independent of them.
fn leakage(predict: impl Fn([f32; 2], usize, f32) -> [f32; 2]) -> [f64; 2] {
    let mut random = cbm_auc::host::random::stream(0, "coins", 0);
    let mut tally = LeakageTally::new((1, 4), 2);
    for row in 0..8000 {
        let (labels, class) = ([(); 2].map(|()| random.random::<bool>().into()), row % 4);
        tally.add(&predict(labels, class, random.random()), &labels, &[class as f32]);
    }
    let Leakage { ctl, icl } = tally.scores();
    [ctl.unwrap(), icl.unwrap()]
}

#[test]
fn the_leakage_scores_are_right_where_the_answer_is_known() {
    let check =
        |found: [f64; 2], due: [f64; 2]| assert_abs_diff_eq!(found[..], due[..], epsilon = 0.005);
    assert_eq!(leakage(|labels, _, _| labels), [0.0, 0.0]);
    check(leakage(|[a, b], _, noise| [a + noise, b]), [0.0, 0.0]);
    // One concept of two hides one of the task's two bits in a tiny change.
    check(leakage(|[a, b], class, _| [a + 0.001 * (class % 2) as f32, b]), [0.25, 0.0]);
    check(leakage(|[a, _], _, _| [a, a]), [0.0, 1.0]);
    check(leakage(|_, class, _| [class as f32; 2]), [1.0, 1.0]);
}

#[test]
fn an_unsupervised_concept_serves_only_classes_in_which_it_is_strong() {
    let sandbox = Sandbox::new().trained("");
    let audit = sandbox.json(&format!("{AUDIT} --split all"));
    let lines = sandbox.ok("predict run --features data.bin --format jsonl");
    let rows: Vec<serde_json::Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let classes = demo_contents(8).class_names.unwrap();
    let mut checked = 0;
    for unit in list(&audit["unsupervised"]) {
        let value =
            |row: &serde_json::Value| number(&row["concepts"][unit["concept"].as_str().unwrap()]);
        let usual = rows.iter().map(value).sum::<f64>() / 600.0;
        for name in list(&unit["classes"]) {
            let class = classes.iter().position(|class| class == name).unwrap();
            let own = rows.iter().skip(class).step_by(8).map(value).sum::<f64>() / 75.0;
            assert!(own > usual.max(0.0), "{unit}");
            checked += 1;
        }
        assert!(unit["closest"].is_null() || number(&unit["correlation"]) > 0.0, "{unit}");
    }
    assert!(checked > 3);
}

#[test]
fn model_labelled_concepts_are_said_to_be_so_for_as_long_as_the_file_has_them() {
    let mut contents = demo_contents(600);
    let sandbox = Sandbox::with(&contents).trained("");
    contents.metadata.insert("concepts_labelled_by".into(), "some/scorer".into());
    sandbox.save("scored.bin", &contents);
    for (inputs, is_model_labelled) in [
        ("scored.bin", true),
        ("data.bin --concepts scored.bin", true),
        ("scored.bin --concepts data.bin", false),
    ] {
        sandbox.ok(&format!("pack --features {inputs} -o packed.bin"));
        for command in ["inspect packed.bin", "audit run --features packed.bin"] {
            let said = sandbox.ok(command);
            assert_eq!(said.contains("model-labelled"), is_model_labelled, "{inputs}: {said}");
            assert_eq!(said.contains("some/scorer"), is_model_labelled, "{inputs}: {said}");
        }
    }
}
