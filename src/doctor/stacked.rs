//! Other cases again, as stacks of models whose members have different values.

use super::Case;
use crate::graph::{Constants, PAUSED, Step};
use crate::model::inputs;

const MEMBERS: usize = 3;
/// The starts of the names of the cases in which a stack takes kernels or paths of its own.
const CHOSEN: [&str; 11] = [
    "coins",
    "assemble",
    "norm-mish 13",
    "sums of 15",
    "bias and activation in product 15",
    "update Adam of 13",
    "update Sgd of 72",
    "blocked Adam",
    "reading after Adam",
    "training step with --theta-hidden 13,9",
    "training step with --theta-hidden 16,8",
];

pub(super) fn of(cases: &[Case]) -> Vec<Case> {
    let is_chosen = |case: &&Case| CHOSEN.iter().any(|start| case.name.starts_with(start));
    cases.iter().filter(is_chosen).map(stack).collect()
}

/// Values that were not given are random, and so differ between members without more ado.
fn stack(case: &Case) -> Case {
    let step = Step::stack(&vec![case.step.clone(); MEMBERS], &mut Constants::new());
    let of_member = |name: &str, values: &[f64], member: usize| -> Vec<f64> {
        match name {
            inputs::RATES => values.iter().map(|rate| rate / (1 << member) as f64).collect(),
            // Only the last member overflows.
            _ if member + 1 < MEMBERS => {
                values.iter().map(|&x| if x.is_finite() { x } else { 1.0 }).collect()
            }
            _ => values.into(),
        }
    };
    let given = case.given.iter().map(|(name, values)| {
        (name.clone(), (0..MEMBERS).flat_map(|member| of_member(name, values, member)).collect())
    });
    let name = format!("a stack of {MEMBERS}: {}", case.name);
    Case { name, step, given: given.collect(), ..*case }.with(PAUSED, [0.0, 1.0, 0.0])
}
