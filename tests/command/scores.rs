//! Scores and grades as targets, and ratings and categories as concepts.

use crate::common::{assert_mentions, has_kernels, words};
use crate::invented::{names, starred_wines, wines};
use crate::sandbox::{Sandbox, TRAIN, list, number, stderr, sum_of};
use crate::standin;
use approx::assert_abs_diff_eq;
use cbm_auc::data::{Contents, LabelValues};
use cbm_auc::model::{KINDS, Model};

const PREDICT: &str = "predict run --features data.bin";
const EXPLAIN: &str = "explain run --features data.bin --row 4";

#[test]
fn a_score_is_learned_in_its_own_units_and_its_interval_holds() {
    let sandbox = Sandbox::with(&wines(4000)).trained("");
    let scores = sandbox.json("eval run --features data.bin");
    // The features leave about 4.5 of error, and the true concepts only the noise of 2.
    assert!(number(&scores["rmse"]) < 5.0 && number(&scores["constant_guess"]) > 9.5, "{scores}");
    assert!((0.87..0.93).contains(&number(&scores["coverage"])), "{scores}");
    let audit = sandbox.json("audit run --features data.bin");
    assert!(audit["metric"] == "rmse" && audit["verdict"] == "used", "{audit}");
    assert!(
        number(&audit["true_concepts"]) < 3.0 && number(&audit["true_concepts_only"]) < 2.2,
        "{audit}"
    );
    assert!(number(&audit["named_at_mean"]) > 1.5 * number(&scores["rmse"]), "{audit}");
    let [light, full] = [1, 2]
        .map(|body| number(&sandbox.json(&format!("{EXPLAIN} --set body={body}"))["prediction"]));
    assert_abs_diff_eq!(full - light, 8.0, epsilon = 1.5);
    assert_mentions(sandbox.ok(PREDICT).lines().next().unwrap(), &["row,prediction,low,high,body"]);
}

#[test]
fn a_score_in_any_unit_gives_the_same_model() {
    let [plain, moved] = [(1.0, 0.0), (-1000.0, 2e5)].map(|(unit, zero)| {
        let mut contents = wines(600);
        let LabelValues::Scores(scores) = &mut contents.labels else { unreachable!() };
        scores.iter_mut().for_each(|score| *score = *score * unit + zero);
        scores[7] = f32::NAN;
        Sandbox::with(&contents).json(&format!("{TRAIN} --keep best"))["test"].take()
    });
    assert_abs_diff_eq!(number(&moved["rmse"]) / 1000.0, number(&plain["rmse"]), epsilon = 0.2);
    assert!(number(&moved["target_r2"]) > 0.7, "{moved}");
}

#[test]
fn grades_go_in_the_order_of_their_numbers() {
    for calibrate in [true, false] {
        let sandbox = Sandbox::with(&starred_wines(2000))
            .trained(&format!("--task ordinal --calibrate={calibrate}"));
        let scores = sandbox.json("eval run --features data.bin");
        let order: Vec<_> = list(&scores["per_class"]).iter().map(|class| &class["name"]).collect();
        assert_eq!(order, ["1 star", "2 stars", "3 stars", "4 stars"]);
        assert!(
            number(&scores["quadratic_kappa"]) > 0.78 && number(&scores["ece"]) < 0.08,
            "{scores}"
        );
        for line in &sandbox.lines(PREDICT)[..50] {
            let chances = list(&line["probabilities"]).iter().map(number);
            assert_abs_diff_eq!(chances.clone().sum::<f64>(), 1.0, epsilon = 1e-5);
            let expected: f64 = chances.zip(1..).map(|(p, stars)| p * f64::from(stars)).sum();
            assert_abs_diff_eq!(number(&line["prediction"]), expected, epsilon = 1e-5);
        }
    }
}

#[test]
fn classes_that_are_words_are_no_score_and_their_order_as_grades_is_said() {
    let sandbox = Sandbox::with(&Contents {
        class_names: names(&["good", "bad", "best", "fair"]),
        ..starred_wines(200)
    });
    sandbox.refuses(&format!("{TRAIN} --task regression"), 2, &["words", "--task ordinal"]);
    sandbox.refuses(
        &format!("{TRAIN} --task ordinal"),
        0,
        &["good < bad < best < fair", "--class-names"],
    );
}

#[test]
fn every_model_takes_scores_and_grades_and_its_parts_sum_to_its_output() {
    for (contents, task) in [(wines(500), "auto"), (starred_wines(500), "ordinal")] {
        let sandbox = Sandbox::with(&contents);
        for kind in KINDS {
            let run = kind.name;
            let test =
                sandbox
                    .json(&format!("{TRAIN} --task {task} --model {run} --epochs 60 --out {run}"))
                    ["test"]
                    .take();
            assert!(number(&test["target_r2"]) > 0.5, "{run}: {test}");
            if ["linear", "multitask"].contains(&run) {
                continue;
            }
            let own = sandbox.json(&format!("explain {run} --features data.bin --row 4"));
            let (terms, output) = (&own["contributions"], number(&own["output"]));
            assert_abs_diff_eq!(
                sum_of(terms, "contribution") + number(&own["bias"]),
                output,
                epsilon = 1e-3
            );
            assert_abs_diff_eq!(
                sum_of(terms, "effect") + number(&own["baseline"]),
                output,
                epsilon = 1e-3
            );
            assert_eq!(
                own["prediction"],
                sandbox.lines(&format!("predict {run} --features data.bin"))[4]["prediction"]
            );
        }
    }
}

#[test]
fn a_rating_is_read_and_written_on_its_own_scale() {
    let sandbox = Sandbox::with(&wines(2000)).trained("");
    let bodies: Vec<_> =
        sandbox.lines(PREDICT).iter().map(|line| number(&line["concepts"]["body"])).collect();
    assert!(bodies.iter().all(|body| (1.0..=5.0).contains(body)));
    assert_abs_diff_eq!(bodies.iter().sum::<f64>() / 2000.0, 3.0, epsilon = 0.1);
    let body = &sandbox.json("eval run --features data.bin")["per_concept"][0];
    assert!(
        (0.35..0.5).contains(&number(&body["rmse"])) && number(&body["constant_rmse"]) > 1.0,
        "{body}"
    );

    sandbox.write("c.csv", "row,body\n4,1\n5,-1\n");
    let corrected = sandbox.lines(&format!("{PREDICT} --corrections c.csv"));
    assert!(
        corrected[4]["concepts"]["body"] == 1.0 && corrected[5]["concepts"]["body"] == bodies[5]
    );
    for outside in ["0", "5.5"] {
        sandbox.refuses(&format!("{EXPLAIN} --set body={outside}"), 2, &["body", "from 1 to 5"]);
    }
    // A file of one row says nothing of the scale, so the model's is taken.
    let one = |body| Contents { concepts: vec![body, 1.0, 1.0, 0.0, 0.0], split: None, ..wines(1) };
    sandbox.save("new.bin", &one(1.0));
    let scored = sandbox.json("eval run --features new.bin --split all");
    assert_abs_diff_eq!(number(&scored["per_concept"][0]["rmse"]), bodies[0] - 1.0, epsilon = 1e-4);
    sandbox.save("new.bin", &one(70.0));
    sandbox.refuses("eval run --features new.bin --split all", 1, &["row 0", "70", "from 1 to 5"]);
}

#[test]
fn a_stray_among_flags_or_ratings_is_named() {
    for (column, stray) in [(2, 2.0), (0, 99.0), (1, -99.0)] {
        let mut contents = wines(100);
        contents.concepts[5 * 17 + column] = stray;
        let error = cbm_auc::data::Dataset::from_contents(&contents).unwrap_err().to_string();
        assert_mentions(&error, &[&format!("has {stray} at row 17, column {column}")]);
    }
}

#[test]
fn a_category_sums_to_1_whatever_is_corrected_and_is_calibrated() {
    let (contents, colours) =
        (wines(4000), ["red", "rosé", "white"].map(|name| format!("colour::{name}")));
    let sandbox = Sandbox::with(&contents).trained("");
    sandbox.write("c.csv", "row,colour::red\n0,1\n1,0\n2,0.25\n");
    let (mut claimed, mut right) = (0.0, 0.0);
    for (line, truth) in sandbox
        .lines(&format!("{PREDICT} --corrections c.csv"))
        .iter()
        .zip(contents.concepts.chunks(5))
    {
        let values = colours.each_ref().map(|name| number(&line["concepts"][name]));
        assert_abs_diff_eq!(values.iter().sum::<f64>(), 1.0, epsilon = 1e-5);
        let best = cbm_auc::explain::descending(values)[0];
        (claimed, right) = (claimed + values[best], right + f64::from(truth[2 + best]));
    }
    assert_abs_diff_eq!(claimed / 4000.0, right / 4000.0, epsilon = 0.02);
    let group = &sandbox.json("eval run --features data.bin")["per_group"][0];
    assert!(group["name"] == "colour" && number(&group["macro_f1"]) > 0.85, "{group}");

    let mut blended = contents;
    blended.concepts[2..5].fill(1.0);
    assert!(list(&Sandbox::with(&blended).json(TRAIN)["test"]["per_group"]).is_empty());
}

#[test]
fn a_sweep_and_a_comparison_prefer_the_lower_error() {
    let sandbox = Sandbox::with(&wines(500));
    sandbox.write("grid.toml", "epochs = 10\nlr = [0.00001, 0.02]");
    let ranking = sandbox.json("sweep --features data.bin --grid grid.toml");
    assert!(ranking["metric"] == "rmse" && ranking["best"]["settings"]["lr"] == 0.02, "{ranking}");
    let table =
        sandbox.ok("compare --features data.bin --models cbm --seeds 1 --epochs 10 --search=false");
    assert!(table.contains("RMSE") && !table.contains("accuracy"), "{table}");
}

#[test]
fn a_run_resumes_to_the_same_bits_and_both_back_ends_agree() {
    for (contents, task) in [(wines(60), "auto"), (starred_wines(60), "ordinal")] {
        let sandbox = Sandbox::with(&contents);
        let train = format!(
            "{TRAIN} --task {task} --epochs 3 --optimizer sgd --precision f32 --lasso 0.01 --inner-folds 0"
        );
        sandbox.ok(&format!("{train} --out cpu"));
        for stop in [1, 3] {
            sandbox.ok(&format!("{train} --out parts --resume --max-steps {stop}"));
        }
        assert!(sandbox.same_model("cpu", "parts"));
        if has_kernels() {
            let mut command = standin::command("SM=80", env!("CARGO_BIN_EXE_engine"));
            command.args(words(&train)).args(["--device", "cuda", "--out", "cuda"]);
            let output = command.current_dir(sandbox.path("")).output().unwrap();
            assert!(output.status.success(), "{}", stderr(&output));
            let [cpu, cuda] =
                ["cpu", "cuda"].map(|run| Model::load(&sandbox.path(run)).unwrap().weights);
            cpu.iter().for_each(|(name, values)| {
                assert_abs_diff_eq!(values[..], cuda[name][..], epsilon = 5e-3)
            });
        }
    }
}

#[test]
fn a_category_is_one_reason_and_a_grade_makes_no_promise_for_one_row() {
    let sandbox = Sandbox::with(&starred_wines(500)).trained("--task ordinal");
    let text = sandbox.ok("explain run --features data.bin --row 4 --top 20");
    assert!(text.matches("colour::").count() == 1 && !text.contains("9 times in 10"), "{text}");
}

#[test]
fn scores_that_32_bits_cannot_tell_apart_are_refused() {
    let scores = (0..100).map(|row| 1e6 + (row % 7) as f32).collect();
    let sandbox = Sandbox::with(&Contents { labels: LabelValues::Scores(scores), ..wines(100) });
    sandbox.refuses(TRAIN, 1, &["subtract 1000000"]);
}

#[test]
fn a_correction_that_cannot_be_meant_is_refused() {
    let sandbox = Sandbox::with(&wines(300)).trained("");
    let explain = "explain run --features data.bin --row 4";
    sandbox.refuses(&format!("{explain} --set body=yes"), 2, &["a number from 1 to 5"]);
    let both = "--set colour::red=1 --set colour::white=1";
    sandbox.refuses(&format!("{explain} {both}"), 2, &["exclude each other"]);
    sandbox.write("c.csv", "row,colour::red,colour::white\n3,1,1\n");
    sandbox.refuses(
        &format!("{PREDICT} --corrections c.csv"),
        1,
        &["line 2", "exclude each other"],
    );
}

#[test]
fn a_code_among_the_scores_is_refused_and_another_far_one_is_named() {
    let with = |far: f32| {
        let scores = (0..100).map(|row| if row == 5 { far } else { (row % 7) as f32 }).collect();
        Sandbox::with(&Contents { labels: LabelValues::Scores(scores), ..wines(100) })
    };
    with(-9999.0).refuses(TRAIN, 1, &["--missing -9999"]);
    with(480.0).refuses(TRAIN, 0, &["480 is far from all others"]);
}

#[test]
fn a_concept_without_labels_is_not_a_reason() {
    let mut contents = wines(300);
    contents.concepts.iter_mut().step_by(5).for_each(|body| *body = f32::NAN);
    let sandbox = Sandbox::with(&contents);
    sandbox.refuses(&format!("{TRAIN} --out run"), 0, &["no place in the model: body"]);
    let concepts = sandbox.lines(PREDICT).remove(0)["concepts"].take();
    assert!(concepts["body"].is_null() && number(&concepts["acid"]) >= 1.0, "{concepts}");
    sandbox.ok("train --features data.bin --config run/settings.toml --out again");
    assert!(sandbox.same_model("run", "again"));
}

#[test]
fn minus_one_is_a_rating_wherever_the_models_scale_has_it() {
    let sandbox = Sandbox::new();
    let pack = |moods: &[i32], rows: usize, out: &str| {
        let line = |row: usize| {
            let (mood, pain) = (moods[row % moods.len()], 1 + row % 4);
            format!("{mood}.{row},{mood},{pain},{}\n", row % 2)
        };
        let lines = String::from_iter((0..rows).map(line));
        sandbox.write("t.csv", format!("x,mood,pain,label\n{lines}"));
        let inputs = "--features t.csv:x --concepts t.csv:mood,pain --labels t.csv:label";
        sandbox.ok(&format!("pack {inputs} -o {out}"));
    };
    pack(&[-2, -1, 0, 1, 2], 200, "data.bin");
    pack(&[-1, 0, 1], 30, "new.bin");
    let scores = sandbox.trained("").json("eval run --features new.bin --split all");
    assert_eq!(scores["per_concept"][0]["known"], 30, "{scores}");
}

#[test]
fn the_concepts_of_new_rows_are_matched_by_name() {
    let (sandbox, mut whole) = (Sandbox::with(&wines(300)).trained(""), wines(80));
    whole.split = None;
    for row in whole.concepts.chunks_mut(5) {
        (row[2], row[3]) = (row[2] + row[3], 0.0);
    }
    let concepts =
        whole.concepts.chunks(5).flat_map(|row| [row[4], row[1], row[2], row[0]]).collect();
    let concept_names = names(&["colour::white", "Acid", "colour::red", "body"]);
    sandbox.save("whole.bin", &whole);
    sandbox.save("few.bin", &Contents { concepts, concept_names, ..whole });
    let [whole, few] = ["whole", "few"]
        .map(|name| sandbox.json(&format!("eval run --features {name}.bin --split all")));
    assert_eq!(few, whole);
}
