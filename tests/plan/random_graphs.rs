//! Whatever the planner fuses and wherever it puts buffers, the results are the reference's.

use cbm_auc::cpu;
use cbm_auc::doctor::Case;
use cbm_auc::graph::{Change, Function, Rule, Shape, Tensor, pull_back};
use cbm_auc::plan::{Dtype, Options};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A kind of operation, and two numbers that choose its inputs.
type Move = (u8, usize, usize);

/// Each move makes a tensor of the same shape from two earlier ones, so that any may be used again.
/// Returns two of those tensors, and `x`, `w` and `bias`, each with its gradient if it has one.
fn graph(shape: Shape, moves: &[Move]) -> ([Tensor; 2], Vec<(Tensor, Tensor)>) {
    let x = Tensor::input("x", shape);
    let w = Tensor::state("w", Shape::new(shape.cols, shape.cols));
    let bias = Tensor::state("bias", Shape::new(1, shape.cols));
    let (mut made, mean) = (vec![x.clone(), Tensor::input("y", shape)], 1.0 / shape.cols as f64);
    for &(kind, a, b) in moves {
        let (a, b) = (&made[made.len() - 1 - a % made.len()], &made[b % made.len()]);
        made.push(match kind {
            0 => a + b * 0.5,
            1 => a * b.apply(Function::Sigmoid),
            2 => a.apply(Function::Mish),
            3 => a.matmul(&w) * mean + &bias,
            4 => (a.matmul_transposed(&w) * mean).apply(Function::Sigmoid),
            5 => a + (a * b.apply(Function::Sigmoid)).row_sums() * mean,
            6 => a + b.column_means() * &bias,
            7 => a + b.log_sum_exp() * 0.1,
            8 => a.transpose(1).reshape(shape),
            _ => a.matmul(&w) * mean * b.apply(Function::Sigmoid),
        });
    }
    let (last, middle) = (made[made.len() - 1].clone(), made[made.len() / 2].clone());
    let variables = [x, w, bias];
    let gradients = pull_back(&[(last.clone(), Tensor::input("seed", shape))], &variables);
    let pairs = variables.into_iter().zip(gradients);
    ([last, middle], pairs.filter_map(|(variable, gradient)| Some((variable, gradient?))).collect())
}

/// Returns the values and the gradients. Adding 1 keeps a result that cancels to nearly nothing from
/// failing on rounding alone.
fn reading(shape: Shape, moves: &[Move]) -> Case {
    let (values, gradients) = graph(shape, moves);
    let results = values.into_iter().chain(gradients.into_iter().map(|(_, gradient)| gradient));
    Case::of("random", results.map(|result| result + 1.0))
}

/// Three steps of an optimiser, so that later steps read the weights that earlier ones changed.
fn training(shape: Shape, moves: &[Move], rule: Rule) -> Case {
    let (values, gradients) = graph(shape, moves);
    let mut case = Case::of("random training", values.map(|value| value + 1.0));
    for (state, value) in gradients.into_iter().filter(|(variable, _)| variable.name() != "x") {
        let mut moments = Vec::new();
        for moment in 0..if rule == Rule::Adam { 2 } else { 1 } {
            let name = format!("moment {moment} of {}", state.name());
            // Far from zero, where the rounding of a small gradient would decide Adam's whole step.
            case = case.with(&name, vec![4.0; state.shape().elements()]);
            moments.push(Tensor::state(&name, state.shape()));
        }
        let rates = Some(Tensor::input("rates", Shape::new(1, 4)));
        case.step.changes.push(Change { rule, state, value, moments, rates });
    }
    Case { runs: 3, ..case.with("rates", [0.05, 1.0, 1.0 / shape.rows as f64, 0.01]) }
}

fn agrees(case: Case, operands: Dtype) -> Result<(), TestCaseError> {
    let device = cpu::open(Some(1)).unwrap();
    let check = case.rounding().check_with(&*device, Options::new(operands)).unwrap();
    prop_assert!(check.passed, "{check:?}");
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn plans_agree_with_the_reference(
        rows in 1..40usize,
        cols in 1..80usize,
        moves in prop::collection::vec((0..10u8, 0..3usize, 0..99usize), 1..12),
    ) {
        for operands in [Dtype::F32, Dtype::Bf16] {
            agrees(reading(Shape::new(rows, cols), &moves), operands)?;
        }
    }

    #[test]
    fn plans_that_update_weights_agree_with_the_reference(
        rows in 1..24usize,
        cols in 1..50usize,
        moves in prop::collection::vec((0..10u8, 0..3usize, 0..99usize), 1..8),
        rule in prop::sample::select(vec![Rule::Sgd, Rule::Adam]),
    ) {
        for operands in [Dtype::F32, Dtype::Bf16] {
            agrees(training(Shape::new(rows, cols), &moves, rule), operands)?;
        }
    }
}
