//! Expansion of composite ops. The `legalize` pass expands those of the input, and later passes those that they create.

mod cube;
mod divide;
mod mask_logic;
mod overflow;
mod peephole;
mod sdma;
mod simt;
mod sync;
mod transfer;
mod trigonometry;

pub use divide::is_native as is_native_division;
use ptobc::Error;
use ptobc::ir::{Attr, FloatBits, Module, Op, OpId, Type, TypeId, ValueId};
use ptobc::schema::{TypeKind, fields, ops, types};

use crate::passes;
use crate::recovery::{create_rejected_op, is_rejected};
use crate::rewrite::{Builder, Simplification};

/// The mode of every builder that creates ops for the A5.
pub const LEGALIZE: Simplification =
    Simplification::Legalize(|builder, id| expand_op(builder, id).or_else(|| builder.apply_peepholes(id)));

/// Rewrites every function, expanding and simplifying its ops.
pub fn legalize_functions(module: &mut Module) -> Result<(), Error> {
    let functions = passes::get_functions(module).map(Op::id).collect();
    passes::rewrite_functions(module, (), LEGALIZE, &functions).map(drop)
}

/// Creates the expansion and returns its results. `None` leaves the op for the emitter to lower or reject.
fn expand_op(builder: &mut Builder, id: OpId) -> Option<Vec<ValueId>> {
    if is_rejected(builder.module.op(id)) {
        return drop_packed_operands(builder, id);
    }
    if builder.traps_on_field_overflow {
        overflow::fit_operands_to_fields(builder, id);
    }
    let to_empty_results = |()| Vec::new();
    let to_single_result = |result| vec![result];
    match builder.module.op(id).kind() {
        ops::PTO_MTE_GM_UB => transfer::expand_gm_to_ub(builder, id).map(to_empty_results),
        ops::PTO_MTE_UB_GM => transfer::expand_ub_to_gm(builder, id).map(to_empty_results),
        ops::PTO_SESSION_INIT => sdma::expand_session_init(builder, id).map(to_single_result),
        ops::PTO_SDMA_GM_GM => sdma::expand_sdma_copy(builder, id).map(to_single_result),
        ops::PTO_RECORD_EVENT => sync::expand_event(builder, id, ops::PTO_SET_FLAG).map(to_empty_results),
        ops::PTO_WAIT_EVENT => sync::expand_event(builder, id, ops::PTO_WAIT_FLAG).map(to_empty_results),
        ops::PTO_BARRIER | ops::PTO_BARRIER_SYNC => sync::expand_barrier(builder, id).map(to_empty_results),
        ops::PTO_ASSERT | ops::CF_ASSERT => expand_assert(builder, id).map(to_empty_results),
        ops::PTO_CASTPTR => check_pointer_element_types(builder, id),
        ops::PTO_RESERVE_BUFFER => {
            builder.module.op(id).int(fields::BASE).map(|base| vec![builder.create_int(TypeId::I32, base)])
        }
        ops::PTO_SIMT_LAUNCH => simt::expand_simt_launch(builder, id).map(to_empty_results),
        ops::PTO_MULHI => simt::expand_signed_mulhi(builder, id).map(to_single_result),
        // The grid is one-dimensional.
        ops::PTO_GET_GRID_DIM_Y | ops::PTO_GET_GRID_DIM_Z => Some(vec![builder.create_int(TypeId::I32, 1)]),
        ops::PTO_SQRT | ops::MATH_SQRT => fold_constant_sqrt(builder, id).map(to_single_result),
        ops::PTO_UVLD => expand_unaligned_load(builder, id).map(to_single_result),
        ops::PTO_VDIV => divide::expand_vector_division(builder, id).map(to_single_result),
        ops::PTO_DIVF => divide::expand_scalar_division(builder, id).map(to_single_result),
        ops::PTO_SIN | ops::PTO_COS => trigonometry::expand_sin_cos(builder, id).map(to_single_result),
        ops::PTO_VNEG | ops::PTO_VMULS => expand_bf16_multiply(builder, id).map(to_single_result),
        _ => cube::expand_cube_op(builder, id).map(to_empty_results),
    }
}

/// An SDMA session is a cast of its fields, which only an expansion unpacks, so a rejected op must not keep it live.
fn drop_packed_operands(builder: &mut Builder, id: OpId) -> Option<Vec<ValueId>> {
    let op = builder.module.op(id);
    let is_packed =
        |value| op.module().defining_op(value).is_some_and(|op| op.kind() == ops::BUILTIN_UNREALIZED_CONVERSION_CAST);
    let operands: Vec<_> = op.operands().iter().copied().filter(|&operand| !is_packed(operand)).collect();
    let result_types = op.get_signature().result_types.to_vec();
    (operands.len() < op.operands().len()).then(|| create_rejected_op(builder, &operands, &result_types))
}

/// The message is dropped, since printing would change the kernel's arguments.
fn expand_assert(builder: &mut Builder, id: OpId) -> Option<()> {
    let condition = *builder.module.op(id).operands().first()?;
    let true_value = builder.create_int(builder.module.type_id(condition), 1);
    let has_failed = builder.create_same_type(ops::ARITH_XORI, &[condition, true_value]);
    builder.create_if(has_failed, |builder| builder.create_void(ops::PTO_TRAP, &[]));
    Some(())
}

/// Folds the square root of an `f32` constant, which IEEE 754 requires to be correctly rounded.
fn fold_constant_sqrt(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let &Attr::Float { ty, bits: FloatBits(bits) } =
        builder.module.constant(*builder.module.op(id).operands().first()?)?
    else {
        return None;
    };
    let root = f32::from_bits(bits as u32).sqrt();
    if builder.module[ty] != Type::Named(types::F32) || root.is_nan() {
        return None;
    }
    Some(builder.create_float(ty, root.into()))
}

/// The hardware has no `bf16` negation or scalar multiplication, so the scalar is broadcast to a register.
fn expand_bf16_multiply(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let input = op.operand(fields::INPUT)?;
    let mask = op.operand(fields::MASK)?;
    let scalar = op.operand(fields::SCALAR);
    let element = op
        .field_type(fields::INPUT)?
        .element()
        .filter(|&element| builder.module[element] == Type::Named(types::BF16))?;
    let scalar = scalar.unwrap_or_else(|| builder.create_float(element, -1.0));
    let factor = builder.create_value(ops::PTO_VDUP, &[scalar, mask], builder.module.type_id(input));
    Some(builder.create_same_type(ops::PTO_VMUL, &[input, factor, mask]))
}

fn expand_unaligned_load(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let source = op.operand(fields::SOURCE)?;
    let offset = op.operand(fields::OFFSET)?;
    let ty = op.get_signature().result_types[0];
    let source = builder.create_pointer_cast(source, builder.module.type_of(source).element()?);
    let address = builder.create_same_type(ops::PTO_ADDPTR, &[source, offset]);
    let state_type = builder.module.intern_type(Type::Named(types::ALIGN));
    let state = builder.create_value(ops::PTO_VLDAS, &[address], state_type);
    Some(builder.create_op(ops::PTO_VLDUS, &[address, state], &[ty, state_type], &[])[0])
}

/// Expansions cast the pointers of their op, and some ops accept more element types than `pto.castptr` does.
fn check_pointer_element_types(builder: &mut Builder, id: OpId) -> Option<Vec<ValueId>> {
    let module = &*builder.module;
    let signature = builder.module.op(id).get_signature();
    let has_unsupported_element = |ty: &TypeId| {
        let Type::Ptr { element, .. } = module[*ty] else { return false };
        let scalar = &module[module[element].element().unwrap_or(element)];
        scalar.kind() != TypeKind::LowPrecision && !matches!(scalar.bits(), Some(8 | 16 | 32 | 64))
    };
    if signature.types().any(has_unsupported_element) {
        builder.report_unsupported("it can be compiled only for pointers to numbers of 8, 16, 32 or 64 bits");
    }
    None
}
