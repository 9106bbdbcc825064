//! A model's graph: the adapter that any model may have, in front of its architecture.

use super::architecture::Architecture;
use super::categories::Categories;
use super::layers::{Layers, Linear, Parameter, Role};
use super::{Batch, Concepts, Losses, Pass, Phase, Spec};
use crate::graph::{Function, Shape, Tensor};
use std::ops::Deref;

/// It dereferences to its architecture, whose methods take the result of [`Network::adapt`].
pub struct Network {
    pub spec: Spec,
    pub parameters: Vec<Parameter>,
    roles: Vec<(Role, Linear)>,
    adapter: Option<Linear>,
    pub(super) categories: Option<Categories>,
    architecture: Box<dyn Architecture>,
}

impl Network {
    /// For the weights of a saved model.
    pub fn new(spec: &Spec) -> Self {
        Self::with(spec, Layers::default())
    }

    /// With the constraints that training puts on the weights.
    pub fn for_training(spec: &Spec) -> Self {
        Self::with(spec, Layers { training: true, ..Layers::default() })
    }

    fn with(spec: &Spec, mut layers: Layers) -> Self {
        let width = spec.settings.adapter;
        let adapter = (width > 0).then(|| layers.linear("adapter", spec.features, width, &[]));
        let architecture = (spec.kind().build)(spec, &mut layers);
        let categories = Categories::new(spec, &mut layers);
        let Layers { parameters, mut roles, .. } = layers;
        if let Some(adapter) = &adapter {
            // Behind an adapter, what the other layers take for features is its output.
            roles.retain(|(role, _)| *role == Role::GivesLogits);
            roles.push((Role::ReadsFeatures, adapter.clone()));
        }
        Self { spec: spec.clone(), parameters, roles, adapter, categories, architecture }
    }

    /// Its phases, and then any steady form of the first. A run has plans for each.
    pub fn kinds_of_step(&self) -> Vec<Phase> {
        let steady = || Phase { is_steady: true, ..self.phases().remove(0) };
        self.phases().into_iter().chain((self.spec.steady_epochs() > 0).then(steady)).collect()
    }

    /// `h`, which everything else reads.
    pub fn adapt(&self, features: &Tensor) -> Tensor {
        self.adapter
            .as_ref()
            .map_or(features.clone(), |fc| fc.apply(features).apply(Function::Relu))
    }

    /// The architecture's, with a softmax over each categorical group.
    pub fn concepts(&self, h: &Tensor, pass: Pass) -> Option<Concepts> {
        let own = self.architecture.concepts(h, pass)?;
        let values = self.categories.as_ref().map_or(own.values.clone(), |all| all.apply(&own));
        Some(Concepts { values, ..own })
    }

    /// `c` with `given` wherever `kept` is 0. Elsewhere `kept` is 1, and `given` is 0.
    pub fn corrected(&self, c: &Tensor, kept: &Tensor, given: &Tensor) -> Tensor {
        let free = c * kept;
        self.categories.as_ref().map_or(free.clone(), |own| own.complete(&free, kept, given))
            + given
    }

    /// The sum, over the features, of the length of the weights that the answer reads each with.
    pub(super) fn feature_lengths(&self) -> Tensor {
        let width = self.spec.features;
        let readers = self.layers_that(Role::ReadsFeatures).filter(|layer| layer.inputs() == width);
        let squares = readers.map(|layer| layer.weight.square().sum_to(Shape::new(1, width)));
        let squares = squares.reduce(|sum, next| sum + next).expect("a model reads its features");
        squares.apply(Function::Sqrt).sum_to(Shape::SCALAR)
    }

    pub fn batch_losses(&self, batch: &Batch) -> Losses {
        self.losses(&self.adapt(&batch.features), batch)
    }

    /// Whether it decides through its concepts, so that they can explain it.
    pub fn has_bottleneck(&self) -> bool {
        self.decompose(self.any_context().as_ref()).is_some()
    }

    /// What people call the model's context at its mean; `None` if it has no context.
    pub fn fixed_context(&self) -> Option<&'static str> {
        self.any_context().map(|_| self.fixed_context_name())
    }

    /// 0 if it has no context.
    pub fn context_width(&self) -> usize {
        self.any_context().map_or(0, |context| context.cols())
    }

    fn any_context(&self) -> Option<Tensor> {
        self.context(&Tensor::input("h", Shape::new(1, self.spec.adapted_width())))
    }

    pub(super) fn layers_that(&self, role: Role) -> impl Iterator<Item = &Linear> {
        self.roles.iter().filter(move |(other, _)| *other == role).map(|(_, layer)| layer)
    }
}

impl Deref for Network {
    type Target = dyn Architecture;

    fn deref(&self) -> &Self::Target {
        &*self.architecture
    }
}
