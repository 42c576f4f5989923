//! Writing a result.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};

use super::Failure;
use super::destination::Destination;
use super::file_id::FileId;
use crate::error::is_terminal_control;

#[derive(clap::Args, Default)]
pub struct Output {
    /// Write to this file, not to standard output
    #[arg(short = 'o', long = "output", value_name = "OUT", id = "output")]
    pub path: Option<PathBuf>,
}

impl Output {
    /// `None` for standard output.
    pub fn get_path(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn get_name(&self) -> &Path {
        self.get_path().unwrap_or(Path::new("<stdout>"))
    }

    fn resolve_destination(&self) -> Destination {
        self.get_path().map_or(Destination::Stdout, Destination::resolve)
    }

    /// Whether the output is the regular file that the input argument `input_path` reads.
    pub fn is_same_file(&self, input_path: &Path) -> bool {
        self.resolve_destination().get_file_id().is_some_and(|id| FileId::from_input(input_path) == Some(id))
    }

    /// Rejects an output that is the input at `input_path`, unless `can_replace` is set and the output replaces the file.
    pub fn check_overwrite(&self, input_path: &Path, can_replace: bool) -> Result<(), Failure> {
        if !self.is_same_file(input_path) || can_replace && matches!(self.resolve_destination(), Destination::File(_)) {
            return Ok(());
        }
        Err(Failure::from_overwritten_input(input_path, self.get_name()))
    }

    /// A regular file is replaced atomically; any other destination is appended to.
    pub fn write(&self, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        self.write_to(&self.resolve_destination(), produce)
    }

    fn write_to(
        &self,
        destination: &Destination,
        produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        match destination.write(produce) {
            // The reader closed the pipe, as with `| head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.map_err(|error| Failure::from_write_error(self.get_name().display(), &error)),
        }
    }

    pub fn write_text(&self, text: &str) -> Result<(), Failure> {
        self.write(|sink| sink.write_all(text.as_bytes()))
    }

    /// Strips the ANSI colours of `text`, unless it goes to a terminal and `NO_COLOR` is not set.
    pub fn write_coloured(&self, text: &str) -> Result<(), Failure> {
        let keeps_colour = self.get_path().is_none() && AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        if keeps_colour { self.write_text(text) } else { self.write_text(&strip_str(text).to_string()) }
    }

    pub fn write_json(&self, value: &impl serde::Serialize) -> Result<(), Failure> {
        self.write_text(&format_json_line(&serde_json::to_string_pretty(value).map_err(Failure::new)?))
    }

    pub fn write_binary(&self, bytes: &[u8]) -> Result<(), Failure> {
        let destination = self.resolve_destination();
        if destination.is_terminal() {
            return Err(Failure::new("the output is binary; name a file with `-o`, or pipe it"));
        }
        self.write_to(&destination, |sink| sink.write_all(bytes))
    }
}

/// Appends a newline, and escapes the terminal control characters that JSON allows in a string.
pub(super) fn format_json_line(json: &str) -> String {
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if is_terminal_control(character) && character != '\n' {
            line += &format!("\\u{:04x}", u32::from(character))
        } else {
            line.push(character)
        }
    }
    line + "\n"
}
