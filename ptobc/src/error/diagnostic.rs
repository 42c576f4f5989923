//! The diagnostic type: one error or warning, with its source position.

use std::fmt;

use anstyle::{AnsiColor, Style};
use pto_schema::OpKind;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::{ErrorKind, file_format};
use crate::Source;
use crate::text::parse::tokens::lex_identifier_or_string;

/// Whether a [`Fault`] rejects the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One diagnostic of an [`Error`](super::Error), or one of a module's [warnings](crate::ir::Module::warnings).
/// Serialized, it is a line of `--error-format json`.
///
/// It displays as text that is safe for a terminal: `{}` is unstyled, and `{:#}` has colour.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    /// The [name of its kind](ErrorKind::name). The programs also have `io`, `usage` and `other`.
    pub kind: &'static str,
    /// A one-line description.
    pub message: String,
    /// The name of the input.
    pub file: Option<String>,
    /// 1-based; `None` in bytecode.
    pub line: Option<usize>,
    /// In bytes, 1-based; `None` in bytecode.
    pub column: Option<usize>,
    /// In bytes from the start of the input.
    pub offset: Option<usize>,
    /// Causes and suggested fixes.
    pub notes: Vec<String>,
    pub severity: Severity,
    /// The source line, split at the position.
    #[serde(skip)]
    excerpt: Option<[String; 2]>,
    /// Notes about other ops, each with its byte offset. Resolving the position moves them to the start of `notes`.
    #[serde(skip)]
    pub(super) related_notes: Vec<(Option<usize>, String)>,
}

impl Fault {
    /// An error without a position.
    pub(crate) fn new(kind: &'static str, file: Option<String>, message: String) -> Self {
        Self {
            kind,
            message,
            file,
            line: None,
            column: None,
            offset: None,
            notes: Vec::new(),
            severity: Severity::Error,
            excerpt: None,
            related_notes: Vec::new(),
        }
    }

    /// The name of the op that the message is about.
    #[doc(hidden)]
    pub fn get_op_name(&self) -> Option<&str> {
        Some(self.message.strip_prefix('`')?.split_once("`: ")?.0)
    }

    /// Names the op as the text at its position does, if that is its name in an earlier release.
    fn restore_old_op_name(&mut self, text: &[u8]) {
        let Ok((_, name)) = lex_identifier_or_string(text) else { return };
        let is_old_name = name.starts_with(b"pto.") && OpKind::from_name(&name).is_none();
        if is_old_name && let Some(current_name) = self.get_op_name() {
            self.message.replace_range(1..=current_name.len(), &String::from_utf8_lossy(&name));
        }
    }

    /// A copy with the file name, line, column and excerpt that `offset` has in `source`.
    pub(crate) fn resolve_position(&self, source: &Source) -> Self {
        let mut resolved = Self { file: Some(source.name().into()), ..self.clone() };
        let related_notes = std::mem::take(&mut resolved.related_notes).into_iter().map(|(offset, note)| {
            let position = offset.and_then(|offset| source.get_position(offset));
            let position = format_position(position.map(|position| (position.line, position.column)), offset);
            format!("{}{position}: {note}", source.name())
        });
        resolved.notes.splice(..0, related_notes);
        let Some(offset) = self.offset else { return resolved };
        let Some(position) = source.get_position(offset) else { return resolved };
        resolved.line = Some(position.line);
        resolved.column = Some(position.column);
        if self.kind == ErrorKind::Unsupported.name() {
            resolved.restore_old_op_name(position.line_suffix);
        }
        // A file of another format fails to parse, or starts with an identifier that parses as an unknown op.
        let may_be_other_format = self.severity == Severity::Error
            && (self.kind == ErrorKind::Syntax.name() || offset == 0 && self.kind != ErrorKind::Lint.name());
        if may_be_other_format && let Some(format) = file_format::detect_other_format(source, offset) {
            resolved.message = format!("expected PTO text or bytecode, found {format}");
            resolved.notes.clear();
        } else {
            resolved.excerpt = format_excerpt(position.line_prefix, position.line_suffix);
        }
        resolved
    }
}

/// The text that follows a file name.
fn format_position(line_and_column: Option<(usize, usize)>, offset: Option<usize>) -> String {
    match (line_and_column, offset) {
        (Some((line, column)), _) => format!(":{line}:{column}"),
        (None, Some(offset)) => format!(": byte {offset}"),
        (None, None) => String::new(),
    }
}

/// The source line on each side of a position, truncated to `MAX_SIDE_BYTES`. `None` if the line is blank.
fn format_excerpt(before: &[u8], after: &[u8]) -> Option<[String; 2]> {
    const MAX_SIDE_BYTES: usize = 100;
    let format_bytes = |bytes: &[u8]| printable(&String::from_utf8_lossy(bytes).replace('\t', " "));
    let before = before.trim_ascii_start();
    let after = after.trim_ascii_end();
    let get_ellipsis = |side: &[u8]| if side.len() > MAX_SIDE_BYTES { "..." } else { "" };
    let left = get_ellipsis(before).to_owned() + &format_bytes(&before[before.len().saturating_sub(MAX_SIDE_BYTES)..]);
    let right = format_bytes(&after[..after.len().min(MAX_SIDE_BYTES)]) + get_ellipsis(after);
    (left.len() + right.len() > 0).then_some([left, right])
}

/// `text` with control characters escaped, so that it cannot inject terminal escape sequences.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_terminal_control(c) { c.escape_default().collect() } else { c.to_string() }).collect()
}

/// Whether `c` is a control character or a bidirectional text override.
pub(crate) fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, color) = match self.severity {
            Severity::Error => ("error", AnsiColor::Red),
            Severity::Warning => ("warning", AnsiColor::Yellow),
        };
        let select_style = |style: Style| if f.alternate() { style.bold() } else { Style::new() };
        let bold = select_style(Style::new());
        let accent = select_style(color.on_default());
        let cyan = select_style(AnsiColor::Cyan.on_default());
        if let Some(file) = &self.file {
            let position = format_position(self.line.zip(self.column), self.offset);
            write!(f, "{bold}{}{position}:{bold:#} ", printable(file))?;
        }
        writeln!(f, "{accent}{label}:{accent:#} {}", printable(&self.message))?;
        if let Some([left, right]) = &self.excerpt {
            writeln!(f, "    {left}{right}\n    {}{accent}^{accent:#}", " ".repeat(left.width()))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "  {cyan}note:{cyan:#} {}", printable(note)))
    }
}
