//! The verifier's cache: the set of keys for which an op's fields and rules are valid.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;
use pto_schema::{Context, OpDef, Target, Trait};

use crate::ir::{Module, Op, SignatureId};
use crate::rules::EnclosingContext;

/// A set of [`CacheKey`]s. Only successes are stored, so each invalid op gets its own diagnostic.
///
/// Most rules read only the key's prefix, `(signature, target)`. Valid prefixes are stored in a dense array, which can
/// be filled before any op is read. Full keys are stored only for ops with a rule that reads more.
///
/// A clone shares the prefixes with the original, and has its own copy of the full keys.
#[derive(Clone, Default)]
pub(crate) struct VerifyCache {
    /// For each signature, a [`RemainingChecks`] in two bits per target.
    prefixes: Arc<[AtomicU8]>,
    full_keys: HashSet<CacheKey>,
}

/// All that the rules of an op can read. Uses, regions and irregular checks are not cached.
#[derive(Clone, PartialEq, Eq)]
struct CacheKey {
    signature: SignatureId,
    /// The target, the parent op's kind and the marks.
    enclosing: EnclosingContext,
    /// For each operand that a rule inspects, the signature of its defining op, which includes any constant value.
    definitions: [u32; MAX_KEYED_OPERANDS],
}

/// An op whose rules inspect more operands than this has no key, and those rules are evaluated every time.
const MAX_KEYED_OPERANDS: usize = 6;

const TYPICAL_FULL_KEY_COUNT: usize = 56;

/// In [`CacheKey::definitions`]: a block argument, or an unused element.
const NO_DEFINITION: u32 = u32::MAX;

/// The checks, other than the use check, that an op still needs given its `(signature, target)`.
#[derive(Clone, Copy, PartialEq)]
pub enum RemainingChecks {
    /// The prefix is not in the cache.
    All = 0,
    /// All except the fields and the rules that read only the prefix.
    ContextDependent = 1,
    IrregularChecks = 2,
    Nothing = 3,
}

impl CacheKey {
    #[inline(always)]
    fn from_op(op: Op, enclosing: EnclosingContext) -> Option<Self> {
        let mut definitions = [NO_DEFINITION; MAX_KEYED_OPERANDS];
        let mut slots = definitions.iter_mut();
        let mut group_mask = op.def().inspected_operands;
        while group_mask != 0 {
            for &operand in op.get_group_operands(group_mask.trailing_zeros() as usize) {
                let definition = op.module().defining_op(operand);
                *slots.next()? = definition.map_or(NO_DEFINITION, |definition| definition.get_signature_id().0);
            }
            group_mask &= group_mask - 1;
        }
        Some(Self { signature: op.get_signature_id(), enclosing, definitions })
    }
}

impl Hash for CacheKey {
    /// Packs the fields into 128-bit words, each of which costs one multiplication.
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let pack = |ids: &[u32]| ids.iter().fold(0, |packed, &id| packed << 32 | u128::from(id));
        let EnclosingContext { target, parent, marks } = self.enclosing;
        let parent_and_target = u32::from(parent.id()) << 8 | u32::from(get_target_shift(target));
        hasher.write_u128(u128::from(marks) << 64 | pack(&[self.signature.0, parent_and_target]));
        if self.definitions != [NO_DEFINITION; MAX_KEYED_OPERANDS] {
            for ids in self.definitions.chunks(4) {
                hasher.write_u128(pack(ids));
            }
        }
    }
}

/// The bit offset of `target`'s entry in an element of [`VerifyCache::prefixes`].
#[inline(always)]
fn get_target_shift(target: Option<Target>) -> u8 {
    match target {
        None => 0,
        Some(Target::A2A3) => 2,
        Some(Target::A5) => 4,
    }
}

impl VerifyCache {
    /// Extends the cache to all signatures of `module`, which must have kept the ids of those already cached.
    pub fn extend_to_module(&mut self, module: &Module) {
        debug_assert!(self.prefixes.len() <= module.get_signature_count());
        let get_entry = |index| self.prefixes.get(index).map_or(0, |entry: &AtomicU8| entry.load(Relaxed));
        self.prefixes = (0..module.get_signature_count()).map(|index| AtomicU8::new(get_entry(index))).collect();
    }

    #[inline]
    pub fn get_remaining_checks(&self, signature: SignatureId, target: Option<Target>) -> RemainingChecks {
        match self.prefixes[signature.index()].load(Relaxed) >> get_target_shift(target) & 3 {
            0 => RemainingChecks::All,
            1 => RemainingChecks::ContextDependent,
            2 => RemainingChecks::IrregularChecks,
            _ => RemainingChecks::Nothing,
        }
    }

    #[inline]
    pub fn contains_prefix(&self, signature: SignatureId, target: Option<Target>) -> bool {
        self.get_remaining_checks(signature, target) != RemainingChecks::All
    }

    /// Records that the signature `id` has valid fields and satisfies the rules that read only it and `target`.
    #[inline]
    pub fn insert_prefix(&self, id: SignatureId, def: &OpDef, target: Option<Target>) {
        let is_simple = def.regions.is_empty() && def.successors.is_empty() && !def.has(Trait::Terminator);
        let remaining = match is_simple && def.context == Context::Target {
            false => RemainingChecks::ContextDependent,
            true if def.checks.is_empty() => RemainingChecks::Nothing,
            true => RemainingChecks::IrregularChecks,
        };
        self.prefixes[id.index()].fetch_or((remaining as u8) << get_target_shift(target), Relaxed);
    }

    #[inline(always)]
    pub fn contains_op(&self, op: Op, enclosing: EnclosingContext) -> bool {
        self.contains_prefix(op.get_signature_id(), enclosing.target)
            && (op.def().context == Context::Target
                || CacheKey::from_op(op, enclosing).is_some_and(|key| self.full_keys.contains(&key)))
    }

    /// Records that `op` has valid fields and satisfies all its rules.
    pub fn insert_op(&mut self, op: Op, enclosing: EnclosingContext) {
        self.insert_prefix(op.get_signature_id(), op.def(), enclosing.target);
        if op.def().context != Context::Target
            && let Some(key) = CacheKey::from_op(op, enclosing)
        {
            if self.full_keys.is_empty() {
                self.full_keys.reserve(TYPICAL_FULL_KEY_COUNT);
            }
            self.full_keys.insert(key);
        }
    }
}
