//! `Program::verify` finds faults that are planted in a sound program, and the CPU refuses them.

use crate::common::assert_mentions;
use cbm_auc::cpu;
use cbm_auc::graph::{Change, Function, Shape, Step, Tensor};
use cbm_auc::plan::{ALIGNMENT, BufferId, Dtype, Gemm, Kernel, Options, Place, Program, compile};

/// Three products in a chain, a function of the first and the last, and two updates.
/// A card's program for the doctor's first case of stacks, in which every part of `Stacked` occurs.
fn stacked_program() -> Program {
    let case =
        cbm_auc::doctor::cases().into_iter().find(|case| case.name.contains("stacks")).unwrap();
    compile(&[case.step], Options { for_card: true, large_stack: 0, ..Options::new(Dtype::Bf16) })
        .program
}

#[test]
fn each_wrong_size_in_what_only_a_card_runs_is_caught() {
    let faults: [fn(&mut Gemm) -> Option<()>; 6] = [
        |gemm| gemm.stacked.factors[0].as_mut().map(|factor| factor.shape.cols -= 8),
        |gemm| gemm.stacked.factors[1].as_mut().map(|factor| factor.shape.rows -= 1),
        |gemm| gemm.stacked.column_dots.as_mut().map(|dots| dots.partials.shape.rows -= 1),
        |gemm| gemm.stacked.outer.as_mut().map(|[_, rows]| rows.shape.cols -= 1),
        |gemm| match &mut gemm.tail {
            Some(cbm_auc::plan::Tail::RowDots { other, .. }) => {
                other.as_mut().map(|other| other.shape.cols /= 2)
            }
            _ => None,
        },
        // An operand without its padding.
        |gemm| (gemm.k == 5).then(|| gemm.left.shape.cols = 5),
    ];
    let sound = stacked_program();
    sound.verify().unwrap();
    assert!(Program { for_card: false, ..sound.clone() }.verify().is_err());
    for (index, plant) in faults.into_iter().enumerate() {
        let mut program = sound.clone();
        let planted = program.plans[0].kernels.iter_mut().find_map(|kernel| match kernel {
            Kernel::Gemm(gemm) => plant(gemm),
            _ => None,
        });
        assert!(planted.is_some() && program.verify().is_err(), "fault {index}");
    }
}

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
