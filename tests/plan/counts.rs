//! What a step of the CUB preset costs, counted from its plan.

use crate::common::words;
use cbm_auc::model::{Batch, Network, Spec, resolve, training_step};
use cbm_auc::plan::{Dtype, Options, Program, compile};
use cbm_auc::settings::{Flags, Preset};
use cbm_auc::train::made_up;

fn step(preset: Preset, flags: &str, operands: Dtype) -> Program {
    let problem = made_up::problem(preset, 4796);
    let settings = resolve(&Flags::parse(&words(flags)).unwrap(), &problem).unwrap();
    let rows = settings.batch_size;
    let network = Network::new(&Spec::new(settings, &problem));
    let phase = &network.phases()[0];
    let batch = Batch::fed(&network, rows, phase, false);
    compile(
        &[training_step(&network, &batch, phase, operands == Dtype::F16)],
        Options::new(operands),
    )
    .program
}

fn cub_step(operands: Dtype) -> Program {
    step(Preset::Cub, "--preset cub", operands)
}

fn largest_temporary(program: &Program) -> usize {
    let written = program.plans[0].kernels.iter().flat_map(|kernel| kernel.writes());
    written.map(|view| view.shape.elements()).max().unwrap()
}

#[test]
fn a_step_is_at_most_80_launches_and_twice_the_floor() {
    for operands in [Dtype::Bf16, Dtype::F16] {
        let program = cub_step(operands);
        let kernels = &program.plans[0].kernels;
        let bytes: u64 = kernels.iter().map(|kernel| kernel.bytes(&program)).sum();
        let flops: u64 = kernels.iter().map(|kernel| kernel.flops()).sum();
        println!("{operands:?}: {} launches, {bytes} bytes, {flops} FLOPs", kernels.len());
        assert!(kernels.len() <= 80, "{} launches in {operands:?}", kernels.len());
        assert!((930_000_000..=1_900_000_000).contains(&bytes), "{bytes} bytes in {operands:?}");
        assert!((97_000_000_000..100_000_000_000).contains(&flops), "{flops} FLOPs");
    }
}

#[test]
fn the_gradient_of_the_output_layer_is_never_stored() {
    let largest = largest_temporary(&cub_step(Dtype::Bf16));
    assert!(largest < 256 * 200 * 512, "a temporary has {largest} values");
}

#[test]
fn a_small_batch_stores_the_gradient_of_no_large_weight() {
    let largest = largest_temporary(&step(Preset::BddOia, "--preset bdd-oia", Dtype::F32));
    assert!(largest < 512 * 1024, "a temporary has {largest} values");
}

#[test]
fn no_gradient_by_the_frozen_features_is_computed() {
    let kernels = cub_step(Dtype::F32).plans.remove(0).kernels;
    let count = |start| kernels.iter().filter(|kernel| kernel.label().starts_with(start)).count();
    assert_eq!((count("gemm 128×256×512"), count("gemm 128×2304×512")), (1, 0));
}
