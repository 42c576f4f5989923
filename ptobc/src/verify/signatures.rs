//! Fills the cache ahead of the traversal, by checking signatures without their ops.

use std::ops::Range;

use super::cache::VerifyCache;
use super::fields::verify_fields;
use super::verifier::find_target_mismatch;
use crate::ir::{Module, Signature, SignatureId};
use crate::rules::{Evaluator, RuleScope};
use crate::{limits, parallel};

/// A cache of those of `signatures` that are valid for the target of `module`, which need not have any op yet.
pub(crate) fn prevalidate_signatures(module: &Module, signatures: impl Iterator<Item = SignatureId>) -> VerifyCache {
    let mut cache = VerifyCache::default();
    cache.extend_to_module(module);
    insert_valid_signatures(&cache, module, signatures);
    cache
}

/// Checks the uncached signatures on several threads if there are many. The traversal is parallel only across
/// functions, and one function may contain them all.
pub(super) fn prevalidate_in_parallel(cache: &VerifyCache, module: &Module) {
    let signature_count = module.get_signature_count();
    let Some(thread_count) = parallel::choose_thread_count(signature_count) else { return };
    let check_range = |(): &mut (), indices: Range<usize>| {
        insert_valid_signatures(cache, module, indices.map(SignatureId::from_index));
    };
    parallel::map_ranges(thread_count, signature_count, || (), check_range);
}

fn insert_valid_signatures(cache: &VerifyCache, module: &Module, signatures: impl Iterator<Item = SignatureId>) {
    for id in signatures.filter(|&id| !cache.contains_prefix(id, module.target())) {
        let signature = module.get_signature(id);
        if is_signature_valid(module, signature) {
            cache.insert_prefix(id, signature.kind.def(), module.target());
        }
    }
}

/// Whether `signature` satisfies every rule that reads only it and the module's target. The module's expansion limits
/// may not have been checked yet, so a large signature gives `false` and is left to the traversal.
fn is_signature_valid(module: &Module, signature: Signature) -> bool {
    let def = signature.kind.def();
    module.compute_expanded_size(signature) <= limits::EXPANDED_SIZE_PER_OP
        && verify_fields(module, signature).is_ok()
        && find_target_mismatch(def, module.target()).is_none()
        && Evaluator::without_operands(module, signature).find_violated_rule(RuleScope::Signature).is_none()
}
