//! Multithreading over the functions of one large module.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, LazyLock, mpsc};
use std::thread::{self, Scope, ScopedJoinHandle};

/// The approximate op count that amortizes the cost of starting a thread.
const OPS_PER_THREAD: usize = 1 << 13;
/// Small batches balance the load, so that all threads finish at about the same time.
const BATCHES_PER_THREAD: usize = 32;

/// Sufficient for the maximum nesting depth, even in an unoptimized build.
const STACK_BYTES: usize = 1 << 24;

pub fn is_large(op_count: usize) -> bool {
    op_count / OPS_PER_THREAD > 1
}

/// The thread count for `op_count` ops, or `None` if one thread suffices.
pub fn choose_thread_count(op_count: usize) -> Option<usize> {
    if !is_large(op_count) {
        return None;
    }
    let thread_count = get_core_count().min(op_count / OPS_PER_THREAD);
    if thread_count > 1 { Some(thread_count) } else { None }
}

/// The number of available cores. It is cached, because the query reads several files.
pub fn get_core_count() -> usize {
    static CORE_COUNT: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORE_COUNT
}

/// Spawns `task` in `scope`. Returns `None` if the OS cannot create a thread.
pub fn spawn_thread<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    task: impl FnOnce() -> T + Send + 's,
) -> Option<ScopedJoinHandle<'s, T>> {
    // As in a thread pool, the worker blocks until it is dispatched: schedulers wake a thread on an idle core, but may
    // start a new one on its parent's. The first wait means that the worker is ready, and the second dispatches it.
    let barrier = Arc::new(Barrier::new(2));
    let worker_barrier = Arc::clone(&barrier);
    let run_task = move || {
        worker_barrier.wait();
        worker_barrier.wait();
        task()
    };
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run_task).ok()?;
    barrier.wait();
    barrier.wait();
    Some(worker)
}

pub fn join_thread<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Applies `task` to consecutive subranges of `0..count`, and returns the results in order. Each thread has its own
/// state from `create_state`. The calling thread is one of the workers, and does all the work if no thread can be
/// spawned.
pub fn map_ranges<State, U: Send>(
    thread_count: usize,
    count: usize,
    create_state: impl Fn() -> State + Sync,
    task: impl Fn(&mut State, Range<usize>) -> U + Sync,
) -> Vec<U> {
    let batch_len = count.div_ceil(thread_count * BATCHES_PER_THREAD).max(1);
    let next_index = AtomicUsize::new(0);
    let process_batches = || {
        let mut state = create_state();
        let starts =
            std::iter::repeat_with(|| next_index.fetch_add(batch_len, Relaxed)).take_while(|&start| start < count);
        Vec::from_iter(starts.map(|start| (start, task(&mut state, start..count.min(start + batch_len)))))
    };
    let mut results = thread::scope(|scope| {
        let workers: Vec<_> = (1..thread_count).filter_map(|_| spawn_thread(scope, process_batches)).collect();
        let mut results = process_batches();
        results.extend(workers.into_iter().flat_map(join_thread));
        results
    });
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

/// Runs `produce` on each item in worker threads, with bounded lookahead. The calling thread passes the outputs to
/// `consume` in order, and stops at the first error.
pub fn run_pipeline<T: Sync, U: Send, E>(
    items: &[T],
    produce: impl Fn(&T) -> U + Sync,
    mut consume: impl FnMut(U) -> Result<(), E>,
) -> Result<(), E> {
    let thread_count = get_core_count().min(items.len());
    let produce = &produce;
    thread::scope(|scope| {
        let start_producer = |first_index| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let outputs = items.iter().skip(first_index).step_by(thread_count).map(produce);
            if thread_count > 1 {
                spawn_thread(scope, move || {
                    for output in outputs {
                        if sender.send(output).is_err() {
                            break;
                        }
                    }
                });
            }
            receiver
        };
        let receivers: Vec<_> = (0..thread_count).map(start_producer).collect();
        // A channel whose producer thread was not started is disconnected, so its items are produced here.
        for (item, receiver) in items.iter().zip(receivers.iter().cycle()) {
            consume(receiver.recv().unwrap_or_else(|_| produce(item)))?;
        }
        Ok(())
    })
}
