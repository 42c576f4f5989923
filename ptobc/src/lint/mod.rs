//! Warnings about valid kernels that probably do not do what their author intended. `docs/lints.md` lists them.
//!
//! A lint reports only what it can show for some execution: where a value or an alias is unknown, it is silent.

mod addresses;
mod attributes;
mod dialects;
mod flags;
mod hazards;
mod sampler;
mod scope;
mod slots;
mod tiles;
mod traversal;

use std::fmt::Display;

use crate::ir::{Module, Op};
use crate::{Error, ErrorKind, limits};

#[derive(Clone, Copy, Debug, Default)]
pub struct LintOptions {
    /// Rejects a module that has a warning, or an op, type or attribute of an unknown dialect.
    pub strict: bool,
}

/// Runs the lints on a verified module, and adds their diagnostics to [`Module::warnings`].
///
/// With [`LintOptions::strict`], it removes all warnings from the module, the reader's too, and returns them as errors.
///
/// ```
/// use ptobc::{LintOptions, Source};
///
/// let source = Source::new("k.pto", "func.func @k() attributes {pto.kernal} { return }");
/// let mut module = ptobc::read(&source, &Default::default())?;
/// ptobc::lint(&mut module, LintOptions::default())?;
/// assert_eq!(module.warnings(&source)[0].notes, ["did you mean `pto.kernel`?"]);
/// assert!(ptobc::lint(&mut module, LintOptions { strict: true }).is_err());
/// # Ok::<(), ptobc::Error>(())
/// ```
pub fn lint(module: &mut Module, options: LintOptions) -> Result<(), Error> {
    let mut diagnostics = Diagnostics::default();
    traversal::lint_module(module, &mut diagnostics);
    if options.strict {
        dialects::report_unknown_dialects(module, &mut diagnostics);
    }
    diagnostics.0.sort_by_key(|error| error.diagnostics()[0].offset);
    module.warnings.retain(|warning| warning.kind() != ErrorKind::Lint);
    module.warnings.extend(diagnostics.0);
    if options.strict { Error::gather(std::mem::take(&mut module.warnings)) } else { Ok(()) }
}

/// The first [`limits::REPORTED_ERRORS`] diagnostics.
#[derive(Default)]
struct Diagnostics(Vec<Error>);

impl Diagnostics {
    fn is_full(&self) -> bool {
        self.0.len() >= limits::REPORTED_ERRORS
    }

    fn push(&mut self, warning: Error) {
        if !self.is_full() {
            self.0.push(warning);
        }
    }
}

#[cold]
fn make_warning(op: Op, message: impl Display, suggestion: impl Display) -> Error {
    op.error(ErrorKind::Lint, message).with_note(suggestion.to_string())
}
