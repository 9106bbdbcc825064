//! Fills in what the flags leave open, from a preset or from the data's shape.

use super::recipe::recipe;
use super::{KINDS, Kind, Problem, kind_named};
use crate::error::usage;
use crate::settings::*;
use anyhow::Result;

impl Kind {
    /// Whether `flag` is its own, or one that every model takes.
    pub fn heeds(&self, flag: &str) -> bool {
        self.takes(flag) || !KINDS.iter().any(|other| other.takes(flag))
    }
}

/// The one place where settings are decided. One that the model does not heed keeps its default.
pub fn resolve(flags: &Flags, problem: &Problem) -> Result<Settings> {
    let usual = if problem.concepts > 0 { "cbm-auc" } else { "m-senn" };
    let name = flags.model.as_deref().unwrap_or(usual);
    let Some(kind) = kind_named(name) else {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        usage!("--model is {name:?}; choose from {}", names.join(", "));
    };
    let named = if kind.takes("named") { flags.named.unwrap_or(problem.concepts) } else { 0 };
    if named > problem.concepts {
        usage!("--named is {named}, but the file has {} concepts", problem.concepts);
    }
    if kind.takes("named") && problem.concepts == 0 {
        usage!("{name} needs named concepts, and the file has no `concepts`; try --model m-senn");
    }
    let unsupervised = if kind.takes("unsupervised") { flags.unsupervised } else { Some(0) };
    let base = match flags.preset {
        Some(preset) => paper(preset, named, unsupervised, problem)?,
        None => (kind.recipe)(recipe(flags, named, unsupervised, problem), problem),
    };
    let heeded = flags.or(&base.into()).over(Settings::default(), |flag| kind.heeds(flag));
    let settings = Settings {
        model: kind.name.into(),
        calibrate: flags.calibrates(),
        search: flags.searches(),
        // A score's mean has no other place than the bias.
        base_rates: heeded.base_rates || !problem.task.has_classes(),
        ..heeded
    };
    check(&settings, kind)?;
    Ok(settings)
}

/// The flags that were given, are not for this model, and so changed nothing.
pub fn ignored_flags(flags: &Flags, settings: &Settings) -> Vec<String> {
    let differs = |flag: &String| {
        flag != "model" && flags.over(settings.clone(), |other| other == flag) != *settings
    };
    flags.given().into_iter().filter(differs).map(|flag| format!("--{flag}")).collect()
}

/// The rules that involve more than one setting.
pub(super) fn check(settings: &Settings, kind: &Kind) -> Result<()> {
    let Settings { named, unsupervised, winners, .. } = *settings;
    if winners > unsupervised {
        usage!("--winners is {winners}, more than the {unsupervised} concepts of --unsupervised");
    }
    if settings.steady_theta > 0.0 && !settings.blank_theta {
        usage!("--steady-theta needs --blank-theta");
    }
    if settings.erase && settings.adapter > 0 {
        usage!("--erase needs features that stay as they are, so it cannot follow an --adapter");
    }
    if (kind.takes("named") || kind.takes("unsupervised")) && named + unsupervised == 0 {
        usage!("{} needs at least one concept: raise --named or --unsupervised", kind.name);
    }
    Ok(())
}

fn paper(
    preset: Preset,
    named: usize,
    unsupervised: Option<usize>,
    problem: &Problem,
) -> Result<Settings> {
    let all_concepts: usize = if preset == Preset::Cub { 256 } else { 30 };
    let Some(unsupervised) = unsupervised.or(all_concepts.checked_sub(named)) else {
        usage!(
            "the {preset} preset has {all_concepts} concepts in all, and the file names {named}: give --unsupervised"
        );
    };
    let cub =
        Settings { named, unsupervised, winners: unsupervised.div_ceil(2), ..Settings::default() };
    Ok(match preset {
        Preset::Cub => cub,
        Preset::BddOia => Settings {
            winners: unsupervised.min(7),
            concept_loss: ConceptLoss::Bce,
            adapter: if problem.features == 2048 { 0 } else { 2048 },
            batch_size: 16,
            ..cub
        },
    })
}
