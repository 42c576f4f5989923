//! Selects an op's record, once for each signature: the first registered one that is lossless, or else the generic one.

use pto_schema::v0::{self, Count, Immediates, Record};
use pto_schema::{AttrDef, ops};

use super::constants::get_storable_type;
use super::write::{Writer, make_unsupported_error};
use super::{GENERIC_OPCODE, compute_operand_immediates, count_implied_operands};
use crate::Error;
use crate::bytecode::sink::Sink;
use crate::ir::{FOREIGN_NAME, FOREIGN_PROPERTIES, Op, TypeId};
use crate::rules::{EnclosingContext, Evaluator};
use crate::text::print::format_merged_dictionary;

/// An encoded record without its operands and regions.
#[derive(Default)]
pub struct RecordTemplate {
    bytes: Vec<u8>,
    operands_offset: usize,
    /// The operand index for each stored position; empty if they are equal.
    operand_order: Box<[usize]>,
}

impl RecordTemplate {
    pub fn get_prefix(&self) -> &[u8] {
        &self.bytes[..self.operands_offset]
    }

    pub fn get_suffix(&self) -> &[u8] {
        &self.bytes[self.operands_offset..]
    }

    pub fn get_operand_index(&self, stored_index: usize) -> usize {
        self.operand_order.get(stored_index).copied().unwrap_or(stored_index)
    }
}

impl Writer<'_> {
    pub fn build_record_template(&mut self, op: Op) -> Result<RecordTemplate, Error> {
        if op.get_signature().successor_count > 0 {
            return Err(make_unsupported_error(op, "a branch"));
        }
        // One dictionary contains both properties and attributes, and only an op definition can separate them again.
        if op.kind() == ops::FOREIGN && op.attr(FOREIGN_PROPERTIES).is_some() {
            return Err(make_unsupported_error(op, "the properties of an unknown op"));
        }
        Ok(match v0::iter_op_records(op.kind()).find(|record| can_encode_op(record, op)) {
            Some(record) => self.encode_registered_record(record, op),
            None => self.encode_generic_record(op),
        })
    }

    fn encode_registered_record(&mut self, record: &Record, op: Op) -> RecordTemplate {
        let signature = op.get_signature();
        let mut out = start_record(record.opcode);
        let is_immediate = |slot| match record.immediates {
            Immediates::Bytes(cases) => cases.iter().any(|case| op.def().attr_slot(case.name.as_bytes()) == Some(slot)),
            Immediates::Constant(constant) => constant == slot,
            Immediates::Lists(_) | Immediates::Mask(_) => false,
        };
        out.write_count(self.intern_dictionary(op, is_immediate, record.order.is_empty()));
        if let Some(variant) = record.variant {
            out.push(variant);
        }
        match record.immediates {
            Immediates::Bytes(cases) => out.extend(cases.iter().filter_map(|case| encode_immediate_byte(op, case))),
            Immediates::Constant(slot) => {
                out.write_count(signature.attrs[slot].map_or(0, |attr| self.constants.intern_constant(attr)))
            }
            Immediates::Lists(_) => out.push(0),
            Immediates::Mask(_) => {}
        }
        for number in compute_operand_immediates(record.immediates, signature) {
            out.write_count(number);
        }
        if record.operands == Count::Counted {
            out.write_count(op.operands().len());
        }
        let operands_offset = out.len();
        if record.results == Count::Counted {
            out.write_count(signature.result_types.len());
        }
        self.write_types(signature.result_types, &mut out);
        let order = record.order.iter().take(op.operands().len());
        RecordTemplate {
            bytes: out,
            operands_offset,
            operand_order: order.map(|&group| signature.operand_range(group.into()).start).collect(),
        }
    }

    fn encode_generic_record(&mut self, op: Op) -> RecordTemplate {
        let signature = op.get_signature();
        let mut out = start_record(GENERIC_OPCODE);
        let foreign_name = op.string(FOREIGN_NAME).filter(|_| op.kind() == ops::FOREIGN);
        out.write_count(self.intern_dictionary(op, |_| foreign_name.is_some(), true));
        out.write_count(self.tables.intern_string(foreign_name.unwrap_or(op.def().name.as_bytes())));
        out.write_count(signature.result_types.len());
        self.write_types(signature.result_types, &mut out);
        out.write_count(op.operands().len());
        let operands_offset = out.len();
        out.write_count(op.regions().len());
        RecordTemplate { bytes: out, operands_offset, ..RecordTemplate::default() }
    }

    fn write_types(&mut self, types: &[TypeId], out: &mut Vec<u8>) {
        for &ty in types {
            out.write_count(self.tables.intern_type(self.module, ty));
        }
    }

    fn intern_dictionary(&mut self, op: Op, is_stored_elsewhere: impl Fn(usize) -> bool, with_segments: bool) -> usize {
        let is_default = |&slot: &usize| {
            let attr_and_default = op.get_signature().attrs[slot].zip(op.def().attributes[slot].default);
            attr_and_default.is_some_and(|(attr, default)| op.module().equals_literal(attr, default))
        };
        let omitted_slot = v0::left_out(op.kind()).filter(is_default);
        let is_included = |slot| Some(slot) != omitted_slot && !is_stored_elsewhere(slot);
        self.tables.intern_dictionary(&format_merged_dictionary(op, is_included, with_segments))
    }
}

fn start_record(opcode: u16) -> Vec<u8> {
    const TYPICAL_RECORD_BYTES: usize = 16;
    let mut out = Vec::with_capacity(TYPICAL_RECORD_BYTES);
    out.extend_from_slice(&opcode.to_le_bytes());
    out
}

/// Whether decoding `record` would reproduce `op`.
fn can_encode_op(record: &Record, op: Op) -> bool {
    let module = op.module();
    let signature = op.get_signature();
    let operand_count = op.operands().len();
    let allows_count = |count, actual| count == Count::Counted || count == Count::Exactly(actual);
    let implied_count =
        count_implied_operands(record.immediates, &compute_operand_immediates(record.immediates, signature));
    let has_one_operand = |&group: &u16| signature.operand_range(group.into()).len() == 1;
    let immediates_fit = match record.immediates {
        Immediates::Bytes(cases) => cases.iter().all(|case| encode_immediate_byte(op, case).is_some()),
        Immediates::Constant(slot) => signature.attrs[slot].and_then(|attr| get_storable_type(module, attr)).is_some(),
        Immediates::Lists(_) | Immediates::Mask(_) => true,
    };
    immediates_fit
        && allows_count(record.operands, operand_count - implied_count)
        && allows_count(record.results, signature.result_types.len())
        && record.regions == op.regions().len()
        && (record.order.is_empty()
            || record.order.get(..operand_count).is_some_and(|groups| groups.iter().all(has_one_operand)))
        && record.when.is_none_or(|when| Evaluator::new(op, EnclosingContext::for_root(module)).is_satisfied(&when))
}

fn encode_immediate_byte(op: Op, case: &AttrDef) -> Option<u8> {
    let attr = op.attr_id(&case.name).filter(|&attr| op.module().is_of_kind(attr, case.kind))?;
    op.module()[attr].as_int()?.try_into().ok()
}
