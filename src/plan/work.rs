//! How much a step has to do, counted from its graph. That is rougher than a plan's own count, but
//! needs no compiling, so it can choose the device that the plan is then made for.

use crate::graph::{Op, Step, ancestors};

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// The multiplications and additions of products.
    pub flops: f64,
    /// The values that all other ops make, and that changes touch.
    pub values: f64,
    pub ops: f64,
    /// The values that the host supplies or takes back.
    pub exchanged: f64,
    /// The bytes that it takes if nothing is fused. Doing it again takes no more.
    pub memory: u64,
}

impl Work {
    pub fn of(step: &Step) -> Self {
        let mut work = Self::default();
        let mut pending = ancestors(step.roots(), &[]);
        while let Some(node) = pending.pop() {
            let values: usize = node.shapes.iter().map(|shape| shape.elements()).sum();
            match &node.op {
                Op::Composite(composite) => {
                    pending.extend(ancestors(&composite.expand(&node.inputs), &node.inputs));
                    continue;
                }
                Op::Matmul(product) => {
                    let depth = product.left_size(node.inputs[0].shape()).1;
                    work.flops += 2.0 * values as f64 * depth as f64;
                }
                Op::Input(_) => work.exchanged += values as f64,
                _ => work.values += values as f64,
            }
            work.ops += 1.0;
            work.memory += (values * size_of::<f32>()) as u64;
        }
        work.exchanged +=
            step.outputs.iter().map(|(_, x)| x.shape().elements() as f64).sum::<f64>();
        work
    }

    // The speeds are those of docs/performance.md, taken so that a doubt goes to the CPU.

    pub fn seconds_on_cpu(self, threads: usize) -> f64 {
        // Threads share only the larger kernels, and each one more helps less.
        let useful = (self.flops / self.ops / 1e5).clamp(1.0, threads as f64).powf(0.7);
        (self.flops / 1e11 + self.values / 5e9) / useful + self.ops * 2e-7
    }

    pub fn seconds_on_card(self) -> f64 {
        const OPENING: f64 = 1.0;
        OPENING + self.flops / 1e13 + self.values / 2e11 + self.ops * 5e-7 + self.exchanged / 5e8
    }

    pub fn times(self, runs: usize) -> Self {
        let [flops, values, ops, exchanged] =
            [self.flops, self.values, self.ops, self.exchanged].map(|each| each * runs as f64);
        Self { flops, values, ops, exchanged, ..self }
    }

    /// This, and then `next`.
    pub fn then(self, next: Self) -> Self {
        Self {
            flops: self.flops + next.flops,
            values: self.values + next.values,
            ops: self.ops + next.ops,
            exchanged: self.exchanged + next.exchanged,
            memory: self.memory.max(next.memory),
        }
    }
}
