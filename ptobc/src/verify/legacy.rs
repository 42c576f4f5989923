//! Keeps stored bytecode readable when a rule is tightened.
//!
//! Under the legacy rules, which are upstream's, each nested module has its own target, an A5 chip in
//! `pto.device-spec` overrides `pto.target_arch`, and a `pto.constant` is a run-time value in checks of sizes, offsets
//! and addresses. Bytecode that only they accept is read with a warning, and the compiler rejects it.

use pto_schema::Target;

use super::{UnverifiedModule, VerifyCache, verify_with_cache};
use crate::Error;
use crate::ir::{Module, Op};

/// Marks a module that is verified under the legacy rules.
#[derive(Clone)]
pub(crate) struct Legacy {
    /// The result of the current rules.
    error: Error,
    /// False if `--pto-arch` set the target, which no attribute then overrides.
    has_nested_targets: bool,
}

impl Legacy {
    /// The target that a `builtin.module` op sets for its own body.
    pub(super) fn get_nested_target(&self, module_op: Op) -> Option<Target> {
        let recorded_family = || Some(module_op.recorded_arch()?.family());
        module_op.device_target().or_else(recorded_family).filter(|_| self.has_nested_targets)
    }
}

impl UnverifiedModule {
    /// Verifies decoded bytecode under the current rules, and if they reject it, under the legacy rules.
    pub fn verify_stored(self, has_requested_arch: bool) -> Result<Module, Error> {
        let Self { mut module, cache } = self;
        module.check_expansion_limits()?;
        let decoded_target = module.target();
        let result = module.adopt_declared_target().and_then(|()| verify_with_cache(&module, cache));
        let Err(error) = result else { return Ok(module) };
        module.target = decoded_target;
        let note = "stored bytecode stays readable, but this kernel is rejected as text and by the compiler";
        module.add_warning(error.clone().with_note(note.to_owned()));
        module.legacy = Some(Legacy { error: error.clone(), has_nested_targets: !has_requested_arch });
        verify_with_cache(&module, VerifyCache::default()).map_err(|_| error)?;
        Ok(module)
    }
}

/// Rejects a verified module that only the legacy rules accept.
pub fn check_current_rules(module: &Module) -> Result<(), Error> {
    module.legacy.as_ref().map_or(Ok(()), |legacy| Err(legacy.error.clone()))
}
