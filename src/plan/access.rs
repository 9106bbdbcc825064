//! Which buffers a kernel reads and writes.

use super::{BufferId, Gemm, Kernel, Tail, Update, View};

impl Update {
    /// The buffers that change in place.
    pub fn changed(&self) -> impl Iterator<Item = BufferId> {
        [self.state.buffer].into_iter().chain(self.moments.iter().copied()).chain(self.copy)
    }

    /// Its rates and its guards, each with how many of its numbers are read.
    pub(super) fn controls(&self) -> impl Iterator<Item = (BufferId, usize)> {
        let guards = self.guards.into_iter().flatten().map(|guard| (guard, self.members));
        self.rates.map(|rates| (rates, 4 * self.members)).into_iter().chain(guards)
    }
}

impl Gemm {
    fn tail_views(&self) -> (Option<View>, Option<View>) {
        match self.tail {
            Some(Tail::Apply { output, .. }) => (None, Some(output)),
            Some(Tail::Multiply { factor, output }) => (Some(factor.input), Some(output)),
            Some(Tail::RowDots { other, partials }) => (other, Some(partials)),
            Some(Tail::Update(_)) | None => (None, None),
        }
    }
}

impl Kernel {
    /// What it computes from, leaving out the states that it updates.
    pub fn reads(&self) -> Vec<View> {
        match self {
            Self::Map(map) => map.terms.iter().flat_map(|t| &t.factors).map(|f| f.input).collect(),
            Self::Gemm(gemm) => [gemm.left, gemm.right]
                .into_iter()
                .chain(gemm.addend)
                .chain(gemm.tail_views().0)
                .chain(gemm.stacked.factors.into_iter().flatten())
                .chain(gemm.stacked.column_dots.map(|dots| dots.other))
                .chain(gemm.stacked.outer.into_iter().flatten())
                .collect(),
            Self::Assemble { pieces, .. } => pieces.iter().map(|(input, _)| *input).collect(),
            Self::Transpose { input, .. }
            | Self::LogSumExp { input, .. }
            | Self::Coins { keys: input, .. }
            | Self::TopMask { input, .. } => {
                vec![*input]
            }
            Self::Jacobian { slopes, weights, .. } => vec![*slopes, *weights],
            Self::NormMish { norm, .. } => vec![norm.input, norm.gain, norm.shift],
            Self::NormMishGradient { norm, d_activation, d_slope, .. } => {
                vec![norm.input, norm.gain, norm.shift, *d_activation, *d_slope]
            }
            Self::Update(updates) => updates.iter().map(|(_, value)| *value).collect(),
            Self::FlagNonFinite { inputs, .. } => inputs.clone(),
        }
    }

    /// What it produces, leaving out the states that it updates.
    pub fn writes(&self) -> Vec<View> {
        match self {
            Self::Map(map) => vec![map.output],
            Self::Gemm(gemm) => {
                let partials = gemm.stacked.column_dots.map(|dots| dots.partials);
                gemm.output.into_iter().chain(gemm.tail_views().1).chain(partials).collect()
            }
            Self::Assemble { output, .. }
            | Self::Transpose { output, .. }
            | Self::LogSumExp { output, .. }
            | Self::TopMask { output, .. }
            | Self::Coins { output, .. }
            | Self::Jacobian { output, .. } => vec![*output],
            Self::NormMish { activation, slope, mean, variance, .. } => {
                vec![*activation, *slope, *mean, *variance]
            }
            Self::NormMishGradient { d_input, d_gain, d_shift, .. } => {
                vec![*d_input, *d_gain, *d_shift]
            }
            Self::Update(_) | Self::FlagNonFinite { .. } => vec![],
        }
    }

    pub fn updates(&self) -> Vec<&Update> {
        match self {
            Self::Update(updates) => updates.iter().map(|(update, _)| update).collect(),
            Self::Gemm(Gemm { tail: Some(Tail::Update(update)), .. }) => vec![update],
            _ => vec![],
        }
    }

    pub(super) fn updates_mut(&mut self) -> Vec<&mut Update> {
        match self {
            Self::Update(updates) => updates.iter_mut().map(|(update, _)| update).collect(),
            Self::Gemm(Gemm { tail: Some(Tail::Update(update)), .. }) => vec![update],
            _ => vec![],
        }
    }

    pub(super) fn reads_buffer(&self, buffer: BufferId) -> bool {
        self.reads().iter().any(|view| view.buffer == buffer)
    }
}
