//! Shows what a kernel prints, and the progress of a long run.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use ptobc::cli::{Failure, Output};
use ptosim::Host;

/// A shorter run shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_secs(1);

pub struct Terminal {
    start: Instant,
    block_count: u32,
    finished_block_count: AtomicU64,
    step_count: AtomicU64,
    progress_bar: OnceLock<ProgressBar>,
    /// The first failure to write to standard output.
    write_failure: Mutex<Option<Failure>>,
}

impl Terminal {
    pub fn new(block_count: u32) -> Self {
        Self {
            start: Instant::now(),
            block_count,
            finished_block_count: 0.into(),
            step_count: 0.into(),
            progress_bar: OnceLock::new(),
            write_failure: Mutex::default(),
        }
    }

    /// Clears the progress bar. Fails if any text was lost.
    pub fn finish_output(self) -> Result<(), Failure> {
        if let Some(progress_bar) = self.progress_bar.get() {
            progress_bar.finish_and_clear();
        }
        Failure::merge_all(self.write_failure.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn update_progress(&self) {
        if self.start.elapsed() < PROGRESS_DELAY || !io::stderr().is_terminal() {
            return;
        }
        let progress_bar = self.progress_bar.get_or_init(|| {
            let style = ProgressStyle::with_template("{spinner} {pos}/{len} blocks, {msg} steps, {elapsed}");
            ProgressBar::new(self.block_count.into())
                .with_elapsed(self.start.elapsed())
                .with_style(style.expect("the template is valid"))
        });
        progress_bar.set_message(HumanCount(self.step_count.load(Ordering::Relaxed)).to_string());
        progress_bar.set_position(self.finished_block_count.load(Ordering::Relaxed));
    }
}

impl Host for Terminal {
    fn write_text(&self, text: &str) {
        let text = ptosim::escape_printed_text(text);
        let write = || Output::default().write_text(&text);
        if let Err(failure) = self.progress_bar.get().map_or_else(write, |progress_bar| progress_bar.suspend(write)) {
            self.write_failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(failure);
        }
    }

    fn report_steps(&self, step_count: u64) -> bool {
        self.step_count.fetch_add(step_count, Ordering::Relaxed);
        self.update_progress();
        true
    }

    fn report_finished_block(&self) {
        self.finished_block_count.fetch_add(1, Ordering::Relaxed);
        self.update_progress();
    }
}
