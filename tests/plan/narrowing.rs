//! In 16-bit precision, a product's result is itself stored in 16 bits from 2²⁰ values on.

use cbm_auc::cpu;
use cbm_auc::doctor::Case;
use cbm_auc::graph::{Change, Shape, Step, Tensor};
use cbm_auc::plan::{Dtype, Kernel, Options, compile};

fn product(name: &str, rows: usize) -> Tensor {
    Tensor::input(name, Shape::new(rows, 3)).matmul(&Tensor::input("w", Shape::new(3, 1024)))
}

/// Checks the step's results, and returns the type of each result that a product stores.
fn stored_types(step: Step, rounds: bool) -> Vec<Dtype> {
    let options = Options::new(Dtype::Bf16);
    let program = compile(std::slice::from_ref(&step), options).program;
    let case = Case { rounds, ..Case::new("narrowing", step) };
    let check = case.check_with(&*cpu::open(Some(2)).unwrap(), options).unwrap();
    assert!(check.passed && check.error < 0.02, "{check:?}");
    let stored = program.plans[0].kernels.iter().filter_map(|kernel| match kernel {
        Kernel::Gemm(gemm) => Some(program.buffers[gemm.output?.buffer.0].dtype),
        _ => None,
    });
    stored.collect()
}

#[test]
fn a_large_result_is_narrowed_and_a_smaller_one_is_not() {
    let step = |rows| Step::returning([("y", product("x", rows).log_sum_exp())]);
    assert_eq!(stored_types(step(1024), true), [Dtype::Bf16]);
    assert_eq!(stored_types(step(1023), false), [Dtype::F32]);
}

#[test]
fn what_the_host_reads_and_what_accumulates_keep_32_bits() {
    let (first, second) = (product("a", 1024), product("b", 1024));
    assert_eq!(stored_types(Step::returning([("y", first.clone())]), false), [Dtype::F32]);
    let blend =
        |name, value: &Tensor| Change::blend(&Tensor::state(name, value.shape()), 0.5, value, 0.5);
    let changing = |changes| Step { changes, ..Step::default() };
    let added = changing(vec![blend("sum", &(&first + &second))]);
    assert_eq!(stored_types(added, false), [Dtype::F32]);
    let applied_twice = changing(vec![blend("one", &first), blend("two", &first)]);
    assert_eq!(stored_types(applied_twice, false), [Dtype::F32]);
}
