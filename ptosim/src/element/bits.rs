//! Access to the bits of elements in a byte slice.

/// Reads element `index` of `bytes`, zero-extended. `byte_size` is at most 8.
#[inline]
pub fn read_bits(bytes: &[u8], byte_size: usize, index: usize) -> u64 {
    match bytes[index * byte_size..][..byte_size] {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        ref element => element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

/// Writes the low `byte_size` bytes of `bits` to element `index` of `bytes`. `byte_size` is at most 8.
#[inline]
pub fn write_bits(bytes: &mut [u8], byte_size: usize, index: usize, bits: u64) {
    let element = &mut bytes[index * byte_size..][..byte_size];
    let source = bits.to_le_bytes();
    // A copy of constant length is one store.
    match byte_size {
        1 => element.copy_from_slice(&source[..1]),
        2 => element.copy_from_slice(&source[..2]),
        4 => element.copy_from_slice(&source[..4]),
        8 => element.copy_from_slice(&source),
        _ => element.copy_from_slice(&source[..byte_size]),
    }
}

/// Sets every element of `result` to the low `byte_size` bytes of `bits`. `byte_size` is 1, 2, 4 or 8.
#[inline]
pub fn fill(result: &mut [u8], byte_size: usize, bits: u64) {
    debug_assert!(matches!(byte_size, 1 | 2 | 4 | 8), "byte_size is {byte_size}");
    let pattern = match byte_size {
        1 => u64::from(bits as u8) * 0x0101_0101_0101_0101,
        2 => u64::from(bits as u16) * 0x0001_0001_0001_0001,
        4 => u64::from(bits as u32) * 0x0000_0001_0000_0001,
        _ => bits,
    };
    let (words, tail) = result.as_chunks_mut();
    words.fill(pattern.to_le_bytes());
    for (byte, pattern_byte) in tail.iter_mut().zip(pattern.to_le_bytes()) {
        *byte = pattern_byte;
    }
}

/// Interprets the low `bit_width` bits, 1 to 64, as a two's complement integer.
#[inline]
pub fn sign_extend(bits: u64, bit_width: u32) -> i64 {
    (bits << (64 - bit_width)) as i64 >> (64 - bit_width)
}

/// The mask of the low `bit_width` bits, 1 to 64.
#[inline]
pub(super) fn get_low_mask(bit_width: u32) -> u64 {
    u64::MAX >> (64 - bit_width)
}
