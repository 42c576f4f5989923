//! Lowers synchronization between op kinds to synchronization between their pipes.

use ptobc::ir::OpId;
use ptobc::schema::{OpKind, Pipe, fields, ops};
use ptobc::target::get_pipe_attr;

use crate::rewrite::Builder;

pub fn expand_event(builder: &mut Builder, id: OpId, kind: OpKind) -> Option<()> {
    let op = builder.module.op(id);
    let source_pipe = get_pipe_attr(op, fields::SRC_OP)?;
    let destination_pipe = get_pipe_attr(op, fields::DST_OP)?;
    let event = op.attr_id(fields::EVENT_ID)?;
    let source = builder.module.intern_case(source_pipe);
    let destination = builder.module.intern_case(destination_pipe);
    builder.create_op(
        kind,
        &[],
        &[],
        &[(fields::SRC_PIPE, source), (fields::DST_PIPE, destination), (fields::EVENT_ID, event)],
    );
    Some(())
}

pub fn expand_barrier(builder: &mut Builder, id: OpId) -> Option<()> {
    let op = builder.module.op(id);
    match get_pipe_attr(op, fields::PIPE).or_else(|| get_pipe_attr(op, fields::OP_TYPE))? {
        // The A5 runs its vector scopes in order, and has no such barrier.
        Pipe::V => {}
        _ if op.kind() == ops::PTO_BARRIER => return None,
        pipe => {
            builder.create_with_cases(ops::PTO_BARRIER, &[], &[], &[(fields::PIPE, pipe.into())]);
        }
    }
    Some(())
}
