//! Recomputes the lengths and the checksum of a mutated file, so that the mutation reaches the reader.

use super::header::CHECKSUM_BYTES;
use super::{DecodeOptions, Header, Reader, update_checksum};
use crate::bytecode::Format;
use crate::bytecode::sink::Sink;

/// If the sections decode, the header's lengths, target and features and each body's length become the actual ones.
/// Otherwise the section that fails to decode extends to the checksum, or to the declared debug section.
pub(crate) fn repair_file(file: Vec<u8>) -> Vec<u8> {
    let content = &file[..file.len().saturating_sub(CHECKSUM_BYTES)];
    let mut repaired = rebuild_file(content).unwrap_or(file);
    if repaired.len() >= Format::V1.encode_prefix().len() + CHECKSUM_BYTES {
        update_checksum(&mut repaired);
    }
    repaired
}

/// `content` is the file without its checksum. Returns `None` if the header does not decode.
fn rebuild_file(content: &[u8]) -> Option<Vec<u8>> {
    let (mut reader, Header { mut needs, debug_bytes, .. }) =
        Reader::from_header(content, DecodeOptions::new(None)).ok()?;
    reader.measured_bodies = Some(Vec::new());
    let module_start = reader.cursor.get_offset();
    let has_module = reader.read_prelude().and_then(|()| reader.read_root()).is_ok();
    let module_end = match has_module {
        true => reader.cursor.get_offset(),
        false => content.len().saturating_sub(debug_bytes.unwrap_or(0)).max(reader.cursor.get_offset()),
    };
    let module_section = rebuild_section(&mut reader, module_start, module_end);
    let mut is_decoded = has_module;
    let mut debug_section = None;
    if debug_bytes.is_some() {
        is_decoded = has_module && reader.read_prelude().and_then(|()| reader.read_debug_info()).is_ok();
        let debug_end = if is_decoded { reader.cursor.get_offset() } else { content.len() };
        debug_section = Some(rebuild_section(&mut reader, module_end, debug_end));
    }
    if is_decoded {
        needs.arch = reader.module.recorded_arch();
        needs.features = reader.needs.features;
        needs.restrict_to_revision(reader.schema);
    }
    let header =
        Header { needs, module_bytes: module_section.len(), debug_bytes: debug_section.as_ref().map(Vec::len) };
    let mut file = Format::V1.encode_prefix();
    header.write_header(&mut file);
    file.extend(module_section);
    file.extend(debug_section.unwrap_or_default());
    file.extend([0; CHECKSUM_BYTES]);
    Some(file)
}

/// Copies the bytes `start..end` of the file, with the actual length of each body that `reader` has measured in them.
fn rebuild_section(reader: &mut Reader, start: usize, end: usize) -> Vec<u8> {
    let mut bodies = reader.measured_bodies.replace(Vec::new()).unwrap_or_default();
    bodies.sort_by_key(|(length_field, _)| length_field.start);
    let mut section = reader.file[start..end].to_vec();
    // A nested body is patched before the body that contains it, whose length includes the new size of its field.
    let mut size_changes: Vec<(usize, isize)> = Vec::new();
    for (length_field, body_end) in bodies.into_iter().rev() {
        let nested_changes = size_changes.iter().rev().take_while(|(offset, _)| *offset < body_end);
        let growth: isize = nested_changes.map(|(_, change)| change).sum();
        let mut length = Vec::new();
        length.write_count((body_end - length_field.end).saturating_add_signed(growth));
        size_changes.push((length_field.start, length.len() as isize - length_field.len() as isize));
        section.splice(length_field.start - start..length_field.end - start, length);
    }
    section
}
