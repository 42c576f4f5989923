//! Errors: diagnostics about an input, with their byte offsets.

mod diagnostic;
mod file_format;

use std::fmt;

#[cfg(feature = "cli")]
pub(crate) use self::diagnostic::is_terminal_control;
pub use self::diagnostic::{Fault, Severity, printable};
use crate::Source;
use crate::ir::Op;

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not parse.
    Syntax,
    /// The module violates a rule of the dialect.
    Invalid,
    /// The module is valid, but cannot be stored or compiled as requested.
    Unsupported,
    /// The bytecode is truncated or corrupted.
    Damaged,
    /// The input exceeds one of the [`limits`](crate::limits).
    Limit,
    /// The meaning of the input depends on a release of PTOAS that it does not determine.
    Ambiguous,
    /// The kernel failed while the simulator ran it.
    Runtime,
    /// A key is invalid, or the required signature is invalid or does not match.
    Signature,
    /// The module is valid, but a [lint](crate::lint) found a probable error in it.
    Lint,
}

impl ErrorKind {
    /// The lower-case name used in JSON and Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::Invalid => "invalid",
            Self::Unsupported => "unsupported",
            Self::Damaged => "damaged",
            Self::Limit => "limit",
            Self::Ambiguous => "ambiguous",
            Self::Runtime => "runtime",
            Self::Signature => "signature",
            Self::Lint => "lint",
        }
    }
}

/// One or more diagnostics for one input.
///
/// ```
/// let source = ptobc::Source::new("bad.pto", "module {\n  pto.nothing\n}");
/// let Err(error) = ptobc::read(&source, &Default::default()) else { panic!() };
/// assert_eq!(error.kind(), ptobc::ErrorKind::Invalid);
/// assert_eq!(error.faults(&source)[0].line, Some(2));
/// assert!(error.render(&source).starts_with("bad.pto:2:3: error: unknown op `pto.nothing`"));
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<ErrorData>);

/// Boxed, so that a `Result` with an [`Error`] is returned in registers.
#[derive(Clone, Debug)]
struct ErrorData {
    /// The kind of the first diagnostic.
    kind: ErrorKind,
    /// Never empty. Each has a byte offset at most, until it is resolved against a [`Source`].
    diagnostics: Vec<Fault>,
}

impl Error {
    /// An error with one diagnostic, at the byte `offset` of the input if there is one.
    pub fn new(kind: ErrorKind, offset: impl Into<Option<usize>>, message: impl Into<String>) -> Self {
        Self::from_parts(kind, offset.into(), message.into())
    }

    #[cold]
    fn from_parts(kind: ErrorKind, offset: Option<usize>, message: String) -> Self {
        let mut diagnostic = Fault::new(kind.name(), None, message);
        diagnostic.offset = offset;
        Self(Box::new(ErrorData { kind, diagnostics: vec![diagnostic] }))
    }

    /// Merges `errors` into one error, or returns `Ok` if there are none.
    #[doc(hidden)]
    pub fn gather(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let mut errors = errors.into_iter();
        let Some(mut merged) = errors.next() else { return Ok(()) };
        merged.0.diagnostics.extend(errors.flat_map(|error| error.0.diagnostics));
        Err(merged)
    }

    /// Adds a note to the first diagnostic.
    #[doc(hidden)]
    #[must_use]
    pub fn with_note(mut self, note: impl Into<Option<String>>) -> Self {
        self.0.diagnostics[0].notes.extend(note.into());
        self
    }

    /// Adds a note about a second op to the first diagnostic. It is shown with the source position of `op`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_related_op(mut self, op: Op, message: impl fmt::Display) -> Self {
        let module = op.module();
        let origin = module.location(op.id()).and_then(|location| module.source_line(location));
        let origin = origin.map(|line| format!(" (the op comes from {line})")).unwrap_or_default();
        let note = format!("`{}`: {message}{origin}", op.name());
        self.0.diagnostics[0].related_notes.push((module.offset(op.id()), note));
        self
    }

    /// Prefixes each message with the name of the bundle's kernel that it is about. Offsets count within that kernel.
    #[must_use]
    pub(crate) fn with_kernel_name(mut self, name: &str) -> Self {
        for diagnostic in &mut self.0.diagnostics {
            diagnostic.message = format!("in kernel `{name}`: {}", diagnostic.message);
        }
        self
    }

    /// Sets the offset of the first diagnostic, unless it has one.
    #[doc(hidden)]
    #[must_use]
    pub fn or_at(mut self, offset: usize) -> Self {
        self.0.diagnostics[0].offset.get_or_insert(offset);
        self
    }

    /// One error for each diagnostic, all with the kind of the first.
    #[doc(hidden)]
    pub fn split_diagnostics(&self) -> Vec<Self> {
        let make_error =
            |diagnostic: &Fault| Self(Box::new(ErrorData { kind: self.kind(), diagnostics: vec![diagnostic.clone()] }));
        self.diagnostics().iter().map(make_error).collect()
    }

    /// Makes the first diagnostic name `source_op`, if it names an op that was expanded from that.
    #[doc(hidden)]
    #[must_use]
    pub fn attribute_to_op(mut self, source_op: Op) -> Self {
        let diagnostic = &mut self.0.diagnostics[0];
        if diagnostic.get_op_name().is_some_and(|name| name != source_op.name()) {
            diagnostic.message = format!("`{}`: in its expansion, {}", source_op.name(), diagnostic.message);
        }
        self
    }

    /// The kind of the first diagnostic.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The diagnostics, without file names, lines or columns.
    #[doc(hidden)]
    pub fn diagnostics(&self) -> &[Fault] {
        &self.0.diagnostics
    }

    /// The same diagnostics with [`Severity::Warning`].
    fn into_warnings(self) -> impl Iterator<Item = Fault> {
        self.0.diagnostics.into_iter().map(|mut diagnostic| {
            diagnostic.severity = Severity::Warning;
            diagnostic
        })
    }

    /// The [diagnostics](Self::faults) as warnings.
    #[doc(hidden)]
    pub fn resolve_as_warnings(self, source: &Source) -> Vec<Fault> {
        self.into_warnings().map(|warning| warning.resolve_position(source)).collect()
    }

    /// Each diagnostic with its line and column in `source`, or only its byte offset if that is bytecode.
    pub fn faults(&self, source: &Source) -> Vec<Fault> {
        self.diagnostics().iter().map(|diagnostic| diagnostic.resolve_position(source)).collect()
    }

    /// The [diagnostics](Self::faults) as the programs print them.
    pub fn render(&self, source: &Source) -> String {
        self.faults(source).iter().map(Fault::to_string).collect()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages: Vec<_> = self.diagnostics().iter().map(|diagnostic| printable(&diagnostic.message)).collect();
        f.write_str(&messages.join("\n"))
    }
}

impl std::error::Error for Error {}
