//! Expands transfers out of the accumulator, which apply quantization, ReLU, clipping and a layout conversion.

use ptobc::ir::{OpId, Type, TypeId, ValueId};
use ptobc::schema::cases::{AccStoreMode, AccStoreSatMode, QuantPreMode};
use ptobc::schema::{OpKind, Signedness, fields, ops, types};
use ptobc::target::control_words::{ctrl, fixpipe};

use super::create_endpoint_pointers;
use super::pack::{create_binary_imm, create_i64_bits, pack_control_word};
use crate::integer::Sign;
use crate::rewrite::Builder;

pub fn expand_accumulator_store(builder: &mut Builder, id: OpId, instruction: OpKind) -> Option<()> {
    let [source, destination] = create_endpoint_pointers(builder, id)?;
    set_parameters(builder, id, destination);
    let saved_ctrl = set_ctrl_modes(builder, id);

    let one = builder.create_i64(1);
    let op = builder.module.op(id);
    let mode = op.get_case(fields::MODE).unwrap_or(AccStoreMode::Nz2nd);
    let loop_count = op.operand(fields::LOOP3_COUNT).unwrap_or(one);
    let flags = [
        (fixpipe::CLIP, op.operand(fields::CLIP_VALUE).is_some()),
        (fixpipe::NZ_TO_ND, mode == AccStoreMode::Nz2nd),
        (fixpipe::NZ_TO_DN, mode == AccStoreMode::Nz2dn),
    ];
    let flags = flags.map(|(field, is_set)| (field.source, builder.create_i64(is_set.into())));
    for (setter, layout) in
        [(ops::PTO_SET_LOOP3_PARA, fixpipe::OUTER_LOOP), (ops::PTO_SET_CHANNEL_PARA, fixpipe::CHANNELS)]
    {
        let word = pack_control_word(builder, id, layout, &[(fields::LOOP3_COUNT.into(), loop_count)]);
        let low_bits = create_binary_imm(builder, ops::ARITH_ANDI, word, fixpipe::OPERAND_SPLIT[0].get_mask());
        let high_bits = create_binary_imm(builder, ops::ARITH_SHRUI, word, fixpipe::OPERAND_SPLIT[1].bit_offset.into());
        builder.create_void(setter, &[low_bits, high_bits]);
    }
    let extent = pack_control_word(builder, id, fixpipe::EXTENT, &[]);
    let options = pack_control_word(builder, id, fixpipe::OPTIONS, &flags);
    builder.create_void(instruction, &[source, destination, extent, options]);
    if let Some(saved_ctrl) = saved_ctrl {
        builder.create_void(ops::PTO_SET_CTRL, &[saved_ctrl]);
    }
    Some(())
}

/// Sets the quantization scale and the ReLU slope, each a scalar or a table, and the clipping bound.
fn set_parameters(builder: &mut Builder, id: OpId, destination: ValueId) {
    let op = builder.module.op(id);
    let scale =
        op.operand(fields::PRE_QUANT).filter(|_| op.get_case(fields::PRE_QUANT_MODE) != Some(QuantPreMode::NoConvert));
    let slope = op.operand(fields::PRE_RELU);
    let bound = op.operand(fields::CLIP_VALUE);
    let element = builder.module.type_of(destination).element().map(|element| &builder.module[element]);
    let is_unsigned = matches!(element, Some(Type::Integer { sign: Signedness::Unsigned, .. }));
    let is_signed_byte = matches!(element, Some(Type::Integer { width: 8, .. })) && !is_unsigned;
    let mut tables = Vec::new();
    for (value, setter, table) in
        [(scale, ops::PTO_SET_QUANT_PRE, fixpipe::SCALE_TABLE), (slope, ops::PTO_SET_RELU_ALPHA, fixpipe::SLOPE_TABLE)]
    {
        let Some(value) = value else { continue };
        let scalar = match builder.module.type_of(value) {
            Type::Ptr { .. } => {
                tables.push(table);
                continue;
            }
            Type::Named(types::F32) => value,
            _ => {
                let ty = builder.module.intern_type(Type::Named(types::F32));
                builder.create_value(ops::ARITH_EXTF, &[value], ty)
            }
        };
        let mut scalar = create_i64_bits(builder, scalar, Sign::Unsigned);
        // A float has no bit for the signedness of an 8-bit result, and the default is unsigned.
        if setter == ops::PTO_SET_QUANT_PRE && is_signed_byte {
            scalar = create_binary_imm(builder, ops::ARITH_ORI, scalar, fixpipe::QUANT_SIGNED.get_mask());
        }
        builder.create_void(setter, &[scalar]);
    }
    if let Some(bound) = bound {
        let extended = create_i64_bits(builder, bound, if is_unsigned { Sign::Unsigned } else { Sign::Signed });
        let bound = create_binary_imm(builder, ops::ARITH_ANDI, extended, fixpipe::CLIP_BOUND.get_mask());
        builder.create_void(ops::PTO_SET_FIX_CLIP_RELU, &[bound]);
    }
    if !tables.is_empty() {
        let table_addresses = pack_control_word(builder, id, &tables, &[]);
        builder.create_void(ops::PTO_SET_FPC, &[table_addresses]);
    }
}

/// Writes the op's saturation and atomic modes to CTRL, and returns its previous value; `None` if the op has neither mode.
fn set_ctrl_modes(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let mut controlled_bits = 0;
    let mut required_bits = 0;
    if let Some(mode) = op.get_case(fields::SAT_MODE) {
        controlled_bits |= ctrl::NO_SATURATION | ctrl::PRESERVE_NAN;
        required_bits |= match mode {
            AccStoreSatMode::Sat => 0,
            AccStoreSatMode::Nosat => ctrl::NO_SATURATION,
            AccStoreSatMode::SatPreserveNan => ctrl::PRESERVE_NAN,
        };
    }
    for field in [ctrl::ATOMIC_TYPE, ctrl::ATOMIC_OPERATION] {
        if let Some(case) = field.source.get_op_field().and_then(|name| op.int(name)) {
            controlled_bits |= field.get_mask();
            required_bits |= field.pack_value(case);
        }
    }
    if controlled_bits == 0 {
        return None;
    }
    let saved_ctrl = builder.create_value(ops::PTO_GET_CTRL, &[], TypeId::I64);
    let cleared = create_binary_imm(builder, ops::ARITH_ANDI, saved_ctrl, !controlled_bits);
    let new_ctrl = create_binary_imm(builder, ops::ARITH_ORI, cleared, required_bits);
    builder.create_void(ops::PTO_SET_CTRL, &[new_ctrl]);
    Some(saved_ctrl)
}
