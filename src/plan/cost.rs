//! Counts what a kernel does, with no device needed.

use super::{BufferId, Gemm, Kernel, Program, Tail};
use crate::graph::Function;
use std::collections::BTreeSet;

impl Kernel {
    /// Multiplications and additions. A function counts as one, and a symmetric product as half.
    pub fn flops(&self) -> u64 {
        let flops = match self {
            Self::Gemm(Gemm { product, m, n, k, .. }) => {
                product.batch * m * k * if product.symmetric { n + 1 } else { 2 * n }
            }
            Self::Map(map) => {
                map.domain.elements()
                    * map.terms.iter().map(|term| term.factors.len()).sum::<usize>()
            }
            other => other
                .reads()
                .iter()
                .chain(&other.writes())
                .map(|v| v.shape.elements())
                .max()
                .unwrap_or(0),
        };
        flops as u64
    }

    /// The bytes of its [`Kernel::traffic`], less what an assembly leaves of its inputs unread.
    pub fn bytes(&self, program: &Program) -> u64 {
        let moved = |id: BufferId| {
            let buffer = program.buffers[id.0];
            match self {
                Self::Assemble { batch, pieces, output } if output.buffer != id => {
                    let own = pieces.iter().filter(|(input, _)| input.buffer == id);
                    let elements: usize = own.map(|(_, piece)| piece.size.elements()).sum();
                    (batch * elements).min(buffer.elements) * buffer.dtype.bytes()
                }
                _ => buffer.bytes(),
            }
        };
        self.traffic().into_iter().map(|id| moved(id) as u64).sum()
    }

    /// Each buffer that it reads, once, and each that it writes, once.
    pub fn traffic(&self) -> Vec<BufferId> {
        let read: BTreeSet<BufferId> = self.reads().iter().map(|view| view.buffer).collect();
        let mut moved: Vec<_> =
            read.into_iter().chain(self.writes().iter().map(|v| v.buffer)).collect();
        for update in self.updates() {
            moved.extend(update.changed());
            moved.extend(update.changed().filter(|buffer| Some(*buffer) != update.copy));
        }
        moved
    }

    /// A short description, such as `gemm 64×256×2048 nt + addend`.
    pub fn label(&self) -> String {
        match self {
            Self::Gemm(gemm) => gemm_label(gemm),
            Self::Map(map) => {
                let factors = map.terms.iter().flat_map(|term| &term.factors);
                let functions: BTreeSet<_> = (factors.filter(|f| f.function != Function::Identity))
                    .map(|factor| format!(" {:?}", factor.function))
                    .collect();
                let sum =
                    if map.sums() { format!(" → {}", map.output.shape) } else { String::new() };
                format!("map {}{sum}{}", map.domain, functions.into_iter().collect::<String>())
            }
            Self::Assemble { output, .. } => format!("assemble {}", output.shape),
            Self::Transpose { input, .. } => format!("transpose {}", input.shape),
            Self::LogSumExp { input, .. } => format!("log-sum-exp {}", input.shape),
            Self::TopMask { input, .. } => format!("top-k mask {}", input.shape),
            Self::Coins { output, .. } => format!("coins {}", output.shape),
            Self::Jacobian { output, .. } => format!("jacobian {}", output.shape),
            Self::NormMish { norm, .. } => format!("norm-mish {}", norm.input.shape),
            Self::NormMishGradient { norm, .. } => {
                format!("norm-mish gradient {}", norm.input.shape)
            }
            Self::Update(updates) => format!("update of {} tensors", updates.len()),
            Self::FlagNonFinite { inputs, .. } => {
                format!("overflow check of {} tensors", inputs.len())
            }
        }
    }
}

fn gemm_label(Gemm { product, m, n, k, addend, tail, stacked, .. }: &Gemm) -> String {
    let letter = |transposed| if transposed { 't' } else { 'n' };
    let batch = if product.batch > 1 { format!("{} of ", product.batch) } else { String::new() };
    let (left, right) = (letter(product.transpose_left), letter(product.transpose_right));
    let symmetric = if product.symmetric { " symmetric" } else { "" };
    let addend = if addend.is_some() { " + addend" } else { "" };
    let tail = match tail {
        None => String::new(),
        Some(Tail::Apply { function, .. }) => format!(" + {function:?}"),
        Some(Tail::Multiply { .. }) => " + multiply".into(),
        Some(Tail::RowDots { .. }) => " + row dots".into(),
        Some(Tail::Update(_)) => " + update".into(),
    };
    let scaled = if stacked.factors != [None; 2] { " scaled" } else { "" };
    let dots = if stacked.column_dots.is_some() { " + column dots" } else { "" };
    format!("gemm {batch}{m}×{n}×{k} {left}{right}{symmetric}{scaled}{addend}{tail}{dots}")
}
