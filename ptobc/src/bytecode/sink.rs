//! Writes what a [`Cursor`](super::cursor::Cursor) reads.

pub trait Sink {
    /// Unsigned LEB128.
    fn write_unsigned(&mut self, value: u64);

    /// Signed LEB128.
    fn write_signed(&mut self, value: i64);

    /// A count or an index.
    #[inline]
    fn write_count(&mut self, count: usize) {
        self.write_unsigned(count as u64);
    }

    /// A length-prefixed byte string.
    fn write_counted_bytes(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    #[inline]
    fn write_unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn write_signed(&mut self, mut value: i64) {
        while !(-0x40..0x40).contains(&value) {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8 & 0x7f);
    }

    fn write_counted_bytes(&mut self, bytes: &[u8]) {
        self.write_count(bytes.len());
        self.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytecode::cursor::Cursor;

    #[test]
    fn leb128_numbers_of_every_length_round_trip() {
        for value in (0..64).flat_map(|bit| [1u64 << bit, (1 << bit) - 1, !0 << bit, !(1 << bit)]) {
            let mut bytes = Vec::new();
            bytes.write_unsigned(value);
            bytes.write_signed(value as i64);
            let mut cursor = Cursor::new(&bytes, None);
            assert_eq!(cursor.read_unsigned("a number").unwrap(), value);
            assert_eq!(cursor.read_signed("a number").unwrap(), value as i64);
            cursor.expect_section_end().unwrap();
        }
    }

    #[test]
    fn truncated_and_oversized_numbers_are_rejected() {
        let over_64_bits = [[0xff; 9].as_slice(), &[0x02]].concat();
        for bytes in [&[][..], &[0x80], &[0x80; 11], &over_64_bits] {
            assert!(Cursor::new(bytes, None).read_unsigned("a number").is_err());
            assert!(Cursor::new(bytes, None).read_signed("a number").is_err());
        }
    }
}
