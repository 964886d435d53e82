//! `schema` and `completions`, which describe tidepane to editors and shells.

use super::{CommandLine, Failure, print};
use crate::config::json_schema;
use clap::CommandFactory;
use clap_complete::Shell;
use std::io::Write;
use std::path::PathBuf;

pub fn schema(out: &mut impl Write) -> Result<(), Failure> {
    print(out, format!("{:#}\n", json_schema()))
}

pub fn completions(shell: Shell, out: &mut impl Write) -> Result<(), Failure> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    // A program that is built on the library has a name of its own.
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = program.file_name().and_then(|name| name.to_str()).unwrap_or("tidepane");
    clap_complete::generate(shell, &mut CommandLine::command(), name, &mut script);
    print(out, script)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::ValueEnum;

    #[test]
    fn the_schema_is_json_that_names_the_sections() {
        let mut out = Vec::new();
        schema(&mut out).unwrap();
        let schema: serde_json::Value = serde_json::from_slice(&out).unwrap();
        assert!(["sources", "steps", "sinks"].iter().all(|section| schema["properties"][section].is_object()));
    }

    #[test]
    fn every_shell_learns_the_commands_and_their_flags() {
        for &shell in Shell::value_variants() {
            let mut out = Vec::new();
            completions(shell, &mut out).unwrap();
            let script = String::from_utf8(out).unwrap();
            assert!(script.contains("explain") && script.contains("until-caught-up"), "{shell}");
        }
    }

    #[test]
    fn a_closed_pipe_is_no_failure_but_a_full_output_is() {
        let (_, mut closed) = std::io::pipe().unwrap();
        schema(&mut closed).unwrap();
        completions(Shell::Bash, &mut closed).unwrap();
        assert_eq!(schema(&mut &mut [0; 8][..]).unwrap_err().exit_code(), 1);
    }

    #[test]
    fn the_reference_names_every_command_and_flag() {
        let reference = include_str!("../../docs/commands.md");
        for command in CommandLine::command().get_subcommands() {
            assert!(reference.contains(&format!("`{}", command.get_name())), "{command}");
            for flag in command.get_arguments().filter_map(|argument| argument.get_long()) {
                assert!(reference.contains(&format!("`--{flag}")), "{command} --{flag}");
            }
        }
    }
}
