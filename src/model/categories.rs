//! Categorical concepts, whose values exclude each other.
//!
//! The concept loss teaches each value as a concept of its own. What the head reads is a softmax
//! over each group's pre-activations, whose gain and shifts are at last fitted to held-out rows.

use super::layers::Layers;
use super::{Concepts, Network, Spec, Weights};
use crate::graph::{Function, Shape, Tensor};
use crate::host::vectors::{add_multiple, dot};
use crate::metrics::minimise;
use crate::task::Task;

const MEMBERS: &str = "groups.members";
const GAIN: &str = "groups.gain";
const SHIFT: &str = "groups.shift";
/// The softmax reads nothing beyond this, so that its sums stay finite.
const LARGEST_LOGIT: f64 = 25.0;
/// Likewise in training, where the sums may be of f16, which ends at e¹¹.
const LARGEST_IN_TRAINING: f64 = 7.0;
/// From a pre-activation that squared error has taught, which lies about 0 or 1, to log-odds.
pub const SHARPNESS: f64 = 5.0;

#[derive(Clone)]
pub(super) struct Categories {
    /// G×D: 1 where a concept belongs to a group.
    members: Tensor,
    gain: Tensor,
    shift: Tensor,
    largest_logit: f64,
}

impl Categories {
    /// `None` for a model without such groups.
    pub fn new(spec: &Spec, layers: &mut Layers) -> Option<Self> {
        (!spec.groups.is_empty()).then(|| Self {
            members: layers.fitted(MEMBERS, &[spec.groups.len(), spec.concepts()]),
            gain: layers.fitted(GAIN, &[spec.concepts()]),
            shift: layers.fitted(SHIFT, &[spec.concepts()]),
            largest_logit: if layers.training { LARGEST_IN_TRAINING } else { LARGEST_LOGIT },
        })
    }

    /// For each concept, the sum over its group; 0 for one that has none.
    fn totals(&self, values: &Tensor) -> Tensor {
        values.matmul_transposed(&self.members).matmul(&self.members)
    }

    /// Each value as a share of its group's sum.
    fn shares(&self, values: &Tensor) -> Tensor {
        values * self.totals(values).apply(Function::Rsqrt).square()
    }

    /// 1×D, with 1 for each concept that is in no group.
    fn others(&self) -> Tensor {
        self.members.sum_to(Shape::new(1, self.members.cols())) * -1.0 + 1.0
    }

    pub fn apply(&self, own: &Concepts) -> Tensor {
        let logits = &own.pre_activations * &self.gain + &self.shift;
        let above = |x: &Tensor| (x + -self.largest_logit).apply(Function::Relu);
        let odds = (&logits - above(&logits) + above(&(&logits * -1.0))).apply(Function::Exp);
        // Rounding could leave a share just over 1.
        let shares = self.shares(&odds);
        &shares - (&shares + -1.0).apply(Function::Relu) + &own.values * self.others()
    }

    /// The values that are `kept` share what the `given` ones leave of 1. `free` is 0 at the given
    /// ones. A group without any stays as it is, to the last bit.
    pub fn complete(&self, free: &Tensor, kept: &Tensor, given: &Tensor) -> Tensor {
        let left = (self.totals(given) * -1.0 + 1.0).apply(Function::Relu);
        let touched = self.totals(&(kept * -1.0 + 1.0)).apply(Function::Step);
        self.shares(free) * left * &touched + free * (touched * -1.0 + 1.0)
    }
}

/// The named concepts' pre-activations and labels, on the rows that the softmax is fitted to.
#[derive(Default)]
pub struct CategoryFit(pub Vec<[Vec<f32>; 2]>);

impl CategoryFit {
    /// The weights of the groups of `spec`.
    pub fn solve(&self, spec: &Spec) -> Weights {
        let (width, has_log_odds) = (spec.concepts(), Network::new(spec).has_log_odds());
        let mut members = vec![0.0; spec.groups.len() * width];
        let [mut gains, mut shifts] = [vec![0.0; width], vec![0.0; width]];
        for (group, membership) in spec.groups.iter().zip(members.chunks_mut(width.max(1))) {
            let fitted = self.fit(group, if has_log_odds { 1.0 } else { SHARPNESS });
            for (&concept, &shift) in group.iter().zip(&fitted[1..]) {
                (membership[concept], gains[concept]) = (1.0, fitted[0].exp() as f32);
                shifts[concept] = shift as f32;
            }
        }
        let all = [(MEMBERS, members), (GAIN, gains), (SHIFT, shifts)].into_iter();
        all.filter(|_| !spec.groups.is_empty()).map(|(name, own)| (name.into(), own)).collect()
    }

    /// The logarithm of the gain, and then each shift. Each has a standard normal prior.
    fn fit(&self, group: &[usize], usual_gain: f64) -> Vec<f64> {
        let of_group = |all: &[f32]| Vec::from_iter(group.iter().map(|&concept| all[concept]));
        let rows = self.0.iter().map(|[z, labels]| (of_group(z), of_group(labels)));
        let known = rows.filter(|(_, labels)| !labels.iter().any(|label| label.is_nan()));
        let rows: Vec<_> = known.map(|(z, labels)| (z, [vec![1.0], labels])).collect();
        let (task, mut prior) = (Task::classes(group.len()), vec![0.0; 1 + group.len()]);
        prior[0] = usual_gain.ln();
        minimise(prior.clone(), 30, |point| {
            let (gain, mut slopes, mut logits) = (point[0].exp(), point.to_vec(), Vec::new());
            add_multiple(&mut slopes, &prior, -1.0);
            let mut loss = 0.5 * dot(&slopes, &slopes);
            for (z, counts) in &rows {
                let scaled = z.iter().map(|&z| gain * f64::from(z));
                logits.clear();
                logits.extend(scaled.clone().zip(&point[1..]).map(|(z, shift)| z + shift));
                loss += task.loss_and_slopes(&mut logits, counts);
                slopes[0] += scaled.zip(&logits).map(|(z, slope)| z * slope).sum::<f64>();
                slopes[1..].iter_mut().zip(&logits).for_each(|(sum, slope)| *sum += slope);
            }
            (loss, slopes)
        })
    }
}
