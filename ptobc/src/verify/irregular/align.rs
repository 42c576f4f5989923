//! Streams of unaligned accesses. The hardware keeps a stream's pending bytes in one register, so its
//! `!pto.align` states must form a single chain from the op that starts it.

use foldhash::{HashMap, HashSet};
use pto_schema::{FieldName, OpKind, fields, ops};

use crate::ir::{Op, OpId, TypeId, ValueId};
use crate::verify::context::{VerifyContext, VerifyResult};
use crate::{Error, ErrorKind};

/// An op that accesses a stream.
struct StreamAccess {
    kind: OpKind,
    /// The op that must have started the stream.
    init_kind: OpKind,
    /// The operand with the state before the access.
    input_field: FieldName,
    /// The result with the state after the access; `None` if the access ends the stream.
    output_field: Option<FieldName>,
}

const STREAM_ACCESSES: [StreamAccess; 6] = [
    StreamAccess {
        kind: ops::PTO_VLDUS,
        init_kind: ops::PTO_VLDAS,
        input_field: fields::ALIGN,
        output_field: Some(fields::UPDATED_ALIGN),
    },
    StreamAccess {
        kind: ops::PTO_VSTUS,
        init_kind: ops::PTO_INIT_ALIGN,
        input_field: fields::ALIGN_IN,
        output_field: Some(fields::ALIGN_OUT),
    },
    StreamAccess {
        kind: ops::PTO_VSTUR,
        init_kind: ops::PTO_INIT_ALIGN,
        input_field: fields::ALIGN_IN,
        output_field: Some(fields::ALIGN_OUT),
    },
    StreamAccess {
        kind: ops::PTO_PSTU,
        init_kind: ops::PTO_INIT_ALIGN,
        input_field: fields::ALIGN_IN,
        output_field: Some(fields::ALIGN_OUT),
    },
    StreamAccess {
        kind: ops::PTO_VSTAS,
        init_kind: ops::PTO_INIT_ALIGN,
        input_field: fields::VALUE,
        output_field: None,
    },
    StreamAccess {
        kind: ops::PTO_VSTAR,
        init_kind: ops::PTO_INIT_ALIGN,
        input_field: fields::VALUE,
        output_field: None,
    },
];

/// The operands of `scf.for` that precede the values it carries.
const LOOP_CONTROL_OPERANDS: usize = 3;

/// Checks all the streams of a function in one pass.
pub fn verify_streams(context: &VerifyContext) -> VerifyResult {
    if !STREAM_ACCESSES.iter().any(|access| context.module.may_contain_op(access.kind)) {
        return Ok(());
    }
    let mut streams = StreamVerifier::default();
    streams.visit_children(context.op, None)?;
    std::mem::take(&mut streams.accessed_streams)
        .into_iter()
        .try_for_each(|initial_state| streams.verify_state_chain(initial_state))
}

#[derive(Default)]
struct StreamVerifier<'m> {
    states: HashMap<ValueId, StreamState<'m>>,
    /// For each access, the first state of its stream.
    accessed_streams: Vec<ValueId>,
    /// Registers that `pto.vsqz` filled, which tells `pto.vstur` how many lanes to store.
    vsqz_results: HashSet<ValueId>,
}

struct StreamState<'m> {
    initial_state: ValueId,
    /// The innermost loop that contains the state's definition.
    enclosing_loop: Option<OpId>,
    uses: Vec<StateUse<'m>>,
}

#[derive(Clone, Copy)]
struct StateUse<'m> {
    op: Op<'m>,
    parent: Op<'m>,
    index: usize,
}

impl<'m> StreamVerifier<'m> {
    fn visit_children(&mut self, parent: Op<'m>, enclosing_loop: Option<OpId>) -> VerifyResult {
        parent.children().try_for_each(|op| self.visit_op(op, parent, enclosing_loop))
    }

    fn visit_op(&mut self, op: Op<'m>, parent: Op<'m>, enclosing_loop: Option<OpId>) -> VerifyResult {
        for (index, operand) in op.operands().iter().enumerate() {
            if let Some(state) = self.states.get_mut(operand) {
                state.uses.push(StateUse { op, parent, index });
            }
        }
        let is_squeezed = |name| op.operand(name).is_some_and(|value| self.vsqz_results.contains(&value));
        match op.kind() {
            ops::PTO_VSQZ => self.vsqz_results.extend(op.results()),
            ops::PTO_VBITCAST if is_squeezed(fields::INPUT) => self.vsqz_results.extend(op.results()),
            ops::PTO_VSTUR if !is_squeezed(fields::VALUE) => {
                return fail_expected(op, "`value` to come from `pto.vsqz`, directly or through `pto.vbitcast`");
            }
            ops::PTO_VLDAS | ops::PTO_INIT_ALIGN => {
                for result in op.results() {
                    self.add_state(result, Some(result), enclosing_loop);
                }
            }
            ops::SCF_FOR => {
                for (argument, &initial) in iter_loop_carried_arguments(op).zip(&op.operands()[LOOP_CONTROL_OPERANDS..])
                {
                    self.add_state(argument, self.get_initial_state(initial), Some(op.id()));
                }
                self.visit_children(op, Some(op.id()))?;
                self.add_yielded_states(op, enclosing_loop);
            }
            ops::SCF_IF => {
                self.visit_children(op, enclosing_loop)?;
                self.add_yielded_states(op, enclosing_loop);
            }
            _ => match find_stream_access(op) {
                Some(access) => self.add_access(op, access, enclosing_loop)?,
                None => self.visit_children(op, enclosing_loop)?,
            },
        }
        Ok(())
    }

    fn get_initial_state(&self, value: ValueId) -> Option<ValueId> {
        self.states.get(&value).map(|state| state.initial_state)
    }

    fn add_state(&mut self, value: ValueId, initial_state: Option<ValueId>, enclosing_loop: Option<OpId>) {
        if let Some(initial_state) = initial_state {
            self.states.insert(value, StreamState { initial_state, enclosing_loop, uses: Vec::new() });
        }
    }

    /// A result belongs to a stream if every region yields a state of that stream.
    fn add_yielded_states(&mut self, op: Op, enclosing_loop: Option<OpId>) {
        let yields = op.blocks().filter_map(|block| op.module().ops(block).next_back());
        for (index, result) in op.results().enumerate() {
            let initial_states =
                yields.clone().map(|yield_op| self.get_initial_state(*yield_op.operands().get(index)?));
            self.add_state(
                result,
                initial_states.reduce(|lhs, rhs| lhs.filter(|_| lhs == rhs)).flatten(),
                enclosing_loop,
            );
        }
    }

    fn add_access(
        &mut self,
        op: Op,
        &StreamAccess { init_kind, input_field, output_field, .. }: &StreamAccess,
        enclosing_loop: Option<OpId>,
    ) -> VerifyResult {
        let state = op.operand(input_field).and_then(|value| self.states.get(&value));
        let Some(state) =
            state.filter(|state| op.module().defining_op(state.initial_state).map(Op::kind) == Some(init_kind))
        else {
            return fail_expected(
                op,
                &format!("`{input_field}` to continue a stream that `{}` starts", init_kind.name()),
            );
        };
        if state.enclosing_loop != enclosing_loop {
            return fail_expected(
                op,
                &format!("`{input_field}` to come from the enclosing loop's `iter_args` or its body"),
            );
        }
        self.accessed_streams.push(state.initial_state);
        if let Some(output) = output_field.and_then(|name| op.result(name)) {
            self.add_state(output, Some(state.initial_state), enclosing_loop);
        }
        Ok(())
    }

    /// Removes each visited state from `self.states`, so that no chain is traversed twice.
    fn verify_state_chain(&mut self, initial_state: ValueId) -> VerifyResult {
        let mut current = Some(initial_state);
        while let Some(StreamState { uses, .. }) = current.and_then(|value| self.states.remove(&value)) {
            current = uses.iter().try_fold(None, |_, state_use| state_use.get_next_state())?;
            if let [_, second_use, ..] = uses[..] {
                current = find_merged_state(&uses, second_use.op.get_signature().operand_types[second_use.index]);
                if current.is_none() {
                    return fail_expected(
                        second_use.op,
                        "each state of a stream to be used once, or once in each branch",
                    );
                }
            }
        }
        Ok(())
    }
}

impl StateUse<'_> {
    /// `None` if this use ends the stream.
    fn get_next_state(self) -> Result<Option<ValueId>, Error> {
        let Self { op, parent, index } = self;
        match (op.kind(), find_stream_access(op)) {
            (_, Some(access)) => Ok(access.output_field.and_then(|name| op.result(name))),
            (ops::SCF_FOR, _) => Ok(iter_loop_carried_arguments(op).nth(index.saturating_sub(LOOP_CONTROL_OPERANDS))),
            (ops::SCF_YIELD, _) if parent.kind() == ops::SCF_FOR => Ok(parent.results().nth(index)),
            _ => fail_expected(op, "the state of a stream to go only to its next access, or around an `scf.for`"),
        }
    }
}

/// If the accesses among `uses` are in the branches of one `scf.if`, the one state that it yields.
fn find_merged_state(uses: &[StateUse], state_type: TypeId) -> Option<ValueId> {
    let mut parents =
        uses.iter().filter(|state_use| find_stream_access(state_use.op).is_some()).map(|state_use| state_use.parent);
    let if_op = parents.next().filter(|first| first.kind() == ops::SCF_IF)?;
    let mut states = if_op.results().filter(|&result| if_op.module().type_id(result) == state_type);
    states.next().filter(|_| states.next().is_none() && parents.all(|parent| parent.id() == if_op.id()))
}

fn find_stream_access(op: Op) -> Option<&'static StreamAccess> {
    STREAM_ACCESSES.iter().find(|access| access.kind == op.kind())
}

fn iter_loop_carried_arguments(for_op: Op) -> impl Iterator<Item = ValueId> {
    for_op.entry_block(0).into_iter().flat_map(move |body| for_op.module().arguments(body).skip(1))
}

fn fail_expected<T>(op: Op, expected: &str) -> Result<T, Error> {
    Err(op.error(ErrorKind::Invalid, format_args!("expected {expected}")))
}
