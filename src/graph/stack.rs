//! Makes one step of several that have the same outline, so that many models train as one program.
//!
//! Every tensor of the result is the members' own tensors, one below the other. Spreading and
//! summing already treat runs of rows apart, and the other ops only need their batch multiplied,
//! so no value of one member reaches another. A model's code knows nothing of this.

use super::{Change, Composite, Key, Node, Op, Product, Shape, Step, Tensor, ancestors};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// An input of a stacked step that changes states, with a row for each member. See [`Step::pause`].
pub const PAUSED: &str = "stack.paused";

/// States that hold one number for each member, by name. They stand where the members' graphs
/// have different constants, such as the weights of their losses, and the caller must set them.
pub type Constants = BTreeMap<String, Vec<f32>>;

impl Step {
    /// All of the graph but its constants. Steps can be stacked if their outlines are equal.
    pub fn outline(&self) -> String {
        let nodes = ancestors(self.roots(), &[]);
        let places: HashMap<_, _> = nodes.iter().map(|node| node.id).zip(0usize..).collect();
        let locate = |tensor: &Tensor| (places[&tensor.key().0], tensor.key().1, tensor.shape());
        let describe = |node: &Rc<Node>| {
            let op = match &node.op {
                Op::Constant(_) => Op::Constant(0.0),
                Op::Scale(_) => Op::Scale(0.0),
                other => other.clone(),
            };
            (op, node.inputs.iter().map(locate).collect::<Vec<_>>(), node.shapes.clone())
        };
        let nodes: Vec<_> = nodes.iter().map(describe).collect();
        let roots: Vec<_> = self.roots().map(locate).collect();
        let names: Vec<_> = self.outputs.iter().map(|(name, _)| name).collect();
        let rules: Vec<_> = self.changes.iter().map(|change| change.rule).collect();
        format!("{nodes:?} {roots:?} {names:?} {rules:?}")
    }

    /// The step that does what each of `members` does. They must have one outline.
    pub fn stack(members: &[Step], constants: &mut Constants) -> Step {
        let first = &members[0];
        if members.len() == 1 {
            return first.clone();
        }
        let graphs: Vec<_> = members.iter().map(|step| ancestors(step.roots(), &[])).collect();
        assert!(graphs.iter().all(|graph| graph.len() == graphs[0].len()), "outlines differ");
        let mut stacker = Stacker { count: members.len(), stacked: HashMap::new(), constants };
        for place in 0..graphs[0].len() {
            stacker.add(&graphs.iter().map(|graph| &*graph[place]).collect::<Vec<_>>());
        }
        let of = |tensor: &Tensor| stacker.of(tensor);
        let change = |own: &Change| Change {
            rule: own.rule,
            state: of(&own.state),
            value: of(&own.value),
            moments: own.moments.iter().map(of).collect(),
            rates: own.rates.as_ref().map(of),
        };
        let pause = || Tensor::input(PAUSED, Shape::new(members.len(), 1));
        Step {
            outputs: first.outputs.iter().map(|(name, own)| (name.clone(), of(own))).collect(),
            changes: first.changes.iter().map(change).collect(),
            guard: first.guard.as_ref().map(of),
            pause: (!first.changes.is_empty()).then(pause),
        }
    }
}

struct Stacker<'a> {
    count: usize,
    /// By the first member's tensors.
    stacked: HashMap<Key, Tensor>,
    constants: &'a mut Constants,
}

impl Stacker<'_> {
    fn taller(&self, shape: Shape) -> Shape {
        Shape::new(self.count * shape.rows, shape.cols)
    }

    fn of(&self, tensor: &Tensor) -> Tensor {
        self.stacked[&tensor.key()].reshape(self.taller(tensor.shape()))
    }

    /// `twins` holds the node at one place in each member's graph, or one node that stands for all.
    fn add(&mut self, twins: &[&Node]) {
        let (node, count) = (twins[0], self.count);
        let inputs: Vec<_> = node.inputs.iter().map(|input| self.of(input)).collect();
        let shapes: Vec<_> = node.shapes.iter().map(|&shape| self.taller(shape)).collect();
        let with = |op| Tensor::results(op, &inputs.iter().collect::<Vec<_>>(), &shapes);
        let differ = twins.iter().any(|twin| twin.op != node.op);
        let results = match node.op.clone() {
            Op::Constant(_) if differ => vec![self.constant(twins)],
            Op::Scale(_) if differ => vec![&inputs[0] * self.constant(twins)],
            op if differ => panic!("outlines differ at {op:?}"),
            Op::Constant(value) => vec![Tensor::constant(value, shapes[0])],
            Op::Matmul(product) => {
                // No back end computes one triangle of each matrix of a batch.
                with(Op::Matmul(Product {
                    batch: count * product.batch,
                    symmetric: false,
                    ..product
                }))
            }
            Op::Transpose { batch } => with(Op::Transpose { batch: count * batch }),
            Op::Assemble { batch, pieces } => with(Op::Assemble { batch: count * batch, pieces }),
            // These read one matrix of weights for all their rows.
            Op::Composite(composite @ (Composite::Jacobian | Composite::GramNorms)) => {
                let expansion = composite.expand(&node.inputs);
                ancestors(&expansion, &node.inputs).iter().for_each(|part| self.add(&[part]));
                expansion.iter().map(|result| self.of(result)).collect()
            }
            op => with(op),
        };
        self.stacked.extend((0..).map(|result| (node.id, result)).zip(results));
    }

    /// It is named by its values, so that equal ones are one state in every plan.
    fn constant(&mut self, twins: &[&Node]) -> Tensor {
        let value = |twin: &&Node| match twin.op {
            Op::Constant(value) | Op::Scale(value) => value as f32,
            ref op => panic!("outlines differ at {op:?}"),
        };
        let values: Vec<_> = twins.iter().map(value).collect();
        let name = format!("stack.constant {values:?}");
        let state = Tensor::state(&name, Shape::new(self.count, 1));
        self.constants.insert(name, values);
        state
    }
}
