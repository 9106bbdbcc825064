//! A trained model as an ONNX file.
//!
//! `translate` rewrites the model's own graph, op by op, so no model has code of its own here.
//! `inputs` adds what the engine does to a row first, and `onnx` writes the file's format.

mod functions;
mod inputs;
mod onnx;
mod sizes;
mod translate;

use crate::error::usage;
use crate::graph::{Shape, Tensor};
use crate::inference::usual_limits;
use crate::model::{Model, Network, Pass};
use crate::task::TaskName;
use anyhow::Result;
use inputs::{CORRECTIONS, FEATURES};
use onnx::{Attribute, Port};
use serde::Serialize;
use serde_json::to_string;
use sizes::BATCHES;
use translate::Translator;

/// The values that the model's own graph starts from.
const READ: &str = "read";
const EDITS: [&str; 2] = ["kept", "given"];

/// What an ONNX file has beyond the usual. Start from the default.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Extras {
    /// Add the input `corrections`: a value for each named concept, or NaN to keep the model's own
    #[arg(long)]
    pub corrections: bool,
    /// Add the output `unusual`: 1 for a row with a value unlike any in training, and else 0
    #[arg(long)]
    pub unusual: bool,
}

#[derive(Serialize)]
pub struct Exported {
    #[serde(skip)]
    pub file: Vec<u8>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

pub fn to_onnx(model: &Model, Extras { corrections, unusual }: Extras) -> Result<Exported> {
    let (spec, network, limits) = (&model.spec, Network::new(&model.spec), usual_limits(model));
    if corrections && !(spec.named() > 0 && network.has_bottleneck()) {
        let kind = &spec.settings.model;
        usage!("a {kind} model does not decide by named concepts, so it takes no --corrections");
    }
    let mut translator = Translator::new(&model.weights, READ);
    let inputs::Read { ports: mut inputs, features, oddities } =
        inputs::read(&mut translator.graph, model);
    translator.graph.publish(&features, READ);
    if corrections {
        let values = inputs::corrections(&mut translator.graph, spec);
        values.iter().zip(EDITS).for_each(|(value, name)| translator.graph.publish(value, name));
        inputs.push(Port::new(CORRECTIONS, spec.named()));
    }
    let [first, second] = BATCHES.map(|rows| {
        let input = |name, columns| Tensor::input(name, Shape::new(rows, columns));
        let (h, [kept, given]) = (
            network.adapt(&input(READ, spec.features)),
            EDITS.map(|name| input(name, spec.concepts())),
        );
        let own = network.concepts(&h, Pass::Inference).map(|concepts| concepts.values);
        let c = own.map(|c| if corrections { network.corrected(&c, &kept, &given) } else { c });
        let logits = network.decide(&h, c.as_ref());
        (c, [vec![("logits", logits.clone())], spec.task.link(&logits, limits.as_deref())].concat())
    });

    let mut outputs = Vec::new();
    for ((name, first), (_, second)) in first.1.into_iter().zip(second.1) {
        outputs.push(Port::new(name, first.cols()));
        let value = translator.value(&[first, second])?;
        translator.graph.publish(&value, name);
    }
    let mut concepts = match first.0.zip(second.0) {
        Some(pair) => translator.value(&pair.into())?,
        // Every file has this output, so a model without concepts gives none for each row.
        None => translator.graph.columns(READ, 0, 0),
    };
    let (mut graph, scales) =
        (translator.graph, (0..spec.concepts()).map(|concept| spec.scale_of(concept)));
    if scales.clone().any(|scale| scale.is_graded()) {
        let (spans, lows) = (
            graph.list(scales.clone().map(|own| own.span())),
            graph.list(scales.map(|own| own.low)),
        );
        let stretched = graph.op("Mul", &[&concepts, &spans]);
        concepts = graph.op("Add", &[&stretched, &lows]);
    }
    graph.publish(&concepts, "concepts");
    outputs.insert(2, Port::new("concepts", spec.concepts()));
    if unusual {
        let (first, zero) = (graph.columns(READ, 0, 1), graph.float(0.0));
        let never = graph.op("Mul", &[&first, &zero]);
        let all = Vec::from_iter(oddities.iter().chain([&never]).map(String::as_str));
        let all = graph.op_with("Concat", &all, &[Attribute::Int("axis", 1)]);
        let any = graph.op_with("ReduceMax", &[&all], &[Attribute::Ints("axes", &[1])]);
        graph.publish(&any, "unusual");
        outputs.push(Port::new("unusual", 1));
    }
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
    let output = Port::new("result", result[0].cols());
    translator.graph.into_file("graph", &[Port::new(FEATURES, columns)], &[output], &[])
}

/// Each value is JSON.
fn metadata(model: &Model) -> Result<Vec<(&'static str, String)>> {
    let (spec, provenance) = (&model.spec, &model.provenance);
    let names_of = |has_words: bool| {
        let is_wanted = |column: usize| {
            provenance.encoding.as_ref().is_some_and(|all| all.0[column].words.is_some())
                == has_words
        };
        let names = provenance.feature_names.iter().flatten().enumerate();
        let names: Vec<_> =
            names.filter(|&(column, _)| is_wanted(column)).map(|(_, name)| name).collect();
        (!names.is_empty()).then(|| to_string(&names))
    };
    let scales: Vec<_> = (0..spec.named())
        .map(|concept| spec.scale_of(concept))
        .map(|own| [own.low, own.high])
        .collect();
    let entries = [
        ("class_names", Some(to_string(&model.output_names()))),
        ("concept_names", Some(to_string(&model.unit_names()))),
        ("named_concepts", Some(to_string(&spec.named()))),
        ("multilabel", Some(to_string(&(spec.task.name() == TaskName::Multi)))),
        ("task", Some(to_string(&spec.task.name()))),
        ("concept_scales", (!spec.scales.is_empty()).then(|| to_string(&scales))),
        ("feature_names", names_of(false)),
        ("word_names", names_of(true)),
        ("backbone", provenance.backbone.as_ref().map(to_string)),
        ("settings", Some(to_string(&spec.settings))),
    ];
    entries
        .into_iter()
        .filter_map(|(key, json)| Some((key, json?)))
        .map(|(key, json)| Ok((key, json?)))
        .collect()
}
