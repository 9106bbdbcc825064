//! Fills in what the flags leave open, from a preset or from the data's shape.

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
        (None, None) => (kind.recipe)(recipe(flags, named, unsupervised, problem), &problem),
    };
    let settings =
        Settings { model: kind.name.into(), ..flags.over(base, |flag| applies(flag, kind)) };
    check(&settings, kind)?;
    Ok(settings)
}

/// The flags that were given, are not for this model, and so changed nothing.
pub fn ignored_flags(flags: &Flags, settings: &Settings) -> Vec<String> {
    // A run's own settings.toml gives every flag, at values that change nothing either way.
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

/// What all models share without a preset. docs/results.md measures each choice.
fn recipe(flags: &Flags, named: usize, unsupervised: Option<usize>, problem: Problem) -> Settings {
    const STEPS: usize = 1500;
    const FEWEST_UNSUPERVISED: usize = 16;
    let (outputs, multilabel) = (problem.task.outputs, problem.task.multilabel);
    // Many classes can be told apart by fewer concepts than there are classes.
    let enough = outputs.min((155 * outputs).isqrt());
    let unsupervised =
        unsupervised.unwrap_or(enough.saturating_sub(named).max(FEWEST_UNSUPERVISED));
    let paper = Settings::default();
    let steps_in_epoch = problem.train_rows.div_ceil(flags.batch_size.unwrap_or(paper.batch_size));
    Settings {
        named,
        unsupervised,
        winners: unsupervised,
        // A label is often on for several unlike kinds of row, which only θ can bring together.
        theta_hidden: Widths(vec![if multilabel { 64 } else { 8 }]),
        discriminator_hidden: 16,
        // The stability loss is a norm over the outputs.
        beta: two_digits(if multilabel { 0.02 } else { 1.4 } / (outputs as f64).sqrt()),
        // The concept loss is a sum over the concepts.
        lambda: two_digits((12.0 / named as f64).clamp(0.1, 1.0)),
        stability: Stability::Probes(1),
        normalize: true,
        swap: 0.25,
        label_smoothing: 0.2,
        lr: 0.005,
        // A multi-label loss is a mean over the labels, and so pulls less against any penalty.
        weight_decay: decay_for(if multilabel { 0.5 } else { 3.5 }, &problem),
        schedule: Schedule::Cosine,
        epochs: STEPS.div_ceil(steps_in_epoch).clamp(10, 500),
        // Accuracy levels off early, so the best epoch is often one that does not listen yet.
        keep: Keep::Last,
        ..paper
    }
}

/// The weight decay of a penalty that is `strength` against the summed loss of all training rows.
pub(super) fn decay_for(strength: f64, problem: &Problem) -> f64 {
    two_digits(strength / problem.train_rows.max(2000) as f64)
}

/// So that a run's settings are easy to read and to type again.
pub(super) fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().expect("it was a number")
}
