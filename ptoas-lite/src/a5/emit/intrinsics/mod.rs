//! Table-driven lowering of the ops that map to one intrinsic call.

mod compute;
mod convert;
mod cube;
mod encodings;
mod entry;
mod masks;
mod math;
mod memory;
mod names;
mod simt;
mod sync;
mod transfer;

use entry::{Arg, Condition, IntrinsicEntry, ReturnKind};
use ptobc::ir::Op;
use ptobc::schema::{FieldName, OpKind, Space};
use ptobc::target::control_words::{BitField, Layout};

use super::types::{get_pointer_type, to_storage_type};
use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::a5::control_words::{describe_overflow, select_masking};
use crate::analysis::access::Access;
use crate::analysis::ranges::{ValueRange, compute_zero_extended_range};
use crate::integer::Sign::Unsigned;
use crate::integer::{self, IntOp};
use crate::llvm::{Type, Value};

/// The entries of one op are adjacent within a table. An earlier table takes precedence.
const TABLES: &[&[IntrinsicEntry]] = &[
    simt::ENTRIES,
    compute::ENTRIES,
    convert::ENTRIES,
    cube::ENTRIES,
    masks::ENTRIES,
    math::ENTRIES,
    memory::ENTRIES,
    sync::ENTRIES,
    transfer::ENTRIES,
];

/// For each op and table, the index of the op's first entry plus one; zero if it has none.
static FIRST_ENTRIES: [[u8; TABLES.len()]; OpKind::LIMIT] = {
    let mut first = [[0; TABLES.len()]; OpKind::LIMIT];
    let mut table = 0;
    while table < TABLES.len() {
        let mut position = TABLES[table].len();
        assert!(position <= u8::MAX as usize, "split the table");
        while position > 0 {
            first[TABLES[table][position - 1].op.id() as usize][table] = position as u8;
            position -= 1;
        }
        table += 1;
    }
    first
};

fn find_entries(kind: OpKind) -> impl Iterator<Item = &'static IntrinsicEntry> {
    let starts = TABLES.iter().zip(&FIRST_ENTRIES[usize::from(kind.id())]).filter(|(_, first)| **first > 0);
    starts.flat_map(move |(entries, &first)| {
        entries[usize::from(first) - 1..].iter().take_while(move |entry| entry.op == kind)
    })
}

/// The bit fields of the control words that the intrinsics of `kind` take.
pub fn list_control_fields(kind: OpKind) -> impl Iterator<Item = &'static BitField> {
    find_entries(kind).flat_map(|entry| entry.arguments).flat_map(Arg::get_fields)
}

/// A call under construction.
#[derive(Default)]
struct PendingCall {
    arguments: Vec<Value>,
    /// The op's updated pointer, where the intrinsic's own offset cannot produce it.
    updated_pointer: Option<Value>,
}

impl Emitter<'_> {
    pub(super) fn lower_intrinsic(&mut self, op: Op) -> LoweringResult {
        let is_applicable = |entry: &&IntrinsicEntry| match entry.condition {
            Condition::Always => true,
            Condition::HasField(field) => op.field_type(field).is_some() || op.attr(field).is_some(),
            Condition::Predicate(predicate) => predicate(self, op),
        };
        let Some(entry) = find_entries(op.kind()).find(is_applicable) else { return Ok(None) };
        let name = self.format_intrinsic_name(op, entry)?;
        let result_types = self.convert_result_types(op)?;
        let mut call = PendingCall::default();
        for argument in entry.arguments {
            self.append_argument(op, argument, &mut call)?;
        }
        let mut return_types = result_types.clone();
        if entry.as_bytes {
            for argument in &mut call.arguments {
                *argument = self.code.write_bitcast(*argument, to_storage_type(argument.ty));
            }
            for ty in &mut return_types {
                *ty = to_storage_type(*ty);
            }
        }
        match entry.return_kind {
            ReturnKind::Results => {}
            ReturnKind::Widened(ty) => return_types[0] = ty,
            ReturnKind::ExtraPointer(operand) => return_types.push(self.get_operand(op, operand)?.ty),
        }
        let results = self.emit_intrinsic(op, &name, &return_types, &call.arguments)?;
        let convert_result = |(result, ty): (Value, Type)| match (&entry.return_kind, call.updated_pointer) {
            (ReturnKind::Widened(_), _) => self.code.write_from_bits(result, ty),
            (_, Some(updated_pointer)) if ty.is_pointer() => updated_pointer,
            _ => self.code.write_bitcast(result, ty),
        };
        Ok(Some(results.into_iter().zip(result_types).map(convert_result).collect()))
    }

    fn append_argument(&mut self, op: Op, argument: &Arg, call: &mut PendingCall) -> Result<()> {
        let value = match *argument {
            Arg::Operands => {
                call.arguments.extend(self.get_operands(op)?);
                None
            }
            Arg::Operand(name) => Some(self.get_operand(op, name)?),
            Arg::Pointer(name, space) => Some(self.emit_pointer_in_space(op, name, space)?),
            Arg::Fields(layout) => Some(self.pack_fields(op, Type::I64, layout)?),
            Arg::Fields32(layout) => Some(self.pack_fields(op, Type::I32, layout)?),
            Arg::Bits(name, ty) => self.find_field_value(op, name)?.map(|field| self.code.write_to_bits(field, ty)),
            Arg::Constant(ty, value) => Some(Value::new_constant(ty, value)),
            Arg::Case { field, encode, default } => match (encode(op, field), op.word(field)) {
                (None, Some(keyword)) => {
                    let message = format_args!("the A5 has no `{field}` called \"{keyword}\" for this op");
                    return Err(make_unsupported_error(op, message));
                }
                (encoding, _) => encoding.or(default).map(Value::new_i32),
            },
            Arg::Address => return self.append_address(op, true, call),
            Arg::UnscaledAddress => return self.append_address(op, false, call),
            Arg::PostUpdateFlag => Some(Value::new_i32(names::is_post_update(op).into())),
            Arg::Computed(compute) => Some(compute(self, op)?),
        };
        call.arguments.extend(value);
        Ok(())
    }

    fn find_field_value(&self, op: Op, name: FieldName) -> Result<Option<Value>> {
        match op.operand(name) {
            Some(operand) => self.get_value(op, operand).map(Some),
            None => Ok(op.int(name).map(Value::new_i64)),
        }
    }

    fn pack_fields(&mut self, op: Op, ty: Type, layout: Layout) -> Result<Value> {
        let mut word = Value::new_constant(ty, 0);
        for field in layout {
            let name = field.source.get_op_field().expect("intrinsic tables use no derived field");
            let Some(value) = self.find_field_value(op, name)? else { continue };
            let range = match (value.as_constant(), op.operand(name)) {
                (Some(constant), _) => {
                    ValueRange::constant(integer::extend_to_i128(constant, value.ty.get_bit_width(), Unsigned) as i64)
                }
                (None, Some(operand)) => compute_zero_extended_range(op.module(), operand),
                (None, None) => ValueRange::full(64),
            };
            if let Some(message) = describe_overflow(field, range) {
                return Err(make_unsupported_error(op, message));
            }
            let bits = self.code.write_to_bits(value, ty);
            word = field.insert_value(&mut self.code, word, bits, select_masking(field, range));
        }
        Ok(word)
    }

    /// The operand `name` as a pointer into `space`. A pointer in address space 0 converts to any space.
    fn emit_pointer_in_space(&mut self, op: Op, name: FieldName, space: Space) -> Result<Value> {
        let pointer = self.get_operand(op, name)?;
        if ![space, Space::Zero].map(get_pointer_type).contains(&pointer.ty) {
            return Err(make_unsupported_error(
                op,
                format_args!("`{name}` points into a memory space that this instruction cannot access"),
            ));
        }
        // The intrinsics put the fixpipe buffer in the address space of the bias table.
        let expected_type = get_pointer_type(if space == Space::Scaling { Space::Bias } else { space });
        if pointer.ty == expected_type {
            return Ok(pointer);
        }
        let address = self.code.write_to_bits(pointer, Type::I64);
        Ok(self.code.write_inttoptr(address, expected_type))
    }

    /// Only a constant that fits an `i32` becomes the intrinsic's offset. Any other offset is added to the pointer in 64 bits.
    fn append_address(&mut self, op: Op, in_bytes: bool, call: &mut PendingCall) -> Result<()> {
        let Some(Access { pointer, offset: Some(offset), unit_bytes, updated_pointer, .. }) = Access::from_op(op)
        else {
            return Err(make_unsupported_error(op, "the element type has no byte size"));
        };
        let base = self.get_value(op, pointer)?;
        let count = self.emit_i64_offset(op, offset)?;
        let byte_offset = self.code.write_int_op_imm(IntOp::Mul, count, unit_bytes);
        let immediate = if in_bytes { byte_offset } else { count };
        if let Some(constant) = immediate.as_constant().filter(|&offset| i32::try_from(offset).is_ok()) {
            call.arguments.extend([base, Value::new_i32(constant)]);
            return Ok(());
        }
        let address = self.code.write_gep(base, Type::I8, byte_offset);
        call.updated_pointer = updated_pointer.and(Some(address));
        call.arguments.extend([if updated_pointer.is_some() { base } else { address }, Value::new_i32(0)]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_field_names(entry: &IntrinsicEntry) -> Vec<FieldName> {
        let placeholders = entry.name.split(['{', '}']).filter_map(|component| Some(component.split_once(':')?.1));
        let resolve_name =
            |name: &str| FieldName::from_name(name.as_bytes()).unwrap_or_else(|| panic!("no field `{name}`"));
        let mut names: Vec<_> = placeholders.map(resolve_name).collect();
        for argument in entry.arguments {
            match *argument {
                Arg::Operand(field) | Arg::Pointer(field, _) | Arg::Bits(field, _) | Arg::Case { field, .. } => {
                    names.push(field)
                }
                _ => names.extend(argument.get_fields().iter().map(|field| field.source.get_op_field().unwrap())),
            }
        }
        names.extend(entry.variants.0);
        if let Condition::HasField(name) = entry.condition {
            names.push(name);
        }
        if let ReturnKind::ExtraPointer(name) = entry.return_kind {
            names.push(name);
        }
        names
    }

    #[test]
    fn entries_use_only_fields_of_their_op() {
        for entry in TABLES.iter().copied().flatten() {
            let def = entry.op.def();
            for name in collect_field_names(entry) {
                let index = def.operand_group(name).or(def.result_group(name)).or(def.attr_slot(name));
                assert!(index.is_some(), "{:?} has no field `{name}`", entry.op);
            }
        }
    }

    #[test]
    fn entries_are_reachable_and_have_disjoint_fields() {
        for entry in TABLES.iter().copied().flatten() {
            let entry_count = TABLES.iter().copied().flatten().filter(|other| other.op == entry.op).count();
            assert_eq!(find_entries(entry.op).count(), entry_count, "the entries of {:?} are not adjacent", entry.op);
            let mut earlier = find_entries(entry.op).take(entry_count - 1);
            assert!(
                !earlier.any(|found| matches!(found.condition, Condition::Always)),
                "an entry of {:?} is unreachable",
                entry.op
            );
            for argument in entry.arguments {
                let mut used_bits = 0;
                for field in argument.get_fields() {
                    assert_eq!(
                        used_bits & field.get_mask(),
                        0,
                        "`{}` of {:?} overlaps a field",
                        field.source,
                        entry.op
                    );
                    used_bits |= field.get_mask();
                }
            }
        }
    }
}
