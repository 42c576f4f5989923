//! The order of accesses within a vector scope.

use ptobc::schema::MemBar;
use ptobc::target::{SCOPE_HAZARDS, ScopeAccess};

use super::dependence::{Dependence, DependenceCache};
use super::history::{Accessor, Conflict};
use super::stamps::MAX_TIME;
use crate::machine::Machine;
use crate::memory::AccessKind;

#[derive(Default)]
pub struct ScopeState {
    /// A function that is called in a scope may have a scope of its own.
    depth: usize,
    /// By earlier and later [`ScopeAccess`]: the time of the last barrier for that pair, or of the start of the scope.
    barrier_times: [[u64; ScopeAccess::ALL.len()]; ScopeAccess::ALL.len()],
    /// By instruction: the time of its last access in a scope.
    access_times: Vec<u64>,
    dependences: DependenceCache,
}

impl Accessor {
    #[inline]
    pub fn to_scope_access(self) -> ScopeAccess {
        ScopeAccess::new(self.is_vector_op, self.kind != AccessKind::Read)
    }
}

impl ScopeState {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.depth > 0
    }

    /// The time up to which the accesses of `earlier` complete before the next one of `later`.
    #[inline]
    pub fn get_completed_time(&self, earlier: Accessor, later: Accessor) -> u64 {
        self.barrier_times[earlier.to_scope_access() as usize][later.to_scope_access() as usize]
    }

    #[inline]
    pub fn record_access_time(&mut self, instruction_index: usize, time: u64) {
        self.access_times[instruction_index] = time;
    }
}

impl Machine<'_> {
    pub fn begin_vector_scope(&mut self) {
        if !self.has_checks() {
            return;
        }
        let scope = &mut self.checker.scope;
        scope.depth += 1;
        if scope.depth == 1 {
            scope.barrier_times = [[MAX_TIME; ScopeAccess::ALL.len()]; ScopeAccess::ALL.len()];
            for hazard in &SCOPE_HAZARDS {
                scope.barrier_times[hazard.earlier as usize][hazard.later as usize] = self.clocks.time;
            }
            let instruction_count = self.core.program.instructions.len().max(scope.access_times.len());
            scope.access_times.resize(instruction_count, 0);
        }
    }

    pub fn end_vector_scope(&mut self) {
        self.checker.scope.depth -= usize::from(self.has_checks());
    }

    pub fn apply_memory_barrier(&mut self, barrier: MemBar) {
        for hazard in SCOPE_HAZARDS.iter().filter(|hazard| hazard.is_ordered_by(barrier)) {
            self.checker.scope.barrier_times[hazard.earlier as usize][hazard.later as usize] = self.clocks.time;
        }
    }

    /// Whether the current op has to wait for a register of the op of `conflict`, which is in the same scope.
    pub(super) fn depends_on_conflict(&mut self, conflict: &Conflict) -> bool {
        let index = conflict.stamp.get_instruction_index();
        let producer = self.core.program.instructions[index].op;
        let user = self.get_current_op();
        let scope = &mut self.checker.scope;
        match scope.dependences.find_dependence(user, producer) {
            Some(Dependence::LastExecution) => scope.access_times[index] == conflict.stamp.get_time(),
            Some(Dependence::AnyExecution) => true,
            None => false,
        }
    }
}
