//! A trained model as an ONNX file.
//!
//! `translate` rewrites the model's own graph, op by op, so no model has code of its own here.
//! `onnx` writes the file's format.

mod functions;
mod onnx;
mod sizes;
mod translate;

use crate::error::usage;
use crate::graph::{Shape, Tensor};
use crate::model::{Model, Network, Pass};
use crate::task::Stored;
use anyhow::Result;
use onnx::Port;
use serde::Serialize;
use serde_json::to_string;
use sizes::{BATCHES, Pair};
use translate::Translator;

const FEATURES: &str = "features";
const CORRECTIONS: &str = "corrections";
/// The concepts that the decision reads, after any corrections.
const CONCEPTS: &str = "concepts";

#[derive(Serialize)]
pub struct Exported {
    #[serde(skip)]
    pub file: Vec<u8>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// With `corrections`, the file has a second input: a value for each named concept of each row, or
/// NaN to keep the model's own.
pub fn to_onnx(model: &Model, corrections: bool) -> Result<Exported> {
    let (spec, network) = (&model.spec, Network::new(&model.spec));
    if corrections && !(spec.named() > 0 && network.has_bottleneck()) {
        let kind = &spec.settings.model;
        usage!("a {kind} model does not decide by named concepts, so it takes no --corrections");
    }
    let input = |name, columns| BATCHES.map(|rows| Tensor::input(name, Shape::new(rows, columns)));
    let h = input(FEATURES, spec.features).map(|features| network.adapt(&features));
    let own = h.each_ref().map(|h| Some(network.concepts(h, Pass::Inference)?.values));
    let given = own[0].as_ref().map(|own| input(CONCEPTS, own.cols()));
    let logits: Pair<Tensor> =
        std::array::from_fn(|at| network.decide(&h[at], given.as_ref().map(|given| &given[at])));

    let mut translator = Translator::new(&model.weights, FEATURES);
    let mut concepts = match own {
        [Some(first), Some(second)] => translator.value(&[first, second])?,
        // Every file has the same outputs, so a model without concepts gives none for each row.
        _ => translator.graph.columns(FEATURES, 0, 0),
    };
    if corrections {
        concepts = corrected(&mut translator.graph, &concepts, spec.settings.unsupervised);
    }
    translator.graph.publish(&concepts, CONCEPTS);
    let probabilities = translator.value(&logits.each_ref().map(spec.task.link))?;
    let logits = translator.value(&logits)?;
    let mut graph = translator.graph;
    graph.publish(&logits, "logits");
    graph.publish(&probabilities, "probabilities");

    let port = |name, columns| Port { name, columns };
    let mut inputs = vec![port(FEATURES, spec.features)];
    inputs.extend(corrections.then(|| port(CORRECTIONS, spec.named())));
    let outputs = vec![
        port("logits", spec.outputs()),
        port("probabilities", spec.outputs()),
        port(CONCEPTS, spec.concepts()),
    ];
    let file = graph.into_file(&spec.settings.model, &inputs, &outputs, &metadata(model)?)?;
    Ok(Exported { file, inputs, outputs })
}

/// A file whose output `result` is any graph code of its input `features`. With it, tests reach the
/// ops that no model uses yet.
pub fn graph_to_onnx(columns: usize, code: impl Fn(&Tensor) -> Tensor) -> Result<Vec<u8>> {
    let result = BATCHES.map(|rows| code(&Tensor::input(FEATURES, Shape::new(rows, columns))));
    let no_weights = Default::default();
    let mut translator = Translator::new(&no_weights, FEATURES);
    let value = translator.value(&result)?;
    translator.graph.publish(&value, "result");
    let output = Port { name: "result", columns: result[0].cols() };
    translator.graph.into_file("graph", &[Port { name: FEATURES, columns }], &[output], &[])
}

/// `own`, with each correction that is not NaN in its place.
fn corrected(graph: &mut onnx::Graph, own: &str, unsupervised: usize) -> String {
    let (padding, keep) = (graph.ints(&[0, 0, 0, unsupervised as i64]), graph.float(f64::NAN));
    let wanted = graph.op("Pad", &[CORRECTIONS, &padding, &keep]);
    let is_kept = graph.op("IsNaN", &[&wanted]);
    graph.op("Where", &[&is_kept, own, &wanted])
}

/// Each value is JSON.
fn metadata(model: &Model) -> Result<Vec<(&'static str, String)>> {
    let (spec, provenance) = (&model.spec, &model.provenance);
    let entries = [
        ("class_names", Some(to_string(&model.output_names()))),
        ("concept_names", Some(to_string(&model.unit_names()))),
        ("named_concepts", Some(to_string(&spec.named()))),
        ("multilabel", Some(to_string(&Stored::from(spec.task).multilabel))),
        ("feature_names", provenance.feature_names.as_ref().map(to_string)),
        ("backbone", provenance.backbone.as_ref().map(to_string)),
        ("settings", Some(to_string(&spec.settings))),
    ];
    entries
        .into_iter()
        .filter_map(|(key, json)| Some((key, json?)))
        .map(|(key, json)| Ok((key, json?)))
        .collect()
}
