//! Keeps the writers from producing a file that the readers reject.
//!
//! Only the readers implement the limits. A writer tests a cheap upper bound, and reads its own output back if the
//! bound is near a limit.

use std::io;

use crate::bytecode;
use crate::ir::Module;
use crate::text::parse::{ParallelConfig, parse_module};
use crate::text::{self, PrintOptions};
use crate::{Error, ErrorKind, ReadOptions, Source, limits};

/// Rejects a verified module whose text would exceed a limit of the reader. Nothing is written.
pub fn check_text_limits(module: &Module, options: PrintOptions) -> Result<(), Error> {
    if text::may_print_more_than(module, options, limits::INPUT_BYTES as u64) {
        let mut counter = ByteCounter::default();
        // The counter fails only once it is over the limit.
        let _ = text::write(module, options, &mut counter);
        limits::check_output_size(counter.byte_count)?;
    }
    if !module.is_near_limits() {
        return Ok(());
    }
    let source = Source::new("output", text::print(module, options));
    let parsed = parse_module(&source, &ReadOptions::default(), ParallelConfig::DEFAULT);
    parsed.and_then(|parsed| parsed.module.check_expansion_limits()).map_err(|error| describe_unreadable(&error))
}

/// Decodes `file`, which a writer made, to apply the limits of the reader.
pub(crate) fn check_bytecode_limits(file: &[u8]) -> Result<(), Error> {
    bytecode::decode(file, None)?.check_expansion_limits()
}

/// Reads and verifies `text`, which is a module printed after a transformation. An error of the kind
/// [`ErrorKind::Damaged`] means that the transformation produced invalid IR.
pub fn check_printed_text(text: &str) -> Result<(), Error> {
    limits::check_output_size(text.len())?;
    let source = Source::new("output", text);
    crate::read(&source, &ReadOptions::default()).map(drop).map_err(|error| describe_unreadable(&error))
}

/// The writer's error for the reader's `error`, without the position in the discarded output.
pub(crate) fn describe_unreadable(error: &Error) -> Error {
    let kind = if error.kind() == ErrorKind::Limit { ErrorKind::Limit } else { ErrorKind::Damaged };
    Error::new(kind, None, format!("the output would be unreadable: {}", error.diagnostics()[0].message))
}

/// Discards its input, and fails once that exceeds the limit on a file's size.
#[derive(Default)]
struct ByteCounter {
    byte_count: usize,
}

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.byte_count += bytes.len();
        limits::check_output_size(self.byte_count).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
