//! Collects the warnings of every input that a command reads, to report them in a deterministic order.

use std::sync::{Mutex, PoisonError};

use crate::Fault;

static PENDING: Mutex<Vec<Fault>> = Mutex::new(Vec::new());

pub fn queue_warnings(warnings: Vec<Fault>) {
    if !warnings.is_empty() {
        PENDING.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
    }
}

/// Sorted by file, since threads read the inputs in any order.
pub(super) fn take_warnings() -> Vec<Fault> {
    let mut warnings = std::mem::take(&mut *PENDING.lock().unwrap_or_else(PoisonError::into_inner));
    warnings.sort_by(|left, right| left.file.cmp(&right.file));
    warnings
}
