//! Hides from the [`Host`] that blocks may run more than once.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::Host;

pub struct HostFilter<'a> {
    host: &'a dyn Host,
    discards_text: AtomicBool,
    is_cancelled: AtomicBool,
    reported_block_count: AtomicU64,

    // The state of the current attempt.
    is_speculative: AtomicBool,
    is_aborted: AtomicBool,
    finished_block_count: AtomicU64,
}

impl<'a> HostFilter<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self {
            host,
            discards_text: false.into(),
            is_cancelled: false.into(),
            reported_block_count: 0.into(),
            is_speculative: false.into(),
            is_aborted: false.into(),
            finished_block_count: 0.into(),
        }
    }

    /// Text aborts a speculative attempt, since it must be in block order and cannot be retracted.
    pub(super) fn begin_attempt(&self, is_speculative: bool) {
        self.is_speculative.store(is_speculative, SeqCst);
        self.is_aborted.store(false, SeqCst);
        self.finished_block_count.store(0, SeqCst);
    }

    /// Makes each running block fail at its next checkpoint.
    pub(super) fn abort_attempt(&self) {
        self.is_aborted.store(true, SeqCst);
    }

    pub(super) fn discard_text(&self) {
        self.discards_text.store(true, SeqCst);
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.is_aborted.load(SeqCst)
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }
}

impl Host for HostFilter<'_> {
    fn write_text(&self, text: &str) {
        match (self.discards_text.load(SeqCst), self.is_speculative.load(SeqCst)) {
            (true, _) => {}
            (false, true) => self.abort_attempt(),
            (false, false) => self.host.write_text(text),
        }
    }

    fn report_steps(&self, step_count: u64) -> bool {
        if !self.host.report_steps(step_count) {
            self.is_cancelled.store(true, SeqCst);
        }
        !self.is_cancelled() && !self.is_aborted()
    }

    fn report_finished_block(&self) {
        let count = self.finished_block_count.fetch_add(1, SeqCst) + 1;
        for _ in self.reported_block_count.fetch_max(count, SeqCst)..count {
            self.host.report_finished_block();
        }
    }
}
