//! Tests of the arithmetic on elements, against formulas that share no code with it.

mod arithmetic;
mod conversions;

use ptosim::element::ElementType::{self, *};
use ptosim::element::{fill, from_f64, read_bits, sign_extend, write_bits};

const INTEGER_TYPES: [ElementType; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];
const FLOAT_TYPES: [ElementType; 12] =
    [F16, Bf16, F32, F64, F8E4M3, F8E5M2, Hif8, F8E8M0, F4E1M2x2, F4E2M1x2, Hif8x2, Bf16x2];

/// `element_count` elements: boundary values, then a pseudorandom sequence that depends on `seed`.
fn generate_elements(ty: ElementType, element_count: usize, seed: u64) -> Vec<u8> {
    let boundaries =
        [0.0, 0.5, 1.0, 1.5, 2.5, 7.5, 127.5, 464.0, 65_520.0, 1e-7, 1e-40, 3e9, 1e19, 3.4e38, f64::INFINITY];
    let mut elements: Vec<u64> =
        boundaries.iter().flat_map(|&value| [value, -value]).map(|value| from_f64(ty, value)).collect();
    elements.push(u64::MAX);
    let rotation = seed as usize % elements.len();
    elements.rotate_left(rotation);
    let mut state = seed;
    elements.resize_with(element_count, || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let bits = state ^ state >> 32;
        if state >> 63 == 0 { bits } else { from_f64(ty, f64::from(bits as i16) / f64::from(1 << (bits >> 16 & 15))) }
    });
    pack_elements(ty, elements)
}

fn pack_elements(ty: ElementType, elements: impl IntoIterator<Item = u64>) -> Vec<u8> {
    elements.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.get_byte_size())).collect()
}

fn unpack_elements(ty: ElementType, bytes: &[u8]) -> Vec<u64> {
    (0..bytes.len() / ty.get_byte_size()).map(|index| read_bits(bytes, ty.get_byte_size(), index)).collect()
}

#[test]
fn bits_are_little_endian() {
    let mut bytes = [0; 14];
    fill(&mut bytes, 2, 0xFFFF_0201);
    write_bits(&mut bytes, 4, 1, 0xFF_0605_0403);
    assert_eq!(bytes, [1, 2, 1, 2, 3, 4, 5, 6, 1, 2, 1, 2, 1, 2]);
    assert_eq!(read_bits(&bytes, 8, 0), 0x0605_0403_0201_0201);
    assert_eq!(read_bits(&bytes, 3, 1), 0x04_0302);
    assert_eq!([sign_extend(0x17, 4), sign_extend(0x8, 4), sign_extend(u64::MAX, 64)], [7, -8, -1]);
}

#[test]
fn types_have_names_and_ranges() {
    for (ty, name, lowest_bits, highest_bits) in [
        (I8, "i8", 0x80, 0x7F),
        (U16, "ui16", 0, 0xFFFF),
        (I64, "i64", 1 << 63, u64::MAX >> 1),
        (U64, "ui64", 0, u64::MAX),
        (F16, "f16", 0xFC00, 0x7C00),
        (F32, "f32", 0xFF80_0000, 0x7F80_0000),
        (F8E4M3, "f8E4M3FN", 0xFE, 0x7E),
        (F8E5M2, "f8E5M2", 0xFC, 0x7C),
        (F8E8M0, "!pto.f8E8M0", 0, 0xFE),
        (Hif8x2, "!pto.hif8x2", 0xEFEF, 0x6F6F),
        (F4E2M1x2, "!pto.f4E2M1x2", 0xFF, 0x77),
    ] {
        assert_eq!((&*ty.to_string(), ty.get_lowest_bits(), ty.get_highest_bits()), (name, lowest_bits, highest_bits));
    }
}
