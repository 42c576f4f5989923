use ptosim::element::ElementType::{self, *};
use ptosim::element::{
    BinaryKernel, BinaryOp, CompareKernel, Comparison, FmaKernel, Rounding, UnaryKernel, UnaryOp, from_f64,
    sign_extend, to_f64,
};

use crate::{INTEGER_TYPES, generate_elements, pack_elements, unpack_elements};

type UnaryFormula<T> = fn(T) -> T;
type BinaryFormula<T> = fn(T, T) -> T;
type Predicate = fn(&f64, &f64) -> bool;

/// More than a chunk of 2-byte elements, and no multiple of a vector length.
const ELEMENT_COUNT: usize = 301;
const ARITHMETIC_FLOAT_TYPES: [ElementType; 4] = [F16, Bf16, F32, F64];

fn decode_integer(ty: ElementType, bits: u64) -> i128 {
    if ty.is_signed_integer() { sign_extend(bits, ty.get_byte_size() as u32 * 8).into() } else { bits.into() }
}

fn encode_integer(ty: ElementType, value: i128) -> u64 {
    value.rem_euclid(1 << (ty.get_byte_size() * 8)) as u64
}

/// Checks every entry point of the kernel against `compute_expected`.
fn check_binary(op: BinaryOp, ty: ElementType, compute_expected: impl Fn(u64, u64) -> u64) {
    let kernel = BinaryKernel::resolve(op, ty).unwrap();
    let lhs = generate_elements(ty, ELEMENT_COUNT, 1);
    let lhs_elements = unpack_elements(ty, &lhs);
    for seed in [0, 2, 7] {
        let rhs = generate_elements(ty, ELEMENT_COUNT, seed);
        let rhs_elements = unpack_elements(ty, &rhs);
        let mut result = vec![0; lhs.len()];
        let check_result = |result: &[u8], lhs: &[u64], rhs: &[u64]| {
            for ((actual, &lhs), &rhs) in unpack_elements(ty, result).into_iter().zip(lhs).zip(rhs) {
                assert_eq!(
                    [actual, kernel.apply_bits(lhs, rhs)],
                    [compute_expected(lhs, rhs); 2],
                    "{op:?} {ty} {lhs:#x} {rhs:#x}"
                );
            }
        };
        kernel.apply(&lhs, &rhs, &mut result);
        check_result(&result, &lhs_elements, &rhs_elements);
        let mut accumulator = lhs.clone();
        kernel.apply_in_place(&mut accumulator, &rhs);
        assert_eq!(accumulator, result);
        kernel.apply_scalar(&lhs, rhs_elements[0], &mut result);
        check_result(&result, &lhs_elements, &[rhs_elements[0]; ELEMENT_COUNT]);
        kernel.apply_scalar_lhs(rhs_elements[1], &lhs, &mut result);
        check_result(&result, &[rhs_elements[1]; ELEMENT_COUNT], &lhs_elements);
    }
}

fn check_unary(op: UnaryOp, ty: ElementType, compute_expected: impl Fn(u64) -> u64) {
    let kernel = UnaryKernel::resolve(op, ty).unwrap();
    let source = generate_elements(ty, ELEMENT_COUNT, 3);
    let mut result = vec![0; source.len()];
    kernel.apply(&source, &mut result);
    for (bits, actual) in unpack_elements(ty, &source).into_iter().zip(unpack_elements(ty, &result)) {
        assert_eq!([actual, kernel.apply_bits(bits)], [compute_expected(bits); 2], "{op:?} {ty} {bits:#x}");
    }
}

#[test]
fn integer_ops_equal_wrapped_128_bit_arithmetic() {
    let binary_formulas: [(BinaryOp, BinaryFormula<i128>); 14] = [
        (BinaryOp::Add, |a, b| a + b),
        (BinaryOp::Sub, |a, b| a - b),
        (BinaryOp::Mul, i128::wrapping_mul),
        (BinaryOp::Div, |a, b| a.checked_div(b).unwrap_or(-1)),
        (BinaryOp::Max, i128::max),
        (BinaryOp::Min, i128::min),
        (BinaryOp::And, |a, b| a & b),
        (BinaryOp::Or, |a, b| a | b),
        (BinaryOp::Xor, |a, b| a ^ b),
        (BinaryOp::Shl, |a, b| a << (b as u128).min(64)),
        (BinaryOp::Shr, |a, b| a >> (b as u128).min(64)),
        (BinaryOp::Fmod, |a, b| a.checked_rem(b).unwrap_or(a)),
        (BinaryOp::Rem, |a, b| if b == 0 { a } else { (a % b + b) % b }),
        (BinaryOp::Prelu, |a, b| if a < 0 { a * b } else { a }),
    ];
    let unary_formulas: [(UnaryOp, UnaryFormula<i128>); 4] =
        [(UnaryOp::Abs, i128::abs), (UnaryOp::Neg, |a| -a), (UnaryOp::Not, |a| !a), (UnaryOp::Relu, |a| a.max(0))];
    for ty in INTEGER_TYPES {
        let decode = |bits| decode_integer(ty, bits);
        for (op, formula) in binary_formulas {
            check_binary(op, ty, |lhs, rhs| encode_integer(ty, formula(decode(lhs), decode(rhs))));
        }
        for (op, formula) in unary_formulas {
            check_unary(op, ty, |bits| encode_integer(ty, formula(decode(bits))));
        }
    }
    let power = BinaryKernel::resolve(BinaryOp::Pow, I8).unwrap();
    let powers = [(3, 5), (0xFE, 3), (0, 0), (2, 0xFF), (0xFF, 0xFD)].map(|(lhs, rhs)| power.apply_bits(lhs, rhs));
    assert_eq!(powers, [243, 0xF8, 1, 0, 0xFF]);
    let add_relu = BinaryKernel::resolve(BinaryOp::AddRelu, I8).unwrap();
    assert_eq!([add_relu.apply_bits(3, 0xFF), add_relu.apply_bits(3, 0xF0)], [2, 0]);
}

#[test]
fn float_ops_equal_rounded_f64_arithmetic() {
    let binary_formulas: [(BinaryOp, BinaryFormula<f64>); 10] = [
        (BinaryOp::Add, |a, b| a + b),
        (BinaryOp::Sub, |a, b| a - b),
        (BinaryOp::Mul, |a, b| a * b),
        (BinaryOp::Div, |a, b| a / b),
        (
            BinaryOp::Max,
            |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) },
        ),
        (
            BinaryOp::Min,
            |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::min_by(a, b, f64::total_cmp) },
        ),
        (BinaryOp::Fmod, |a, b| a % b),
        (BinaryOp::Rem, |a, b| {
            if a % b == 0.0 {
                0.0
            } else if a.signum() == b.signum() {
                a % b
            } else {
                a % b + b
            }
        }),
        (BinaryOp::Prelu, |a, b| if a < 0.0 { a * b } else { a }),
        (BinaryOp::AddRelu, |a, b| (a + b).max(0.0).abs()),
    ];
    let unary_formulas: [(UnaryOp, UnaryFormula<f64>); 9] = [
        (UnaryOp::Relu, |a| a.max(0.0).abs()),
        (UnaryOp::Sqrt, f64::sqrt),
        (UnaryOp::Recip, f64::recip),
        (UnaryOp::Round(Rounding::NearestEven), f64::round_ties_even),
        (UnaryOp::Round(Rounding::NearestAway), f64::round),
        (UnaryOp::Round(Rounding::Floor), f64::floor),
        (UnaryOp::Round(Rounding::Ceil), f64::ceil),
        (UnaryOp::Round(Rounding::Truncate), f64::trunc),
        (UnaryOp::Round(Rounding::Odd), |a| if a.floor() % 2.0 == 0.0 { a.ceil() } else { a.floor() }),
    ];
    for ty in ARITHMETIC_FLOAT_TYPES {
        for (op, formula) in binary_formulas {
            check_binary(op, ty, |lhs, rhs| from_f64(ty, formula(to_f64(ty, lhs), to_f64(ty, rhs))));
        }
        for (op, formula) in unary_formulas {
            check_unary(op, ty, |bits| from_f64(ty, formula(to_f64(ty, bits))));
        }
        let sign_bit = from_f64(ty, -0.0);
        check_unary(UnaryOp::Abs, ty, |bits| bits & !sign_bit);
        check_unary(UnaryOp::Neg, ty, |bits| bits ^ sign_bit);
    }
}

#[test]
fn transcendental_ops_are_within_one_ulp() {
    for ty in ARITHMETIC_FLOAT_TYPES {
        let apply_unary = |op, value| UnaryKernel::resolve(op, ty).unwrap().apply_bits(from_f64(ty, value));
        let apply_binary =
            |op, lhs, rhs| BinaryKernel::resolve(op, ty).unwrap().apply_bits(from_f64(ty, lhs), from_f64(ty, rhs));
        for (actual, expected) in [
            (apply_unary(UnaryOp::Exp, 1.0), std::f64::consts::E),
            (apply_unary(UnaryOp::Log, 10.0), std::f64::consts::LN_10),
            (apply_unary(UnaryOp::Rsqrt, 2.0), std::f64::consts::FRAC_1_SQRT_2),
            (apply_binary(BinaryOp::Pow, 2.0, 0.5), std::f64::consts::SQRT_2),
            (apply_binary(BinaryOp::ExpDif, 3.5, 2.5), std::f64::consts::E),
        ] {
            assert!(actual.abs_diff(from_f64(ty, expected)) <= 1, "{ty} {actual:#x} for {expected}");
        }
    }
}

#[test]
fn f32_exp_is_within_one_ulp_over_its_range() {
    let kernel = UnaryKernel::resolve(UnaryOp::Exp, F32).unwrap();
    let compute_exp = |value: f32| f32::from_bits(kernel.apply_bits(value.to_bits().into()) as u32);
    for value in (-105_000..88_722).step_by(3).map(|index| index as f32 / 1000.0) {
        let expected = f64::from(value).exp();
        let ulp = (expected as f32).next_up() - expected as f32;
        assert!((f64::from(compute_exp(value)) - expected).abs() < ulp.into(), "exp({value})");
    }
    let results = [0.0, -0.0, 1e-40, 88.73, f32::MAX, f32::INFINITY, f32::MIN, f32::NEG_INFINITY].map(compute_exp);
    assert_eq!(results, [1.0, 1.0, 1.0, f32::INFINITY, f32::INFINITY, f32::INFINITY, 0.0, 0.0]);
    assert_eq!(compute_exp(f32::from_bits(u32::MAX)).to_bits(), 0x7FC0_0000);
}

#[test]
fn reductions_combine_adjacent_pairs() {
    for ty in [I8, U16, I32, F16, Bf16, F32, F64] {
        for op in [BinaryOp::Add, BinaryOp::Max, BinaryOp::Min, BinaryOp::Mul, BinaryOp::Sub] {
            let kernel = BinaryKernel::resolve(op, ty).unwrap();
            for element_count in [1, 2, 7, 63, 64, 65, 128, 301] {
                let mut level: Vec<_> =
                    (0..element_count).map(|index| from_f64(ty, f64::from(index).sin() * 99.0)).collect();
                let actual = kernel.reduce(&pack_elements(ty, level.clone()));
                while level.len() > 1 {
                    let combine = |pair: &[u64]| pair.get(1).map_or(pair[0], |&rhs| kernel.apply_bits(pair[0], rhs));
                    level = level.chunks(2).map(combine).collect();
                }
                assert_eq!(actual, level[0], "{op:?} of {element_count} {ty}");
            }
        }
    }
    let reduce_f32 = |op, values: &[f32]| BinaryKernel::resolve(op, F32).unwrap().reduce(bytemuck::cast_slice(values));
    assert_eq!(reduce_f32(BinaryOp::Add, &[-0.0; 3]), 1 << 31);
    assert_eq!(reduce_f32(BinaryOp::Max, &[1.0, f32::NAN, 2.0]), 0x7FC0_0000);
    assert_eq!(reduce_f32(BinaryOp::Min, &[1.0, -f32::NAN, f32::NEG_INFINITY]), 0x7FC0_0000);
    assert_eq!([BinaryOp::Max, BinaryOp::Min].map(|op| reduce_f32(op, &[-0.0, 0.0, -0.0])), [0, 1 << 31]);
    assert_eq!(reduce_f32(BinaryOp::Max, &[]), 0xFF80_0000);
    let identities = [BinaryOp::Mul, BinaryOp::And, BinaryOp::Min, BinaryOp::Sub].map(|op| op.get_identity(I16));
    assert_eq!(identities, [Some(1), Some(0xFFFF), Some(0x7FFF), None]);
}

#[test]
fn fma_rounds_once() {
    let epsilon = f64::from(f32::EPSILON);
    for (ty, operands, expected) in [
        // Each product is a tie, which the addend breaks.
        (F16, [3.0, 683.0, 1e-7], 2050.0),
        (F16, [7.0, 293.0, -1e-7], 2050.0),
        (Bf16, [7.0, 37.0, -1e-30], 258.0),
        (Bf16, [-9.0, 29.0, -1e-30], -262.0),
        (Bf16, [1e38, 1e38, 1.0], f64::INFINITY),
        (F16, [f64::INFINITY, 0.0, 1.0], f64::NAN),
        (F16, [-0.0, 1.0, -0.0], -0.0),
        (F32, [1.0 + epsilon, 1.0 - epsilon, -1.0], -epsilon * epsilon),
        (I8, [100.0, 3.0, -1.0], 43.0),
    ] {
        let kernel = FmaKernel::resolve(ty).unwrap();
        let [lhs, rhs, addend] = operands.map(|value| from_f64(ty, value));
        assert_eq!(kernel.apply_bits(lhs, rhs, addend), from_f64(ty, expected), "{ty} {operands:?}");
        let [lhs, rhs, addend] = [lhs, rhs, addend].map(|bits| pack_elements(ty, [bits; 37]));
        let mut result = vec![0; lhs.len()];
        kernel.apply(&lhs, &rhs, &addend, &mut result);
        assert_eq!(unpack_elements(ty, &result), [from_f64(ty, expected); 37]);
    }
}

#[test]
fn comparisons_follow_the_order_of_values() {
    let formulas: [(Comparison, Predicate); 6] = [
        (Comparison::Eq, f64::eq),
        (Comparison::Ne, f64::ne),
        (Comparison::Lt, f64::lt),
        (Comparison::Le, f64::le),
        (Comparison::Gt, f64::gt),
        (Comparison::Ge, f64::ge),
    ];
    for ty in INTEGER_TYPES.into_iter().chain(ARITHMETIC_FLOAT_TYPES) {
        let [lhs, rhs] = [0, 1].map(|seed| generate_elements(ty, ELEMENT_COUNT, seed));
        for (comparison, formula) in formulas {
            let kernel = CompareKernel::resolve(comparison, ty).unwrap();
            let mut result = [2; ELEMENT_COUNT];
            kernel.apply(&lhs, &rhs, &mut result);
            for ((lhs, rhs), actual) in unpack_elements(ty, &lhs).into_iter().zip(unpack_elements(ty, &rhs)).zip(result)
            {
                let expected = formula(&to_f64(ty, lhs), &to_f64(ty, rhs));
                assert_eq!((actual, kernel.apply_bits(lhs, rhs)), (expected.into(), expected), "{comparison:?} {ty}");
            }
        }
    }
}
