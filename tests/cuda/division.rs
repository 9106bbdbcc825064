//! How work is divided on the cards that users have. These tests need neither nvcc nor a driver.

use cbm_auc::cuda::{self, Chip, Instruction};
use cbm_auc::graph::{Product, Shape, Step, Tensor};
use cbm_auc::plan::{Dtype, Options, compile};

const V100: Chip = Chip { architecture: 70, multiprocessors: 80 };
const H100: Chip = Chip { architecture: 90, multiprocessors: 132 };

fn product(m: usize, n: usize, k: usize, chip: Chip) -> Instruction {
    let [left, right] =
        [("left", m), ("right", n)].map(|(name, cols)| Tensor::state(name, Shape::new(k, cols)));
    let product = left.product(&right, Product { transpose_left: true, ..Product::PLAIN });
    let options = Options { for_card: true, ..Options::new(Dtype::F16) };
    let program = compile(&[Step::returning([("product", product)])], options).program;
    cuda::instructions(&program, chip).remove(0).pop().unwrap()
}

#[test]
fn a_split_fills_the_card_once_with_its_own_tile_and_many_blocks_add_it_up() {
    for (shape, chip, kernel, grid, adders) in [
        ((512, 1024, 12800), V100, "gemm_f16_128x128", (32, 5), 1024),
        ((512, 1024, 12800), H100, "gemm_f16_128x128", (32, 8), 1024),
        ((64, 256, 102400), V100, "gemm_f16_64x64", (4, 80), 32),
    ] {
        let Instruction { launches, rivals, .. } = product(shape.0, shape.1, shape.2, chip);
        let found: Vec<_> =
            launches.iter().map(|launch| (launch.name, launch.grid.blocks)).collect();
        assert_eq!(found, [(kernel, grid), ("add_parts_f16", (adders, 1))]);
        // Timing must not choose the order of additions.
        assert!(rivals.is_none());
    }
}

#[test]
fn only_a_product_that_fills_the_card_in_several_tiles_is_timed() {
    assert_eq!(product(12800, 1024, 512, V100).rivals.unwrap().1.len(), 2);
    assert!(product(64, 102400, 256, V100).rivals.is_none());
    assert!(product(256, 256, 64, V100).rivals.is_none());
}
