//! Turns each node into one kernel, and computes equal nodes once.

use super::draft::{Buffers, Draft};
use super::{ALIGNMENT, Dtype, Factor, Gemm, Kernel, Map, Norm, Place, Term, Update, View};
use crate::graph::{Composite, Function, Key, Node, Op, Shape, Step, Tensor, ancestors};
use std::collections::HashMap;

/// With `fuse` off, composites that have a kernel are expanded like those that have none.
pub(super) fn lower(step: &Step, buffers: &mut Buffers, fuse: bool) -> Draft {
    let (draft, views, seen) = Default::default();
    let mut lowering = Lowering { buffers, fuse, draft, views, seen };
    lowering.lower_all(step.roots(), &[]);
    lowering.finish(step)
}

struct Lowering<'a> {
    buffers: &'a mut Buffers,
    fuse: bool,
    draft: Draft,
    views: HashMap<Key, View>,
    /// The results of each op on each list of inputs so far.
    seen: HashMap<String, Vec<View>>,
}

impl Lowering<'_> {
    fn view(&self, tensor: &Tensor) -> View {
        View { shape: tensor.shape(), ..self.views[&tensor.key()] }
    }

    fn lower_all<'t>(&mut self, roots: impl IntoIterator<Item = &'t Tensor>, known: &[Tensor]) {
        for node in ancestors(roots, known) {
            let inputs: Vec<View> = node.inputs.iter().map(|input| self.view(input)).collect();
            let signature = format!("{:?}", (&node.op, &inputs, &node.shapes));
            if !self.seen.contains_key(&signature) {
                let results = self.lower_node(&node, &inputs);
                self.seen.insert(signature.clone(), results);
            }
            let results = self.seen[&signature].iter().enumerate();
            self.views.extend(results.map(|(result, view)| ((node.id, result), *view)));
        }
    }

    fn lower_node(&mut self, node: &Node, inputs: &[View]) -> Vec<View> {
        match &node.op {
            Op::Input(name) => vec![self.input(name, node.shapes[0])],
            Op::State(name) => vec![self.state(name, node.shapes[0])],
            Op::Apply(Function::Identity) => inputs.to_vec(),
            Op::Composite(composite) if !self.fuse || *composite == Composite::GramNorms => {
                let expansion = composite.expand(&node.inputs);
                self.lower_all(&expansion, &node.inputs);
                expansion.iter().map(|tensor| self.view(tensor)).collect()
            }
            op => {
                let outputs: Vec<_> =
                    node.shapes.iter().map(|s| self.buffers.temporary(*s)).collect();
                self.draft.kernels.push(kernel(op, inputs, &outputs));
                outputs
            }
        }
    }

    fn input(&mut self, name: &str, shape: Shape) -> View {
        let size = Dtype::F32.bytes();
        let view = self.buffers.add(shape, Dtype::F32, Place::Feed(self.draft.feed_len * size));
        self.draft.feed_len += shape.elements().next_multiple_of(ALIGNMENT / size);
        assert!(self.draft.inputs.insert(name.into(), view).is_none(), "{name} has two shapes");
        view
    }

    fn state(&mut self, name: &str, shape: Shape) -> View {
        if !self.buffers.states.contains_key(name) {
            let view = self.buffers.add(shape, Dtype::F32, Place::Own);
            self.buffers.states.insert(name.into(), view);
        }
        assert_eq!(self.buffers.states[name].shape, shape, "{name} has two shapes");
        self.buffers.states[name]
    }

    /// A copy, where the host could not read the tensor, or an update would get to it first.
    fn detached(&mut self, tensor: &Tensor, unsafe_to_read: impl Fn(View) -> bool) -> View {
        let view = self.view(tensor);
        if !unsafe_to_read(view) {
            return view;
        }
        let copy = self.buffers.temporary(view.shape);
        self.draft.kernels.push(Kernel::Map(Map::copy(view, copy)));
        copy
    }

    fn finish(mut self, step: &Step) -> Draft {
        let changed: Vec<_> = step.changes.iter().map(|c| self.view(&c.state).buffer).collect();
        let fed: Vec<_> = self.draft.inputs.values().map(|view| view.buffer).collect();
        for (name, tensor) in &step.outputs {
            let view =
                self.detached(tensor, |v| changed.contains(&v.buffer) || fed.contains(&v.buffer));
            self.draft.outputs.insert(name.clone(), view);
        }
        let guards = [&step.guard, &step.pause].map(|each| each.as_ref().map(|x| self.view(x)));
        (self.draft.guard, self.draft.members) = (guards[0], step.members());
        for change in &step.changes {
            let update = Update {
                rule: change.rule,
                state: self.view(&change.state),
                copy: None,
                moments: change.moments.iter().map(|moment| self.view(moment).buffer).collect(),
                rates: change.rates.as_ref().map(|rates| self.view(rates).buffer),
                members: step.members(),
                guards: guards.map(|guard| guard.map(|view| view.buffer)),
            };
            let value = change.value.reshape(update.state.shape);
            let value = self.detached(&value, |view| changed.contains(&view.buffer));
            self.draft.updates.push((update, value));
        }
        self.draft
    }
}

impl Term {
    /// A product of inputs as they are.
    pub(super) fn of(coefficient: f32, inputs: &[View]) -> Self {
        let factor = |&input| Factor { function: Function::Identity, input };
        Self { coefficient, factors: inputs.iter().map(factor).collect() }
    }
}

impl Map {
    pub(super) fn copy(input: View, output: View) -> Self {
        Self { domain: input.shape, terms: vec![Term::of(1.0, &[input])], output }
    }
}

fn kernel(op: &Op, x: &[View], y: &[View]) -> Kernel {
    let output = y[0];
    let map = |terms| Kernel::Map(Map { domain: output.shape, terms, output });
    let norm = || Norm { input: x[0], gain: x[1], shift: x[2] };
    match *op {
        Op::Constant(value) | Op::Scale(value) => map(vec![Term::of(value as f32, x)]),
        Op::Apply(function) => {
            map(vec![Term { coefficient: 1.0, factors: vec![Factor { function, input: x[0] }] }])
        }
        Op::Add => map(vec![Term::of(1.0, &x[..1]), Term::of(1.0, &x[1..])]),
        Op::Multiply | Op::Spread => map(vec![Term::of(1.0, x)]),
        Op::Sum => Kernel::Map(Map::copy(x[0], output)),
        Op::Matmul(product) => {
            let ((m, k), n) = (product.left_size(x[0].shape), output.shape.cols);
            let (left, right, output) = (x[0], x[1], Some(output));
            Kernel::Gemm(Gemm {
                product,
                m,
                n,
                k,
                left,
                right,
                scale: 1.0,
                addend: None,
                output,
                tail: None,
                stacked: Default::default(),
            })
        }
        Op::Transpose { batch } => Kernel::Transpose { batch, input: x[0], output },
        Op::Coins => Kernel::Coins { keys: x[0], output },
        Op::Assemble { batch, ref pieces } => Kernel::Assemble {
            batch,
            pieces: x.iter().copied().zip(pieces.clone()).collect(),
            output,
        },
        Op::LogSumExp => Kernel::LogSumExp { input: x[0], output },
        Op::TopMask { first, winners } => Kernel::TopMask { first, winners, input: x[0], output },
        Op::Composite(Composite::Jacobian) => {
            Kernel::Jacobian { slopes: x[0], weights: x[1], output }
        }
        Op::Composite(Composite::NormMish) => Kernel::NormMish {
            norm: norm(),
            activation: y[0],
            slope: y[1],
            mean: y[2],
            variance: y[3],
        },
        Op::Composite(Composite::NormMishGradient) => Kernel::NormMishGradient {
            norm: norm(),
            d_activation: x[3],
            d_slope: x[4],
            d_input: y[0],
            d_gain: y[1],
            d_shift: y[2],
        },
        Op::Input(_) | Op::State(_) | Op::Composite(Composite::GramNorms) => {
            unreachable!("{op:?} has no kernel")
        }
    }
}
