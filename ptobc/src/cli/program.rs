//! Argument parsing, exit codes, and the options that all programs have.

use std::env;
use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, FromArgMatches};
use clap_complete::Shell;

use super::failure::ErrorFormat;
use super::{Failure, Output};
use crate::OptionValue;

#[derive(Args)]
struct CommonOptions {
    /// With json, each error or warning is one line of JSON on standard error
    #[arg(long, global = true, value_enum, value_name = "FORMAT", default_value_t, display_order = 100)]
    error_format: ErrorFormat,
    /// Print the script that completes this program's arguments in a shell
    #[arg(long, value_name = "SHELL", exclusive = true, display_order = 100)]
    completions: Option<Shell>,
}

/// The clap parser for the names of `T`, which also supplies them to help and shell completions.
pub fn create_value_parser<T: OptionValue>() -> impl TypedValueParser<Value = T> {
    let listed_values = T::NAMES.iter().map(PossibleValue::new);
    let hidden_values = T::HIDDEN_NAMES.iter().map(|name| PossibleValue::new(name).hide(true));
    PossibleValuesParser::new(listed_values.chain(hidden_values)).try_map(|name| name.parse())
}

/// Parses the arguments and calls `run_command`. The exit code is 0, that of its [`Failure`], or 2 for a usage error.
pub fn run_program<C: clap::Parser>(run_command: impl FnOnce(C) -> Result<(), Failure>) -> ExitCode {
    let mut command = build_command::<C>();
    let parsed = command.try_get_matches_from_mut(env::args_os()).and_then(|mut matches| {
        let common_options = CommonOptions::from_arg_matches_mut(&mut matches)?;
        let outcome = match common_options.completions {
            Some(shell) => print_completions::<C>(shell),
            None => run_command(C::from_arg_matches_mut(&mut matches).map_err(|error| error.format(&mut command))?),
        };
        Ok((outcome, common_options.error_format))
    });
    // Process exit releases the memory faster than dropping `command`.
    std::mem::forget(command);
    match parsed {
        Ok((outcome, format)) => report_outcome(outcome, format),
        Err(error) => report_parse_error(&error),
    }
}

fn build_command<C: clap::Parser>() -> clap::Command {
    let release = env!("CARGO_PKG_VERSION");
    let revision = pto_schema::HISTORY.latest;
    let version = format!("{release} (schema revision {revision}, matches PTOAS {})", crate::PTOAS_RELEASE);
    CommonOptions::augment_args(C::command()).version(&*version.leak()).subcommand_required(false)
}

fn print_completions<C: clap::Parser>(shell: Shell) -> Result<(), Failure> {
    let mut command = build_command::<C>();
    let mut script = Vec::new();
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    Output::default().write(|sink| sink.write_all(&script))
}

/// clap returns `--help` and `--version` as errors too.
fn report_parse_error(error: &clap::Error) -> ExitCode {
    // Parsing stopped early, so `--error-format` is searched for in the raw arguments.
    let arguments: Vec<_> = env::args_os().collect();
    let is_json = arguments.iter().any(|argument| argument == "--error-format=json")
        || arguments.windows(2).any(|pair| pair == ["--error-format", "json"]);
    let format = if is_json { ErrorFormat::Json } else { ErrorFormat::Text };
    if !error.use_stderr() {
        return report_outcome(Output::default().write_coloured(&error.render().ansi().to_string()), format);
    }
    if is_json {
        let text = error.to_string();
        let words: Vec<_> = text.split("\n\n").take(1).flat_map(str::split_whitespace).skip(1).collect();
        Failure::from_usage_error(words.join(" ")).report(format);
    } else {
        let _ = error.print();
    }
    ExitCode::from(2)
}

fn report_outcome(outcome: Result<(), Failure>, format: ErrorFormat) -> ExitCode {
    Failure::report_warnings(format, outcome.as_ref().err());
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    let exit_code = failure.exit_code;
    failure.report(format);
    exit_code.into()
}
