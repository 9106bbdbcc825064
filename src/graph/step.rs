//! What one run of a graph does.

use super::{Rule, Tensor};

/// Results for the host, and changes to states. Every value comes from the states as they were.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub outputs: Vec<(String, Tensor)>,
    pub changes: Vec<Change>,
    /// A 1×1 state that becomes 1 if the value of any change is not finite. Until the host clears
    /// it, no change happens.
    pub guard: Option<Tensor>,
    /// In a stack of models, an input with a row for each: one whose row is not 0 changes no state.
    /// The guard and the rates then have a row for each too.
    pub pause: Option<Tensor>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub rule: Rule,
    pub state: Tensor,
    pub value: Tensor,
    /// The optimiser's states.
    pub moments: Vec<Tensor>,
    /// The optimiser's 1×4 input: see [`Rule`].
    pub rates: Option<Tensor>,
}

impl Change {
    pub fn blend(state: &Tensor, keep: f64, value: &Tensor, take: f64) -> Self {
        let (state, value) = (state.clone(), value.clone());
        Self { rule: Rule::Blend { keep, take }, state, value, moments: vec![], rates: None }
    }
}

impl Step {
    pub fn returning<'a>(outputs: impl IntoIterator<Item = (&'a str, Tensor)>) -> Self {
        let outputs = outputs.into_iter().map(|(name, tensor)| (name.into(), tensor)).collect();
        Self { outputs, ..Self::default() }
    }

    /// Every tensor that it mentions.
    pub fn roots(&self) -> impl Iterator<Item = &Tensor> {
        let changes = self.changes.iter().flat_map(|change| {
            [&change.state, &change.value].into_iter().chain(&change.moments).chain(&change.rates)
        });
        let outputs = self.outputs.iter().map(|(_, tensor)| tensor);
        outputs.chain(changes).chain(&self.guard).chain(&self.pause)
    }

    /// The models whose states it changes.
    pub fn members(&self) -> usize {
        self.pause.as_ref().map_or(1, Tensor::rows)
    }
}
