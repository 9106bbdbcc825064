//! Every op, in every precision and tile shape.

use crate::common::{has_kernels, skipped};
use crate::standin::within;
use cbm_auc::graph::{Product, Shape, Step, Tensor};
use cbm_auc::plan::{Device, Dtype, Options, Session, compile};
use cbm_auc::{cuda, doctor, random};
use rand::Rng;

const TILES: usize = 3;

fn conform(device: &dyn Device) {
    for case in doctor::cases() {
        for operands in device.operand_types() {
            let check = case.check(device, operands).unwrap();
            assert!(check.passed, "{check:?} on {}", device.description());
        }
    }
}

fn conform_in_every_tile() {
    (0..TILES).for_each(|rank| conform(&*cuda::open_with_tile(0, rank).unwrap()));
}

/// The last of the products is deep enough to be split.
fn product_bits(device: &dyn Device, operands: Dtype) -> Vec<u32> {
    let mut bits = Vec::new();
    for (m, n, k, transpose_left) in
        [(150, 140, 70, false), (136, 136, 136, true), (130, 130, 2100, false)]
    {
        let left =
            Tensor::input("left", if transpose_left { Shape::new(k, m) } else { Shape::new(m, k) });
        let product = left.product(
            &Tensor::input("right", Shape::new(k, n)),
            Product { transpose_left, ..Product::PLAIN },
        );
        let compiled = compile(&[Step::returning([("product", product)])], Options::new(operands));
        let mut session = Session::new(device, compiled).unwrap();
        for name in ["left", "right"] {
            let mut random = random::stream(0, name, 0);
            session.input(0, name).unwrap().fill_with(|| random.random_range(-1.0..1.0));
        }
        session.run(0).unwrap();
        bits.extend(session.output(0, "product").unwrap().iter().map(|x| x.to_bits()));
    }
    bits
}

fn tiles_give_the_same_bits() {
    let devices: Vec<_> = (0..TILES).map(|rank| cuda::open_with_tile(0, rank).unwrap()).collect();
    for operands in devices[0].operand_types() {
        let first = product_bits(&*devices[0], operands);
        assert!(
            devices[1..].iter().all(|device| product_bits(&**device, operands) == first),
            "{operands:?}"
        );
    }
}

#[test]
fn sm_70_with_every_access_checked() {
    if has_kernels() {
        within("SM=70 CHECK=1", conform_in_every_tile);
    }
}

#[test]
fn sm_80_with_every_access_checked() {
    if has_kernels() {
        within("SM=80 CHECK=1", conform_in_every_tile);
    }
}

#[test]
fn cards_with_less_shared_memory() {
    if has_kernels() {
        within("SM=75", || conform(&*cuda::open_with_tile(0, TILES - 1).unwrap()));
        within("SM=86", || conform(&*cuda::open_with_tile(0, TILES - 1).unwrap()));
    }
}

#[test]
fn the_tile_shape_changes_no_bit() {
    if has_kernels() {
        within("SM=70 MULTIPROCESSORS=80", tiles_give_the_same_bits);
        within("SM=80 MULTIPROCESSORS=108", tiles_give_the_same_bits);
    }
}

#[test]
fn on_the_card_at_hand() {
    if cuda::count().is_err() {
        return skipped("it needs a real card");
    }
    conform_in_every_tile();
    tiles_give_the_same_bits();
}
