//! A wait for a flag that is not set.

use pto_schema::{FieldName, Pipe, fields, ops};
use smallvec::SmallVec;

use super::scope::{Execution, Scope};
use super::{Diagnostics, make_warning};
use crate::ir::{Module, Op};
use crate::target::{EVENT_ID_COUNT, get_pipe_attr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flag {
    pub source: Pipe,
    pub destination: Pipe,
    /// `None` if it is computed at run time.
    event_id: Option<i64>,
}

impl Flag {
    pub fn from_op(op: Op) -> Option<Self> {
        let get_pipe =
            |pipe: FieldName, op_type: FieldName| get_pipe_attr(op, pipe).or_else(|| get_pipe_attr(op, op_type));
        let event_id = match op.operand(fields::EVENT_ID) {
            Some(value) => op.module().index_constant(value),
            None => op.int(fields::EVENT_ID),
        };
        Some(Self {
            source: get_pipe(fields::SRC_PIPE, fields::SRC_OP)?,
            destination: get_pipe(fields::DST_PIPE, fields::DST_OP)?,
            event_id: event_id.filter(|id| (0..EVENT_ID_COUNT as i64).contains(id)),
        })
    }

    fn may_equal(self, other: Self) -> bool {
        (self.source, self.destination) == (other.source, other.destination)
            && self.event_id.zip(other.event_id).is_none_or(|(id, other_id)| id == other_id)
    }

    fn format_fields(self) -> String {
        let event = self.event_id.map(|id| format!(", EVENT_ID{id}")).unwrap_or_default();
        format!("{} to {}{event}", self.source.name(), self.destination.name())
    }
}

/// A count that a loop may have increased any number of times.
const UNBOUNDED: u32 = u32::MAX;

/// For each flag in [`FlagLint::set_flags`], an upper bound on the sets that no wait has consumed. Missing counts are 0.
#[derive(Clone, Default)]
pub struct PendingCounts(SmallVec<[u32; 16]>);

impl PendingCounts {
    /// Joins `after`, the counts at the end of a block that started with `before`.
    pub fn join_block(&mut self, before: &Self, after: &Self, execution: Execution) {
        self.0.resize(self.0.len().max(after.0.len()), 0);
        for (index, (joined, &count)) in self.0.iter_mut().zip(&after.0).enumerate() {
            let accumulates = execution != Execution::Branch && count > before.0.get(index).copied().unwrap_or(0);
            *joined = if accumulates { UNBOUNDED } else { count.max(*joined) };
        }
    }
}

/// The number of distinct flags is a small constant, so they are searched linearly.
pub struct FlagLint<'m> {
    /// With calls, the order of ops is unknown, and a set in any function counts.
    has_calls: bool,
    set_flags: Vec<Flag>,
    pub pending_counts: PendingCounts,
    /// The first wait for each flag that had no pending set, and whether the order of the text proves that.
    unmatched_waits: Vec<(Flag, Op<'m>, bool)>,
}

impl<'m> FlagLint<'m> {
    pub fn new(module: &Module) -> Self {
        Self {
            has_calls: module.may_contain_op(ops::FUNC_CALL),
            set_flags: Vec::new(),
            pending_counts: PendingCounts::default(),
            unmatched_waits: Vec::new(),
        }
    }

    pub fn visit_set(&mut self, flag: Flag) {
        let index = self.set_flags.iter().position(|&other| other == flag).unwrap_or_else(|| {
            self.set_flags.push(flag);
            self.set_flags.len() - 1
        });
        let counts = &mut self.pending_counts.0;
        counts.resize(counts.len().max(index + 1), 0);
        counts[index] = counts[index].saturating_add(1);
    }

    pub fn visit_wait(&mut self, op: Op<'m>, flag: Flag, scope: &Scope) {
        let mut candidates = self
            .set_flags
            .iter()
            .zip(&mut self.pending_counts.0)
            .filter(|(set, count)| **count > 0 && set.may_equal(flag));
        if let Some((&set, count)) = candidates.next() {
            // A set or a wait with a computed id may belong to another flag, so it consumes nothing.
            if set == flag && flag.event_id.is_some() && *count != UNBOUNDED && candidates.next().is_none() {
                *count -= 1;
            }
            return;
        }
        let is_ordered = !self.has_calls && !scope.get_frame().may_follow_later_ops;
        match self.unmatched_waits.iter_mut().find(|(other, ..)| *other == flag) {
            Some(wait @ (_, _, false)) if is_ordered => *wait = (flag, op, true),
            Some(_) => {}
            None => self.unmatched_waits.push((flag, op, is_ordered)),
        }
    }

    pub fn finish_function(&mut self, diagnostics: &mut Diagnostics) {
        if !self.has_calls {
            self.report_waits(diagnostics);
        }
    }

    pub fn report_waits(&mut self, diagnostics: &mut Diagnostics) {
        for (flag, op, is_ordered) in self.unmatched_waits.drain(..) {
            let is_ever_set = self.set_flags.iter().any(|set| set.may_equal(flag));
            if is_ever_set && !is_ordered {
                continue;
            }
            let fields = flag.format_fields();
            let message = match is_ever_set {
                true => format!("it waits for the flag ({fields}) more often than earlier ops set it"),
                false => format!("it waits for the flag ({fields}), which no op sets"),
            };
            let is_reversed = |set: &&Flag| Flag { source: set.destination, destination: set.source, ..**set } == flag;
            let has_other_id = |set: &&Flag| Flag { event_id: flag.event_id, ..**set } == flag;
            let similar = self.set_flags.iter().find(has_other_id).or_else(|| self.set_flags.iter().find(is_reversed));
            let alternative =
                similar.filter(|_| !is_ever_set).map(|set| format!(", or wait for ({})", set.format_fields()));
            let suggestion = format!("add a `pto.set_flag` for it before this op{}", alternative.unwrap_or_default());
            diagnostics.push(make_warning(op, message, suggestion));
        }
        self.set_flags.clear();
        self.pending_counts.0.clear();
    }
}
