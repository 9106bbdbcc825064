//! The concept embedding model of Espinosa Zarlenga et al. (2022).
//!
//! Each concept has two embeddings of the features: `c⁺` for when it is on, and `c⁻` for when it is
//! off. One layer, shared by all concepts, reads the pair and gives the probability `p` that it is
//! on. The head reads `p·c⁺ + (1 − p)·c⁻` of every concept, so a correction changes only `p`.

use crate::graph::{Function, Piece, Product, Shape, Tensor};
use crate::model::architecture::Architecture;
use crate::model::layers::{Layers, Linear, Role, leaky_relu};
use crate::model::recipe::{decay_for, two_digits};
use crate::model::{
    Batch, Concepts, Decomposition, Kind, Losses, Pass, Phase, Problem, Spec, Swap,
};
use crate::settings::{ConceptLoss, Settings};

/// The width of one embedding.
const WIDTH: usize = 16;

pub const CEM: Kind = Kind {
    name: "cem",
    about: "Two learned embeddings for each named concept, mixed by its probability",
    flags: &[&["named", "categorical", "lambda", "balance-concepts", "swap"]],
    variants: &[],
    recipe,
    build,
};

fn recipe(shared: Settings, problem: &Problem) -> Settings {
    Settings {
        // Five times the mean over the concepts, of a loss that is a sum over them.
        lambda: two_digits(5.0 / shared.named.max(1) as f64),
        weight_decay: decay_for(0.5, problem),
        swap: 0.25,
        logit_gain: 1.0,
        lr: 0.005,
        ..shared
    }
}

struct Cem {
    spec: Spec,
    on: Linear,
    off: Linear,
    scorer: Linear,
    head: Linear,
}

fn build(spec: &Spec, layers: &mut Layers) -> Box<dyn Architecture> {
    let (h, embedded) = (spec.adapted_width(), spec.named() * WIDTH);
    Box::new(Cem {
        spec: spec.clone(),
        on: layers.linear("embeddings.on", h, embedded, &[Role::ReadsFeatures]),
        off: layers.linear("embeddings.off", h, embedded, &[Role::ReadsFeatures]),
        scorer: layers.linear("scorer", 2 * WIDTH, 1, &[]),
        head: layers.head(spec, WIDTH),
    })
}

impl Cem {
    /// `c⁺` and `c⁻`, each with a row for each concept of each row of `h`.
    fn embed(&self, h: &Tensor) -> [Tensor; 2] {
        let stacked = Shape::new(h.rows() * self.spec.named(), WIDTH);
        [&self.on, &self.off].map(|layer| leaky_relu(&layer.apply(h)).reshape(stacked))
    }

    fn score(&self, embeddings: &[Tensor; 2]) -> Concepts {
        let pairs = side_by_side(embeddings);
        let shape = Shape::new(pairs.rows() / self.spec.named(), self.spec.named());
        let z = self.scorer.apply(&pairs).reshape(shape);
        Concepts { values: z.apply(Function::Sigmoid), pre_activations: z }
    }

    fn logits(&self, [on, off]: &[Tensor; 2], p: &Tensor) -> Tensor {
        let mixed = off + (on - off) * p.reshape(Shape::new(on.rows(), 1));
        self.head.apply(&mixed.reshape(Shape::new(p.rows(), self.head.inputs())))
    }

    /// B×(D·K): what the head makes of each concept's own part of a B×(D·16) input.
    fn head_by_concept(&self, embedded: &Tensor) -> Tensor {
        // Transposed, the weights and the input are both stacks with one matrix for each concept.
        let product = Product { batch: self.spec.named(), transpose_left: true, ..Product::PLAIN };
        self.head.weight.transpose(1).product(&embedded.transpose(1), product).transpose(1)
    }
}

fn side_by_side([left, right]: &[Tensor; 2]) -> Tensor {
    let shape = Shape::new(left.rows(), 2 * left.cols());
    Tensor::assemble(shape, &[left.at((0, 0)), right.at((0, left.cols()))])
}

impl Architecture for Cem {
    fn concepts(&self, h: &Tensor, _: Pass) -> Option<Concepts> {
        Some(self.score(&self.embed(h)))
    }

    fn has_log_odds(&self) -> bool {
        true
    }

    fn decide(&self, h: &Tensor, c: Option<&Tensor>) -> Tensor {
        self.logits(&self.embed(h), c.expect("the head reads concepts"))
    }

    fn losses(&self, h: &Tensor, batch: &Batch) -> Losses {
        let embeddings = self.embed(h);
        let p = self.score(&embeddings);
        let task = batch.task_loss(&self.logits(&embeddings, &batch.given(&p)));
        let concept = batch.concept_loss(&p, ConceptLoss::Bce);
        Losses::weighed(&self.spec.settings, task, None, None, Some(concept))
    }

    fn phases(&self) -> Vec<Phase> {
        vec![Phase::joint(Swap::Concepts(self.spec.settings.swap))]
    }

    /// Every `c⁺`, and then every `c⁻`.
    fn context(&self, h: &Tensor) -> Option<Tensor> {
        let shape = Shape::new(h.rows(), self.head.inputs());
        Some(side_by_side(&self.embed(h).map(|embeddings| embeddings.reshape(shape))))
    }

    fn fixed_context_name(&self) -> &'static str {
        "Embeddings at their means"
    }

    /// A concept contributes `W·c⁻ + p·W·(c⁺ − c⁻)`, where W is its part of the head.
    fn decompose(&self, context: Option<&Tensor>) -> Option<Decomposition> {
        let context = context?;
        let size = Shape::new(context.rows(), self.head.inputs());
        let [on, off] = [0, size.cols].map(|column| {
            Tensor::assemble(size, &[(context, Piece { from: (0, column), to: (0, 0), size })])
        });
        Some(Decomposition {
            offsets: Some(self.head_by_concept(&off)),
            bias: Some(self.head.bias.clone()),
            ..Decomposition::of(self.head_by_concept(&(on - &off)))
        })
    }
}
