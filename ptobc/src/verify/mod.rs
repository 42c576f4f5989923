//! Verifies a module: its structure, and each op against its definition in the schema.

mod cache;
mod context;
mod dominance;
mod fields;
mod irregular;
mod legacy;
mod marks;
mod signatures;
mod structure;
mod verifier;
mod visibility;

use pto_schema::{Target, ops};

use self::cache::VerifyCache;
pub(crate) use self::legacy::Legacy;
pub use self::legacy::check_current_rules;
pub(crate) use self::signatures::prevalidate_signatures;
use self::verifier::Verifier;
use self::visibility::VisibilityTables;
use crate::ir::Module;
use crate::rules::EnclosingContext;
use crate::{Error, ErrorKind, limits};

/// Reports up to [`limits::REPORTED_ERRORS`] errors, at most one for each op. It also checks the [`limits`] that the
/// readers enforce.
pub fn verify(module: &Module) -> Result<(), Error> {
    module.check_interned_limits()?;
    module.check_expansion_limits()?;
    verify_with_cache(module, VerifyCache::default())
}

/// The output of a reader.
pub(crate) struct UnverifiedModule {
    pub module: Module,
    /// The result of [`prevalidate_signatures`], if it ran while the module was read; otherwise empty.
    pub cache: VerifyCache,
}

impl UnverifiedModule {
    pub fn new(module: Module) -> Self {
        Self { module, cache: VerifyCache::default() }
    }

    pub fn into_verified(self) -> Result<Module, Error> {
        self.module.check_expansion_limits()?;
        verify_with_cache(&self.module, self.cache)?;
        Ok(self.module)
    }
}

fn verify_with_cache(module: &Module, cache: VerifyCache) -> Result<(), Error> {
    if module.root().kind() != ops::BUILTIN_MODULE {
        return Err(module.root().error(ErrorKind::Invalid, "expected the outermost op to be a module"));
    }
    let mut target = module.target();
    if module.legacy.is_none() {
        target = target.or_else(|| module.declared_target());
        module.check_single_target(target)?;
    }
    Error::gather(collect_errors_with_cache(module, target, limits::REPORTED_ERRORS, cache))
}

/// Verifies `module` for `target`, and returns up to `max_errors` errors, sorted by source offset.
#[cfg(feature = "fuzzing")]
pub(crate) fn collect_errors(module: &Module, target: Option<Target>, max_errors: usize) -> Vec<Error> {
    collect_errors_with_cache(module, target, max_errors, VerifyCache::default())
}

fn collect_errors_with_cache(
    module: &Module,
    target: Option<Target>,
    max_errors: usize,
    mut cache: VerifyCache,
) -> Vec<Error> {
    cache.extend_to_module(module);
    signatures::prevalidate_in_parallel(&cache, module);
    let visibility_tables = VisibilityTables::new(module);
    let mut verifier = Verifier::new(module, cache, &visibility_tables, max_errors);
    verifier.verify_op(module.root(), EnclosingContext { target, ..EnclosingContext::for_root(module) });
    verifier.errors.sort_by_key(|error| error.diagnostics()[0].offset);
    verifier.errors
}
