//! The `engine` command: one file for each subcommand, and no logic.

mod ask;
mod audit;
mod compare;
mod doctor;
mod doubts;
mod eval;
mod explain;
mod export;
mod inputs;
mod inspect;
pub mod output;
mod pack;
mod predict;
mod reasons;
mod report;
mod sheet;
mod study;
mod sweep;
mod train;
mod watcher;

use crate::cuda;
use crate::error::Usage;
use crate::model::KINDS;
use crate::settings::{arguments_of, read_toml};
use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::LazyLock;

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let cards: Vec<_> = cuda::architectures().iter().map(|sm| format!("sm_{sm}")).collect();
    let built = if cards.is_empty() {
        "CPU only: built without nvcc".into()
    } else {
        format!("CPU; CUDA {}", cards.join(", "))
    };
    format!("{} ({built})", env!("CARGO_PKG_VERSION"))
});

/// Trains classifiers that explain themselves in concepts (CBM-AUC) on frozen features
#[derive(Parser)]
#[command(name = "engine", version = VERSION.as_str(), args_override_self = true, after_help = "Examples:
  engine train                                              try the demo
  engine pack --features x.npy --labels y.csv --concepts c.csv -o birds.bin
  engine train --features birds.bin
  engine audit runs/birds-1 --features birds.bin
  engine report runs/birds-1 --features birds.bin -o birds.html")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Train(Box<train::Args>),
    Eval(eval::Args),
    Predict(Box<predict::Args>),
    Explain(Box<explain::Args>),
    Ask(Box<ask::Args>),
    Doubts(Box<doubts::Args>),
    Audit(Box<audit::Args>),
    Report(Box<report::Args>),
    Export(export::Args),
    Compare(Box<compare::Args>),
    Sweep(Box<sweep::Args>),
    Pack(Box<pack::Args>),
    Inspect(Box<inspect::Args>),
    Doctor(doctor::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  engine completions bash > ~/.local/share/bash-completion/completions/engine"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    main_with(&std::env::args_os().collect::<Vec<_>>()).into()
}

/// Returns the exit code. The first argument is the program's name.
pub fn main_with(arguments: &[OsString]) -> u8 {
    let Err(error) = run(arguments) else { return 0 };
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    output::note(format_args!("{} {error:#}", console::style("error:").for_stderr().red().bold()));
    if error.is::<Usage>() { 2 } else { 1 }
}

fn run(arguments: &[OsString]) -> Result<()> {
    // With a handler, a write beyond `ulimit -f` fails like any other, and does not kill.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
    match Cli::parse_from(arguments).command {
        Command::Train(args) => match &args.config {
            Some(config) => train::run(
                with_config(arguments, config)
                    .with_context(|| format!("in {}", config.display()))?,
            ),
            None => train::run(*args),
        },
        Command::Eval(args) => eval::run(args),
        Command::Predict(args) => predict::run(*args),
        Command::Explain(args) => explain::run(*args),
        Command::Ask(args) => ask::run(*args),
        Command::Doubts(args) => doubts::run(*args),
        Command::Audit(args) => audit::run(*args),
        Command::Report(args) => report::run(*args),
        Command::Export(args) => export::run(args),
        Command::Compare(args) => compare::run(*args),
        Command::Sweep(args) => sweep::run(*args),
        Command::Pack(args) => pack::run(*args),
        Command::Inspect(args) => inspect::run(*args),
        Command::Doctor(args) => doctor::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "engine", &mut script);
            output::print(String::from_utf8_lossy(&script))
        }
    }
}

/// Lists the models under `--model`. The settings cannot, as the models are built on them.
fn with_model_names(arg: Arg) -> Arg {
    let names = KINDS.iter().map(|kind| PossibleValue::new(kind.name).help(kind.about));
    if arg.get_id() == "model" { arg.value_parser(PossibleValuesParser::new(names)) } else { arg }
}

/// Parses `engine train …` again with the file's settings in front, where flags override them.
fn with_config(arguments: &[OsString], config: &Path) -> Result<train::Args> {
    let mut arguments = arguments.to_vec();
    arguments.splice(2..2, arguments_of(&read_toml(config)?)?.into_iter().map(OsString::from));
    match Cli::try_parse_from(arguments).map_err(Usage::from)?.command {
        Command::Train(args) => Ok(*args),
        _ => unreachable!("the subcommand is unchanged"),
    }
}
