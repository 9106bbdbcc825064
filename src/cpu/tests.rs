//! The edges of this back end's own blocks, with every instruction set of this processor.
//! `doctor` covers the kernels at large.

use super::executor::CpuExecutor;
use super::gemm::{Portable, Routines};
use super::squares::SIDE;
use super::stand_in_squares::StandInSquares;
use super::{Cpu, InstructionSet, functions, halves};
use crate::graph::{Change, Function, Op, Product, Rule, Shape, Step, Tensor, ancestors};
use crate::plan::{Buffer, Device, Dtype, Executor, Options, Place, Program, Session, compile};
use crate::reference::{self, Values};
use half::bf16;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

fn input(name: &str, rows: usize, cols: usize) -> Tensor {
    Tensor::input(name, Shape::new(rows, cols))
}

/// Random values for a step's inputs and states, which bf16 holds exactly.
fn random_values(step: &Step) -> Values {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut values = Values::new();
    for node in ancestors(step.roots(), &[]) {
        if let Op::Input(name) | Op::State(name) = &node.op {
            let least = if name == "second" || name == "rates" { 0.25 } else { -1.0 };
            let draw = |_| bf16::from_f64(random.random_range(least..1.0)).to_f64();
            values.insert(name.clone(), (0..node.shapes[0].elements()).map(draw).collect());
        }
    }
    values
}

/// A number of threads that multiply with given routines.
struct Cores(usize, &'static Routines);

impl Device for Cores {
    fn id(&self) -> String {
        "cpu".into()
    }

    fn description(&self) -> String {
        format!("{} threads", self.0)
    }

    fn operand_types(&self) -> Vec<Dtype> {
        vec![Dtype::F32, Dtype::Bf16]
    }

    fn free_memory(&self) -> anyhow::Result<u64> {
        Ok(super::memory::free_bytes())
    }

    fn load(&self, program: &Program) -> anyhow::Result<Box<dyn Executor>> {
        Ok(Box::new(CpuExecutor::new(program, self.0, self.1)?))
    }
}

/// A step's outputs and then its changed states.
fn results(
    step: &Step,
    values: &Values,
    device: &Cores,
    operands: Dtype,
) -> Vec<(String, Vec<f32>)> {
    let compiled = compile(std::slice::from_ref(step), Options::new(operands));
    let mut session = Session::new(device, compiled).unwrap();
    session.poison_temporaries().unwrap();
    for (name, values) in values {
        let values: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        match session.input(0, name) {
            Some(feed) => feed.copy_from_slice(&values),
            None => session.set_state(name, &values).unwrap(),
        }
    }
    session.run(0).unwrap();
    let mut results = Vec::new();
    for (name, _) in &step.outputs {
        results.push((name.clone(), session.output(0, name).unwrap()));
    }
    for name in step.changes.iter().map(|change| change.state.name()) {
        results.push((name.into(), session.state(name).unwrap()));
    }
    results
}

fn named_set() -> Option<InstructionSet> {
    std::env::var_os(super::instructions::VARIABLE).map(|_| InstructionSet::requested().unwrap())
}

/// All that the processor has, unless the environment names one.
fn sets_to_test() -> impl Iterator<Item = InstructionSet> {
    InstructionSet::available().filter(|&set| named_set().is_none_or(|named| named == set))
}

fn routines_to_test() -> impl Iterator<Item = (&'static str, Dtype, &'static Routines)> {
    let both = |set: InstructionSet| {
        [Dtype::F32, Dtype::Bf16].map(|dtype| (set.name(), dtype, Routines::new(set, dtype)))
    };
    let stand_in = &const { Routines::of_squares::<StandInSquares, Portable<SIDE>>() };
    let stand_in = named_set().is_none().then_some(("AMX's stand-in", Dtype::Bf16, stand_in));
    sets_to_test().flat_map(both).chain(stand_in)
}

/// Checks a step against the reference, and one thread against five, with every instruction set.
#[track_caller]
fn check(step: &Step) {
    let values = random_values(step);
    let mut expected = values.clone();
    let outputs = reference::run(step, &mut expected);
    expected.extend(outputs);
    for (by, operands, routines) in routines_to_test() {
        let tolerance = if operands == Dtype::F32 { 1e-5 } else { 5e-3 };
        let on = |threads| results(step, &values, &Cores(threads, routines), operands);
        let alone = on(1);
        for (name, actual) in &alone {
            let largest = expected[name].iter().fold(1.0, |most, value| value.abs().max(most));
            for (at, (&actual, expected)) in actual.iter().zip(&expected[name]).enumerate() {
                assert!(
                    (f64::from(actual) - expected).abs() <= tolerance * largest,
                    "{name}[{at}] is {actual}, not {expected}, in {operands:?} by {by}"
                );
            }
        }
        assert!(alone == on(5), "threads change the result in {operands:?} by {by}");
    }
}

fn product_of(batch: usize, (m, n, k): (usize, usize, usize), transposed: (bool, bool)) -> Tensor {
    let (transpose_left, transpose_right) = transposed;
    let stack = |name, (rows, cols)| input(name, batch * rows, cols);
    let left = stack("left", if transpose_left { (k, m) } else { (m, k) });
    let right = stack("right", if transpose_right { (n, k) } else { (k, n) });
    left.product(&right, Product { batch, transpose_left, transpose_right, symmetric: false })
}

#[test]
fn products_cross_every_block_edge_in_every_layout() {
    let cases = [
        (1, (1, 1, 1)),
        (1, (517, 67, 5)),
        (1, (9, 2115, 34)),
        (1, (34, 290, 259)),
        (1, (8, 70, 1030)),
        (3, (11, 17, 33)),
        (2, (7, 9, 6301)),
        // No ragged edge, so packing uses no masks. The second has several blocks each way.
        (1, (96, 128, 64)),
        (1, (16, 1088, 576)),
        // Taller than a thin product, with several groups of rows and then several depths.
        (1, (131, 70, 301)),
        (1, (130, 33, 2090)),
        // These change places where the right operand is transposed.
        (2, (3, 131, 51)),
        (1, (17, 70, 4200)),
    ];
    for (batch, size) in cases {
        for transposed in [(false, false), (false, true), (true, false), (true, true)] {
            let label = format!("{batch} of {size:?}, transposed {transposed:?}");
            check(&Step::returning([(label.as_str(), product_of(batch, size, transposed))]));
        }
    }
}

#[test]
fn symmetric_products_fill_both_triangles() {
    for (n, k) in [(1, 3), (67, 531), (530, 9), (35, 4200)] {
        for transpose_left in [false, true] {
            let operand = if transpose_left { input("a", k, n) } else { input("a", n, k) };
            let transpose_right = !transpose_left;
            let product = Product { batch: 1, transpose_left, transpose_right, symmetric: true };
            check(&Step::returning([("gram", operand.product(&operand, product))]));
        }
    }
}

#[test]
fn tails_follow_tiles_and_split_depths() {
    let plain = [(520, 70, 6), (46, 7, 6), (4, 2200, 6), (6, 70, 4200), (4, 1100, 300)]
        .map(|size| (size, false));
    let flipped = [(4, 150, 40), (6, 70, 4200)].map(|size| (size, true));
    for ((m, n, k), transpose_right) in plain.into_iter().chain(flipped) {
        let y = product_of(1, (m, n, k), (false, transpose_right));
        let biased = &y + &input("bias", 1, n);
        check(&Step::returning([("mish", biased.apply(Function::Mish))]));
        check(&Step::returning([("scaled", &y * &input("slopes", 2, n))]));
        check(&Step::returning([("dots", (&y * &input("other", m, n)).row_sums())]));
        check(&Step::returning([("norms", y.square().row_sums())]));

        let state = |name| Tensor::state(name, y.shape());
        let change = Change {
            rule: Rule::Adam,
            state: state("weights"),
            value: y.clone(),
            moments: vec![state("first"), state("second")],
            rates: Some(input("rates", 1, 4)),
        };
        check(&Step { changes: vec![change], ..Step::default() });
    }
}

#[test]
fn maps_spread_and_sum_across_chunks_and_tasks() {
    for (rows, cols) in [(18_000, 1), (6000, 7), (420, 8), (150, 16), (90, 150), (24, 2500)] {
        let full = input("full", rows, cols).apply(Function::Sigmoid);
        let grouped = input("grouped", rows / 3, cols).apply(Function::Exp);
        let terms = &(&(&full * &grouped) * &input("column", rows, 1)) + &input("scalar", 1, 1);
        for (rows, cols) in [(rows, cols), (rows / 6, cols), (1, cols), (rows, 1), (2, 1), (1, 1)] {
            check(&Step::returning([("sum", terms.sum_to(Shape::new(rows, cols)))]));
        }
    }
}

#[test]
fn rows_wider_than_a_chunk_are_whole() {
    let wide = input("wide", 6, 2100);
    let parts = [wide.at((1, 1000)), wide.at((0, 3))];
    check(&Step::returning([
        ("assembled", Tensor::assemble(Shape::new(8, 3200), &parts)),
        ("transposed", input("tall", 2200, 3).transpose(2)),
        ("log-sum-exp", wide.log_sum_exp()),
        ("winners", wide.top_mask(50, 700)),
    ]));
}

#[test]
fn functions_keep_their_relative_accuracy_into_the_tails() {
    let points: Vec<f32> = (-1200..=1200).map(|step| step as f32 / 10.0).collect();
    let values = Values::from([("x".into(), points.iter().map(|&x| f64::from(x)).collect())]);
    for function in Function::ALL {
        let exact = reference::evaluate(&input("x", 1, points.len()).apply(function), &values);
        let mut results = points.clone();
        functions::apply(function, &mut results);
        for ((x, result), exact) in points.iter().zip(results).zip(exact) {
            // Mish's derivatives cross zero near the origin, where only an absolute bound can hold.
            // Far below it, eˣ is cut off to zero.
            let floor = if x.abs() < 3.0 { 2e-7 } else { 2e-26 };
            let close = (f64::from(result) - exact).abs() <= 1e-6 * exact.abs() + floor;
            let flat = function == Function::MishCurve && *x > 40.0 && result.abs() < 1e-30;
            assert!(close || flat || result == exact as f32, "{function:?}({x}): {result} {exact}");
        }
        let mut nan = [f32::NAN];
        functions::apply(function, &mut nan);
        assert_eq!(nan[0].is_nan(), function != Function::Step, "{function:?}");
    }
}

#[test]
fn nothing_decays_or_underflows_into_denormal_numbers() {
    let shape = Shape::new(1, 40);
    let (state, x) = (|name| Tensor::state(name, shape), input("x", 1, 40));
    let change = |rule, name, moments: &[&'static str]| Change {
        rule,
        state: state(name),
        value: x.clone(),
        moments: moments.iter().map(|name| state(name)).collect(),
        rates: Some(input("rates", 1, 4)),
    };
    let changes = vec![
        change(Rule::Adam, "by Adam", &["first", "second"]),
        change(Rule::Sgd, "by SGD", &["velocity"]),
        Change::blend(&state("average"), 0.9, &x, 0.1),
    ];
    let outputs = [("square", x.square()), ("tail", (&x + -90.0).apply(Function::Exp))];
    let step = Step { changes, ..Step::returning(outputs) };
    let device = Cpu { threads: 1, set: InstructionSet::Portable };
    let mut session = Session::new(&device, compile(&[step], Options::new(Dtype::F32))).unwrap();
    session.input(0, "rates").unwrap().copy_from_slice(&[1e-3, 1.0, 1.0, 0.0]);
    // One gradient, and then none until a moment that is merely multiplied would stick at 10⁻⁴⁴.
    for gradient in [1e-17].into_iter().chain([0.0; 4000]).chain([1e-20]) {
        if gradient == 1e-20 {
            for name in ["first", "second", "velocity", "average"] {
                assert_eq!(session.state(name).unwrap(), [0.0; 40], "{name}");
            }
        }
        session.input(0, "x").unwrap().fill(gradient);
        session.run(0).unwrap();
    }
    for name in ["square", "tail"] {
        assert_eq!(session.output(0, name).unwrap(), [0.0; 40], "{name}");
    }
}

#[test]
fn an_instruction_set_can_be_named_only_if_the_processor_has_it() {
    for set in InstructionSet::ALL {
        for spelling in [set.key().into(), set.key().to_uppercase().replace('-', "_")] {
            assert_eq!(InstructionSet::named(&spelling).ok(), set.is_available().then_some(set));
        }
        if !sets_to_test().any(|tested| tested == set) {
            // This goes past the test harness's capture, which would hide it.
            let line = format!(
                "SKIPPED the products with {}: not on this processor, or not asked for\n",
                set.name()
            );
            std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        }
    }
    assert_eq!(InstructionSet::named("").ok(), InstructionSet::available().next());
    let message = InstructionSet::named("sse9").unwrap_err().to_string();
    assert!(
        message.starts_with("ENGINE_INSTRUCTIONS is \"sse9\"") && message.ends_with("portable")
    );
}

#[test]
fn bf16_is_the_default_only_where_it_is_faster() {
    use InstructionSet::{Amx, Avx512Bf16};
    let sets = |on_intel| -> Vec<_> {
        InstructionSet::ALL.into_iter().filter(|set| set.is_faster_in_bf16(on_intel)).collect()
    };
    assert_eq!(sets(true), [Amx]);
    assert_eq!(sets(false), [Amx, Avx512Bf16]);
    if cfg!(target_arch = "x86_64") {
        let mut system = sysinfo::System::new();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        let maker = system.cpus()[0].vendor_id();
        assert_eq!(super::instructions::is_intel(), maker == "GenuineIntel");
    }
}

#[test]
fn conversions_agree_with_the_half_crate_on_every_16_bit_pattern() {
    let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    // The first byte makes the values misaligned, and the count leaves part of a vector over.
    let bytes: Vec<u8> = [0].into_iter().chain((1..=u16::MAX).flat_map(u16::to_le_bytes)).collect();
    let mut widened = vec![0.0; usize::from(u16::MAX)];
    halves::widen_f16(&bytes[1..], &mut widened);
    for (bits, value) in (1..=u16::MAX).zip(widened) {
        assert!(same(value, half::f16::from_bits(bits).to_f32()), "f16 {bits:#x} is {value}");
    }
    // Each bf16 itself, the tie above it, and the numbers on either side of that tie.
    let around =
        |upper: u32| [0, 0x7fff, 0x8000, 0x8001].map(|lower| f32::from_bits(upper << 16 | lower));
    let values: Vec<f32> = (0..=0xffff).flat_map(around).skip(1).collect();
    let mut narrowed = vec![0; values.len()];
    halves::narrow_to_bf16(&values, &mut narrowed);
    for (value, bits) in values.into_iter().zip(narrowed) {
        let wanted = if value.is_subnormal() {
            0f32.copysign(value)
        } else {
            bf16::from_f32(value).to_f32()
        };
        assert!(same(halves::from_bf16(bits), wanted), "{value:e} became {bits:#x}");
        assert!(same(halves::from_bf16(halves::to_bf16(value)), wanted), "{value:e}");
    }
}

#[test]
fn a_program_too_large_for_memory_is_an_error() {
    let buffer = Buffer { elements: 1 << 30, dtype: Dtype::F32, place: Place::Own };
    let buffers = vec![buffer; 1 << 16];
    let program = Program {
        operands: Dtype::F32,
        for_card: false,
        isolated: false,
        buffers,
        arena_bytes: 0,
        plans: vec![],
    };
    let device = Cpu { threads: 1, set: InstructionSet::Portable };
    let message = device.load(&program).err().unwrap().to_string();
    assert!(message.contains("of memory, and only"), "{message}");
}
