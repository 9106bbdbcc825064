//! Builds graphs. A shape that does not fit is a bug in the caller, and panics.

use super::{Function, MAX_PIECES, Op, Piece, Product, Shape};
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug)]
pub struct Node {
    /// Greater than the id of every node that this one reads.
    pub id: u64,
    pub op: Op,
    pub inputs: Vec<Tensor>,
    /// One for each result. Only composites have several.
    pub shapes: Vec<Shape>,
}

/// One result of a node, seen in some shape of the same size. So reshaping is free.
#[derive(Clone, Debug)]
pub struct Tensor {
    node: Rc<Node>,
    result: usize,
    shape: Shape,
}

/// Identifies a result, whatever the shape that it is seen in.
pub type Key = (u64, usize);

impl Tensor {
    pub(super) fn results(op: Op, inputs: &[&Tensor], shapes: &[Shape]) -> Vec<Tensor> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let inputs = inputs.iter().map(|&input| input.clone()).collect();
        Self::all_of(&Rc::new(Node { id, op, inputs, shapes: shapes.to_vec() }))
    }

    pub(super) fn all_of(node: &Rc<Node>) -> Vec<Tensor> {
        let result = |(result, &shape)| Tensor { node: node.clone(), result, shape };
        node.shapes.iter().enumerate().map(result).collect()
    }

    pub(super) fn new(op: Op, inputs: &[&Tensor], shape: Shape) -> Tensor {
        Self::results(op, inputs, &[shape]).remove(0)
    }

    pub fn input(name: &str, shape: Shape) -> Tensor {
        Self::new(Op::Input(name.into()), &[], shape)
    }

    pub fn state(name: &str, shape: Shape) -> Tensor {
        Self::new(Op::State(name.into()), &[], shape)
    }

    pub fn constant(value: f64, shape: Shape) -> Tensor {
        Self::new(Op::Constant(value), &[], Shape::SCALAR).spread_to(shape)
    }

    pub fn key(&self) -> Key {
        (self.node.id, self.result)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn rows(&self) -> usize {
        self.shape.rows
    }

    pub fn cols(&self) -> usize {
        self.shape.cols
    }

    /// The name of an input or a state.
    pub fn name(&self) -> &str {
        match &self.node.op {
            Op::Input(name) | Op::State(name) => name,
            other => panic!("{other:?} has no name"),
        }
    }

    pub fn reshape(&self, shape: Shape) -> Tensor {
        assert_eq!(self.shape.elements(), shape.elements(), "{} as {shape}", self.shape);
        Tensor { shape, ..self.clone() }
    }

    pub fn apply(&self, function: Function) -> Tensor {
        Self::new(Op::Apply(function), &[self], self.shape)
    }

    pub fn square(&self) -> Tensor {
        self.apply(Function::Square)
    }

    pub fn spread_to(&self, shape: Shape) -> Tensor {
        assert!(self.shape.spreads_to(shape), "{} does not spread to {shape}", self.shape);
        if shape == self.shape { self.clone() } else { Self::new(Op::Spread, &[self], shape) }
    }

    pub fn sum_to(&self, shape: Shape) -> Tensor {
        assert!(shape.spreads_to(self.shape), "{} does not sum to {shape}", self.shape);
        if shape == self.shape { self.clone() } else { Self::new(Op::Sum, &[self], shape) }
    }

    pub fn row_sums(&self) -> Tensor {
        self.sum_to(Shape::new(self.rows(), 1))
    }

    pub fn column_means(&self) -> Tensor {
        self.sum_to(Shape::new(1, self.cols())) * (1.0 / self.rows() as f64)
    }

    pub fn product(&self, right: &Tensor, product: Product) -> Tensor {
        let (m, k) = product.left_size(self.shape);
        let (right_k, n) = product.right_size(right.shape);
        assert_eq!(k, right_k, "{} times {} as {product:?}", self.shape, right.shape);
        Self::new(Op::Matmul(product), &[self, right], Shape::new(product.batch * m, n))
    }

    pub fn matmul(&self, right: &Tensor) -> Tensor {
        self.product(right, Product::PLAIN)
    }

    /// `self · rightᵀ`.
    pub fn matmul_transposed(&self, right: &Tensor) -> Tensor {
        self.product(right, Product { transpose_right: true, ..Product::PLAIN })
    }

    pub fn transpose(&self, batch: usize) -> Tensor {
        let shape = Shape::new(batch * self.cols(), self.rows() / batch);
        Self::new(Op::Transpose { batch }, &[self], shape)
    }

    pub fn assemble(shape: Shape, parts: &[(&Tensor, Piece)]) -> Tensor {
        Self::assemble_each(1, shape, parts)
    }

    /// `shape` is that of the whole stack of `batch` results.
    pub(super) fn assemble_each(batch: usize, shape: Shape, parts: &[(&Tensor, Piece)]) -> Tensor {
        let inside = |(row, col): (usize, usize), size: Shape, whole: Shape| {
            row + size.rows <= whole.rows / batch && col + size.cols <= whole.cols
        };
        assert!(parts.len() <= MAX_PIECES);
        for (input, piece) in parts {
            assert!(inside(piece.from, piece.size, input.shape), "{piece:?} of {}", input.shape);
            assert!(inside(piece.to, piece.size, shape), "{piece:?} in {shape}");
        }
        let (inputs, pieces): (Vec<_>, _) = parts.iter().copied().unzip();
        Self::new(Op::Assemble { batch, pieces }, &inputs, shape)
    }

    /// All of this tensor, as a piece that goes to (row, column) `to`.
    pub fn at(&self, to: (usize, usize)) -> (&Tensor, Piece) {
        (self, Piece { from: (0, 0), to, size: self.shape })
    }

    pub fn log_sum_exp(&self) -> Tensor {
        Self::new(Op::LogSumExp, &[self], Shape::new(self.rows(), 1))
    }

    /// See [`Op::Coins`]. The host fills the input `name` with [`crate::host::random::coins`].
    pub fn coins(name: &str, shape: Shape) -> Tensor {
        Self::new(Op::Coins, &[&Self::input(name, Shape::new(1, 3))], shape)
    }

    /// Of yes-or-no `targets`, from these logits, so that it stays finite where a sigmoid would
    /// round to 0 or 1.
    pub fn cross_entropy(&self, targets: &Tensor) -> Tensor {
        self.apply(Function::Softplus) - self * targets
    }

    pub fn top_mask(&self, first: usize, winners: usize) -> Tensor {
        assert!(first + winners <= self.cols());
        Self::new(Op::TopMask { first, winners }, &[self], self.shape)
    }
}

/// The nodes that `roots` need, each after those that it reads. It looks no further than `known`.
pub fn ancestors<'a>(
    roots: impl IntoIterator<Item = &'a Tensor>,
    known: &[Tensor],
) -> Vec<Rc<Node>> {
    let known: HashSet<Key> = known.iter().map(Tensor::key).collect();
    let mut found = BTreeMap::new();
    let mut pending: Vec<&Tensor> = roots.into_iter().collect();
    while let Some(tensor) = pending.pop() {
        if !known.contains(&tensor.key())
            && found.insert(tensor.node.id, tensor.node.clone()).is_none()
        {
            pending.extend(&tensor.node.inputs);
        }
    }
    found.into_values().collect()
}
