//! Writes a file: its functions and their regions, then the tables that they populated.

use std::fmt::Display;

use pto_schema::{fields, ops};

use super::constants::ConstantWriter;
use super::tables::TableWriter;
use super::write_op::RecordTemplate;
use super::{HEADER_BYTES, INDEX_BITS, PROFILE, Section, debug, patch_length};
use crate::bytecode::Format;
use crate::bytecode::sink::Sink;
use crate::ir::{Module, Op, Region, SignatureCache, ValueId};
use crate::text::print::format_merged_dictionary;
use crate::{Error, ErrorKind, limits, readback};

pub(super) struct Writer<'m> {
    pub module: &'m Module,
    pub tables: TableWriter,
    pub constants: ConstantWriter,
    record_templates: SignatureCache<RecordTemplate>,
    /// By value id; `UNDEFINED` until the defining op has been written completely.
    value_numbers: Vec<u32>,
    next_value_number: u32,
    out: Vec<u8>,
}

const UNDEFINED: u32 = u32::MAX;

/// Encodes a verified module losslessly, or returns an error that names the op that v0 cannot represent.
pub fn write_module(module: &Module, debug_info: bool) -> Result<Vec<u8>, Error> {
    let mut writer = Writer {
        module,
        tables: TableWriter::new(module),
        constants: ConstantWriter::default(),
        record_templates: SignatureCache::new(module),
        value_numbers: vec![UNDEFINED; module.get_value_count()],
        next_value_number: 0,
        out: vec![PROFILE, INDEX_BITS],
    };
    writer.write_root()?;
    // The block moves `writer`, so its other fields are freed here.
    let Writer { mut tables, constants, out: functions, .. } = { writer };
    let is_near_limits = tables.referenced_bytes > limits::SHARED_TEXT_BYTES || module.is_near_limits();
    let constants = constants.encode_section(module, &mut tables);
    let debug = if debug_info { debug::write_debug_section(module, &mut tables) } else { None };

    let mut file = Format::V0.encode_prefix();
    file.resize(HEADER_BYTES, 0);
    tables.write_sections(&mut file);
    let sections = [(Section::Constants, constants), (Section::Module, functions)];
    for (section, bytes) in sections.into_iter().chain(debug.map(|bytes| (Section::Debug, bytes))) {
        section.write_section(&mut file, |out| out.extend(bytes));
    }
    check_file_size(file.len(), module.root())?;
    patch_length(&mut file, HEADER_BYTES);
    if is_near_limits {
        readback::check_bytecode_limits(&file).map_err(|error| describe_limit(module.root(), &error))?;
    }
    Ok(file)
}

pub(super) fn make_unsupported_error(op: Op, description: impl Display) -> Error {
    op.error(ErrorKind::Unsupported, format_args!("format v0 cannot represent {description}; use `--format v1`"))
}

fn describe_limit(op: Op, error: &Error) -> Error {
    make_unsupported_error(op, format_args!("the module within the reader's limits ({error})"))
}

fn check_file_size(byte_count: usize, op: Op) -> Result<(), Error> {
    limits::check_output_size(byte_count).map_err(|error| describe_limit(op, &error))
}

impl<'m> Writer<'m> {
    fn write_root(&mut self) -> Result<(), Error> {
        let root = self.module.root();
        let global_count = 0;
        let attributes = self.tables.intern_dictionary(&format_merged_dictionary(root, |_| true, false));
        self.out.write_count(attributes);
        self.out.write_count(global_count);
        self.out.write_count(root.children().count());
        for function in root.children() {
            self.write_declaration(function)?;
        }
        for function in root.children() {
            self.next_value_number = 0;
            for &body in function.regions() {
                self.write_region(body)?;
            }
        }
        Ok(())
    }

    fn write_declaration(&mut self, op: Op<'m>) -> Result<(), Error> {
        let (name, ty) = match (op.kind(), op.string(fields::SYM_NAME), op.type_attr(fields::FUNCTION_TYPE)) {
            (ops::FUNC_FUNC, Some(name), Some(ty)) => (name, ty),
            (ops::BUILTIN_MODULE, ..) => return Err(make_unsupported_error(op, "a module within a module")),
            _ => return Err(make_unsupported_error(op, "an op outside a function")),
        };
        let name = self.tables.intern_string(name);
        let ty = self.tables.intern_type(self.module, ty);
        let flags = 0;
        let attributes = self.tables.intern_dictionary(&format_merged_dictionary(op, |_| true, false));
        for field in [name, ty, flags, attributes] {
            self.out.write_count(field);
        }
        check_file_size(self.tables.get_string_bytes(), op)
    }

    fn write_region(&mut self, region: Region) -> Result<(), Error> {
        let module = self.module;
        self.out.write_count(module.blocks(region).len());
        for &block in module.blocks(region) {
            let arguments = module.arguments(block);
            self.out.write_count(arguments.len());
            for value in arguments.clone() {
                self.out.write_count(self.tables.intern_type(module, module.type_id(value)));
            }
            let first_number = self.reserve_value_numbers(arguments.len());
            self.define_values(arguments, first_number);
            self.out.write_count(module.op_ids(block).len());
            for op in module.ops(block) {
                self.write_op(op)?;
            }
        }
        Ok(())
    }

    fn write_op(&mut self, op: Op<'m>) -> Result<(), Error> {
        let template = match self.record_templates.take_entry(op.get_signature_id()) {
            Some(template) => template,
            None => {
                let template = self.build_record_template(op)?;
                check_file_size(self.tables.get_string_bytes(), op)?;
                Box::new(template)
            }
        };
        self.out.extend_from_slice(template.get_prefix());
        let operands = op.operands();
        for stored_index in 0..operands.len() {
            match self.value_numbers[operands[template.get_operand_index(stored_index)].index()] {
                UNDEFINED => return Err(make_unsupported_error(op, "a use that comes before its definition")),
                number => self.out.write_unsigned(number.into()),
            }
        }
        self.out.extend_from_slice(template.get_suffix());
        self.record_templates.release_entry(op.get_signature_id(), template);
        let first_number = self.reserve_value_numbers(op.results().len());
        for &region in op.regions() {
            self.write_region(region)?;
        }
        self.define_values(op.results(), first_number);
        Ok(())
    }

    fn reserve_value_numbers(&mut self, count: usize) -> u32 {
        self.next_value_number += count as u32;
        self.next_value_number - count as u32
    }

    fn define_values(&mut self, values: impl Iterator<Item = ValueId>, first_number: u32) {
        for (value, number) in values.zip(first_number..) {
            self.value_numbers[value.index()] = number;
        }
    }
}
