use half::{bf16, f16};
use ptosim::element::ElementType::{self, *};
use ptosim::element::Rounding::{self, *};
use ptosim::element::{Conversion, Saturation, decode_to_f32, from_f64, round_to_tf32, to_f64};

use crate::{FLOAT_TYPES, INTEGER_TYPES, generate_elements, pack_elements, unpack_elements};

const ROUNDINGS: [Rounding; 6] = [NearestEven, NearestAway, Floor, Ceil, Truncate, Odd];
const INFINITY: f64 = f64::INFINITY;

/// Converts one element as a scalar and as a slice, which must agree.
fn convert_bits(source_type: ElementType, bits: u64, ty: ElementType, rounding: Rounding, saturates: bool) -> u64 {
    let conversion = Conversion::resolve(source_type, ty, rounding, saturates).unwrap();
    let mut result = [0; 8];
    conversion.apply(&pack_elements(source_type, [bits]), &mut result);
    assert_eq!(conversion.apply_bits(bits), u64::from_le_bytes(result), "{source_type} {bits:#x} to {ty}");
    conversion.apply_bits(bits)
}

fn convert_f32(value: f64, ty: ElementType, rounding: Rounding, saturates: bool) -> u64 {
    convert_bits(F32, (value as f32).to_bits().into(), ty, rounding, saturates)
}

#[test]
fn every_16_bit_float_decodes_as_in_half() {
    for (ty, decode) in
        [(F16, (|bits| f16::from_bits(bits).to_f32()) as fn(u16) -> f32), (Bf16, |bits| bf16::from_bits(bits).to_f32())]
    {
        let mut values = vec![0.0; 1 << 16];
        decode_to_f32(ty, &pack_elements(ty, 0..1 << 16), &mut values);
        for (bits, actual) in (0..=u16::MAX).zip(values) {
            let expected = decode(bits);
            assert!(actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan(), "{bits:#x}");
            assert_eq!((to_f64(ty, bits.into()) as f32).is_nan(), expected.is_nan());
            assert!(expected.is_nan() || from_f64(ty, expected.into()) == u64::from(bits));
        }
    }
}

#[test]
fn small_floats_decode_to_their_defined_values() {
    let decode_bytes = |ty: ElementType, bytes: &[u8]| {
        let mut values = vec![0.0; bytes.len() * ty.get_value_count()];
        decode_to_f32(ty, bytes, &mut values);
        values
    };
    assert_eq!(decode_bytes(F4E2M1x2, &[0x10, 0x32, 0x54, 0xF6]), [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, -6.0]);
    assert_eq!(decode_bytes(F4E1M2x2, &[0x10, 0x32, 0x54, 0xF6]), [0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, -1.75]);
    assert_eq!(decode_bytes(F8E4M3, &[1, 0x38, 0x78, 0xFE]), [1.0 / 512.0, 1.0, 256.0, -448.0]);
    assert_eq!(decode_bytes(F8E5M2, &[1, 0x3C, 0x7B, 0xFC]), [1.0 / 65536.0, 1.0, 57344.0, f32::NEG_INFINITY]);
    assert_eq!(decode_bytes(F8E8M0, &[0, 127, 130]), [f32::MIN_POSITIVE / 2.0, 1.0, 8.0]);
    assert_eq!(decode_bytes(Hif8, &[0x09, 0x11, 0x1F, 0x2F, 0x3F]), [1.125, 2.25, 0.9375, 15.0, 1.875 / 8.0]);
    assert_eq!(decode_bytes(Hif8, &[0x4F, 0x50, 0x61, 0xEE]), [224.0, 0.0625, 384.0, -32768.0]);
    assert_eq!(decode_bytes(Hif8, &[0x7F, 0x07, 0x01]), [1.5 / 32768.0, 1.0 / 65536.0, 1.0 / 4_194_304.0]);
    for (ty, bits) in [(F8E4M3, 0xFF), (F8E5M2, 0x7D), (F8E8M0, 0xFF), (Hif8, 0x80)] {
        assert!(decode_bytes(ty, &[bits])[0].is_nan());
    }
}

/// Rounds points between adjacent values of each format, and compares with the definition of each mode.
#[test]
fn floats_round_to_the_neighbor_that_the_mode_defines() {
    for (ty, code_count, step) in [
        (F16, 0x7C00, 61),
        (Bf16, 0x7F80, 61),
        (F8E4M3, 127, 1),
        (F8E5M2, 124, 1),
        (Hif8, 128, 1),
        (F4E1M2x2, 8, 1),
        (F4E2M1x2, 8, 1),
    ] {
        let mut codes: Vec<_> =
            (0..code_count).map(|bits| (to_f64(ty, bits), bits)).filter(|code| code.0.is_finite()).collect();
        codes.sort_by(|lhs, rhs| lhs.0.total_cmp(&rhs.0));
        for pair in codes.windows(2).step_by(step) {
            let [(low, low_bits), (high, _)] = [pair[0], pair[1]];
            let middle = ((low + high) / 2.0) as f32;
            // The subnormals of `hif8` have no fraction, so their significand is 1.
            let is_low_odd = if ty == Hif8 && low_bits < 8 { low_bits != 0 } else { low_bits % 2 == 1 };
            for magnitude in [low as f32, (low as f32).next_up(), middle.next_down(), middle, middle.next_up()] {
                for (rounding, sign) in ROUNDINGS.into_iter().flat_map(|rounding| [(rounding, 1.0), (rounding, -1.0)]) {
                    let rounds_up = match rounding {
                        _ if magnitude == low as f32 => false,
                        NearestEven => magnitude > middle || magnitude == middle && is_low_odd,
                        NearestAway => magnitude >= middle,
                        Floor => sign < 0.0,
                        Ceil => sign > 0.0,
                        Odd => !is_low_odd,
                        _ => false,
                    };
                    let value = sign * f64::from(magnitude);
                    let actual = to_f64(ty, convert_f32(value, ty, rounding, false));
                    assert_eq!(actual, sign * if rounds_up { high } else { low }, "{value} to {ty}, {rounding:?}");
                }
            }
        }
    }
}

#[test]
fn floats_overflow_and_saturate() {
    for (value, ty, rounding, unsaturated, saturated) in [
        (65_519.0, F16, NearestEven, 0x7BFF, 0x7BFF),
        (65_520.0, F16, NearestEven, 0x7C00, 0x7BFF),
        (-1e9, F16, Ceil, 0xFBFF, 0xFBFF),
        (-1e9, F16, Floor, 0xFC00, 0xFBFF),
        (1e9, F16, Odd, 0x7BFF, 0x7BFF),
        (INFINITY, F16, Truncate, 0x7C00, 0x7BFF),
        (f64::NAN, F16, NearestEven, 0x7E00, 0),
        (3.4e38, Bf16, NearestAway, 0x7F80, 0x7F7F),
        (464.0, F8E4M3, NearestEven, 0x7E, 0x7E),
        (465.0, F8E4M3, NearestEven, 0x7F, 0x7E),
        (-INFINITY, F8E5M2, NearestEven, 0xFC, 0xFB),
        (40_960.0, Hif8, NearestAway, 0x6F, 0x6E),
        (-0.0, Hif8, NearestAway, 0, 0),
        (-100.0, F4E2M1x2, NearestEven, 0xF, 0xF),
        (f64::NAN, F4E1M2x2, NearestEven, 0, 0),
        (5.0, F8E8M0, Ceil, 130, 130),
        (7.0, F8E8M0, Truncate, 129, 129),
        (0.0, F8E8M0, Ceil, 0, 0),
        (INFINITY, F8E8M0, Ceil, 0xFF, 0xFE),
        (INFINITY, F32, NearestEven, 0x7F80_0000, 0x7F80_0000),
        (-30.75, U8, NearestEven, 225, 0),
        (300.5, I8, NearestAway, 45, 127),
        (-2.5, I16, Odd, 0xFFFD, 0xFFFD),
        (4_294_967_808.0, I32, Floor, 512, 0x7FFF_FFFF),
        (-1e30, I64, Floor, 0, 1 << 63),
        (-INFINITY, I32, Ceil, 1 << 31, 1 << 31),
        (f64::NAN, I32, Ceil, 0, 0),
    ] {
        let actual = [false, true].map(|saturates| convert_f32(value, ty, rounding, saturates));
        assert_eq!(actual, [unsaturated, saturated], "{value} to {ty}, {rounding:?}");
    }
    for (saturation, expected) in [(Saturation::On, [0x6E, 0]), (Saturation::PreserveNan, [0x6E, 0x80])] {
        let conversion = Conversion::resolve_with_saturation(F16, Hif8, NearestAway, saturation).unwrap();
        assert_eq!([0x7C00, 0x7E00].map(|bits| conversion.apply_bits(bits)), expected);
    }
    assert!(Conversion::resolve(F32, Hif8, Hybrid, false).is_none());
}

#[test]
fn wide_sources_round_once() {
    // Each value is just above a tie, and a first rounding to nearest would make it the tie.
    assert_eq!(convert_bits(I64, 1 << 60 | 1 << 36 | 1, F32, NearestEven, false), (127 + 60) << 23 | 1);
    assert_eq!(convert_bits(U64, 1 << 60 | 1 << 52 | 1, Bf16, NearestEven, false), (127 + 60) << 7 | 1);
    assert_eq!(convert_bits(I32, 1 << 30 | 1 << 22 | 1, Bf16, NearestEven, false), (127 + 30) << 7 | 1);
    assert_eq!(convert_bits(F64, (1.0_f64 + 1.0 / 2048.0).next_up().to_bits(), F16, NearestEven, false), 0x3C01);
    let bits = (-(1_i64 << 54) - 2) as u64;
    let offsets =
        ROUNDINGS.map(|rounding| f64::from_bits(convert_bits(I64, bits, F64, rounding, false)) as i64 + (1 << 54));
    assert_eq!(offsets, [0, -4, -4, 0, 0, -4]);
}

#[test]
fn integers_wrap_or_clamp() {
    for (source_type, bits, ty, wrapped, clamped) in [
        (I16, 0xFFFE, U32, 0xFFFF_FFFE, 0),
        (U8, 0xFE, I16, 0xFE, 0xFE),
        (I32, 0x1_8000, I16, 0x8000, 0x7FFF),
        (U32, 0xFFFF_FF01, U8, 1, 0xFF),
        (I64, 1 << 63, I32, 0, 1 << 31),
        (U64, u64::MAX, I64, u64::MAX, u64::MAX >> 1),
    ] {
        assert_eq!(
            [false, true].map(|saturates| convert_bits(source_type, bits, ty, Floor, saturates)),
            [wrapped, clamped]
        );
    }
}

#[test]
fn int4_has_the_even_value_in_the_low_nibble() {
    let source = pack_elements(F16, [1.5, -2.0, 9.0, -9.0, -1.0].map(|value| from_f64(F16, value)));
    for (saturates, expected) in [(true, [0xE2, 0x87, 0x0F, 0xAA]), (false, [0xE2, 0x79, 0x0F, 0xAA])] {
        let mut packed = [0xAA; 4];
        Conversion::resolve_to_int4(F16, NearestEven, saturates).unwrap().apply(&source, &mut packed);
        assert_eq!(packed, expected);
    }
    for ty in [I8, F16, F32] {
        let mut result = vec![0; 3 * ty.get_byte_size()];
        Conversion::resolve_from_int4(ty, NearestEven, false).unwrap().apply(&[0xE2, 0x78], &mut result);
        assert_eq!(result, pack_elements(ty, [2.0, -2.0, -8.0].map(|value| from_f64(ty, value))));
    }
}

#[test]
fn tf32_keeps_10_fraction_bits() {
    let ulp = 1.0 / 1024.0;
    for (rounding, tie) in [(NearestEven, 1.0), (NearestAway, 1.0 + ulp)] {
        let mut values = [1.0 + ulp / 2.0, -1.0 - 1.75 * ulp, f32::MAX, f32::from_bits(0x3001)];
        round_to_tf32(&mut values, rounding);
        assert_eq!(values, [tie, -1.0 - 2.0 * ulp, f32::INFINITY, f32::from_bits(0x4000)]);
    }
}

#[test]
fn slices_convert_as_scalars_for_every_pair_of_types() {
    const VALUE_COUNT: usize = 134;
    let types = || INTEGER_TYPES.into_iter().chain(FLOAT_TYPES);
    for (seed, (source_type, ty)) in
        types().flat_map(|source_type| types().map(move |ty| (source_type, ty))).enumerate()
    {
        let source = generate_elements(source_type, VALUE_COUNT / source_type.get_value_count(), seed as u64);
        let mut result = vec![0; VALUE_COUNT / ty.get_value_count() * ty.get_byte_size()];
        let group_count = VALUE_COUNT / source_type.get_value_count().max(ty.get_value_count());
        let [source_size, result_size] = [source.len() / group_count, result.len() / group_count];
        if source_size.max(result_size) > 8 {
            continue;
        }
        let get_group_type = |byte_size| ElementType::from_integer_format(byte_size, false).unwrap();
        for (rounding, saturates) in ROUNDINGS.into_iter().flat_map(|rounding| [(rounding, false), (rounding, true)]) {
            let conversion = Conversion::resolve(source_type, ty, rounding, saturates).unwrap();
            conversion.apply(&source, &mut result);
            let results = unpack_elements(get_group_type(result_size), &result);
            for (bits, actual) in unpack_elements(get_group_type(source_size), &source).into_iter().zip(results) {
                assert_eq!(
                    actual,
                    conversion.apply_bits(bits),
                    "{source_type} {bits:#x} to {ty}, {rounding:?}, {saturates}"
                );
            }
        }
    }
}
