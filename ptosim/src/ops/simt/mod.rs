//! SIMT launches, and the ops of their threads.

mod atomic;
mod launch;
mod registers;
mod threads;
mod warp;

use foldhash::HashMap;
pub use launch::compile_entry_call;
pub use warp::{converge_lanes, may_exchange_lanes};

use crate::machine::{Machine, Step};
use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] = &[atomic::OPS, launch::OPS, registers::OPS, warp::OPS];

const WARP_SIZE: u32 = 32;

/// The special registers that these ops keep in their core.
#[derive(Clone, Default)]
pub struct Registers {
    /// The thread counts along x, y and z that `pto.store_vfsimt_info` or the last launch specified.
    dimensions: Option<[i64; 3]>,
    /// The linear index of the running thread; `None` outside a launch.
    pub thread_index: Option<u32>,
    /// Why the running thread stopped, unless it finished.
    suspension: Option<threads::Suspension>,
    /// The words of `pto.keep`, by thread index and slot.
    kept_words: HashMap<(u32, i64), u32>,
}

impl Machine<'_> {
    #[inline]
    fn get_thread_index(&self) -> Step<u32> {
        self.core.simt.thread_index.map_or_else(|| self.fail("it runs outside a SIMT launch"), Ok)
    }
}

/// The position along x, y and z of the thread with the linear index `thread_index`.
fn get_thread_position([x_count, y_count, _]: [i64; 3], thread_index: u32) -> [i64; 3] {
    let index = i64::from(thread_index);
    [index % x_count, index / x_count % y_count, index / x_count / y_count]
}
