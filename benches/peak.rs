//! The largest products of the `cub` step on one thread, as shares of the core's measured peak.
//!
//! `cargo bench --bench peak` uses the instructions that `ENGINE_INSTRUCTIONS` names, or the widest.
//! A core's clock drifts, so each product takes turns with a loop that does nothing but multiply.

use anyhow::Result;
use cbm_auc::cpu::{self, InstructionSet};
use cbm_auc::graph::{Product, Shape, Step, Tensor};
use cbm_auc::plan::{Dtype, Options, Session, compile};
use pulp::{Simd, WithSimd};
use std::hint::black_box;
use std::time::Instant;

const TURNS: usize = 7;
const ROUNDS: usize = 4_000_000;
/// Enough independent sums to keep every multiplier busy, and few enough for AVX2's registers.
const SUMS: usize = 14;

/// Multiplies and adds in registers. It returns the operations that it did.
struct MultiplyAdds;

impl WithSimd for MultiplyAdds {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let factor = simd.splat_f32s(black_box(0.37));
        let mut sums = black_box([factor; SUMS]);
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(factor, factor, *sum);
            }
        }
        black_box(sums);
        2 * ROUNDS * SUMS * S::F32_LANES
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bf16")]
fn bf16_multiply_adds() -> usize {
    use std::arch::x86_64::*;
    let number = _mm512_set1_ps(black_box(0.37));
    let (factor, mut sums) = (_mm512_cvtne2ps_pbh(number, number), black_box([number; SUMS]));
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = _mm512_dpbf16_ps(*sum, factor, factor);
        }
    }
    black_box(sums);
    2 * ROUNDS * SUMS * 32
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
unsafe fn square_multiply_adds() -> usize {
    use cpu::amx::Amx;
    use cpu::squares::{SIDE, Squares};
    // Each word is a pair of bf16.
    let square = [f32::from_bits(0x3ebd_3ebd); SIDE * SIDE];
    // SAFETY: the caller promises AMX, and each load reads `square`.
    unsafe {
        Amx::claim();
        Amx::load::<4>(square.as_ptr(), SIDE);
        Amx::load::<5>(square.as_ptr(), SIDE);
        for _ in 0..ROUNDS / 4 {
            Amx::add_product::<0, 4, 5>();
            Amx::add_product::<1, 4, 5>();
            Amx::add_product::<2, 4, 5>();
            Amx::add_product::<3, 4, 5>();
        }
        Amx::release();
    }
    2 * ROUNDS * SIDE * SIDE * 2 * SIDE
}

/// Operations a second.
fn peak(set: InstructionSet, operands: Dtype) -> f64 {
    let start = Instant::now();
    let operations = match (set, operands) {
        // SAFETY: only a set that the processor has can be requested.
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        (InstructionSet::Amx, Dtype::Bf16) => unsafe { square_multiply_adds() },
        // SAFETY: likewise.
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx512Bf16, Dtype::Bf16) => unsafe { bf16_multiply_adds() },
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx2, _) => {
            Simd::vectorize(pulp::x86::V3::try_new().expect("it has AVX2"), MultiplyAdds)
        }
        _ => pulp::Arch::new().dispatch(MultiplyAdds),
    };
    operations as f64 / start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let (set, device) = (InstructionSet::requested()?, cpu::open(Some(1))?);
    println!("{}", device.description());
    let mut types = vec![Dtype::F32, device.operand_types()[0]];
    types.dedup();
    let (plain, transposed) = (false, true);
    let products = [
        ((12800, 1024, 1024), plain, plain),
        ((12800, 1024, 512), plain, plain),
        ((12800, 512, 1024), plain, transposed),
        ((512, 1024, 12800), transposed, plain),
    ];
    for operands in types {
        for ((m, n, k), transpose_left, transpose_right) in products {
            let operand = |name, (rows, cols)| Tensor::state(name, Shape::new(rows, cols));
            let left = operand("left", if transpose_left { (k, m) } else { (m, k) });
            let right = operand("right", if transpose_right { (n, k) } else { (k, n) });
            let product = Product { transpose_left, transpose_right, ..Product::PLAIN };
            let step = Step::returning([("y", left.product(&right, product))]);
            let compiled = compile(&[step], Options::new(operands));
            let kernel = compiled.program.plans[0].kernels[0].clone();
            let mut session = Session::new(&*device, compiled)?;
            for operand in [left, right] {
                let values =
                    (0..operand.shape().elements()).map(|at| (at % 101) as f32 / 50.0 - 1.0);
                session.set_state(operand.name(), &values.collect::<Vec<_>>())?;
            }
            session.run(0)?;
            let (mut speeds, mut peaks) = (Vec::new(), Vec::new());
            for _ in 0..TURNS {
                peaks.push(peak(set, operands));
                speeds.push(kernel.flops() as f64 / session.time(0)?[0]);
            }
            let share =
                median(speeds.iter().zip(&peaks).map(|(speed, peak)| speed / peak).collect());
            let (name, speed, peak) = (operands.name(), median(speeds) / 1e9, median(peaks) / 1e9);
            println!(
                "{name} {}: {speed:.0} of {peak:.0} GFLOP/s, {:.0}%",
                kernel.label(),
                100.0 * share
            );
        }
    }
    Ok(())
}
