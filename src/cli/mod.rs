//! The command line.

mod batch;
mod demo;
mod describe;
mod init;
mod logging;
mod reset;
mod run;
mod test;
mod validate;

pub use test::assert_scenarios;

use crate::Registry;
use crate::config::{Config, ConfigError, Environment};
use crate::plan::Input;
use clap::{Args, Parser, Subcommand};
use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

/// Event-time windows over Kafka topics, exactly once.
#[derive(Parser)]
#[command(name = "tidepane", version, propagate_version = true)]
#[command(after_help = "Start with `tidepane demo`, then `tidepane init`.")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch real flights go through a pipeline; needs nothing installed
    Demo(demo::DemoArguments),
    /// Write a pipeline and a scenario to start from
    Init(init::InitArguments),
    /// Check a pipeline, without a broker
    Validate(PipelineFile),
    /// Say in words what a pipeline will emit, keep and need
    Explain(PipelineFile),
    /// Run scenarios: scripted tests of a pipeline, without a broker
    Test(test::Scenarios),
    /// Run a pipeline over files, without a broker
    Batch(batch::BatchArguments),
    /// Run a pipeline on Kafka
    Run(run::RunArguments),
    /// Forget a stopped pipeline's state and offsets
    Reset(reset::ResetArguments),
    /// Print the JSON Schema of pipeline files, for editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct PipelineFile {
    /// The pipeline's YAML file
    #[arg(env = "TIDEPANE_CONFIG")]
    file: PathBuf,
}

impl PipelineFile {
    fn load(&self, registry: &Registry, input: Input) -> Result<Config, Failure> {
        Ok(Config::load(&self.file, &environment(), registry, input)?)
    }
}

/// Why a command did not succeed. Each text names the cause and the fix.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("error: {0}")]
    Failed(String),
    #[error("error: {0}")]
    Usage(String),
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The command's own output has said why.
    #[error("")]
    Shown,
}

impl Failure {
    fn failed(error: impl std::fmt::Display) -> Failure {
        Failure::Failed(error.to_string())
    }

    fn exit_code(&self) -> u8 {
        match self {
            Failure::Failed(_) | Failure::Shown => 1,
            Failure::Usage(_) => 2,
            Failure::Config(_) => 78,
        }
    }
}

/// Runs the whole command line, with the registry's names usable in pipelines.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     tidepane::main(tidepane::Registry::new())
/// }
/// ```
pub fn main(registry: Registry) -> ExitCode {
    let command = CommandLine::parse().command;
    let outcome = logging::init(matches!(command, Command::Demo(_))).and_then(|()| match command {
        Command::Run(arguments) => run::run(&arguments, &registry),
        Command::Reset(arguments) => reset::reset(&arguments, &registry),
        Command::Test(scenarios) => test::test(&scenarios, &registry),
        Command::Batch(arguments) => batch::batch(&arguments, &registry),
        Command::Validate(file) => validate::validate(&file, &registry, &mut stdout()),
        Command::Explain(file) => validate::explain(&file, &registry, &mut stdout()),
        Command::Demo(arguments) => demo::demo(&arguments, &registry),
        Command::Init(arguments) => init::init(&arguments, &mut stdout()),
        Command::Schema => describe::schema(&mut stdout()),
        Command::Completions { shell } => describe::completions(shell, &mut stdout()),
    });
    outcome.map_or_else(
        |failure| {
            if !matches!(failure, Failure::Shown) {
                logging::report(&failure);
            }
            failure.exit_code().into()
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Writes a command's answer. A reader that has gone, as `head` does, is no failure.
fn print(out: &mut impl Write, text: impl AsRef<[u8]>) -> Result<(), Failure> {
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

fn environment() -> Environment {
    std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into())).collect()
}
