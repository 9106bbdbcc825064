//! Rows that stay on the card, readings that overlap later runs, and the memory that a program takes.

use crate::common::has_kernels;
use crate::standin::within;
use cbm_auc::cuda;
use cbm_auc::graph::{Shape, Step, Tensor};
use cbm_auc::plan::{Device, Dtype, Session, compile};

const NAMES: [&str; 3] = ["a", "b", "c"];
const WIDTH: usize = 5;

/// It returns twice each of its three inputs.
fn doubler(device: &dyn Device, rows: usize) -> Session {
    let step = Step::returning(
        NAMES.map(|name| (name, Tensor::input(name, Shape::new(rows, WIDTH)) * 2.0)),
    );
    Session::new(device, compile(&[step], device.options(Dtype::F32))).unwrap()
}

fn row_values(row: usize, out: &mut [f32]) {
    out.iter_mut().enumerate().for_each(|(col, value)| *value = (10 * row + col) as f32);
}

fn doubled(rows: &[usize]) -> Vec<f32> {
    rows.iter().flat_map(|row| (0..WIDTH).map(move |col| (20 * row + 2 * col) as f32)).collect()
}

/// Enough runs to go round the feeder's ring twice, none of which waits for the one before.
fn gather_and_read_later() {
    let mut session = doubler(&*cuda::open(0).unwrap(), 3);
    let kept: Vec<usize> = (0..40).rev().map(|row| 2 * row).collect();
    ["a", "c"].iter().for_each(|name| session.keep_rows(name, &kept, row_values).unwrap());
    assert!(!session.gather(0, "a", &[0, 1, 2]) && !session.gather(0, "b", &[0, 2, 4]));
    let mut readings = Vec::new();
    for run in 0..600 {
        let rows = [0, 1, 2].map(|input| [run + input, 7 * run, 39].map(|row| row % 40 * 2));
        for (name, rows) in NAMES.into_iter().zip(&rows) {
            // Now and then the host takes an input back.
            if run % 5 == 0 && name == "c" || !session.gather(0, name, rows) {
                let input = session.input(0, name).unwrap();
                input.chunks_mut(WIDTH).zip(rows).for_each(|(out, &row)| row_values(row, out));
            }
        }
        session.run(0).unwrap();
        readings.extend((run % 7 == 0).then(|| (rows, session.outputs_later(0, &NAMES).unwrap())));
    }
    for (rows, reading) in readings {
        assert_eq!(reading().unwrap(), rows.map(|rows| doubled(&rows)));
    }
}

#[test]
fn each_run_gets_its_own_rows_and_each_reading_its_own_run() {
    if has_kernels() {
        within("SM=80", gather_and_read_later);
        within("SM=80 CHECK=1", gather_and_read_later);
    }
}

#[test]
fn rows_that_do_not_fit_stay_with_the_host() {
    if has_kernels() {
        within("SM=80 MEMORY_MB=4", || {
            let card = cuda::open(0).unwrap();
            let [few, many] = [10_000, 100_000].map(|count| {
                let (mut session, rows) = (doubler(&*card, 1), Vec::from_iter(0..count));
                let before = card.free_memory().unwrap();
                session.keep_rows("a", &rows, row_values).unwrap();
                assert!(session.gather(0, "a", &[7]));
                session.run(0).unwrap();
                assert_eq!(session.output(0, "a").unwrap(), doubled(&[7]));
                before - card.free_memory().unwrap()
            });
            assert!(few > 0 && many == 0, "{few} and {many} bytes");
        });
    }
}

#[test]
fn the_check_that_a_program_fits_counts_every_byte_that_it_takes() {
    if has_kernels() {
        within("SM=70 MULTIPROCESSORS=80", || {
            let card = cuda::open(0).unwrap();
            let [left, right] =
                ["left", "right"].map(|name| Tensor::input(name, Shape::new(128, 8192)));
            let step = Step::returning([("split", left.matmul_transposed(&right))]);
            let compiled = compile(&[step], card.options(Dtype::F16));
            let (counted, buffers) = (card.memory_for(&compiled.program), compiled.program.bytes());
            let before = card.free_memory().unwrap();
            let _session = Session::new(&*card, compiled).unwrap();
            assert_eq!(before - card.free_memory().unwrap(), counted);
            assert!(counted > buffers + (2 << 20), "{counted} and {buffers}");
        });
    }
}
