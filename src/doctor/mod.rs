//! Checks every kernel of a device against the f64 reference.

mod cases;
mod stacked;
mod start_up;
mod whole_steps;

pub use cases::Case;
pub use start_up::multiplies_exactly;

use crate::graph::{Op, ancestors};
use crate::host::random;
use crate::plan::{Device, Dtype, Options, Session, compile};
use crate::reference::{self, Values};
use anyhow::Result;
use rand::Rng;
use serde::Serialize;
use std::collections::BTreeMap;

/// Every op and every fusion, at ragged sizes, then whole training steps, and then stacks of models.
pub fn cases() -> Vec<Case> {
    let mut cases: Vec<_> = cases::all().into_iter().chain(whole_steps::all()).collect();
    cases.extend(stacked::of(&cases));
    cases
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub precision: &'static str,
    /// The largest error, relative to the size of its tensor's values. Null in JSON if infinite.
    pub error: f64,
    pub tolerance: f64,
    /// The tensor with that error.
    pub tensor: String,
    pub passed: bool,
}

impl Case {
    /// The given values, and seeded ones for the rest: multiples of 1/64, which 16 bits hold exactly.
    pub fn values(&self) -> Values {
        let mut values = self.given.clone();
        for node in ancestors(self.step.roots(), &[]) {
            if let Op::Input(name) | Op::State(name) = &node.op {
                let mut random = random::stream(0, name, 0);
                let draw = |_| f64::from(random.random_range(-128..=128)) / 64.0;
                values
                    .entry(name.clone())
                    .or_insert_with(|| (0..node.shapes[0].elements()).map(draw).collect());
            }
        }
        values
    }

    /// The worst result among the device's variants. Each buffer gets an allocation of its own, so
    /// that a memory checker sees an overrun, and small cases are fused as large ones would be.
    pub fn check(&self, device: &dyn Device, operands: Dtype) -> Result<Check> {
        let options = Options { share_memory: false, large_stack: 0, ..device.options(operands) };
        // Variants differ only in their products.
        let nodes = ancestors(self.step.roots(), &[]);
        let has_product =
            nodes.iter().any(|node| matches!(node.op, Op::Matmul(_) | Op::Composite(_)));
        let variants = if has_product { device.variants() } else { Vec::new() };
        let checks = variants.iter().map(|variant| self.check_with(&**variant, options));
        let checks = checks.collect::<Result<Vec<_>>>()?;
        match checks.into_iter().max_by(|a, b| a.error.total_cmp(&b.error)) {
            Some(worst) => Ok(worst),
            None => self.check_with(device, options),
        }
    }

    /// Every output and every state after the runs, by name.
    pub fn results(
        &self,
        device: &dyn Device,
        options: Options,
    ) -> Result<BTreeMap<String, Vec<f32>>> {
        let mut session = Session::new(device, compile(std::slice::from_ref(&self.step), options))?;
        session.poison_temporaries()?;
        for (name, values) in &self.values() {
            let values: Vec<f32> = values.iter().map(|&x| x as f32).collect();
            session.set_state(name, &values)?;
            session.input(0, name).into_iter().for_each(|input| input.copy_from_slice(&values));
        }
        (0..self.runs).try_for_each(|_| session.run(0))?;
        let mut results = BTreeMap::new();
        for (name, _) in &self.step.outputs {
            results.insert(name.clone(), session.output(0, name)?);
        }
        for name in session.compiled().states.keys().cloned().collect::<Vec<_>>() {
            results.insert(state_name(&name), session.state(&name)?);
        }
        Ok(results)
    }

    pub fn check_with(&self, device: &dyn Device, options: Options) -> Result<Check> {
        let (mut states, mut wanted) = (self.values(), Values::new());
        for _ in 0..self.runs {
            wanted = reference::run(&self.step, &mut states);
        }
        wanted.extend(states.into_iter().map(|(name, values)| (state_name(&name), values)));
        let results = self.results(device, options)?.into_iter();
        let errors = results.map(|(name, values)| (relative_error(&values, &wanted[&name]), name));
        let (error, tensor) =
            errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a case has results");
        let tolerance = match options.operands {
            Dtype::F16 if self.rounds => 0.02,
            Dtype::Bf16 if self.rounds => 0.1,
            _ => 2e-4,
        };
        let (name, precision) = (self.name.clone(), options.operands.name());
        Ok(Check { name, precision, error, tolerance, tensor, passed: error <= tolerance })
    }
}

/// An output may have the name of a state, as a gradient has that of its parameter.
fn state_name(name: &str) -> String {
    format!("the state {name}")
}

/// The largest `|got − wanted| / (|wanted| + rms(wanted))`; infinite if anything is NaN.
pub fn relative_error(got: &[f32], wanted: &[f64]) -> f64 {
    let rms = (wanted.iter().map(|x| x * x).sum::<f64>() / wanted.len() as f64).sqrt();
    let error = |(&got, wanted): (&f32, &f64)| {
        let error = (f64::from(got) - wanted).abs() / (wanted.abs() + rms + 1e-30);
        if error.is_nan() { f64::INFINITY } else { error }
    };
    got.iter().zip(wanted).map(error).fold(0.0, f64::max)
}
