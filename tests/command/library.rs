//! The crate's public API gives what the command does.

use crate::common::{assert_mentions, demo_contents};
use crate::sandbox::Sandbox;
use cbm_auc::{Arrays, Data, Features, Model, Observer, Split};

#[derive(Default)]
struct Recorder {
    steps: Vec<(usize, usize)>,
    warnings: Vec<String>,
    cancels: bool,
}

impl Observer for Recorder {
    fn progress(&mut self, done: usize, total: usize) {
        self.steps.push((done, total));
    }

    fn warning(&mut self, text: &str) {
        self.warnings.push(text.into());
    }

    fn cancelled(&mut self) -> bool {
        self.cancels
    }
}

#[test]
fn arrays_on_another_thread_give_the_model_and_the_results_of_the_command() {
    if cbm_auc::cuda::count().is_ok_and(|cards| cards > 0) {
        return crate::common::skipped(
            "the library would use this real card, and the command the CPU",
        );
    }
    let contents = demo_contents(600);
    let sandbox = Sandbox::with(&contents);
    sandbox.ok("train --features data.bin --epochs 2 --out run");
    let labels: Vec<i64> = (0..600).map(|row| row % 8).collect();
    let mut arrays = Arrays::new(&contents.features, 64);
    arrays.labels = Some(&labels);
    arrays.concepts = Some(&contents.concepts);
    arrays.split = contents.split.as_deref();
    arrays.class_names = contents.class_names.as_deref();
    arrays.concept_names = contents.concept_names.as_deref();
    let data = Data::from_arrays(&arrays).unwrap();
    let fit = || Model::fit(&data, &["--epochs", "2"], &mut ()).unwrap();
    let model = std::thread::scope(|scope| scope.spawn(fit).join().unwrap());

    let features = Features::open(sandbox.path("data.bin")).unwrap();
    let expected = Model::load(sandbox.path("run")).unwrap().predict(&features).unwrap();
    assert_eq!(model.predict_data(&data, &mut ()).unwrap(), expected);
    let trained = Model::train(&features, &["--epochs", "2"]).unwrap();
    assert_eq!(trained.predict(&features).unwrap(), expected);
    let printed = |command: &str| sandbox.json(&format!("{command} run --features data.bin"));
    assert_eq!(model.evaluate(&data, Split::Test, &mut ()).unwrap(), printed("eval"));
    assert_eq!(model.audit(&features, Split::Test, &mut ()).unwrap(), printed("audit"));
    let own = model.explain(&features, 4, &[("tail::forked", 1.0)], &mut ()).unwrap();
    let printed = printed("explain --row 4 --set tail::forked=1");
    assert_eq!(own["class"], printed["class"]);
    assert_eq!(own["logit"].as_f64().unwrap() as f32, printed["logit"].as_f64().unwrap() as f32);
}

#[test]
fn an_observer_hears_of_progress_and_warnings_and_can_cancel() {
    let (features, mut heard) = (Features::demo(), Recorder::default());
    let flags =
        ["--model", "cbm", "--epochs", "3", "--beta", "2", "--search=false", "--inner-folds=0"];
    Model::fit(&features, &flags, &mut heard).unwrap();
    assert_eq!(heard.steps.last(), Some(&(81, 81)));
    assert_mentions(&heard.warnings.concat(), &["--beta does not apply to cbm"]);
    let mut impatient = Recorder { cancels: true, ..Recorder::default() };
    assert_mentions(
        &Model::fit(&features, &flags, &mut impatient).unwrap_err().to_string(),
        &["cancelled"],
    );
    assert_eq!(impatient.steps.len(), 1);
}

#[test]
fn bad_arrays_and_flags_are_errors() {
    let values = [0.0; 12];
    let refusal = |arrays: Arrays| Data::from_arrays(&arrays).unwrap_err().to_string();
    assert_mentions(&refusal(Arrays::new(&values, 5)), &["12 values", "2×5"]);
    assert_mentions(&refusal(Arrays::new(&[], 0)), &["empty"]);
    let mut arrays = Arrays::new(&values, 3);
    arrays.labels = Some(&[0, 1, 0]);
    assert_mentions(&refusal(arrays), &["`labels` has 3 rows", "4"]);
    for flags in [["--lr", "x"], ["--model", "tree"]] {
        assert_mentions(
            &Model::train(&Features::demo(), &flags).unwrap_err().to_string(),
            &[flags[0]],
        );
    }
}
