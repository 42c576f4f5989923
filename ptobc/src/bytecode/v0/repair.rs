//! Recomputes the lengths of a mutated file, so that the mutation reaches the reader.

use super::{HEADER_BYTES, Section, patch_length};

/// The id and the length.
const SECTION_HEADER_BYTES: usize = 1 + size_of::<u32>();

/// Each section is taken to end at the header of a following section that is nearest to its declared end.
pub(crate) fn repair_file(mut file: Vec<u8>) -> Vec<u8> {
    if file.len() < HEADER_BYTES {
        return file;
    }
    patch_length(&mut file, HEADER_BYTES);
    let mut offset = HEADER_BYTES;
    while let Some((id, declared_len)) = read_section_header(&file, offset) {
        let start = offset + SECTION_HEADER_BYTES;
        let ends = (start..=file.len()).filter(|&end| can_end_section(&file, id, end));
        let end = ends.min_by_key(|end| (end - start).abs_diff(declared_len)).unwrap_or(file.len());
        patch_length(&mut file[..end], start);
        offset = end;
    }
    file
}

fn read_section_header(file: &[u8], offset: usize) -> Option<(u8, usize)> {
    let (&id, rest) = file.get(offset..)?.split_first()?;
    Some((id, u32::from_le_bytes(*rest.first_chunk()?) as usize))
}

/// Whether the bytes at `end` can follow the section `id`. The sections after the module are optional.
fn can_end_section(file: &[u8], id: u8, end: usize) -> bool {
    let is_rest_optional = id >= Section::Module as u8;
    let Some((next_id, next_len)) = read_section_header(file, end) else {
        return is_rest_optional && end == file.len();
    };
    let mut later_ids = Section::ALL.into_iter().map(|section| section as u8).filter(|&later_id| later_id > id);
    let is_expected = if is_rest_optional {
        later_ids.any(|later_id| later_id == next_id)
    } else {
        later_ids.next() == Some(next_id)
    };
    is_expected && next_len <= file.len()
}
