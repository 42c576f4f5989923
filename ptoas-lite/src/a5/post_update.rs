//! Converts the strided loads and stores in the loops of a vector scope to post-update addressing.
//!
//! The vector unit increments the pointer at no cost, whereas `base + induction variable * step` takes scalar ops in
//! each iteration.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use ptobc::Error;
use ptobc::ir::{Module, Op, OpId, TypeId, ValueId};
use ptobc::schema::{FieldName, fields, ops};
use ptobc::target::is_vector_scope;

use crate::analysis::access::Access;
use crate::analysis::effects::is_pure;
use crate::analysis::scalar;
use crate::analysis::scalar_evolution::{ScalarEvolution, Symbol};
use crate::rewrite::{BlockKind, RewritePattern, Rewriter};

/// An access through a pointer to `element`, whose address advances by `step * access.unit_bytes` in each iteration.
#[derive(Clone, Copy)]
struct StridedAccess {
    op: OpId,
    access: Access,
    element: TypeId,
    step: i64,
}

#[derive(Default)]
struct PostUpdate {
    /// By `scf.for` op.
    strided_accesses: HashMap<OpId, Vec<StridedAccess>>,
    /// For each strided access of the loops being rewritten: its pointer (the updated one once the access is rewritten)
    /// and its step.
    cursors: HashMap<OpId, (ValueId, i64)>,
}

pub fn convert_to_post_update(module: &mut Module) -> Result<(), Error> {
    let mut pattern = PostUpdate::default();
    let mut changed_functions = HashSet::default();
    let parents = OnceCell::new();
    for function in crate::passes::get_functions(module) {
        let Some(evolution) = ScalarEvolution::analyze_function(function, &parents) else { continue };
        function.walk(&mut |scope| {
            if !is_vector_scope(scope) {
                return;
            }
            scope.walk(&mut |op| {
                if let Some(accesses) = collect_strided_accesses(op, &evolution) {
                    pattern.strided_accesses.insert(op.id(), accesses);
                    changed_functions.insert(function.id());
                }
            });
        });
    }
    if crate::passes::rewrite_functions(module, pattern, crate::a5::legalize::LEGALIZE, &changed_functions)? {
        crate::passes::dead_code::eliminate_dead_code(module);
    }
    Ok(())
}

fn collect_strided_accesses(for_loop: Op, evolution: &ScalarEvolution) -> Option<Vec<StridedAccess>> {
    if for_loop.kind() != ops::SCF_FOR {
        return None;
    }
    let mut body_values = HashSet::default();
    // The subset of `body_values` whose first-iteration value can be computed before the loop.
    let mut precomputable = HashSet::default();
    let mut accesses = Vec::new();
    for op in for_loop.children() {
        let is_precomputable = |value: &ValueId| !body_values.contains(value) || precomputable.contains(value);
        if let Some(strided) = match_strided_access(op, for_loop.id(), evolution)
            && is_precomputable(&strided.access.pointer)
            && strided.access.offset.iter().all(is_precomputable)
        {
            accesses.push(strided);
        }
        if is_pure(op) && op.operands().iter().all(is_precomputable) {
            precomputable.extend(op.results());
        }
        body_values.extend(op.results());
    }
    (!accesses.is_empty()).then_some(accesses)
}

fn match_strided_access(op: Op, for_loop: OpId, evolution: &ScalarEvolution) -> Option<StridedAccess> {
    let element = match op.kind() {
        ops::PTO_VLDS | ops::PTO_VLDSX2 => op.module().type_of(op.results().next()?).element()?,
        ops::PTO_VSTS => op.field_type(fields::DESTINATION)?.element()?,
        ops::PTO_PLDS | ops::PTO_PSTS => TypeId::I8,
        ops::PTO_VSLDB => op.field_type(fields::SOURCE)?.element()?,
        ops::PTO_VSSTB => op.field_type(fields::DESTINATION)?.element()?,
        _ => return None,
    };
    let access = Access::from_op(op).filter(|access| access.updated_pointer.is_none())?;
    let address = evolution.get_address(op, &access)?;
    let iteration = Symbol::Iteration(for_loop);
    let stride_bytes = address.get_coefficient(iteration);
    let is_valid_stride = stride_bytes != 0
        && stride_bytes.checked_rem(access.unit_bytes) == Some(0)
        && i32::try_from(stride_bytes).is_ok();
    if !is_valid_stride || address.assumes_no_wrap {
        return None;
    }
    if address.terms.iter().any(|&(symbol, _)| symbol != iteration && evolution.is_loop_variant(symbol, for_loop)) {
        return None;
    }
    let step = stride_bytes / access.unit_bytes;
    if has_block_offset(op) {
        // A block count has 16 bits, and its signed and unsigned interpretations agree only up to `i16::MAX`.
        let is_valid_count = |block_count: i64| (0..=i16::MAX.into()).contains(&block_count);
        let offset = scalar::get_constant(op.module(), access.offset?)?;
        if !is_valid_count(step) || !is_valid_count(offset) {
            return None;
        }
    }
    Some(StridedAccess { op: op.id(), access, element, step })
}

fn has_block_offset(op: Op) -> bool {
    matches!(op.kind(), ops::PTO_VSLDB | ops::PTO_VSSTB)
}

impl RewritePattern for PostUpdate {
    fn rewrite_op(rewriter: &mut Rewriter<Self>, op: OpId) -> Result<Option<Vec<ValueId>>, Error> {
        if let Some(accesses) = rewriter.pattern.strided_accesses.get(&op) {
            return rewrite_loop(rewriter, op, &accesses.clone());
        }
        match rewriter.pattern.cursors.get(&op) {
            Some(&(pointer, step)) => rewrite_access(rewriter, op, pointer, step).map(Some),
            None => Ok(None),
        }
    }
}

/// Clones the loop with an additional loop-carried pointer for each of `accesses`.
fn rewrite_loop(
    rewriter: &mut Rewriter<PostUpdate>,
    id: OpId,
    accesses: &[StridedAccess],
) -> Result<Option<Vec<ValueId>>, Error> {
    let Some(body) = rewriter.get_module().op(id).entry_block(0) else { return Ok(None) };
    let mut operands = rewriter.remap_operands(id)?;
    let ([lower, ..], carried) = scalar::split_loop_operands(&operands);
    let initial_arguments: Vec<ValueId> = [lower].iter().chain(carried).copied().collect();
    rewriter.with_value_scope(|rewriter| {
        rewriter.map_values(rewriter.get_module().arguments(body), &initial_arguments);
        for strided in accesses {
            operands.push(create_initial_pointer(rewriter, strided)?);
        }
        Ok(())
    })?;
    let types: Vec<TypeId> = operands[2..].iter().map(|&value| rewriter.get_module().type_id(value)).collect();
    let arguments = rewriter.builder.begin_block(BlockKind::Loop, &types);
    let (original_arguments, pointers) = arguments.split_at(initial_arguments.len());
    rewriter
        .pattern
        .cursors
        .extend(accesses.iter().zip(pointers).map(|(strided, &pointer)| (strided.op, (pointer, strided.step))));
    let mut yielded = rewriter.inline_block(body, original_arguments)?;
    for strided in accesses {
        if let Some((updated_pointer, _)) = rewriter.pattern.cursors.remove(&strided.op) {
            yielded.push(updated_pointer);
        }
    }
    rewriter.builder.create_void(ops::SCF_YIELD, &yielded);
    let block = rewriter.builder.end_block();
    Ok(Some(rewriter.builder.create_op_like(id, &operands, &types[1..], &[block])))
}

fn create_initial_pointer(
    rewriter: &mut Rewriter<PostUpdate>,
    StridedAccess { op, access, element, .. }: &StridedAccess,
) -> Result<ValueId, Error> {
    let base = rewriter.remap_value(access.pointer)?;
    let base = rewriter.builder.create_pointer_cast(base, *element);
    let Some(offset) = access.offset.map(|offset| rewriter.remap_value(offset)).transpose()? else { return Ok(base) };
    if !has_block_offset(rewriter.get_module().op(*op)) {
        return Ok(rewriter.builder.create_same_type(ops::PTO_ADDPTR, &[base, offset]));
    }
    let block_count = rewriter.builder.cast_to_index(offset);
    let byte_offset = rewriter.builder.create_mul(block_count, access.unit_bytes);
    Ok(rewriter.builder.create_byte_addptr(base, byte_offset))
}

fn rewrite_access(
    rewriter: &mut Rewriter<PostUpdate>,
    id: OpId,
    pointer: ValueId,
    step: i64,
) -> Result<Vec<ValueId>, Error> {
    let op = rewriter.get_module().op(id);
    let mut operands = op.operands().to_vec();
    let mut types = op.get_signature().result_types.to_vec();
    let find_operand_index = |names: [FieldName; 2]| names.into_iter().find_map(|name| op.def().operand_group(name));
    let pointer_index = find_operand_index([fields::SOURCE, fields::DESTINATION]);
    let offset_index = find_operand_index([fields::OFFSET, fields::REPEAT_STRIDE]);
    let step_type = if has_block_offset(op) { TypeId::I16 } else { TypeId::INDEX };
    for (index, operand) in operands.iter_mut().enumerate() {
        *operand = match index {
            _ if Some(index) == offset_index => rewriter.builder.create_int(step_type, step),
            _ if Some(index) == pointer_index => pointer,
            _ => rewriter.remap_value(*operand)?,
        };
    }
    types.push(rewriter.get_module().type_id(pointer));
    let mut results = rewriter.builder.create_op_like(id, &operands, &types, &[]);
    if let Some(updated_pointer) = results.pop() {
        rewriter.pattern.cursors.insert(id, (updated_pointer, step));
    }
    Ok(results)
}
