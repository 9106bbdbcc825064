//! Whatever the planner fuses and wherever it puts buffers, the results are the reference's.

use cbm_auc::cpu;
use cbm_auc::doctor::Case;
use cbm_auc::graph::{Function, Shape, Tensor, pull_back};
use cbm_auc::plan::{Dtype, Options};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Each move makes a tensor of the same shape from two earlier ones, so that any may be used again.
fn graph(shape: Shape, moves: &[(u8, usize, usize)]) -> Vec<Tensor> {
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
    let gradients = pull_back(&[(last.clone(), Tensor::input("seed", shape))], &[x, w, bias]);
    // Adding 1 keeps a result that cancels to nearly nothing from failing on rounding alone.
    [last, middle]
        .into_iter()
        .chain(gradients.into_iter().flatten())
        .map(|result| result + 1.0)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn plans_agree_with_the_reference(
        rows in 1..40usize,
        cols in 1..80usize,
        moves in prop::collection::vec((0..10u8, 0..3usize, 0..99usize), 1..12),
    ) {
        let case = Case::of("random", graph(Shape::new(rows, cols), &moves));
        let check = case.check_with(&*cpu::open(Some(1)).unwrap(), Options::new(Dtype::F32)).unwrap();
        prop_assert!(check.passed, "{check:?}");
    }
}
