//! The trials of a comparison: each file, model, size and number of named concepts, over seeds.

use super::{Source, Trial};
use crate::data::Split;
use crate::error::usage;
use crate::hardware::Precision;
use crate::settings::{CbmTraining, Flags, Kind};
use anyhow::{Context, Result};
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Contender {
    Linear,
    Multitask,
    #[value(alias = "cbm-joint")]
    Cbm,
    CbmSequential,
    CbmIndependent,
    /// m-senn with the decoder
    Senn,
    MSenn,
    CbmAucDecoder,
    CbmAuc,
}

impl Contender {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no value is skipped").get_name().into()
    }

    fn flags(self, base: &Flags) -> Flags {
        let (model, cbm_training) = match self {
            Self::Linear => (Kind::Linear, None),
            Self::Multitask => (Kind::Multitask, None),
            Self::Cbm => (Kind::Cbm, base.cbm_training),
            Self::CbmSequential => (Kind::Cbm, Some(CbmTraining::Sequential)),
            Self::CbmIndependent => (Kind::Cbm, Some(CbmTraining::Independent)),
            Self::Senn | Self::MSenn => (Kind::MSenn, None),
            Self::CbmAucDecoder | Self::CbmAuc => (Kind::CbmAuc, None),
        };
        let decoder =
            matches!(self, Self::Senn | Self::CbmAucDecoder).then_some(true).or(base.decoder);
        Flags { model: Some(model), cbm_training, decoder, ..base.clone() }
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Design {
    /// [default: linear, cbm, m-senn and cbm-auc, as far as the data and the other flags suit them]
    #[arg(long, value_delimiter = ',', num_args = 1.., ignore_case = true)]
    pub models: Vec<Contender>,
    /// How many seeds, counting up from --seed
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub seeds: u64,
    /// Numbers of concepts in all to try, as in the paper's Table 3: 128,256
    #[arg(long, value_name = "D", value_delimiter = ',', num_args = 1.., conflicts_with = "unsupervised", value_parser = clap::value_parser!(u16).range(1..))]
    pub sizes: Vec<u16>,
    /// Numbers of named concepts to keep while D stays, as in its Figure 2: 7,28,112
    #[arg(long, value_name = "E", value_delimiter = ',', num_args = 1.., conflicts_with = "named")]
    pub named_counts: Vec<usize>,
    /// The rows to score; use val while you choose settings
    #[arg(long, default_value = "test", ignore_case = true)]
    pub split: Split,
}

/// One line of the table.
pub struct Entry {
    pub features: String,
    pub model: String,
    /// The size that was asked for, if one was and it applies.
    pub size: Option<usize>,
    /// Its trials, one for each seed.
    pub trials: std::ops::Range<usize>,
}

impl Design {
    pub fn plan<'a>(
        &self,
        sources: &'a [Source],
        base: &Flags,
        precision: Precision,
    ) -> Result<(Vec<Entry>, Vec<Trial<'a>>)> {
        if base.model.is_some() {
            usage!("compare takes --models, a list, in place of --model");
        }
        let (mut entries, mut trials) = (Vec::new(), Vec::<Trial>::new());
        for source in sources {
            let (features, first_trial) = (source.file.path().display().to_string(), trials.len());
            for contender in self.contenders(source) {
                for (size, flags) in self.variants(contender.flags(base), source.file.named())? {
                    let seeded = |offset| {
                        let seed = base.seed.unwrap_or(0) + offset;
                        let flags = Flags { seed: Some(seed), ..flags.clone() };
                        let mut trial =
                            Trial::new(contender.name(), source, flags, self.split, precision)?;
                        let (named, unsupervised) =
                            (trial.settings.named, trial.settings.unsupervised);
                        trial.label += &format!(" ({named}+{unsupervised} concepts, seed {seed})");
                        Ok(trial)
                    };
                    let seeds: Result<Vec<_>> = (0..self.seeds).map(seeded).collect();
                    let seeds =
                        seeds.with_context(|| format!("for {} on {features}", contender.name()))?;
                    // A size or a count that does not apply to this model gives the same trials again.
                    if trials[first_trial..].iter().all(|trial| trial.key != seeds[0].key) {
                        let (features, model) = (features.clone(), contender.name());
                        entries.push(Entry {
                            features,
                            model,
                            size,
                            trials: trials.len()..trials.len() + seeds.len(),
                        });
                        trials.extend(seeds);
                    }
                }
            }
        }
        Ok((entries, trials))
    }

    fn contenders(&self, source: &Source) -> Vec<Contender> {
        use Contender::*;
        match () {
            () if !self.models.is_empty() => self.models.clone(),
            () if !self.named_counts.is_empty() => vec![Cbm, CbmAuc],
            () if source.file.named() == 0 => vec![Linear, MSenn],
            () => vec![Linear, Cbm, MSenn, CbmAuc],
        }
    }

    fn variants(&self, flags: Flags, file_concepts: usize) -> Result<Vec<(Option<usize>, Flags)>> {
        let or_none = |values: Vec<usize>| match values.is_empty() {
            true => vec![None],
            false => values.into_iter().map(Some).collect(),
        };
        let model = flags.model.expect("a contender names its model");
        let keeps_size = !self.named_counts.is_empty() && flags.unsupervised.is_none();
        let mut variants = Vec::new();
        for size in or_none(self.sizes.iter().map(|&size| size.into()).collect()) {
            let size = size.filter(|_| model.has_theta());
            for count in or_none(self.named_counts.clone()) {
                let mut flags = Flags { named: count.or(flags.named), ..flags.clone() };
                let named = if model.has_named_concepts() {
                    flags.named.unwrap_or(file_concepts)
                } else {
                    0
                };
                if let Some(size) = size.filter(|&size| size < named) {
                    usage!("--sizes has {size}, fewer than the {named} named concepts");
                }
                if let Some(size) = size.or(keeps_size.then_some(file_concepts)) {
                    flags.unsupervised = Some(size.saturating_sub(named));
                    flags.winners =
                        flags.winners.map(|winners| winners.min(size.saturating_sub(named)));
                }
                variants.push((size, flags));
            }
        }
        Ok(variants)
    }
}
