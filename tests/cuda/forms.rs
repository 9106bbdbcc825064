//! What the built-in recipes launch on a card. These tests need neither nvcc nor a driver.

use crate::common::words;
use cbm_auc::cuda::{self, Chip};
use cbm_auc::model::{Batch, Network, Spec, resolve, training_step};
use cbm_auc::plan::{Dtype, Kernel, Options, Program, compile};
use cbm_auc::settings::{Flags, Preset};
use cbm_auc::train::made_up;

const CARDS: [(Chip, Dtype); 2] = [
    (Chip { architecture: 70, multiprocessors: 80 }, Dtype::F16),
    (Chip { architecture: 90, multiprocessors: 132 }, Dtype::Bf16),
];

/// Below these sizes the launch takes longer than the interpreter does.
const LARGE_PRODUCT: usize = 100_000;
const LARGE_MAP: usize = 1 << 18;

/// One step on data of CUB's shape.
fn step(flags: &str, options: Options) -> Program {
    let problem = made_up::problem(Preset::Cub, 4796);
    let settings = resolve(&Flags::parse(&words(flags)).unwrap(), &problem).unwrap();
    let rows = settings.batch_size;
    let network = Network::new(&Spec::new(settings, &problem));
    let phase = &network.phases()[0];
    let batch = Batch::fed(&network, rows, phase, false);
    let step = training_step(&network, &batch, phase, options.operands == Dtype::F16);
    compile(&[step], options).program
}

fn for_card(operands: Dtype) -> Options {
    Options { for_card: true, ..Options::new(operands) }
}

/// Each large kernel that is interpreted, with the line that kernels/forms.cuh lacks for it.
fn missing_forms(program: &Program, chip: Chip) -> Vec<String> {
    let kernels = program.plans[0].kernels.iter().zip(cuda::instructions(program, chip).remove(0));
    let large = kernels.filter(|(kernel, _)| match kernel {
        Kernel::Gemm(gemm) => gemm.product.batch * gemm.m * gemm.n >= LARGE_PRODUCT,
        Kernel::Map(map) => map.domain.elements() >= LARGE_MAP,
        _ => false,
    });
    large
        .filter_map(|(kernel, i)| Some(format!("{}: {}", kernel.label(), i.interpreted?)))
        .collect()
}

#[test]
fn no_large_product_or_map_of_the_default_recipe_or_the_preset_is_interpreted() {
    for (chip, operands) in CARDS {
        let recipes = ["", "--preset cub", "--preset cub --optimizer sgd"];
        let missing = recipes.map(|flags| missing_forms(&step(flags, for_card(operands)), chip));
        assert!(missing.concat().is_empty(), "in {operands:?}: {missing:#?}");
        // No form takes rows that end within 16 bytes.
        let ragged = step("--preset cub --theta-hidden 1023,511", for_card(operands));
        assert!(!missing_forms(&ragged, chip).is_empty());
    }
}

#[test]
fn a_step_of_the_preset_moves_at_most_1250_megabytes() {
    let bytes = |options| {
        let program = step("--preset cub", options);
        program.verify().unwrap();
        let each =
            program.plans[0].kernels.iter().map(|kernel| (kernel.bytes(&program), kernel.label()));
        each.inspect(|(bytes, label)| println!("{bytes:>10} {label}"))
            .map(|(bytes, _)| bytes)
            .sum::<u64>()
    };
    for (_, operands) in CARDS {
        let fused = bytes(for_card(operands));
        println!("{fused} bytes in {operands:?}");
        assert!((930_000_000..=1_250_000_000).contains(&fused), "{fused} bytes in {operands:?}");
    }
    assert!(bytes(Options { large_stack: usize::MAX, ..for_card(Dtype::Bf16) }) > 1_500_000_000);
}

#[test]
fn the_longest_chain_of_a_step_is_far_shorter_than_its_list_of_kernels() {
    let share_in_chain = |options| {
        let program = step("", options);
        let mut depths: Vec<usize> = Vec::new();
        for before in program.predecessors(&program.plans[0]) {
            depths.push(1 + before.iter().map(|&earlier| depths[earlier]).max().unwrap_or(0));
        }
        println!("{:?} of {} kernels", depths.iter().max(), depths.len());
        *depths.iter().max().unwrap() as f64 / depths.len() as f64
    };
    // The CPU's plan reuses the memory of small temporaries, which chains their kernels.
    let (card, cpu) =
        (share_in_chain(for_card(Dtype::Bf16)), share_in_chain(Options::new(Dtype::Bf16)));
    assert!(card < 0.45 && cpu > 0.45, "{card} and {cpu}");
}
