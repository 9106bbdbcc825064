//! The quick check of a device's 16-bit products that comes before training.

use crate::graph::{Product, Shape, Step, Tensor};
use crate::plan::{Device, Dtype, Options, SCALED_ROWS, Session, Stacked, compile};
use crate::random;
use anyhow::{Context, Result};
use rand::Rng;

/// Whether every kernel for products in `operands` gives what the f32 one gives.
pub fn agrees_with_f32(device: &dyn Device, operands: Dtype) -> Result<bool> {
    let wanted = trial_products(device, Dtype::F32)?;
    let variants = device.variants();
    let mut devices: Vec<&dyn Device> = variants.iter().map(|variant| &**variant).collect();
    if devices.is_empty() {
        devices.push(device);
    }
    devices
        .into_iter()
        .try_fold(true, |agreed, device| Ok(agreed && trial_products(device, operands)? == wanted))
}

/// Products of small whole numbers, which every precision must get exactly right. The larger is
/// deep enough to go round a card's ring of stages.
fn trial_products(device: &dyn Device, operands: Dtype) -> Result<Vec<Vec<f32>>> {
    const SIDES: [usize; 2] = [136, 37];
    let mut step = Step::default();
    for side in SIDES {
        let [left, right] = ["left", "right"]
            .map(|name| Tensor::input(&format!("{name} {side}"), Shape::new(side, side)));
        for (transpose_left, transpose_right) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let product = Product { transpose_left, transpose_right, ..Product::PLAIN };
            step.outputs.push((format!("{side} {product:?}"), left.product(&right, product)));
            // A card has other kernels for an operand that is scaled as it is loaded.
            if side.is_multiple_of(SCALED_ROWS) && Stacked::can_scale(product, 0) {
                let factor = Tensor::input("factor", Shape::new(side / SCALED_ROWS, side));
                let scaled = left.transpose(1) * factor;
                step.outputs.push((format!("scaled {product:?}"), scaled.product(&right, product)));
            }
        }
    }
    let compiled = compile(
        std::slice::from_ref(&step),
        Options { large_stack: 0, ..device.options(operands) },
    );
    let mut session = Session::new(device, compiled)?;
    for name in session.compiled().inputs[0].clone().keys() {
        let mut random = random::stream(0, name, 0);
        let values = session.input(0, name).into_iter().flatten();
        values.for_each(|x| *x = random.random_range(-8i8..=8).into());
    }
    session.run(0).context("the start-up check of the kernels failed")?;
    let names: Vec<_> = step.outputs.iter().map(|(name, _)| name.as_str()).collect();
    session.outputs_later(0, &names)?()
}
