//! Reads a file: its sections, its functions and their regions.

use pto_schema::{Target, fields, ops};

use super::constants::{Constant, read_constants};
use super::read_op::{DecodedOpCache, RecordFields};
use super::tables::{DictionaryText, TableReader, make_unsupported_feature_error, read_count};
use super::{HEADER_BYTES, INDEX_BITS, PROFILE, Section, debug};
use crate::bytecode::Format;
use crate::bytecode::cursor::{AnnotationListener, Cursor, make_corruption_error_at, make_file_length_error};
use crate::ir::{Arch, Attr, Module, OpId, Region, SignatureId, TARGET_ATTR, TypeId, ValueId};
use crate::release::ReleaseInference;
use crate::text::operation_state::OperationState;
use crate::{Error, ReadOptions, limits};

pub(super) struct Reader<'a> {
    pub cursor: Cursor<'a>,
    pub module: Module,
    pub inference: ReleaseInference,
    pub tables: TableReader<'a>,
    pub constants: Vec<Constant<'a>>,
    /// The current function's values by number; `None` while the regions of the defining op are read.
    pub values: Vec<Option<ValueId>>,
    /// The operands of each unfinished op, innermost last.
    pub operands: Vec<ValueId>,
    pub op_cache: DecodedOpCache,
    /// The remaining bytes of dictionaries and names that new signatures may reference.
    pub text_budget: usize,
    /// `fields` and `state` are reused, to avoid allocations.
    pub fields: RecordFields,
    pub state: OperationState,
    /// The ops of each unfinished block, innermost last.
    open_ops: Vec<OpId>,
}

/// Slightly below the average size of a record in model kernels.
const TYPICAL_OP_BYTES: usize = 6;

/// The function flag for an omitted body.
const HAS_NO_BODY: u8 = 1;

/// The section id that the specification reserves for an opcode table.
const OPCODE_SECTION: u8 = 5;

/// Reads a module, without verifying it. `options.arch` overrides the file's target for the layout of left tiles.
pub fn read_module<'a>(
    file: &'a [u8],
    options: &ReadOptions,
    listener: Option<AnnotationListener<'a>>,
) -> Result<Module, Error> {
    let (mut module, mut inference) =
        read_with_dialect_version(file, options.arch, listener, ReleaseInference::new(options.release))?;
    if let Some(warning) = inference.infer_release(&mut module, None)? {
        module = read_with_dialect_version(file, options.arch, None, inference)?.0;
        module.add_warning(warning);
    }
    Ok(module)
}

/// The name and length of each section of `file`, in order.
pub fn read_sections(file: &[u8]) -> Result<Vec<(&'static str, usize)>, Error> {
    let mut cursor = Cursor::new(file, None);
    let mut sections = vec![("header", cursor.read_bytes(HEADER_BYTES, "a header")?.len())];
    while cursor.get_remaining_len() > 0 {
        let offset = cursor.get_offset();
        let id = cursor.read_byte("a section")?;
        let len = cursor.read_u32("a section length")?;
        let section = Section::ALL.into_iter().find(|&section| section as u8 == id);
        cursor.read_bytes(len as usize, "a section")?;
        sections.push((section.map_or("unknown", Section::get_name), cursor.get_offset() - offset));
    }
    Ok(sections)
}

fn read_with_dialect_version<'a>(
    file: &'a [u8],
    arch: Option<Arch>,
    listener: Option<AnnotationListener<'a>>,
    inference: ReleaseInference,
) -> Result<(Module, ReleaseInference), Error> {
    let mut reader = Reader {
        cursor: Cursor::new(file, listener),
        module: Module::new(None),
        inference,
        tables: TableReader::new(file),
        constants: Vec::new(),
        values: Vec::new(),
        operands: Vec::new(),
        op_cache: DecodedOpCache::default(),
        text_budget: file.len().saturating_mul(16).saturating_add(limits::SHARED_TEXT_BYTES),
        fields: RecordFields::default(),
        state: OperationState::new(ops::BUILTIN_MODULE),
        open_ops: Vec::new(),
    };
    reader.read_file(file, arch)?;
    Ok((reader.module, reader.inference))
}

impl<'a> Reader<'a> {
    fn read_file(&mut self, file: &[u8], arch: Option<Arch>) -> Result<(), Error> {
        Format::read_prefix(&mut self.cursor)?;
        let offset = self.cursor.get_offset();
        let flags = self.cursor.read_u16("the flags")?;
        if flags != 0 {
            return Err(make_unsupported_feature_error(offset, &format!("the flags {flags:#06x} instead of 0")));
        }
        let length = self.cursor.read_u32("the length")? as usize;
        self.cursor.annotate_bytes(|| format!("no flags; {length} bytes follow"));
        let expected_len = self.cursor.get_offset() + length;
        // A truncated file is still read, so that the listener receives its annotations.
        let result = self.read_sections(file, arch);
        if expected_len != file.len() {
            return Err(make_file_length_error(expected_len, file.len()));
        }
        result
    }

    fn read_sections(&mut self, file: &[u8], arch: Option<Arch>) -> Result<(), Error> {
        self.read_section(Section::Strings, |reader| reader.tables.read_strings(&mut reader.cursor))?;
        self.read_section(Section::Types, |reader| reader.tables.read_types(&mut reader.cursor))?;
        self.read_section(Section::Attributes, |reader| reader.tables.read_dictionaries(&mut reader.cursor))?;
        self.read_section(Section::Constants, |reader| {
            reader.constants = read_constants(&mut reader.cursor, &reader.tables)?;
            Ok(())
        })?;
        self.read_section(Section::Module, |reader| reader.read_root(arch))?;
        if file.get(self.cursor.get_offset()) == Some(&(Section::Debug as u8)) {
            self.read_section(Section::Debug, |reader| {
                debug::read_debug_section(&mut reader.cursor, &reader.tables, &mut reader.module)
            })?;
        }
        if self.cursor.get_remaining_len() > 0 {
            self.read_section(Section::Extra, |reader| {
                reader.cursor.read_bytes(reader.cursor.get_remaining_len(), "the section")?;
                reader.cursor.annotate_bytes(|| "ignored");
                Ok(())
            })?;
        }
        self.cursor.expect_section_end()
    }

    fn read_section(
        &mut self,
        section: Section,
        read_content: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let offset = self.cursor.get_offset();
        let name = section.get_name();
        match self.cursor.read_byte("a section")? {
            id if id == section as u8 => {}
            OPCODE_SECTION => {
                return Err(make_unsupported_feature_error(
                    offset,
                    &format!("an opcode section (id {OPCODE_SECTION})"),
                ));
            }
            id => {
                return Err(make_corruption_error_at(
                    offset,
                    format!("expected section {} ({name}), found {id}", section as u8),
                ));
            }
        }
        let len = self.cursor.read_u32("a section length")? as usize;
        self.cursor.annotate_bytes(|| format!("{name} section, {len} bytes"));
        let available_len = len.min(self.cursor.get_remaining_len());
        let outer = self.cursor.enter_section(available_len, "a section")?;
        read_content(self)?;
        if available_len < len {
            return Err(make_corruption_error_at(
                offset,
                format!(
                    "length mismatch in the {name} section: {len} bytes are declared, {available_len} are available"
                ),
            ));
        }
        self.cursor.leave_section(outer)
    }

    fn read_root(&mut self, arch: Option<Arch>) -> Result<(), Error> {
        let offset = self.cursor.get_offset();
        let profile = self.cursor.read_byte("a profile")?;
        let index_bits = self.cursor.read_byte("the width of `index`")?;
        if profile != PROFILE {
            return Err(make_unsupported_feature_error(offset, &format!("the profile {profile} instead of {PROFILE}")));
        }
        if index_bits != INDEX_BITS {
            return Err(make_unsupported_feature_error(
                offset + 1,
                &format!("an `index` of {index_bits} bits instead of {INDEX_BITS}"),
            ));
        }
        let attributes = self.tables.read_dictionary(&mut self.cursor)?;
        let global_count = self.cursor.read_unsigned("the count of globals")?;
        if global_count != 0 {
            return Err(make_unsupported_feature_error(
                self.cursor.get_offset() - 1,
                &format!("a global count of {global_count}"),
            ));
        }
        self.cursor.annotate_bytes(|| {
            format!("module {}", attributes.0.map(|text| self.tables.format_excerpt(text)).unwrap_or_default())
        });
        self.module = Module::new(arch.map(Arch::family).or(self.find_recorded_target(attributes)?));
        self.module.reserve_for_ops(self.cursor.get_remaining_len() / TYPICAL_OP_BYTES);
        self.tables.invalidate_dictionary(attributes);
        self.start_op_state(ops::BUILTIN_MODULE, attributes, 1).map_err(|error| error.or_at(offset))?;
        let signature = self.finish_op_state().map_err(|error| error.or_at(offset))?;

        let count = read_count(&mut self.cursor, "functions")?;
        let declarations: Vec<_> = (0..count).map(|_| self.read_declaration()).collect::<Result<_, _>>()?;
        self.cursor.enter_region()?;
        let mut functions = Vec::new();
        for (offset, signature, has_body) in declarations {
            self.values.clear();
            let body = if has_body { self.read_region()? } else { Region::default() };
            functions.push(self.add_op(offset, signature, 0, &[body]));
        }
        self.cursor.leave_region();
        let block = self.module.add_block(&[]);
        self.module.set_ops(block, &functions);
        let body = self.module.add_region(&[block]);
        let root = self.add_op(offset, signature, 0, &[body]);
        self.module.set_root(root);
        Ok(())
    }

    fn find_recorded_target(&mut self, attributes: DictionaryText) -> Result<Option<Target>, Error> {
        let entries = self.tables.resolve_dictionary(attributes, &mut self.module, &mut self.inference)?;
        let value = entries.iter().find(|entry| &self.module[entry.0] == TARGET_ATTR.as_bytes());
        let name = value.and_then(|entry| self.module[entry.1].as_name());
        Ok(name.and_then(|name| Arch::from_name(&self.module[name])).map(Arch::family))
    }

    /// Returns a function's offset, its signature, and whether a body is stored.
    fn read_declaration(&mut self) -> Result<(usize, SignatureId, bool), Error> {
        let offset = self.cursor.get_offset();
        let name = self.tables.read_string(&mut self.cursor)?;
        let ty = self.read_type()?;
        let flags = self.cursor.read_byte("the flags of a function")?;
        if flags & !HAS_NO_BODY != 0 {
            return Err(make_unsupported_feature_error(
                self.cursor.get_offset() - 1,
                &format!("a function with the flags {flags:#04x}"),
            ));
        }
        let attributes = self.tables.read_dictionary(&mut self.cursor)?;
        self.cursor.annotate_bytes(|| format!("function @{}", self.tables.format_excerpt(name)));
        self.start_op_state(ops::FUNC_FUNC, attributes, 1).map_err(|error| error.or_at(offset))?;
        self.set_string_attr(fields::SYM_NAME.as_str(), name).map_err(|error| error.or_at(offset))?;
        let ty = self.module.intern_attr(Attr::Type(ty));
        self.state.set_attr(&mut self.module, fields::FUNCTION_TYPE.as_str(), ty);
        Ok((offset, self.finish_op_state().map_err(|error| error.or_at(offset))?, flags == 0))
    }

    #[inline]
    pub fn read_type(&mut self) -> Result<TypeId, Error> {
        let text = self.tables.read_type(&mut self.cursor)?;
        self.tables.resolve_type(text, &mut self.module, &mut self.inference)
    }

    fn read_region(&mut self) -> Result<Region, Error> {
        self.cursor.enter_region()?;
        let mut blocks = Vec::new();
        for _ in 0..read_count(&mut self.cursor, "blocks")? {
            let types: Vec<_> =
                (0..self.cursor.read_count("a count")?).map(|_| self.read_type()).collect::<Result<_, _>>()?;
            let block = self.module.add_block(&types);
            let count = self.cursor.read_count("a count")?;
            let start = self.open_ops.len();
            let first_argument = self.values.len();
            self.cursor.annotate_bytes(|| {
                format!("block({}), ops: {count}", format_value_numbers(first_argument..first_argument + types.len()))
            });
            self.values.extend(self.module.arguments(block).map(Some));
            for _ in 0..count {
                let op = self.read_op()?;
                self.open_ops.push(op);
            }
            self.module.set_ops(block, &self.open_ops[start..]);
            self.open_ops.truncate(start);
            blocks.push(block);
        }
        self.cursor.leave_region();
        Ok(self.module.add_region(&blocks))
    }

    fn read_op(&mut self) -> Result<OpId, Error> {
        let offset = self.cursor.get_offset();
        let first_operand = self.operands.len();
        let first_result = self.values.len();
        self.inference.current_offset = offset;
        let signature = self.read_record().map_err(|error| error.or_at(offset))?;
        self.values.resize(first_result + self.module.get_signature(signature).result_types.len(), None);
        let mut regions = Vec::new();
        for _ in 0..self.module.get_signature(signature).region_count {
            regions.push(self.read_region()?);
        }
        let op = self.add_op(offset, signature, first_operand, &regions);
        for (slot, result) in self.values[first_result..].iter_mut().zip(self.module.op(op).results()) {
            *slot = Some(result);
        }
        Ok(op)
    }

    #[inline]
    fn add_op(&mut self, offset: usize, signature: SignatureId, first_operand: usize, regions: &[Region]) -> OpId {
        let op = self.module.add_op(signature, &self.operands[first_operand..], regions, &[]);
        self.operands.truncate(first_operand);
        self.module.set_offset(op, offset);
        op
    }
}

/// Formats value numbers as `%3, %4`.
pub(super) fn format_value_numbers(values: impl IntoIterator<Item = usize>) -> String {
    values.into_iter().map(|number| format!("%{number}")).collect::<Vec<_>>().join(", ")
}
