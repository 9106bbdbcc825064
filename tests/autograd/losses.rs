//! The whole loss of every model.

use crate::differences::{check, gradients, noise, projection};
use approx::assert_relative_eq;
use cbm_auc::graph::{Constants, Shape, Step, Tensor};
use cbm_auc::model::{Batch, Form, Losses, Network, Problem, Spec, inputs, resolve};
use cbm_auc::reference::{Values, evaluate};
use cbm_auc::settings::Flags;
use cbm_auc::task::Task;

const ROWS: usize = 4;
const CLASSES: usize = 3;
const FEATURES: usize = 7;

struct Setup {
    network: Network,
    trained: Vec<Tensor>,
    values: Values,
}

impl Setup {
    fn new(flags: &str, multilabel: bool) -> Self {
        let small =
            "--preset cub --unsupervised 4 --theta-hidden 5,4 --discriminator-hidden 3 --beta 0.7";
        let flags: Vec<_> = small.split_whitespace().chain(flags.split_whitespace()).collect();
        let problem = Problem {
            train_rows: ROWS,
            features: FEATURES,
            concepts: 2,
            concept_support: 0.5,
            task: if multilabel { Task::labels(CLASSES) } else { Task::classes(CLASSES) },
        };
        let network = Network::new(&Spec::new(
            resolve(&Flags::parse(&flags).unwrap(), &problem).unwrap(),
            &problem,
        ));
        let (d, named) = (network.spec.concepts(), network.spec.named());
        let labelled =
            |every| (0..ROWS * d).map(|i| f64::from(i % d < named && i % every != 1)).collect();
        let mut values = Values::from([
            (inputs::FEATURES.into(), noise("features", ROWS * FEATURES)),
            (
                inputs::TARGETS.into(),
                (0..ROWS * CLASSES)
                    .map(|i| f64::from(i % CLASSES == i / CLASSES % CLASSES))
                    .collect(),
            ),
            (inputs::TRUTH.into(), labelled(2)),
            (inputs::SWAPS.into(), vec![1.0, 2.0, 0.5]),
            (inputs::CONCEPT_WEIGHTS.into(), labelled(7)),
            (inputs::PROBE_SIGNS.into(), vec![3.0, 4.0, 0.5]),
        ]);
        values.extend(
            network.parameters.iter().map(|p| (p.name().into(), noise(p.name(), p.elements()))),
        );
        let trained =
            network.parameters.iter().filter(|p| p.trained).map(|p| p.tensor.clone()).collect();
        Self { network, trained, values }
    }

    fn losses(&self, form: Option<Form>) -> Losses {
        let mut fed = Batch::fed(&self.network, ROWS, &self.network.phases()[0], false);
        fed.stability = form.unwrap_or(fed.stability);
        self.network.batch_losses(&fed)
    }

    /// The value, and then every gradient.
    fn numbers(&self, scalar: &Tensor) -> Vec<f64> {
        let tensors = [scalar.clone()]
            .into_iter()
            .chain(gradients(scalar, &self.trained).into_iter().flatten());
        tensors.flat_map(|tensor| evaluate(&tensor, &self.values)).collect()
    }

    fn fill(&mut self, name: &str, value: f64) {
        self.values.get_mut(name).unwrap().fill(value);
    }
}

#[test]
fn every_model_to_second_order() {
    for (flags, multilabel) in [
        ("", false),
        ("--concept-loss bce --adapter 6 --swap 0.5", true),
        ("--stability literal", false),
        ("--stability probes:2 --theta-hidden 9", false),
        ("--model m-senn --decoder", false),
        ("--model cbm --concept-loss bce", false),
        ("--model multitask --adapter 5", true),
        ("--model linear", false),
    ] {
        let setup = Setup::new(flags, multilabel);
        check(flags, 2, setup.losses(None).total, &setup.trained, setup.values);
    }
}

/// The stack is made of the losses alone, so its gradients come from the rules of the stacked ops.
#[test]
fn a_stack_of_models_to_second_order() {
    for flags in ["--swap 0.5", "--stability literal", "--stability probes:1", "--model cem"] {
        let setups =
            [0.5, 2.0].map(|lambda| Setup::new(&format!("{flags} --lambda {lambda}"), false));
        let member = |setup: &Setup| {
            let trained = setup.trained.iter().map(|tensor| ("trained", tensor.clone()));
            Step::returning([("loss", setup.losses(None).total)].into_iter().chain(trained))
        };
        let mut constants = Constants::new();
        let stack = Step::stack(&setups.each_ref().map(member), &mut constants);
        let tensors: Vec<_> = stack.outputs.into_iter().map(|(_, tensor)| tensor).collect();

        let mut values = Values::new();
        for (name, first) in &setups[0].values {
            let is_trained = setups[0].trained.iter().any(|tensor| tensor.name() == name);
            let other = noise(&format!("second {name}"), first.len());
            values.insert(
                name.clone(),
                [&first[..], if is_trained { &other } else { first }].concat(),
            );
        }
        let widened = |own: Vec<f32>| own.into_iter().map(f64::from).collect();
        values.extend(constants.into_iter().map(|(name, own)| (name, widened(own))));
        let alone = evaluate(&setups[0].losses(None).total, &setups[0].values)[0];
        assert_relative_eq!(evaluate(&tensors[0], &values)[0], alone, max_relative = 1e-6);
        check(flags, 2, projection("members", &tensors[..1], &mut values), &tensors[1..], values);
    }
}

#[test]
fn the_closed_forms_equal_the_literal_one_in_value_and_in_every_gradient() {
    for flags in [
        "",
        "--theta-hidden 1 --clamp --nonnegative --base-rates",
        "--theta-hidden 6 --concept-loss bce",
        "--theta-hidden 3,6,4 --adapter 5 --winners 0",
    ] {
        let setup = Setup::new(flags, false);
        let [literal, rows, gram] = [Form::Literal, Form::Rows, Form::Gram].map(|form| {
            let losses = setup.losses(Some(form));
            assert!(evaluate(&losses.stability.unwrap(), &setup.values)[0] > 0.01);
            setup.numbers(&losses.total)
        });
        assert_relative_eq!(literal[..], rows[..], epsilon = 1e-10, max_relative = 1e-9);
        assert_relative_eq!(literal[..], gram[..], epsilon = 1e-10, max_relative = 1e-9);
    }
}

#[test]
fn all_the_probes_together_give_the_exact_loss() {
    let (mut setup, patterns) = (Setup::new("", false), 1 << CLASSES);
    let sign =
        |i: usize| if (i / CLASSES % patterns) >> (i % CLASSES) & 1 == 1 { 1.0 } else { -1.0 };
    setup.values.insert("all".into(), (0..ROWS * patterns * CLASSES).map(sign).collect());
    let probes = Form::Probes(Tensor::input("all", Shape::new(ROWS * patterns, CLASSES)));
    let [estimate, exact] =
        [probes, Form::Rows].map(|form| setup.numbers(&setup.losses(Some(form)).total));
    assert_relative_eq!(estimate[..], exact[..], epsilon = 1e-10, max_relative = 1e-9);
}

#[test]
fn one_hidden_unit_has_a_short_way_that_gives_the_same_loss() {
    let mut setup = Setup::new("--theta-hidden 1", false);
    // Two copies of a probe estimate what one does, and take the general way.
    let signs: Vec<_> = noise("signs", ROWS * CLASSES).iter().map(|x| x.signum()).collect();
    setup.values.insert("2".into(), signs.chunks(CLASSES).flat_map(|row| row.repeat(2)).collect());
    setup.values.insert("1".into(), signs);
    let [short, general] = [1, 2].map(|probes| {
        let signs = Tensor::input(&probes.to_string(), Shape::new(ROWS * probes, CLASSES));
        setup.numbers(&setup.losses(Some(Form::Probes(signs))).total)
    });
    assert_relative_eq!(short[..], general[..], epsilon = 1e-10, max_relative = 1e-9);
}

#[test]
fn a_residual_of_exactly_zero_pulls_on_nothing() {
    let mut setup = Setup::new("", false);
    setup.fill("theta.out.weight", 0.0);
    for form in [Form::Rows, Form::Gram] {
        let numbers = setup.numbers(&setup.losses(Some(form)).stability.unwrap());
        assert!(numbers.len() > 100 && numbers.iter().all(|&x| x == 0.0), "{numbers:?}");
    }
}

#[test]
fn cross_entropy_at_a_logit_of_minus_120_is_120() {
    let mut setup = Setup::new("--model linear", true);
    setup.fill("head.weight", 0.0);
    setup.fill("head.bias", -120.0);
    setup.fill(inputs::TARGETS, 1.0);
    let numbers = setup.numbers(&setup.losses(None).total);
    assert_relative_eq!(numbers[0], 120.0, epsilon = 1e-9);
    assert_relative_eq!(numbers[numbers.len() - CLASSES..], [-1.0 / 3.0; CLASSES], epsilon = 1e-9);
}

#[test]
fn unknown_labels_add_nothing() {
    let mut setup = Setup::new("--model cbm", false);
    assert!(setup.numbers(&setup.losses(None).concept.unwrap())[0] > 0.1);
    setup.fill(inputs::CONCEPT_WEIGHTS, 0.0);
    assert!(setup.numbers(&setup.losses(None).concept.unwrap()).iter().all(|&x| x == 0.0));
}
