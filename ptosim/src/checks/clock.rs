//! Vector clocks, which track the happens-before relation between the pipes of all cores.

use ptobc::schema::Pipe;
use ptobc::target::{PIPES, get_pipe_index};

use crate::machine::{CoreId, Machine};
use crate::memory::AccessKind;

/// The index of the scalar pipe in [`PIPES`].
pub const SCALAR_PIPE: usize = 0;
/// A scalar load completes before the next op is issued, and a scalar store does not. So the loads have their own thread.
const SCALAR_LOADS: usize = PIPES.len();
const THREADS_PER_CORE: usize = PIPES.len() + 1;
const THREADS_PER_BLOCK: usize = THREADS_PER_CORE * CoreId::ALL.len();

/// A component of a vector clock: one pipe of one core of one of the blocks that run interleaved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Thread(usize);

impl Thread {
    /// The index of its block among those that run interleaved.
    pub fn get_resident_index(self) -> usize {
        self.0 / THREADS_PER_BLOCK
    }

    pub fn get_core(self) -> CoreId {
        CoreId::ALL[self.0 % THREADS_PER_BLOCK / THREADS_PER_CORE]
    }

    pub fn get_pipe(self) -> Pipe {
        PIPES.get(self.0 % THREADS_PER_CORE).copied().unwrap_or(Pipe::S)
    }
}

/// Work that has completed. The default orders nothing.
#[derive(Clone, Debug, Default)]
pub struct Token {
    /// By thread: the time of its last instruction that is covered. Missing entries are 0.
    times: Vec<u64>,
    /// The estimated cycle at which the work completes.
    pub ready_cycle: u64,
}

impl Token {
    pub fn join_with(&mut self, other: &Self) {
        self.reserve_threads(other.times.len());
        for (time, &other_time) in self.times.iter_mut().zip(&other.times) {
            *time = other_time.max(*time);
        }
        self.ready_cycle = self.ready_cycle.max(other.ready_cycle);
    }

    #[inline]
    pub(super) fn get_time(&self, thread: Thread) -> u64 {
        self.times.get(thread.0).copied().unwrap_or(0)
    }

    fn set_time(&mut self, thread: Thread, time: u64) {
        self.reserve_threads(thread.0 + 1);
        self.times[thread.0] = time;
    }

    fn reserve_threads(&mut self, thread_count: usize) {
        if self.times.len() < thread_count {
            self.times.resize(thread_count, 0);
        }
    }
}

/// The clocks of one block.
#[derive(Default)]
pub struct Clocks {
    /// The number of instructions that the block has begun. It only advances in an observed run.
    pub time: u64,
    first_thread: usize,
    /// By core and pipe: the work that completes before the pipe's next op starts. Its `ready_cycle` is the pipe's
    /// current cycle.
    pub pipes: [[Token; PIPES.len()]; CoreId::ALL.len()],
}

impl Clocks {
    /// `resident_index` is the index of the block among those that run interleaved.
    pub fn new(resident_index: usize) -> Self {
        Self { first_thread: resident_index * THREADS_PER_BLOCK, ..Self::default() }
    }

    #[inline]
    pub(super) fn get_thread(&self, core: CoreId, index: usize) -> Thread {
        Thread(self.first_thread + core.get_index() * THREADS_PER_CORE + index)
    }

    /// Returns the thread that an access of the current instruction belongs to.
    #[inline]
    pub(super) fn begin_access(&mut self, core: CoreId, pipe_index: usize, kind: AccessKind) -> Thread {
        if pipe_index != SCALAR_PIPE || kind != AccessKind::Read {
            return self.get_thread(core, pipe_index);
        }
        let thread = self.get_thread(core, SCALAR_LOADS);
        for clock in &mut self.pipes[core.get_index()] {
            clock.set_time(thread, self.time);
        }
        thread
    }
}

impl Machine<'_> {
    /// Whether tokens carry any information.
    #[inline]
    fn has_clocks(&self) -> bool {
        self.has_checks() || self.profiler.is_some()
    }

    /// Covers all earlier work of `pipe` on the current core, including the current op's accesses so far. `PIPE_ALL`
    /// covers every pipe.
    pub fn release_token(&mut self, pipe: Pipe) -> Token {
        let mut token = Token::default();
        if self.profiler.is_some() {
            let program = self.core.program.clone();
            self.charge_pending_work(&program.instructions[self.core.current_index]);
        }
        if self.has_clocks() {
            for index in get_pipe_index(pipe).map_or(0..PIPES.len(), |index| index..index + 1) {
                token.join_with(&self.clocks.pipes[self.core.id.get_index()][index]);
                token.set_time(self.clocks.get_thread(self.core.id, index), self.clocks.time);
            }
        }
        token
    }

    /// Orders the later work of `pipe` on the current core, including the current op's, after what `token` covers. The
    /// scalar pipe issues the ops of all pipes, so they all wait with it.
    pub fn acquire_token(&mut self, pipe: Pipe, token: &Token) {
        if self.has_clocks() {
            let clocks = &mut self.clocks.pipes[self.core.id.get_index()];
            match get_pipe_index(pipe) {
                Some(SCALAR_PIPE) | None => clocks.iter_mut().for_each(|clock| clock.join_with(token)),
                Some(index) => clocks[index].join_with(token),
            }
        }
    }

    /// Orders the later work of `pipe` after its earlier work.
    pub fn drain_pipe(&mut self, pipe: Pipe) {
        let token = self.release_token(pipe);
        self.acquire_token(pipe, &token);
    }
}
