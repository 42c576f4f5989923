//! The diagnostics of a failed command, and how they are reported.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use super::open::get_input_name;
use super::output::{Output, format_json_line};
use crate::{Error, Fault, Source};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(super) enum ErrorFormat {
    #[default]
    Text,
    Json,
}

#[derive(Debug)]
pub struct Failure {
    diagnostics: Vec<Fault>,
    /// For standard output, after the diagnostics, so that it is the last line on a terminal.
    summary: String,
    pub(super) exit_code: u8,
}

impl Failure {
    fn from_diagnostics(diagnostics: impl Into<Vec<Fault>>) -> Self {
        Self { diagnostics: diagnostics.into(), summary: String::new(), exit_code: 1 }
    }

    pub fn new(message: impl Display) -> Self {
        Self::from_diagnostics([Fault::new("other", None, message.to_string())])
    }

    /// Appends `notes` to the first diagnostic.
    #[must_use]
    pub fn with_notes(mut self, notes: Vec<String>) -> Self {
        self.diagnostics[0].notes.extend(notes);
        self
    }

    /// Replaces the default exit code, which is 1.
    #[must_use]
    pub fn with_exit_code(self, exit_code: u8) -> Self {
        Self { exit_code, ..self }
    }

    /// For an `error` about the file `name` that has no position in text.
    pub fn from_file_error(name: impl Display, error: &Error) -> Self {
        Self::from_source_error(&Source::new_placeholder(&name.to_string()), error)
    }

    pub(super) fn from_usage_error(message: String) -> Self {
        Self::from_diagnostics([Fault::new("usage", None, message)])
    }

    pub fn from_source_error(source: &Source, error: &Error) -> Self {
        Self::from_diagnostics(error.faults(source))
    }

    pub fn from_read_error(path: impl Display, error: &io::Error) -> Self {
        Self::from_io_error(path, "read", error)
    }

    pub(super) fn from_write_error(path: impl Display, error: &io::Error) -> Self {
        Self::from_io_error(path, "write", error)
    }

    pub(super) fn from_overwritten_input(input_path: &Path, output_path: &Path) -> Self {
        let input_name = get_input_name(input_path);
        let message =
            format!("cannot write: the input {input_name} would be overwritten; choose another output with `-o`");
        Self::from_diagnostics([Fault::new("io", Some(output_path.display().to_string()), message)])
    }

    pub(super) fn from_io_error(path: impl Display, verb: &str, error: &io::Error) -> Self {
        let reason = match error.kind() {
            io::ErrorKind::IsADirectory => "this is a directory, not a file".into(),
            io::ErrorKind::NotFound => "no such file or directory".into(),
            io::ErrorKind::StorageFull => "the disk is full".into(),
            _ => error.to_string(),
        };
        Self::from_diagnostics([Fault::new("io", Some(path.to_string()), format!("cannot {verb}: {reason}"))])
    }

    /// Merges `failures` into one error; `Ok` if there are none.
    pub fn merge_all(failures: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let diagnostics: Vec<_> = failures.into_iter().flat_map(|failure| failure.diagnostics).collect();
        if diagnostics.is_empty() { Ok(()) } else { Err(Self::from_diagnostics(diagnostics)) }
    }

    /// Like [`Self::merge_all`], and prints `summary` to standard output in both cases.
    pub fn merge_with_summary(failures: impl IntoIterator<Item = Self>, summary: String) -> Result<(), Self> {
        match Self::merge_all(failures) {
            Ok(()) => Output::default().write_text(&summary),
            Err(failure) => Err(Self { summary, ..failure }),
        }
    }

    /// Prints the queued warnings to standard error, except those that `failure` repeats as errors.
    pub(super) fn report_warnings(format: ErrorFormat, failure: Option<&Self>) {
        let mut warnings = super::warnings::take_warnings();
        if let Some(failure) = failure {
            let errors: HashSet<_> =
                failure.diagnostics.iter().map(|error| (&error.file, error.offset, &error.message)).collect();
            warnings.retain(|warning| !errors.contains(&(&warning.file, warning.offset, &warning.message)));
        }
        if !warnings.is_empty() {
            Self::from_diagnostics(warnings).report(format);
        }
    }

    pub(super) fn report(self, format: ErrorFormat) {
        let format_diagnostic = |diagnostic: &Fault| match format {
            ErrorFormat::Text => format!("{diagnostic:#}"),
            ErrorFormat::Json => {
                format_json_line(&serde_json::to_string(diagnostic).expect("a diagnostic is strings and numbers"))
            }
        };
        let text: String = self.diagnostics.iter().map(format_diagnostic).collect();
        write_stderr(&text);
        let _ = Output::default().write_text(&self.summary);
    }
}

/// Writes `text` to standard error in one call. A write error is ignored, since no stream is left to report it on.
pub fn write_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}
