//! Which kernels of a plan must wait for which, for a device that can run several at once.

use super::{BufferId, Kernel, Plan, Program};

/// The buffers that a kernel only reads, and those that it writes or changes.
fn touched(kernel: &Kernel) -> (Vec<BufferId>, Vec<BufferId>) {
    let mut read: Vec<_> = kernel.reads().iter().map(|view| view.buffer).collect();
    let mut written: Vec<_> = kernel.writes().iter().map(|view| view.buffer).collect();
    for update in kernel.updates() {
        read.extend(update.controls().map(|(buffer, _)| buffer));
        written.extend(update.changed());
    }
    if let Kernel::FlagNonFinite { flag, .. } = kernel {
        written.push(flag.buffer);
    }
    (read, written)
}

impl Program {
    /// For each kernel, the earlier ones that it must follow directly: one of the two writes bytes
    /// that the other touches, and no kernel in between already keeps them in order.
    pub fn predecessors(&self, plan: &Plan) -> Vec<Vec<usize>> {
        let touched: Vec<_> = plan.kernels.iter().map(touched).collect();
        let meet = |some: &[BufferId], others: &[BufferId]| {
            some.iter().any(|&one| others.iter().any(|&other| self.overlap(one, other)))
        };
        let mut ancestors: Vec<Vec<bool>> = Vec::new();
        let mut predecessors = Vec::new();
        for (index, (read, written)) in touched.iter().enumerate() {
            let (mut direct, mut follows) = (Vec::new(), vec![false; index]);
            for (earlier, (was_read, was_written)) in touched[..index].iter().enumerate().rev() {
                if !follows[earlier]
                    && (meet(was_written, read)
                        || meet(was_written, written)
                        || meet(was_read, written))
                {
                    direct.push(earlier);
                    follows[earlier] = true;
                    follows.iter_mut().zip(&ancestors[earlier]).for_each(|(own, its)| *own |= its);
                }
            }
            ancestors.push(follows);
            predecessors.push(direct);
        }
        predecessors
    }
}
