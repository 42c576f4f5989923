//! A per-signature cache for the writers.

use super::{Module, SignatureId};

/// Counts the ops of each signature, and evicts its entry after the last one, to bound memory on distinct ops.
#[derive(Default)]
pub(crate) struct SignatureCache<T> {
    entries: Vec<Option<Box<T>>>,
    remaining_uses: Vec<u32>,
}

impl<T> SignatureCache<T> {
    pub fn new(module: &Module) -> Self {
        let mut remaining_uses = vec![0; module.get_signature_count()];
        for op in &module.ops {
            remaining_uses[op.signature.index()] += 1;
        }
        Self { entries: remaining_uses.iter().map(|_| None).collect(), remaining_uses }
    }

    #[inline]
    pub fn take_entry(&mut self, id: SignatureId) -> Option<Box<T>> {
        self.entries[id.index()].take()
    }

    /// Counts one use of `entry`, and stores it again if more ops have the signature `id`.
    #[inline]
    pub fn release_entry(&mut self, id: SignatureId, entry: Box<T>) {
        let remaining_uses = &mut self.remaining_uses[id.index()];
        *remaining_uses = remaining_uses.saturating_sub(1);
        if *remaining_uses > 0 {
            self.entries[id.index()] = Some(entry);
        }
    }
}
