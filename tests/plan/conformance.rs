//! Every op against the f64 reference: fused and as its expansion, in shared memory and apart.

use cbm_auc::plan::{Dtype, Options, compile};
use cbm_auc::{cpu, doctor};

#[test]
fn every_case_agrees_with_the_reference() {
    let device = cpu::open(Some(3)).unwrap();
    for case in doctor::cases() {
        for operands in device.operand_types() {
            for (fuse, share_memory) in [(true, true), (true, false), (false, true)] {
                let check = case
                    .check_with(&*device, Options { fuse, share_memory, ..Options::new(operands) })
                    .unwrap();
                assert!(check.passed, "{check:?}, fused: {fuse}, shared: {share_memory}");
            }
        }
    }
}

#[test]
fn fusion_halves_the_kernels_of_a_step() {
    let step = [doctor::Case::of_model("--theta-hidden 13,9", cbm_auc::task::Task::classes).step];
    let kernels = |fuse| {
        compile(&step, Options { fuse, ..Options::new(Dtype::F32) }).program.plans[0].kernels.len()
    };
    assert!(2 * kernels(true) < kernels(false), "{} and {}", kernels(true), kernels(false));
}

#[test]
fn a_result_that_is_not_a_number_is_infinitely_wrong() {
    assert_eq!(doctor::relative_error(&[1.0, f32::NAN], &[1.0, 2.0]), f64::INFINITY);
}
