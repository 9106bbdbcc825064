//! Rewrites each op of the engine's graph in ONNX's standard operators.

use super::functions;
use super::onnx::{Attribute, Graph};
use super::sizes::{Pair, Size, sizes_of};
use crate::graph::{Key, Node, Op, Piece, Product, Tensor, ancestors};
use crate::model::Weights;
use anyhow::{Result, ensure};
use std::collections::HashMap;

/// A value of the ONNX graph, and the shape that it has there.
#[derive(Clone)]
struct Value {
    name: String,
    shape: Vec<Size>,
}

/// A value, and the rows and columns in which an op reads it. It is reshaped only once the op has
/// said which shape it needs.
struct Operand {
    value: Value,
    rows: Size,
    cols: Size,
}

pub(super) struct Translator<'a> {
    pub graph: Graph,
    weights: &'a Weights,
    /// The input whose rows are the batch.
    batch: &'a str,
    /// By the tensor's key in the first graph of the pair.
    done: HashMap<Key, Value>,
}

impl<'a> Translator<'a> {
    pub fn new(weights: &'a Weights, batch: &'a str) -> Self {
        Self { graph: Graph::default(), weights, batch, done: HashMap::new() }
    }

    /// The name of a tensor's value. Each input that it reads must have a value of the same name.
    pub fn value(&mut self, tensor: &Pair<Tensor>) -> Result<String> {
        self.translate([&tensor[..1], &tensor[1..]], [&[], &[]])?;
        let operand = self.operand(tensor.each_ref());
        Ok(self.matrix(&operand))
    }

    fn translate(&mut self, roots: Pair<&[Tensor]>, known: Pair<&[Tensor]>) -> Result<()> {
        let [first, second] = [0, 1].map(|at| ancestors(roots[at], known[at]));
        let alike = first.len() == second.len()
            && first.iter().zip(&second).all(|(a, b)| differ_only_in_sizes(&a.op, &b.op));
        ensure!(alike, "this model's result for a row depends on the size of its batch");
        for (first, second) in first.iter().zip(&second) {
            if self.done.contains_key(&(first.id, 0)) {
                continue;
            }
            let Op::Composite(composite) = first.op else {
                let value = self.primitive([first, second]);
                self.done.insert((first.id, 0), value);
                continue;
            };
            let inputs = [&first.inputs[..], &second.inputs[..]];
            let expansions = inputs.map(|inputs| composite.expand(inputs));
            self.translate([&expansions[0], &expansions[1]], inputs)?;
            for (result, tensor) in expansions[0].iter().enumerate() {
                self.done.insert((first.id, result), self.done[&tensor.key()].clone());
            }
        }
        Ok(())
    }

    fn operand(&self, tensor: Pair<&Tensor>) -> Operand {
        let [rows, cols] = sizes_of(tensor.map(Tensor::shape));
        Operand { value: self.done[&tensor[0].key()].clone(), rows, cols }
    }

    fn primitive(&mut self, node: Pair<&Node>) -> Value {
        let [rows, cols] = sizes_of(node.map(|node| node.shapes[0]));
        let inputs = node[0].inputs.iter().zip(&node[1].inputs);
        let x: Vec<_> = inputs.map(|(first, second)| self.operand([first, second])).collect();
        let matrix = |name: String| Value { name, shape: vec![rows, cols] };
        let like_input = |name: String| Value { name, shape: x[0].value.shape.clone() };
        match (&node[0].op, &node[1].op) {
            (Op::Input(name), _) => matrix(name.clone()),
            (Op::State(name), _) => {
                self.graph.floats(name, &[rows.0[0], cols.0[0]], &self.weights[name]);
                matrix(name.clone())
            }
            (&Op::Constant(value), _) => Value { name: self.graph.float(value), shape: vec![] },
            (&Op::Apply(function), _) => {
                like_input(functions::apply(&mut self.graph, function, &x[0].value.name))
            }
            (&Op::Scale(by), _) => {
                let by = self.graph.float(by);
                like_input(self.graph.op("Mul", &[&x[0].value.name, &by]))
            }
            (Op::Add, _) => self.binary("Add", &x, rows, cols),
            (Op::Multiply, _) => self.binary("Mul", &x, rows, cols),
            (Op::Spread, _) => self.spread(&x[0], rows, cols),
            (Op::Sum, _) => self.sum(&x[0], rows, cols),
            (Op::Matmul(first), Op::Matmul(second)) => {
                self.matmul(&x, *first, Size([first.batch, second.batch]), rows, cols)
            }
            (&Op::Transpose { batch: first }, &Op::Transpose { batch: second }) => {
                let batch = Size([first, second]);
                Value {
                    name: self.stack(&x[0], batch, true),
                    shape: vec![batch, rows / batch, cols],
                }
            }
            (Op::Assemble { pieces: first, .. }, Op::Assemble { pieces: second, .. }) => {
                let pieces = x.iter().zip(first.iter().zip(second));
                let placed: Vec<_> =
                    pieces.map(|(x, (&a, &b))| self.place(x, [a, b], rows, cols)).collect();
                matrix(self.graph.op("Sum", &placed.iter().map(String::as_str).collect::<Vec<_>>()))
            }
            (Op::LogSumExp, _) => {
                let x = self.matrix(&x[0]);
                matrix(self.graph.op_with(
                    "ReduceLogSumExp",
                    &[&x],
                    &[Attribute::Ints("axes", &[1])],
                ))
            }
            (&Op::TopMask { first, winners }, _) => matrix(self.top_mask(&x[0], first, winners)),
            (Op::Coins, _) => unreachable!("only training draws at random"),
            (Op::Matmul(_) | Op::Transpose { .. } | Op::Assemble { .. } | Op::Composite(_), _) => {
                unreachable!("the two graphs have the same ops, and composites are expanded")
            }
        }
    }

    /// A list of sizes, worked out from the batch when the file runs.
    fn sizes(&mut self, sizes: &[Size]) -> String {
        let list = |part: fn(Size) -> i64| sizes.iter().copied().map(part).collect::<Vec<_>>();
        let base = self.graph.ints(&list(Size::base));
        if !sizes.iter().any(|size| size.follows_batch()) {
            return base;
        }
        let batch = self.graph.op_with("Shape", &[self.batch], &[Attribute::Int("end", 1)]);
        let per_row = self.graph.ints(&list(Size::per_row));
        let growth = self.graph.op("Mul", &[&batch, &per_row]);
        self.graph.op("Add", &[&growth, &base])
    }

    fn reshaped(&mut self, x: &Operand, shape: &[Size]) -> String {
        if x.value.shape == shape {
            return x.value.name.clone();
        }
        // -1 stands for "whatever is left", which lets a runtime know the other sizes in advance.
        let fixed = |size: &Size| if size.follows_batch() { -1 } else { size.base() };
        let shape = match shape.iter().filter(|size| size.follows_batch()).count() {
            1 => self.graph.ints(&shape.iter().map(fixed).collect::<Vec<_>>()),
            _ => self.sizes(shape),
        };
        self.graph.op("Reshape", &[&x.value.name, &shape])
    }

    fn matrix(&mut self, x: &Operand) -> String {
        self.reshaped(x, &[x.rows, x.cols])
    }

    /// With its rows dealt into `runs` matrices. In that shape, ONNX's broadcasting repeats one row
    /// over each run, as the engine's spreading does.
    fn runs(&mut self, x: &Operand, runs: Size) -> String {
        self.reshaped(x, &[runs, x.rows / runs, x.cols])
    }

    fn stack(&mut self, x: &Operand, batch: Size, transposed: bool) -> String {
        let stack = self.runs(x, batch);
        match transposed {
            true => {
                self.graph.op_with("Transpose", &[&stack], &[Attribute::Ints("perm", &[0, 2, 1])])
            }
            false => stack,
        }
    }

    fn binary(&mut self, kind: &str, x: &[Operand], rows: Size, cols: Size) -> Value {
        let runs = x.iter().map(|x| x.rows).find(|&own| own != rows && own != Size::ONE);
        let [left, right] = [&x[0], &x[1]].map(|x| match runs {
            Some(runs) => self.runs(x, runs),
            None => self.matrix(x),
        });
        let shape = runs.map_or(vec![rows, cols], |runs| vec![runs, rows / runs, cols]);
        Value { name: self.graph.op(kind, &[&left, &right]), shape }
    }

    fn spread(&mut self, x: &Operand, rows: Size, cols: Size) -> Value {
        let shape = vec![x.rows, rows / x.rows, cols];
        let (small, large) = (self.runs(x, x.rows), self.sizes(&shape));
        Value { name: self.graph.op("Expand", &[&small, &large]), shape }
    }

    fn sum(&mut self, x: &Operand, rows: Size, cols: Size) -> Value {
        let axes: &[i64] = if cols == x.cols { &[1] } else { &[1, 2] };
        let (runs, axes) = (self.runs(x, rows), self.graph.ints(axes));
        Value {
            name: self.graph.op("ReduceSum", &[&runs, &axes]),
            shape: vec![rows, Size::ONE, cols],
        }
    }

    fn matmul(
        &mut self,
        x: &[Operand],
        how: Product,
        batch: Size,
        rows: Size,
        cols: Size,
    ) -> Value {
        if batch == Size::ONE {
            let (left, right) = (self.matrix(&x[0]), self.matrix(&x[1]));
            let transposed = [
                Attribute::Int("transA", how.transpose_left.into()),
                Attribute::Int("transB", how.transpose_right.into()),
            ];
            let name = self.graph.op_with("Gemm", &[&left, &right], &transposed);
            return Value { name, shape: vec![rows, cols] };
        }
        let left = self.stack(&x[0], batch, how.transpose_left);
        let right = self.stack(&x[1], batch, how.transpose_right);
        Value {
            name: self.graph.op("MatMul", &[&left, &right]),
            shape: vec![batch, rows / batch, cols],
        }
    }

    /// A piece of `x`, at its place in a matrix of zeros.
    fn place(&mut self, x: &Operand, piece: Pair<Piece>, rows: Size, cols: Size) -> String {
        let corner = |at: Pair<(usize, usize)>| [Size(at.map(|at| at.0)), Size(at.map(|at| at.1))];
        let from = corner(piece.map(|piece| piece.from));
        let [top, left] = corner(piece.map(|piece| piece.to));
        let [height, width] = sizes_of(piece.map(|piece| piece.size));
        let (whole, starts) = (self.matrix(x), self.sizes(&from));
        let ends = self.sizes(&[from[0] + height, from[1] + width]);
        let part = self.graph.op("Slice", &[&whole, &starts, &ends]);
        let margins = self.sizes(&[top, left, rows - top - height, cols - left - width]);
        self.graph.op("Pad", &[&part, &margins])
    }

    /// Runtimes differ in which of two equal values TopK takes, so only its values are used. All
    /// above the last winner's value win, and the places that are left go to its equals in order.
    fn top_mask(&mut self, x: &Operand, first: usize, winners: usize) -> String {
        let width = x.cols.0[0];
        if winners == 0 || first + winners == width {
            let value = self.graph.float(f64::from(winners > 0));
            let shape = self.sizes(&[x.rows, Size([width - first; 2])]);
            let mask = self.graph.op("Expand", &[&value, &shape]);
            return self.behind_zeros(&mask, first);
        }
        let (x, graph) = (self.matrix(x), &mut self.graph);
        let rivals = graph.columns(&x, first, width);
        let largest = graph.largest(&rivals, winners);
        let last = graph.columns(&largest, winners - 1, winners);
        let above = graph.indicator("Greater", &rivals, &last);
        let tied = graph.indicator("Equal", &rivals, &last);
        let (axes, winners) = (graph.ints(&[1]), graph.float(winners as f64));
        let taken = graph.op("ReduceSum", &[&above, &axes]);
        let places = graph.op("Sub", &[&winners, &taken]);
        let axis = graph.op("Squeeze", &[&axes]);
        let turn = graph.op("CumSum", &[&tied, &axis]);
        let is_early = graph.indicator("LessOrEqual", &turn, &places);
        let tied_winners = graph.op("Mul", &[&tied, &is_early]);
        let mask = graph.op("Add", &[&above, &tied_winners]);
        self.behind_zeros(&mask, first)
    }

    fn behind_zeros(&mut self, x: &str, columns: usize) -> String {
        let margins = self.sizes(&[Size::ZERO, Size([columns; 2]), Size::ZERO, Size::ZERO]);
        self.graph.op("Pad", &[x, &margins])
    }
}

fn differ_only_in_sizes(first: &Op, second: &Op) -> bool {
    match (first, second) {
        (Op::Matmul(first), Op::Matmul(second)) => {
            Product { batch: second.batch, ..*first } == *second
        }
        (Op::Transpose { .. }, Op::Transpose { .. })
        | (Op::Assemble { .. }, Op::Assemble { .. }) => true,
        _ => first == second,
    }
}
