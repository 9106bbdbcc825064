//! A compiled program on a device, with its values addressed by name.

use super::{Compiled, Device, Dtype, Executor, MAX_ELEMENTS, Place, View};
use anyhow::{Result, bail};
use indicatif::DecimalBytes;

pub struct Session {
    compiled: Compiled,
    executor: Box<dyn Executor>,
    feeds: Vec<Vec<f32>>,
}

impl Compiled {
    /// Refuses a program that the device cannot hold.
    pub fn check_fit(&self, device: &dyn Device) -> Result<()> {
        let (needed, free) = (self.program.bytes(), device.free_memory()?);
        if needed > free {
            let (needed, free) = (DecimalBytes(needed), DecimalBytes(free));
            bail!("it needs {needed} of memory, and {} has {free} free", device.id());
        }
        let largest = self.program.buffers.iter().map(|buffer| buffer.elements).max().unwrap_or(0);
        if largest > MAX_ELEMENTS {
            bail!("it needs a tensor of {largest} values, and the limit is {MAX_ELEMENTS}");
        }
        Ok(())
    }
}

impl Session {
    pub fn new(device: &dyn Device, compiled: Compiled) -> Result<Self> {
        compiled.check_fit(device)?;
        let executor = device.load(&compiled.program)?;
        let feeds = compiled.program.plans.iter().map(|plan| vec![0.0; plan.feed_len]).collect();
        Ok(Self { compiled, executor, feeds })
    }

    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// Where to put an input for the next runs of `plan`; `None` if that plan does not read it.
    pub fn input(&mut self, plan: usize, name: &str) -> Option<&mut [f32]> {
        let view = self.compiled.inputs[plan].get(name)?;
        let Place::Feed(offset) = self.compiled.program.buffers[view.buffer.0].place else {
            unreachable!("inputs are in the feed")
        };
        Some(&mut self.feeds[plan][offset / Dtype::F32.bytes()..][..view.shape.elements()])
    }

    pub fn run(&mut self, plan: usize) -> Result<()> {
        self.executor.run(plan, &self.feeds[plan])
    }

    /// Runs `plan`, and returns the seconds of each kernel.
    pub fn time(&mut self, plan: usize) -> Result<Vec<f64>> {
        self.executor.time(plan, &self.feeds[plan])
    }

    /// An output of `plan`, which must be the last that ran.
    pub fn output(&mut self, plan: usize, name: &str) -> Result<Vec<f32>> {
        self.read(self.compiled.outputs[plan][name])
    }

    pub fn state(&mut self, name: &str) -> Result<Vec<f32>> {
        self.read(self.compiled.states[name])
    }

    /// Makes room on the host for copies of large states. Outputs are lost.
    pub fn release_temporaries(&mut self) {
        self.executor.release_temporaries();
    }

    /// Does nothing if no plan uses a state of that name.
    pub fn set_state(&mut self, name: &str, values: &[f32]) -> Result<()> {
        let Some(view) = self.compiled.states.get(name) else { return Ok(()) };
        assert_eq!(values.len(), view.shape.elements(), "{name} is {}", view.shape);
        let copy = self.compiled.state_copies.get(&view.buffer);
        [&view.buffer].into_iter().chain(copy).try_for_each(|b| self.executor.write(*b, values))
    }

    /// Fills every temporary with NaN, so that a value that no kernel wrote cannot pass for a result.
    pub fn poison_temporaries(&mut self) -> Result<()> {
        let program = &self.compiled.program;
        for view in program.plans.iter().flat_map(|plan| &plan.kernels).flat_map(|k| k.writes()) {
            self.executor.write(view.buffer, &vec![f32::NAN; view.shape.elements()])?;
        }
        Ok(())
    }

    fn read(&mut self, view: View) -> Result<Vec<f32>> {
        let mut values = vec![0.0; view.shape.elements()];
        self.executor.read(view.buffer, &mut values)?;
        Ok(values)
    }
}
