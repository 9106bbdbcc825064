//! `Program::verify` finds faults that are planted in a sound program, and the CPU refuses them.

use crate::common::assert_mentions;
use cbm_auc::cpu;
use cbm_auc::graph::{Change, Function, Shape, Step, Tensor};
use cbm_auc::plan::{ALIGNMENT, BufferId, Dtype, Gemm, Kernel, Options, Place, Program, compile};

/// Three products in a chain, a function of the first and the last, and two updates.
fn sound_program() -> Program {
    let shape = Shape::new(16, 16);
    let (x, w) = (Tensor::input("x", shape), Tensor::state("w", shape));
    let first = x.matmul(&w);
    let y = first.matmul(&w).matmul(&w) + first.apply(Function::Exp);
    let blend = |name| Change::blend(&Tensor::state(name, shape), 0.5, &y, 0.5);
    let step =
        Step { changes: vec![blend("a"), blend("b")], ..Step::returning([("y", y.clone())]) };
    let program = compile(&[step], Options { fuse: false, ..Options::new(Dtype::F32) }).program;
    program.verify().unwrap();
    program
}

fn product(program: &mut Program, index: usize) -> &mut Gemm {
    match &mut program.plans[0].kernels[index] {
        Kernel::Gemm(gemm) => gemm,
        other => panic!("{} is not a product", other.label()),
    }
}

fn result_of(program: &mut Program, index: usize) -> BufferId {
    product(program, index).output.unwrap().buffer
}

/// Puts the result of one product `distance` bytes after the start of another's.
fn move_result(program: &mut Program, moved: usize, onto: usize, distance: usize) {
    let (moved, onto) = (result_of(program, moved), result_of(program, onto));
    let end = program.arena_bytes;
    program.arena_bytes += 2 * program.buffers[onto.0].bytes();
    program.buffers[onto.0].place = Place::Arena(end);
    program.buffers[moved.0].place = Place::Arena(end + distance);
}

#[track_caller]
fn assert_caught(words: &[&str], plant: impl FnOnce(&mut Program)) {
    let mut program = sound_program();
    plant(&mut program);
    assert_mentions(&format!("{:#}", program.verify().unwrap_err()), words);
    let refusal = cpu::open(Some(1)).unwrap().load(&program).err().expect("the CPU loaded it");
    assert_mentions(&format!("{refusal:#}"), words);
}

#[test]
fn an_overlap_is_caught() {
    // The results take 1,024 bytes each, so these share the last quarter of one.
    assert_caught(&["kernel 1 ", "overlaps"], |program| move_result(program, 1, 0, 768));
    assert_caught(&["kernel 1 ", "overlaps"], |program| {
        let gemm = product(program, 1);
        gemm.output = Some(gemm.right);
    });
    assert_caught(&["update", "overlaps"], |program| match program.plans[0].kernels.last_mut() {
        Some(Kernel::Update(updates)) => updates[1].0.state = updates[0].0.state,
        other => panic!("{other:?}"),
    });
    let mut neighbours = sound_program();
    move_result(&mut neighbours, 1, 0, 1024);
    neighbours.verify().unwrap();
}

#[test]
fn an_overrun_is_caught() {
    assert_caught(&["overruns its region"], |program| program.arena_bytes -= ALIGNMENT);
    assert_caught(&["overruns its region"], |program| program.plans[0].feed_len -= 1);
    assert_caught(&["kernel 1 ", "overruns buffer"], |program| {
        let result = result_of(program, 1);
        program.buffers[result.0].elements -= 1;
    });
    assert_caught(&["kernel 2 ", "overruns buffer 999"], |program| {
        product(program, 2).left.buffer = BufferId(999);
    });
    assert_caught(&["kernel 2 ", "would overrun"], |program| product(program, 2).k += 1);
}

#[test]
fn a_misalignment_is_caught() {
    assert_caught(&["misaligned"], |program| move_result(program, 1, 0, 1022));
}

#[test]
fn a_read_before_a_write_is_caught() {
    assert_caught(&["kernel 1 ", "before a write"], |program| program.plans[0].kernels.swap(1, 2));
    // The first result is needed again after the third has taken its bytes.
    assert_caught(&["Exp", "took its place"], |program| move_result(program, 2, 0, 0));
    // Temporaries do not last from one plan to the next.
    assert_caught(&["kernel 0 of plan 1", "before a write"], |program| {
        let mut second = program.plans[0].clone();
        second.kernels.remove(0);
        program.plans.push(second);
    });
}

#[test]
fn an_operand_of_the_wrong_type_is_caught() {
    assert_caught(&["kernel 0 ", "wrong type"], |program| program.operands = Dtype::Bf16);
}
