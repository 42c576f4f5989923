//! Mutation of a file's bytes, and the repair that lets a mutated file reach its reader.

use fastrand::Rng;

use super::FileKind;
use crate::bundle;
use crate::bytecode::sink::Sink;
use crate::bytecode::{Format, v0, v1};

const MAX_MUTATION_COUNT: usize = 4;
const MAX_RANGE_BYTES: usize = 32;

const BOUNDARY_NUMBERS: [u64; 10] =
    [0, 1, 0x7f, 0x80, 0xff, 0xffff, i32::MAX as u64, u32::MAX as u64, i64::MAX as u64, u64::MAX];

/// Returns `file` with the magic, lengths and checksums that a file of `kind` needs. A valid file is unchanged, and so
/// is text.
pub fn repair_file(kind: FileKind, file: &[u8]) -> Vec<u8> {
    let replace_prefix = |prefix: &[u8]| [prefix, file.get(prefix.len()..).unwrap_or_default()].concat();
    match kind {
        FileKind::Text => file.to_vec(),
        FileKind::V0 => v0::repair_file(replace_prefix(&Format::V0.encode_prefix())),
        FileKind::V1 => v1::repair_file(replace_prefix(&Format::V1.encode_prefix())),
        FileKind::Bundle => {
            bundle::repair_file(replace_prefix(bundle::MAGIC), |kernel| match FileKind::detect(kernel) {
                FileKind::V0 => repair_file(FileKind::V0, kernel),
                _ => repair_file(FileKind::V1, kernel),
            })
        }
    }
}

/// Applies one random mutation, or less often several, at any offset of `file`.
pub fn mutate_bytes(file: &mut Vec<u8>, rng: &mut Rng) {
    let mutation_count = if rng.bool() { 1 } else { rng.usize(1..=MAX_MUTATION_COUNT) };
    for _ in 0..mutation_count {
        mutate_once(file, rng);
    }
}

fn mutate_once(file: &mut Vec<u8>, rng: &mut Rng) {
    if file.is_empty() {
        return file.push(rng.u8(..));
    }
    let offset = rng.usize(..file.len());
    let max_len = rng.usize(1..=MAX_RANGE_BYTES);
    let end = file.len().min(offset + rng.usize(1..=max_len));
    let number = BOUNDARY_NUMBERS[rng.usize(..BOUNDARY_NUMBERS.len())];
    match rng.u32(..16) {
        0..4 => file[offset] ^= 1 << rng.u32(..u8::BITS),
        4..6 => file[offset] = rng.u8(..),
        6..9 => file[offset] = file[offset].wrapping_add_signed(rng.i8(-4..=4)),
        9 => file.insert(offset, rng.u8(..)),
        10 => drop(file.drain(offset..end)),
        11 => {
            let copy = file[offset..end].to_vec();
            let destination = rng.usize(..=file.len());
            file.splice(destination..destination, copy);
        }
        12 => {
            let destination = rng.usize(..=file.len() - (end - offset));
            file.copy_within(offset..end, destination);
        }
        13 => {
            let mut leb128 = Vec::new();
            leb128.write_unsigned(number);
            file.splice(offset..=offset, leb128);
        }
        14 => replace_decimal_number(file, offset, number),
        _ => file.truncate(offset),
    }
}

/// Replaces the first run of digits from `offset`, in text or in the text entries of v0. Without one, overwrites the
/// bytes at `offset` with `number` in little-endian order.
fn replace_decimal_number(file: &mut Vec<u8>, offset: usize, number: u64) {
    let Some(distance) = file[offset..].iter().position(u8::is_ascii_digit) else {
        return file[offset..].iter_mut().zip(number.to_le_bytes()).for_each(|(byte, new)| *byte = new);
    };
    let start = offset + distance;
    let digit_count = file[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    file.splice(start..start + digit_count, number.to_string().into_bytes());
}
