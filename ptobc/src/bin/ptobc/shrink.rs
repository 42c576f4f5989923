use std::ffi::OsString;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use ptobc::Keep;
use ptobc::cli::{Failure, Input, Output, write_stderr};
use ptobc::fuzzing::campaign::{Symptom, TestCommand, catch_interrupts, is_interrupted};
use ptobc::fuzzing::{FileKind, count_ops, repair_file, shrink_bytes, shrink_module};

#[derive(clap::Args)]
pub struct Shrink {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    /// Delete lines and bytes instead of ops; neither the input nor the result need be valid
    #[arg(long, conflicts_with_all = ["arch", "release"])]
    bytes: bool,
    /// Kill COMMAND after this time; the file then counts as not showing the bug
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    timeout: Duration,
    /// Gets a file's path as its last argument, and exits with 0 if the file shows the bug
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}

impl Shrink {
    /// The output has the input's format.
    pub fn run_command(self) -> Result<(), Failure> {
        self.input.check_output(&self.output)?;
        let source = self.input.read_source()?;
        let module = if self.bytes { None } else { Some(self.input.target.read_module(&source, Keep::Names)?) };
        let original = source.bytes();
        let kind = FileKind::detect(original);
        catch_interrupts()?;
        let start = Instant::now();
        let command = TestCommand::new(self.command, self.timeout)?;
        check_reproduction(&command, kind, original)?;

        let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let mut run_count = 1;
        let mut failure = None;
        let mut test_candidate = |candidate: &[u8]| {
            let termination = command.run_on_file(kind, candidate).map_err(|error| failure = Some(error));
            let Some(termination) = termination.ok().filter(|_| !is_interrupted()) else {
                return ControlFlow::Break(());
            };
            run_count += 1;
            let shows_bug = termination.status.is_some_and(|status| status.success());
            if shows_bug {
                progress.set_message(format!("{} bytes after {run_count} runs", candidate.len()));
            }
            progress.tick();
            ControlFlow::Continue(shows_bug)
        };
        let result = match &module {
            Some(module) => shrink_module(module, kind, &mut test_candidate)
                .map(|shrunk| (shrunk.file, format!("{} ops to {}", count_ops(module), count_ops(&shrunk.module)))),
            None => {
                // A repair would remove a wrong length or checksum that may be the cause.
                let should_repair = repair_file(kind, original) == original;
                let mut repair = |file: &[u8]| if should_repair { repair_file(kind, file) } else { file.to_vec() };
                let file = shrink_bytes(original, &mut repair, &mut test_candidate);
                let change = format!("{} bytes to {}", original.len(), file.len());
                Some((file, change))
            }
        };
        drop(progress);
        Failure::merge_all(failure)?;
        let (file, change) = result.ok_or_else(|| match is_interrupted() {
            true => Failure::new("interrupted before the first reduction"),
            false => {
                Failure::new("the input shows the bug, but the same module written by ptobc does not; use `--bytes`")
            }
        })?;
        super::mutate::write_file(&self.output, kind, &file)?;
        write_stderr(&format!("shrunk from {change} in {run_count} runs and {:.1?}\n", start.elapsed()));
        if is_interrupted() {
            return Err(Failure::new("interrupted; the output is the smallest file so far"));
        }
        Ok(())
    }
}

fn check_reproduction(command: &TestCommand, kind: FileKind, file: &[u8]) -> Result<(), Failure> {
    let termination = command.run_on_file(kind, file)?;
    if is_interrupted() {
        return Err(Failure::new("interrupted during the first run of the command"));
    }
    if termination.status.is_some_and(|status| status.success()) {
        return Ok(());
    }
    let Symptom { cause, headline, .. } = Symptom::from_termination(termination);
    let notes = if headline.is_empty() { Vec::new() } else { vec![format!("the command printed: {headline}")] };
    let message = format!("the input does not show the bug: expected the command to exit with 0, found {cause}");
    Err(Failure::new(message).with_notes(notes))
}
