use crate::common::{assert_mentions, demo_contents};
use crate::sandbox::{Sandbox, list, number};
use rand::Rng;

const AUDIT: &str = "audit run --features data.bin";

#[test]
fn a_model_trained_on_random_concept_labels_is_flagged() {
    let (mut contents, mut random) = (demo_contents(1200), cbm_auc::random::stream(0, "labels", 0));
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
    assert_eq!(list(&audit["interventions"]).len(), 8);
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
