//! Fills in what the flags leave open, from a preset or from the data's shape.

use super::*;
use crate::data::Task;
use crate::error::usage;
use anyhow::Result;

/// The facts about the data that settings may depend on.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub train_rows: usize,
    pub features: usize,
    pub concepts: usize,
    pub task: Task,
}

const THETA_FLAGS: [&str; 8] = [
    "decoder",
    "unsupervised",
    "winners",
    "theta-hidden",
    "discriminator-hidden",
    "alpha",
    "beta",
    "stability",
];
const NAMED_CONCEPT_FLAGS: [&str; 5] =
    ["named", "concept-loss", "lambda", "balance-concepts", "swap"];

fn applies(flag: &str, model: Kind) -> bool {
    match flag {
        "cbm-training" => model == Kind::Cbm,
        "drop-unsupervised" => model == Kind::CbmAuc,
        "swap" if !model.has_bottleneck() => false,
        _ if THETA_FLAGS.contains(&flag) => model.has_theta(),
        _ if NAMED_CONCEPT_FLAGS.contains(&flag) => model.has_named_concepts(),
        _ => true,
    }
}

impl Flags {
    pub fn resolve(&self, problem: Problem) -> Result<Settings> {
        let model =
            self.model.unwrap_or(if problem.concepts > 0 { Kind::CbmAuc } else { Kind::MSenn });
        let named =
            if model.has_named_concepts() { self.named.unwrap_or(problem.concepts) } else { 0 };
        if named > problem.concepts {
            usage!("--named is {named}, but the file has {} concepts", problem.concepts);
        }
        if model.has_named_concepts() && problem.concepts == 0 {
            usage!(
                "{model} needs named concepts, and the file has no `concepts`; try --model m-senn"
            );
        }
        let unsupervised = if model.has_theta() { self.unsupervised } else { Some(0) };
        let base = match self.preset {
            Some(preset) => paper(preset, model, named, unsupervised, problem)?,
            None => recipe(model, named, unsupervised, problem),
        };
        let mut merged = serde_json::to_value(base)?;
        for (flag, value) in self.given().into_iter().filter(|(flag, _)| applies(flag, model)) {
            merged[flag] = value;
        }
        let settings: Settings = serde_json::from_value(merged)?;
        settings.check()?;
        Ok(settings)
    }

    /// The flags that were given, are not for this model, and so changed nothing.
    pub fn ignored(&self, settings: &Settings) -> Vec<String> {
        let resolved = serde_json::to_value(settings).expect("settings serialise");
        let differing = self.given().into_iter().filter(|(flag, value)| resolved[flag] != *value);
        differing.map(|(flag, _)| format!("--{flag}")).collect()
    }
}

impl Settings {
    /// The rules that involve more than one setting.
    pub fn check(&self) -> Result<()> {
        let Self { model, winners, unsupervised, .. } = *self;
        if winners > unsupervised {
            usage!(
                "--winners is {winners}, more than the {unsupervised} concepts of --unsupervised"
            );
        }
        if model != Kind::Linear && self.named + unsupervised == 0 {
            usage!("{model} needs at least one concept: raise --named or --unsupervised");
        }
        Ok(())
    }
}

fn paper(
    preset: Preset,
    model: Kind,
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
    let cub = Settings {
        model,
        cbm_training: CbmTraining::Joint,
        decoder: false,
        named,
        unsupervised,
        winners: unsupervised.div_ceil(2),
        theta_hidden: Widths(vec![1024, 512]),
        discriminator_hidden: 512,
        adapter: 0,
        concept_loss: ConceptLoss::Mse,
        alpha: 0.5,
        beta: 0.001,
        lambda: 1.0,
        stability: Stability::Exact,
        balance_concepts: false,
        normalize: false,
        swap: 0.0,
        drop_unsupervised: 0.0,
        label_smoothing: 0.0,
        optimizer: Optimizer::Adam,
        lr: 0.001,
        weight_decay: 0.0,
        schedule: Schedule::PAPER,
        epochs: 50,
        batch_size: 64,
        seed: 0,
        no_shuffle: false,
        keep: Keep::Best,
    };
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

/// The settings without a preset. docs/results.md measures each choice.
fn recipe(model: Kind, named: usize, unsupervised: Option<usize>, problem: Problem) -> Settings {
    const STEPS: usize = 1500;
    const FEWEST_UNSUPERVISED: usize = 16;
    let Problem { train_rows, task: Task { outputs, multilabel }, .. } = problem;
    // Many classes can be told apart by fewer concepts than there are classes.
    let enough = outputs.min((155 * outputs).isqrt());
    let unsupervised =
        unsupervised.unwrap_or(enough.saturating_sub(named).max(FEWEST_UNSUPERVISED));
    let base =
        paper(Preset::Cub, model, named, Some(unsupervised), problem).expect("the size is given");
    // One layer needs far larger weights than two for the same logits. A multi-label loss is a
    // mean over the labels, and so pulls less against any penalty.
    let decay_per_row = match (model.has_bottleneck(), multilabel) {
        (false, _) => 0.05,
        (true, true) => 0.5,
        (true, false) => 3.5,
    };
    Settings {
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
        swap: if applies("swap", model) { 0.25 } else { 0.0 },
        drop_unsupervised: match outputs {
            _ if model != Kind::CbmAuc || named == 0 => 0.0,
            // Few classes fit through θ, which would take over from the dropped concepts.
            ..=32 => 0.15,
            _ => 0.3,
        },
        label_smoothing: 0.2,
        lr: 0.005,
        weight_decay: two_digits(decay_per_row / train_rows.max(2000) as f64),
        schedule: Schedule::Cosine,
        epochs: STEPS.div_ceil(train_rows.div_ceil(base.batch_size)).clamp(10, 500),
        // Accuracy levels off early, so the best epoch is often one that does not listen yet.
        keep: Keep::Last,
        ..base
    }
}

/// So that a run's settings are easy to read and to type again.
fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().expect("it was a number")
}
