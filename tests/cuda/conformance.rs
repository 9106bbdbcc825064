//! Every op, in every precision and tile shape.

use crate::common::{has_kernels, skipped};
use crate::standin::within;
use cbm_auc::cuda::Forced;
use cbm_auc::graph::{Product, Shape, Step, Tensor};
use cbm_auc::host::random;
use cbm_auc::plan::{Device, Dtype, Options, Session, compile};
use cbm_auc::{cuda, doctor};
use rand::Rng;

/// Each check runs in every tile.
fn conform(device: &dyn Device) {
    for case in doctor::cases() {
        for operands in device.operand_types() {
            let check = case.check(device, operands).unwrap();
            assert!(check.passed, "{check:?} on {}", device.description());
        }
    }
}

fn conform_in_every_tile() {
    conform(&*cuda::open(0).unwrap());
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
        let compiled =
            compile(&[Step::returning([("product", product)])], device.options(operands));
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
    let devices = cuda::open(0).unwrap().variants();
    assert!(devices.len() > 1);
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
fn sm_75_with_its_own_pipeline_and_less_shared_memory() {
    if has_kernels() {
        within("SM=75", conform_in_every_tile);
    }
}

/// Only sums across threads come in another order, so everything else must match bit for bit.
fn compiled_forms_match_the_interpreter() {
    let [compiled, interpreted] = [false, true]
        .map(|interpret| cuda::open_forced(0, Forced { interpret, tile: None }).unwrap());
    for case in doctor::cases().iter().filter(|case| case.name.contains("product") || case.runs > 1)
    {
        for operands in compiled.operand_types() {
            let [ours, oracle] = [&compiled, &interpreted].map(|device| {
                case.results(&**device, Options { large_stack: 0, ..device.options(operands) })
                    .unwrap()
            });
            for (name, values) in ours {
                let wanted: Vec<f64> = oracle[&name].iter().map(|&x| x.into()).collect();
                let tolerance = if case.name.contains("row") { 1e-4 } else { 0.0 };
                let error = doctor::relative_error(&values, &wanted);
                assert!(error <= tolerance, "{name} of {} in {operands:?}: {error}", case.name);
            }
        }
    }
}

#[test]
fn a_compiled_form_gives_what_the_interpreter_gives() {
    if has_kernels() {
        within("SM=80", compiled_forms_match_the_interpreter);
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
