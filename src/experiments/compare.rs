//! The trials of a comparison: each file, model, size and number of named concepts, over seeds
//! or folds.

use super::Trial;
use crate::data::{Dataset, Split};
use crate::error::usage;
use crate::hardware::Precision;
use crate::model::{KINDS, Kind};
use crate::settings::Flags;
use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

/// A model, or one of its variants with the flag that makes it so.
struct Contender {
    name: &'static str,
    kind: &'static Kind,
    flag: Option<&'static str>,
}

impl Contender {
    fn all() -> impl Iterator<Item = Self> {
        KINDS.iter().flat_map(|kind| {
            let variants = kind.variants.iter().map(|&(name, flag)| (name, Some(flag)));
            let all = [(kind.name, None)].into_iter().chain(variants);
            all.map(move |(name, flag)| Self { name, kind, flag })
        })
    }

    fn named(name: &str) -> Self {
        Self::all()
            .find(|each| each.name.eq_ignore_ascii_case(name))
            .expect("--models takes no other")
    }

    fn flags(&self, base: &Flags) -> Result<Flags> {
        let own = Flags::parse(self.flag.as_slice())?;
        Ok(Flags { model: Some(self.kind.name.into()), ..own.or(base) })
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Design {
    /// [default: linear, cbm, m-senn and cbm-auc, as far as the data and the other flags suit them]
    #[arg(long, value_delimiter = ',', num_args = 1.., ignore_case = true, value_parser = PossibleValuesParser::new(Contender::all().map(|each| each.name)))]
    pub models: Vec<String>,
    /// Cross-validate over all rows: stratified, and with each group whole in one fold
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(2..=1000))]
    pub folds: Option<u16>,
    /// How many seeds, counting up from --seed [default: 3, or 1 with --folds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub seeds: Option<u64>,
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

/// One of the trainings that a line of the table is the mean of.
struct Repeat<'a> {
    seed: u64,
    label: String,
    data: Dataset<'a>,
}

/// One line of the table.
pub struct Entry {
    pub features: String,
    pub model: String,
    /// The size that was asked for, if one was and it applies.
    pub size: Option<usize>,
    /// Its trials, one for each seed and fold.
    pub trials: std::ops::Range<usize>,
}

impl Design {
    pub const SEEDS: u64 = 3;

    pub fn plan<'a>(
        &self,
        sources: &[Dataset<'a>],
        base: &Flags,
        precision: Precision,
    ) -> Result<(Vec<Entry>, Vec<Trial<'a>>)> {
        if base.model.is_some() {
            usage!("compare takes --models, a list, in place of --model");
        }
        let (mut entries, mut trials) = (Vec::new(), Vec::<Trial>::new());
        for source in sources {
            let (features, first_trial) = (source.path().display().to_string(), trials.len());
            let repeats = self.repeats(source, base.seed.unwrap_or(0))?;
            for contender in self.contenders(source) {
                let (name, flags) = (contender.name, contender.flags(base)?);
                for (size, flags) in self.variants(contender.kind, flags, source.named())? {
                    let repeat = |Repeat { seed, label, data }: &Repeat<'a>| {
                        let flags = Flags { seed: Some(*seed), ..flags.clone() };
                        let mut trial =
                            Trial::new(name.into(), data, flags, self.split, precision)?;
                        let (named, unsupervised) =
                            (trial.settings.named, trial.settings.unsupervised);
                        trial.label += &format!(" ({named}+{unsupervised} concepts, {label})");
                        Ok(trial)
                    };
                    let seeds: Result<Vec<_>> = repeats.iter().map(repeat).collect();
                    let seeds = seeds.with_context(|| format!("for {name} on {features}"))?;
                    // A size or a count that does not apply to this model gives the same trials again.
                    if trials[first_trial..].iter().all(|trial| trial.key != seeds[0].key) {
                        let (features, model) = (features.clone(), name.into());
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

    fn repeats<'a>(&self, data: &Dataset<'a>, first_seed: u64) -> Result<Vec<Repeat<'a>>> {
        let seeds = self.seeds.unwrap_or(if self.folds.is_some() { 1 } else { Self::SEEDS });
        let mut repeats = Vec::new();
        for seed in first_seed..first_seed + seeds {
            let Some(folds) = self.folds else {
                repeats.push(Repeat { seed, label: format!("seed {seed}"), data: data.clone() });
                continue;
            };
            repeats.extend((1..).zip(data.folds(folds.into(), seed)?).map(|(fold, data)| Repeat {
                seed,
                label: format!("seed {seed}, fold {fold}"),
                data,
            }));
        }
        Ok(repeats)
    }

    fn contenders(&self, data: &Dataset) -> Vec<Contender> {
        let usual: &[&str] = match () {
            () if !self.models.is_empty() => {
                return self.models.iter().map(|name| Contender::named(name)).collect();
            }
            () if !self.named_counts.is_empty() => &["cbm", "cbm-auc"],
            () if data.named() == 0 => &["linear", "m-senn"],
            () => &["linear", "cbm", "m-senn", "cbm-auc"],
        };
        usual.iter().map(|name| Contender::named(name)).collect()
    }

    fn variants(
        &self,
        kind: &Kind,
        flags: Flags,
        file_concepts: usize,
    ) -> Result<Vec<(Option<usize>, Flags)>> {
        let or_none = |values: Vec<usize>| match values.is_empty() {
            true => vec![None],
            false => values.into_iter().map(Some).collect(),
        };
        let keeps_size = !self.named_counts.is_empty() && flags.unsupervised.is_none();
        let mut variants = Vec::new();
        for size in or_none(self.sizes.iter().map(|&size| size.into()).collect()) {
            let size = size.filter(|_| kind.takes("unsupervised"));
            for count in or_none(self.named_counts.clone()) {
                let mut flags = Flags { named: count.or(flags.named), ..flags.clone() };
                let named =
                    if kind.takes("named") { flags.named.unwrap_or(file_concepts) } else { 0 };
                if let Some(size) = size.filter(|&size| size < named) {
                    usage!("--sizes has {size}, fewer than the {named} named concepts");
                }
                let keeps_size = keeps_size && kind.takes("unsupervised");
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
