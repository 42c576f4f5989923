//! A whole file: header, module section, debug section and checksum.

use pto_schema::{HISTORY, History};

use super::header::{CHECKSUM_BYTES, get_stored_and_computed_checksums};
use super::values::WriterScope;
use super::{Header, Needs, Reader, Writer, update_checksum};
use crate::bytecode::Format;
use crate::bytecode::cursor::{AnnotationListener, Cursor, make_corruption_error_at, make_file_length_error};
use crate::ir::{Arch, Module};
use crate::{Error, ErrorKind, limits};

/// Slightly below the average encoded size of an op in model kernels.
pub const TYPICAL_OP_BYTES: usize = 4;

const MAX_RESERVED_BLOCK_OPS: usize = 1 << 10;

/// Encodes `module` for the oldest revision in `history` that can represent it.
pub fn write_module(module: &Module, debug_info: bool, history: History) -> Result<Vec<u8>, Error> {
    let mut writer = Writer {
        module,
        schema: history.at(History::FIRST),
        out: Vec::new(),
        needs: Needs { arch: module.recorded_arch(), ..Needs::default() },
        tables: Default::default(),
        pattern_ids: Default::default(),
        scope: WriterScope::new(module.get_value_count()),
        is_dry_run: false,
    };
    let (module_section, debug_section) = loop {
        let module_section = writer.write_section(Writer::write_root)?;
        let debug_section = if debug_info { Some(writer.write_section(Writer::write_debug_info)?) } else { None };
        writer.needs.add_header_items(history);
        if writer.needs.revision() == writer.schema.number {
            break (module_section, debug_section);
        }
        writer.schema = history.at(writer.needs.revision());
    };
    let header = Header {
        needs: writer.needs,
        module_bytes: module_section.len(),
        debug_bytes: debug_section.as_ref().map(Vec::len),
    };
    let mut file = Format::V1.encode_prefix();
    header.write_header(&mut file);
    file.extend(module_section);
    file.extend(debug_section.unwrap_or_default());
    file.extend([0; CHECKSUM_BYTES]);
    limits::check_output_size(file.len())?;
    update_checksum(&mut file);
    Ok(file)
}

pub struct DecodeOptions<'a> {
    /// Overrides the file's target for the layout of left tiles.
    pub arch: Option<Arch>,
    /// If set, the body of every function with a different name is skipped.
    pub function_filter: Option<&'a [u8]>,
    /// If set, the checksum is verified last, so that all decodable bytes are annotated.
    pub listener: Option<AnnotationListener<'a>>,
    pub history: History<'a>,
    /// Called with the module after the prelude is decoded, before any op.
    pub on_prelude_read: Option<&'a mut dyn FnMut(&Module)>,
}

impl DecodeOptions<'_> {
    pub fn new(arch: Option<Arch>) -> Self {
        Self { arch, function_filter: None, listener: None, history: HISTORY, on_prelude_read: None }
    }
}

pub fn read_module<'a>(file: &'a [u8], mut options: DecodeOptions<'a>) -> Result<Module, Error> {
    let has_listener = options.listener.is_some();
    let history = options.history;
    let on_prelude_read = options.on_prelude_read.take();
    if !has_listener {
        verify_checksum(file, history)?;
    }
    let (mut reader, header) = Reader::from_header(file, options)?;
    let estimated_op_count = if reader.function_filter.is_some() { 0 } else { header.module_bytes / TYPICAL_OP_BYTES };
    reader.module.reserve_for_ops(estimated_op_count);
    let block_op_count = estimated_op_count.min(MAX_RESERVED_BLOCK_OPS);
    reader.open_ops.reserve(block_op_count);
    reader.scope.stack.reserve(block_op_count);
    reader.read_section(header.module_bytes, |reader| {
        if let Some(callback) = on_prelude_read {
            callback(&reader.module);
        }
        reader.read_root()
    })?;
    if let Some(len) = header.debug_bytes {
        reader.read_section(len, Reader::read_debug_info)?;
    }
    let checksum = reader.cursor.read_u32("the checksum")?;
    reader.cursor.annotate_bytes(|| format!("checksum {checksum:#010x}"));
    reader.cursor.expect_section_end()?;
    if has_listener {
        verify_checksum(file, history)?;
    }
    reader.needs.arch = reader.module.recorded_arch();
    reader.needs.restrict_to_revision(reader.schema);
    reader.needs.add_header_items(history);
    header.needs.check_against(&reader.needs, reader.function_filter.is_some())?;
    Ok(reader.module)
}

impl<'a> Reader<'a> {
    pub(super) fn from_header(
        file: &'a [u8],
        DecodeOptions { arch, function_filter, listener, history, .. }: DecodeOptions<'a>,
    ) -> Result<(Self, Header), Error> {
        let mut cursor = Cursor::new(file, listener);
        Format::read_prefix(&mut cursor)?;
        let header = Header::read_header(&mut cursor, history.latest)?;
        let reader = Self {
            cursor,
            file,
            module: Module::new(arch.or(header.needs.arch).map(Arch::family)),
            schema: history.at(header.needs.revision()),
            needs: Needs::default(),
            function_filter,
            tables: Default::default(),
            op_cache: Default::default(),
            scope: Default::default(),
            open_ops: Vec::new(),
            scratch_signature: None,
            value_depth: 0,
            measured_bodies: None,
        };
        Ok((reader, header))
    }

    fn read_section(
        &mut self,
        len: usize,
        read_content: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let outer = self.cursor.enter_section(len, "a section")?;
        self.read_prelude()?;
        read_content(self)?;
        self.cursor.leave_section(outer)
    }
}

/// Returns the header and the file length that it specifies, without verifying the checksum.
pub fn read_header(file: &[u8], history: History) -> Result<(Header, usize), Error> {
    let mut cursor = Cursor::new(file, None);
    Format::read_prefix(&mut cursor)?;
    let header = Header::read_header(&mut cursor, history.latest)?;
    let len = cursor.get_offset() + header.module_bytes + header.debug_bytes.unwrap_or(0) + CHECKSUM_BYTES;
    Ok((header, len))
}

pub fn read_sections(file: &[u8], history: History) -> Result<Vec<(&'static str, usize)>, Error> {
    let (Header { module_bytes, debug_bytes, .. }, len) = read_header(file, history)?;
    let header_bytes = len - module_bytes - debug_bytes.unwrap_or(0) - CHECKSUM_BYTES;
    let mut sections = vec![("header", header_bytes), ("module", module_bytes)];
    if let Some(len) = debug_bytes {
        sections.push(("debug", len));
    }
    sections.push(("checksum", CHECKSUM_BYTES));
    Ok(sections)
}

/// Verifies the checksum. On a mismatch, the header may show that the file was truncated or extended.
pub(super) fn verify_checksum(file: &[u8], history: History) -> Result<(), Error> {
    let Some((stored, computed)) = get_stored_and_computed_checksums(file) else {
        return Err(make_corruption_error_at(
            0,
            format!("expected a checksum of {CHECKSUM_BYTES} bytes, file has {}", file.len()),
        ));
    };
    if stored == computed {
        return Ok(());
    }
    Err(match read_header(file, history) {
        Ok((_, len)) if len != file.len() => make_file_length_error(len, file.len()),
        Err(error) if error.kind() == ErrorKind::Damaged => error,
        _ => make_corruption_error_at(
            file.len() - CHECKSUM_BYTES,
            format!("checksum mismatch: stored {stored:#010x}, computed {computed:#010x}"),
        ),
    })
}
