//! The warnings that the readers and the lints attach to a module.

use super::Module;
use crate::{Error, Fault, Source};

impl Module {
    /// The warnings from reading `source` and from [`lint`](crate::lint), each with its line and column.
    pub fn warnings(&self, source: &Source) -> Vec<Fault> {
        self.warnings.iter().flat_map(|warning| warning.clone().resolve_as_warnings(source)).collect()
    }

    /// Records each diagnostic of `error` as a warning.
    pub(crate) fn add_warning(&mut self, error: Error) {
        self.warnings.push(error);
    }
}
