//! Reports all unsupported ops of a kernel in one run.
//!
//! A pass stops at its first error. The rejected op is then marked in a copy of the input, and that is compiled again:
//! passes leave a marked op unexpanded, and the emitter gives it undefined results. The output is discarded.

use foldhash::{HashMap, HashSet};
use ptobc::ir::{Attr, Module, Op, OpId, TypeId, ValueId};
use ptobc::schema::{Trait, fields, ops};
use ptobc::target::is_view;
use ptobc::{Error, ErrorKind};

use crate::pass_manager::PassManager;
use crate::rewrite::Builder;
use crate::{Options, PassReport, limits, make_unsupported_error};

/// Whether an earlier attempt reported `op`, or an op with its signature.
pub fn is_rejected(op: Op) -> bool {
    op.attr(fields::PTO_REJECTED).is_some()
}

/// Creates a marked op that only keeps `operands` live and defines values of `result_types`.
pub fn create_rejected_op(builder: &mut Builder, operands: &[ValueId], result_types: &[TypeId]) -> Vec<ValueId> {
    let marker = builder.module.intern_attr(Attr::Unit);
    builder.create_op(ops::FOREIGN, operands, result_types, &[(fields::PTO_REJECTED, marker)])
}

pub fn compile_with_recovery(
    module: &mut Module,
    options: &Options,
    observer: Option<&mut dyn FnMut(PassReport)>,
) -> Result<String, Error> {
    if let Some(op) = module.root().find(&mut is_rejected) {
        return Err(make_unsupported_error(op, format_args!("the attribute `{}` is reserved", fields::PTO_REJECTED)));
    }
    let input = module.clone();
    let result = PassManager::new(options, observer).compile(module);
    result.map_err(|error| collect_unsupported_ops(input, options, error))
}

/// Returns `first_error`, from compiling `input`, with the errors of the other unsupported ops, in source order.
#[cold]
fn collect_unsupported_ops(mut input: Module, options: &Options, first_error: Error) -> Error {
    if first_error.kind() != ErrorKind::Unsupported {
        return first_error;
    }
    let mut ops_by_offset: HashMap<usize, Vec<OpId>> = HashMap::default();
    input.root().walk(&mut |op| {
        if let Some(offset) = input.offset(op.id()) {
            ops_by_offset.entry(offset).or_default().push(op.id());
        }
    });
    let mut errors = Vec::new();
    let mut pending_error = first_error;
    for remaining_attempts in (0..limits::get_max_compile_attempts(input.get_op_count())).rev() {
        let mut rejected_ops = Vec::new();
        let is_first_attempt = errors.is_empty();
        let mut can_continue = true;
        for error in pending_error.split_diagnostics() {
            let source_op = find_source_op(&input, &ops_by_offset, &error);
            can_continue &= source_op.is_some_and(can_skip_op);
            match source_op {
                Some(op) if is_rejected(op) => {}
                Some(op) => {
                    rejected_ops.push(op.id());
                    errors.push(error.attribute_to_op(op));
                }
                None if is_first_attempt => errors.push(error),
                None => {}
            }
        }
        if !can_continue {
            break;
        }
        mark_rejected(&mut input, &rejected_ops);
        match PassManager::new(options, None).compile(&mut input.clone()) {
            Err(error) if error.kind() == ErrorKind::Unsupported => pending_error = error,
            _ => break,
        }
        if remaining_attempts == 0 {
            let last_error = errors.pop().map(|error| error.with_note("more ops are unsupported".to_owned()));
            errors.extend(last_error);
        }
    }
    let mut messages = HashSet::default();
    errors.sort_by_key(|error| error.diagnostics()[0].offset);
    errors.retain(|error| messages.insert(error.to_string()));
    Error::gather(errors).expect_err("the first attempt has an error")
}

/// The op of the input that `error` is about. New ops have the offset of the op that they were expanded from.
fn find_source_op<'m>(input: &'m Module, ops_by_offset: &HashMap<usize, Vec<OpId>>, error: &Error) -> Option<Op<'m>> {
    let diagnostic = &error.diagnostics()[0];
    let mut candidates = ops_by_offset.get(&diagnostic.offset?)?.iter().map(|&id| input.op(id));
    // Several ops have one offset where the reader adds an op, such as the outermost module.
    let named_op = candidates.clone().find(|op| diagnostic.get_op_name() == Some(&op.name()));
    named_op.or_else(|| candidates.next_back())
}

fn can_skip_op(op: Op) -> bool {
    !is_rejected(op) && op.regions().is_empty() && !op.def().has(Trait::Terminator)
}

/// Marks every op that has the signature of one of `rejected_ops`, or that uses a view from a marked op.
fn mark_rejected(module: &mut Module, rejected_ops: &[OpId]) {
    let signatures: HashSet<_> = rejected_ops.iter().map(|&id| module.op(id).get_signature_id()).collect();
    let mut marked_ops = Vec::new();
    let mut undefined_views = HashSet::default();
    module.root().walk(&mut |op| {
        if signatures.contains(&op.get_signature_id())
            || op.operands().iter().any(|operand| undefined_views.contains(operand))
        {
            marked_ops.push(op.id());
            undefined_views.extend(op.results().filter(|&result| is_view(module.type_of(result))));
        }
    });
    let unit = module.intern_attr(Attr::Unit);
    for id in marked_ops {
        module.set_attr(id, fields::PTO_REJECTED, Some(unit));
    }
}
