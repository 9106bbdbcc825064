//! The engine's functions of one number, in ONNX's standard operators.

use super::onnx::Graph;
use crate::graph::Function;

pub(super) fn apply(graph: &mut Graph, function: Function, x: &str) -> String {
    match function {
        Function::Identity => x.into(),
        Function::Square => graph.op("Mul", &[x, x]),
        Function::Exp => graph.op("Exp", &[x]),
        Function::Softplus => graph.op("Softplus", &[x]),
        Function::Sigmoid => graph.op("Sigmoid", &[x]),
        Function::Relu => graph.op("Relu", &[x]),
        Function::Sqrt => {
            let clipped = graph.op("Relu", &[x]);
            graph.op("Sqrt", &[&clipped])
        }
        Function::Rsqrt => {
            let (zero, root) = (graph.float(0.0), graph.op("Sqrt", &[x]));
            let is_outside = graph.op("LessOrEqual", &[x, &zero]);
            let inverse = graph.op("Reciprocal", &[&root]);
            graph.op("Where", &[&is_outside, &zero, &inverse])
        }
        Function::Step => {
            let zero = graph.float(0.0);
            graph.indicator("Greater", x, &zero)
        }
        Function::Mish => {
            let gate = mish_gate(graph, x);
            graph.op("Mul", &[x, &gate])
        }
        // t + x·t′
        Function::MishSlope => {
            let gate = mish_gate(graph, x);
            let slope = gate_slope(graph, x, &gate);
            let product = graph.op("Mul", &[x, &slope]);
            graph.op("Add", &[&gate, &product])
        }
        // t′·(2 + x·(1 − σ(x)·(1 + 2t)))
        Function::MishCurve => {
            let (gate, sigmoid) = (mish_gate(graph, x), graph.op("Sigmoid", &[x]));
            let (slope, one, two) =
                (gate_slope(graph, x, &gate), graph.float(1.0), graph.float(2.0));
            let steps: [(&str, &str); 7] = [
                ("Mul", &two),
                ("Add", &one),
                ("Mul", &sigmoid),
                ("Sub", &one),
                ("Mul", x),
                ("Add", &two),
                ("Mul", &slope),
            ];
            steps.iter().fold(gate.clone(), |inner, (kind, left)| graph.op(kind, &[left, &inner]))
        }
    }
}

/// t = tanh(softplus x).
fn mish_gate(graph: &mut Graph, x: &str) -> String {
    let softplus = graph.op("Softplus", &[x]);
    graph.op("Tanh", &[&softplus])
}

/// t′ = σ(x)·(1 − t²).
fn gate_slope(graph: &mut Graph, x: &str, gate: &str) -> String {
    let (one, square) = (graph.float(1.0), graph.op("Mul", &[gate, gate]));
    let (sigmoid, rest) = (graph.op("Sigmoid", &[x]), graph.op("Sub", &[&one, &square]));
    graph.op("Mul", &[&sigmoid, &rest])
}
