//! Defers termination signals while a temporary file exists, so that an interrupted program leaves none.
//!
//! No handler is installed: the exit status stays that of the signal, and an ignored signal, as under `nohup`, stays ignored.

use std::sync::{Once, PoisonError, RwLock};
use std::{io, thread};

use nix::sys::signal::{SigSet, SigmaskHow, Signal, raise};

/// Locked for reading by each thread that has a temporary file, and for writing to terminate the process.
static TEMPORARY_FILES: RwLock<()> = RwLock::new(());

fn get_termination_signals() -> SigSet {
    SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGXFSZ])
}

/// Runs `write`, and only then delivers the termination signals that arrived meanwhile.
///
/// A thread that predates the call must have been started after [`start_signal_thread`].
pub fn defer_termination(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let _guard = TEMPORARY_FILES.read().unwrap_or_else(PoisonError::into_inner);
    let previous_mask = get_termination_signals().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = write();
    previous_mask.thread_set_mask()?;
    result
}

/// Routes the termination signals of this thread, and of those it starts later, to a thread that waits for all writers.
pub fn start_signal_thread() {
    static START: Once = Once::new();
    START.call_once(|| {
        let signals = get_termination_signals();
        signals.thread_block().expect("the signal set is valid");
        thread::spawn(move || while deliver_next_signal(&signals).is_ok() {});
    });
}

/// Returns only if the signal is ignored.
fn deliver_next_signal(signals: &SigSet) -> nix::Result<()> {
    let signal = signals.wait()?;
    let _guard = TEMPORARY_FILES.write().unwrap_or_else(PoisonError::into_inner);
    signals.thread_unblock()?;
    raise(signal)?;
    signals.thread_block()
}
