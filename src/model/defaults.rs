//! Fills in what the flags leave open, from a preset or from the data's shape.

use super::recipe::recipe;
use super::{KINDS, Kind, Problem, kind_named};
use crate::error::usage;
use crate::settings::*;
use anyhow::Result;

fn applies(flag: &str, kind: &Kind) -> bool {
    kind.takes(flag) || !KINDS.iter().any(|other| other.takes(flag))
}

/// `earlier` are the settings of a run that is being continued. They take the recipe's place, so
/// that the run goes on as it began even where the defaults have changed since.
pub fn resolve(flags: &Flags, problem: Problem, earlier: Option<&Settings>) -> Result<Settings> {
    let earlier = earlier.filter(|_| flags.preset.is_none());
    let usual = if problem.concepts > 0 { "cbm-auc" } else { "m-senn" };
    let name = flags.model.as_deref().or(earlier.map(|run| run.model.as_str())).unwrap_or(usual);
    let Some(kind) = kind_named(name) else {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        usage!("--model is {name:?}; choose from {}", names.join(", "));
    };
    let earlier = earlier.filter(|run| run.model == kind.name);
    let named = flags.named.or(earlier.map(|run| run.named)).unwrap_or(problem.concepts);
    let named = if kind.takes("named") { named } else { 0 };
    if named > problem.concepts {
        usage!("--named is {named}, but the file has {} concepts", problem.concepts);
    }
    if kind.takes("named") && problem.concepts == 0 {
        usage!("{name} needs named concepts, and the file has no `concepts`; try --model m-senn");
    }
    let unsupervised = if kind.takes("unsupervised") { flags.unsupervised } else { Some(0) };
    let base = match (flags.preset, earlier) {
        (Some(preset), _) => paper(preset, named, unsupervised, problem)?,
        (None, Some(run)) => run.clone(),
        (None, None) if is_whole_first_release(flags) => Settings { named, ..Settings::default() },
        (None, None) => (kind.recipe)(recipe(flags, named, unsupervised, &problem), &problem),
    };
    let settings =
        Settings { model: kind.name.into(), ..flags.over(base, |flag| applies(flag, kind)) };
    check(&settings, kind)?;
    Ok(settings)
}

/// Whether these are all the settings that the first release had, as in the
/// settings.toml of one of its runs. Such a file goes on meaning what it meant, with no later
/// addition to the recipe unless a flag asks for it.
pub fn is_whole_first_release(flags: &Flags) -> bool {
    const SETTINGS: &str = "model cbm-training decoder named unsupervised winners theta-hidden \
        discriminator-hidden adapter concept-loss alpha beta lambda stability balance-concepts \
        normalize swap drop-unsupervised label-smoothing optimizer lr weight-decay schedule epochs \
        batch-size seed no-shuffle keep";
    let given = flags.given();
    SETTINGS.split_whitespace().all(|name| given.iter().any(|flag| flag == name))
}

/// The flags that were given, are not for this model, and so changed nothing.
pub fn ignored_flags(flags: &Flags, settings: &Settings) -> Vec<String> {
    // A run's own settings.toml gives every flag, and nobody meant those that do not apply.
    if is_whole_first_release(flags) {
        return Vec::new();
    }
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
    problem: Problem,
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
