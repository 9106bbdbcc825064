//! What every model promises. A model that joins `KINDS` is held to all of it, variants included.

use crate::common::{demo_contents, has_kernels, multilabel_contents, words};
use crate::differences::{check, noise};
use crate::sandbox::{Sandbox, list, number, stderr};
use crate::standin;
use approx::assert_abs_diff_eq;
use cbm_auc::graph::{Op, ancestors};
use cbm_auc::model::{Batch, KINDS, Model, Network, Problem, Spec, resolve};
use cbm_auc::reference::Values;
use cbm_auc::settings::Flags;
use cbm_auc::task::Task;

const TRAIN: &str =
    "train --features data.bin --epochs 3 --lr 0.02 --search=false --threads 1 --precision f32";

/// The flags that choose each model and each of its variants.
fn every_model() -> Vec<String> {
    let each = KINDS.iter().flat_map(|kind| {
        let flags = [""].into_iter().chain(kind.variants.iter().map(|variant| variant.1));
        flags.map(|flag| format!("--model {} {flag}", kind.name))
    });
    each.collect()
}

#[test]
fn gradients_agree_with_finite_differences_in_every_phase() {
    for (index, model) in every_model().iter().enumerate() {
        let tasks =
            [Task::classes(3), Task::labels(3), Task::score(), Task::grades(vec![1.0, 2.0, 4.0])];
        let task = tasks[index % 4].clone();
        let problem =
            Problem { train_rows: 4, features: 7, concepts: 2, concept_support: 0.5, task };
        let flags = format!("{model} --unsupervised 3 --theta-hidden 4 --discriminator-hidden 3");
        let settings = resolve(&Flags::parse(&words(&flags)).unwrap(), &problem).unwrap();
        let network = Network::new(&Spec::new(settings, &problem));
        let trained: Vec<_> =
            network.parameters.iter().filter(|p| p.trained).map(|p| p.tensor.clone()).collect();
        for phase in network.phases() {
            let total = network.batch_losses(&Batch::fed(&network, 4, &phase, true)).total;
            let mut values = Values::new();
            for node in ancestors([&total], &[]) {
                if let Op::Input(name) | Op::State(name) = &node.op {
                    values.insert(name.clone(), noise(name, node.shapes[0].elements()));
                }
            }
            values.extend(
                trained.iter().map(|p| (p.name().into(), noise(p.name(), p.shape().elements()))),
            );
            check(model, 1, total, &trained, values);
        }
    }
}

#[test]
fn contributions_sum_to_the_logit_that_predicts_and_a_correction_moves_it_by_the_relevance() {
    let mut explained = 0;
    for (index, model) in every_model().iter().enumerate() {
        let multilabel = index % 2 == 0;
        let contents = if multilabel { multilabel_contents(200) } else { demo_contents(200) };
        let sandbox = Sandbox::with(&contents);
        sandbox.ok(&format!("{TRAIN} --categorical=false --out run {model}"));
        let explain = "explain run --features data.bin --row 3 --class 1";
        if !Network::new(&Model::load(&sandbox.path("run")).unwrap().spec).has_bottleneck() {
            sandbox.refuses(explain, 1, &["no concept explains"]);
            continue;
        }
        let own = sandbox.json(explain);
        let terms = list(&own["contributions"]);
        let sum: f64 = terms.iter().map(|term| number(&term["contribution"])).sum();
        assert_abs_diff_eq!(sum + number(&own["bias"]), number(&own["logit"]), epsilon = 1e-4);

        let features = cbm_auc::Features::open(sandbox.path("data.bin")).unwrap();
        let predicted = cbm_auc::Model::load(sandbox.path("run")).unwrap().predict(&features);
        let probability = f64::from(predicted.unwrap()[3].probabilities[1]);
        assert_abs_diff_eq!(number(&own["confidence"]), probability, epsilon = 1e-4);

        let first = &terms[0];
        let set = sandbox.json(&format!("{explain} --set {}=0.625", first["concept"]));
        let expected = (0.625 - number(&first["value"])) * number(&first["relevance"]);
        assert_abs_diff_eq!(
            number(&set["logit"]) - number(&own["logit"]),
            expected,
            epsilon = 1e-4
        );

        let key = if multilabel { "mf1" } else { "accuracy" };
        let scores = sandbox.json("eval run --features data.bin");
        let audit = sandbox.json("audit run --features data.bin");
        assert_abs_diff_eq!(number(&audit["accuracy"]), number(&scores[key]), epsilon = 1e-9);
        assert!(number(&sandbox.json("report run --features data.bin -o r.html")["bytes"]) > 1e4);
        explained += 1;
    }
    assert!(explained >= 10);
}

#[test]
fn a_concept_that_never_varied_bears_on_nothing() {
    let mut contents = demo_contents(200);
    let named = contents.concepts.len() / 200;
    for (row, labels) in contents.concepts.chunks_mut(named).enumerate() {
        // One is always off. The other is on wherever it is known.
        (labels[0], labels[1]) = (0.0, if row % 3 == 0 { 1.0 } else { f32::NAN });
    }
    let names = contents.concept_names.insert(Vec::from_iter((0..named).map(|d| format!("c{d}"))));
    let (never, always, varied) = (names[0].clone(), names[1].clone(), names[2].clone());
    let others = ["--concepts-per-class 5", "--init first"].map(String::from);
    let (sandbox, mut checked) = (Sandbox::with(&contents), 0);
    sandbox.ok(&format!("{TRAIN} --out first"));
    for (index, model) in every_model().iter().chain(&others).enumerate() {
        sandbox.ok(&format!("{TRAIN} --out {index} --max-steps 2 {model}"));
        sandbox.ok(&format!("{TRAIN} --out {index} --resume {model}"));
        let spec = Model::load(&sandbox.path(&index.to_string())).unwrap().spec;
        if spec.named() == 0 || !Network::new(&spec).has_bottleneck() {
            continue;
        }
        let explain = format!("explain {index} --features data.bin --row 3 --class 1");
        let logit = |flags: String| number(&sandbox.json(&format!("{explain} {flags}"))["logit"]);
        let [low, high] = [0, 1].map(|x| logit(format!("--set {never}={x} --set {always}={x}")));
        assert_eq!(low, high, "{model}");
        let [low, high] = [0, 1].map(|x| logit(format!("--set {varied}={x}")));
        assert!(low != high || spec.prunes(), "{model}");
        checked += 1;
    }
    assert!(checked >= 8);
}

#[test]
fn a_model_is_saved_and_loaded_whole_and_resumes_to_the_same_bits() {
    for model in every_model() {
        let sandbox = Sandbox::with(&demo_contents(200));
        let steps =
            number(&sandbox.json(&format!("{TRAIN} --out whole {model}"))["steps"]) as usize;
        for stop in [1, steps / 2 + 1, steps] {
            sandbox.ok(&format!("{TRAIN} --out parts --resume --max-steps {stop} {model}"));
        }
        assert!(sandbox.same_model("whole", "parts"), "{model}");
        Model::load(&sandbox.path("whole")).unwrap().save(&sandbox.path("copy")).unwrap();
        assert!(sandbox.bytes("copy") == sandbox.bytes("whole/model.safetensors"), "{model}");
    }
}

#[test]
fn both_back_ends_train_the_same_weights() {
    if !has_kernels() {
        return;
    }
    for model in every_model() {
        let sandbox = Sandbox::with(&demo_contents(60));
        let train = format!("{TRAIN} --epochs 2 --inner-folds 0 --optimizer sgd {model}");
        sandbox.ok(&format!("{train} --out cpu"));
        let mut command = standin::command("SM=80", env!("CARGO_BIN_EXE_engine"));
        command.args(words(&train)).args(["--device", "cuda", "--out", "cuda"]);
        let output = command.current_dir(sandbox.path("")).output().unwrap();
        assert!(output.status.success(), "{model}: {}", stderr(&output));
        let [cpu, cuda] =
            ["cpu", "cuda"].map(|run| Model::load(&sandbox.path(run)).unwrap().weights);
        for (name, values) in cpu {
            assert_abs_diff_eq!(values[..], cuda[&name][..], epsilon = 2e-3);
        }
    }
}

#[test]
fn compare_takes_every_model() {
    let variants = KINDS.iter().flat_map(|kind| kind.variants.iter().map(|variant| variant.0));
    let names: Vec<_> = KINDS.iter().map(|kind| kind.name).chain(variants).collect();
    let command = format!(
        "compare --features data.bin --search=false --seeds 1 --epochs 15 --lr 0.02 --models {}",
        names.join(",")
    );
    let comparison = Sandbox::new().json(&command);
    assert_eq!(list(&comparison["rows"]).len(), names.len());
    for (row, name) in list(&comparison["rows"]).iter().zip(names) {
        // The named concepts alone cannot tell two pairs of the eight classes apart.
        assert!(row["model"] == name && number(&row["scores"]["accuracy"]["mean"]) > 0.35, "{row}");
    }
}
