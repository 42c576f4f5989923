//! Float arithmetic and conversions, against the standard library.

use half::{bf16, f16};

use crate::evaluate_rows;

const VALUES: [f32; 9] = [-2.5, -1.0, -0.3, 0.0, 0.5, 1.5, 7.0, f32::INFINITY, f32::NAN];

fn get_pair_rows() -> Vec<Vec<u64>> {
    VALUES.iter().flat_map(|lhs| VALUES.map(|rhs| vec![lhs.to_bits().into(), rhs.to_bits().into()])).collect()
}

fn decode_f32(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// Checks `%r = op` on each pair of [`VALUES`], to one unit in the last place.
#[track_caller]
fn check_formula(op: &str, formula: impl Fn(f64, f64) -> f64) {
    let rows = get_pair_rows();
    for (row, bits) in rows.iter().zip(evaluate_rows(&format!("%r = {op}"), &["f32", "f32"], "f32", &rows)) {
        let [lhs, rhs] = [row[0], row[1]].map(decode_f32);
        let expected = formula(lhs.into(), rhs.into()) as f32;
        let is_close = expected.to_bits().abs_diff(bits as u32) <= 1 || expected.is_nan() && decode_f32(bits).is_nan();
        assert!(is_close, "{op} of {lhs} and {rhs}: expected {expected}, actual {}", decode_f32(bits));
    }
}

/// The Maclaurin series, where it converges quickly.
fn compute_erf(value: f64) -> f64 {
    if value > 4.0 {
        return 1.0;
    }
    let mut term = value;
    let mut sum = 0.0;
    for index in 0..60 {
        sum += term / f64::from(2 * index + 1);
        term *= -value * value / f64::from(index + 1);
    }
    sum * std::f64::consts::FRAC_2_SQRT_PI
}

#[test]
fn unary_ops_match_their_formulas() {
    type Formula = fn(f64) -> f64;
    let cases: &[(&str, Formula)] = &[
        ("arith.negf pto.negf", |value| -value),
        ("math.absf pto.absf", f64::abs),
        ("math.exp pto.exp", f64::exp),
        ("math.log pto.log", f64::ln),
        ("math.sqrt pto.sqrt", f64::sqrt),
        ("math.rsqrt", |value| value.sqrt().recip()),
        ("math.ceil pto.ceil", f64::ceil),
        ("math.floor pto.floor", f64::floor),
        ("math.roundeven pto.rint", f64::round_ties_even),
        ("math.round pto.round", f64::round),
        ("math.trunc", f64::trunc),
        ("math.sin pto.sin", f64::sin),
        ("math.cos pto.cos", f64::cos),
        ("math.tan", f64::tan),
        ("math.asin", f64::asin),
        ("math.acos", f64::acos),
        ("math.atan", f64::atan),
        ("math.sinh", f64::sinh),
        ("math.cosh", f64::cosh),
        ("math.tanh", f64::tanh),
        ("math.asinh", f64::asinh),
        ("math.acosh", f64::acosh),
        ("math.atanh", f64::atanh),
        ("math.cbrt", f64::cbrt),
        ("math.erf", compute_erf),
        ("math.exp2", f64::exp2),
        ("math.expm1", f64::exp_m1),
        ("math.log2", f64::log2),
        ("math.log10", f64::log10),
        ("math.log1p", f64::ln_1p),
    ];
    for &(names, formula) in cases {
        for name in names.split(' ') {
            let has_result_type = name.starts_with("pto") && !name.ends_with('f');
            let types = if has_result_type { "f32 -> f32" } else { "f32" };
            check_formula(&format!("{name} %a : {types}"), |value, _| formula(value));
        }
    }
}

#[test]
fn binary_and_ternary_ops_match_their_formulas() {
    type Formula = fn(f64, f64) -> f64;
    let cases: &[(&str, Formula)] = &[
        ("arith.addf pto.addf", |lhs, rhs| lhs + rhs),
        ("arith.subf pto.subf", |lhs, rhs| lhs - rhs),
        ("arith.mulf pto.mulf", |lhs, rhs| lhs * rhs),
        ("arith.divf pto.divf", |lhs, rhs| lhs / rhs),
        ("arith.remf pto.remf", |lhs, rhs| lhs % rhs),
        ("arith.maxnumf pto.maxf", f64::max),
        ("arith.minnumf pto.minf", f64::min),
        ("arith.maximumf pto.maximum", |lhs, rhs| if lhs.is_nan() || lhs > rhs { lhs } else { rhs }),
        ("arith.minimumf pto.minimum", |lhs, rhs| if lhs.is_nan() || lhs < rhs { lhs } else { rhs }),
        ("math.powf", f64::powf),
        ("math.atan2", f64::atan2),
        ("math.copysign", f64::copysign),
    ];
    for &(names, formula) in cases {
        names.split(' ').for_each(|name| check_formula(&format!("{name} %a, %b : f32"), formula));
    }
    check_formula("pto.pow %a, %b : f32, f32 -> f32", f64::powf);
    check_formula("math.fma %a, %a, %b : f32", |lhs, rhs| lhs.mul_add(lhs, rhs));
    check_formula("pto.fma %a, %b, %b : f32, f32, f32 -> f32", |lhs, rhs| lhs.mul_add(rhs, rhs));
    let rows = [vec![(-2f32).to_bits().into(), 0xFD]];
    let power = evaluate_rows("%r = math.fpowi %a, %b : f32, i8", &["f32", "i8"], "f32", &rows);
    assert_eq!(decode_f32(power[0]), -0.125);
}

#[test]
fn comparisons_distinguish_unordered_operands() {
    let rows = get_pair_rows();
    let predicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true eq ne lt le gt ge";
    for (index, predicate) in predicates.split(' ').enumerate() {
        let compare = |row: &Vec<u64>| {
            let [lhs, rhs] = [row[0], row[1]].map(decode_f32);
            if lhs.is_nan() || rhs.is_nan() {
                return predicate.starts_with('u') || predicate == "true";
            }
            match &predicate[predicate.len() - 2..] {
                "eq" => lhs == rhs,
                "ne" => lhs != rhs,
                "lt" => lhs < rhs,
                "le" => lhs <= rhs,
                "gt" => lhs > rhs,
                "ge" => lhs >= rhs,
                _ => matches!(predicate, "ord" | "true"),
            }
        };
        let expected = Vec::from_iter(rows.iter().map(compare).map(u64::from));
        let ops = [format!("pto.cmpf {predicate}"), format!("arith.cmpf {predicate},")];
        for op in &ops[..if index < 16 { 2 } else { 1 }] {
            let code = format!("%p = {op} %a, %b : f32\n%r = arith.extui %p : i1 to i8");
            assert_eq!(evaluate_rows(&code, &["f32", "f32"], "i8", &rows), expected, "{op}");
        }
    }
}

#[test]
fn conversions_round_once() {
    let encode_f32 = |value: f32| u64::from(value.to_bits());
    let encode_f16 = |value: f32| u64::from(f16::from_f32(value).to_bits());
    let cases = [
        ("arith.sitofp %a : i8 to f32", "i8", 0xFE, "f32", encode_f32(-2.0)),
        ("arith.uitofp %a : i8 to f16", "i8", 0xFE, "f16", encode_f16(254.0)),
        ("pto.itof %a unsigned : i64 -> f32", "i64", u64::MAX, "f32", encode_f32(u64::MAX as f32)),
        ("pto.itof %a signed : i32 -> f32", "i32", 16_777_219, "f32", encode_f32(16_777_220.0)),
        ("arith.fptosi %a : f32 to i16", "f32", encode_f32(-2.9), "i16", 0xFFFE),
        ("arith.fptoui %a : f32 to i32", "f32", encode_f32(3e9), "i32", 3_000_000_000),
        ("pto.ftoi %a signed : f16 -> i64", "f16", encode_f16(7.75), "i64", 7),
        ("arith.extf %a : bf16 to f64", "bf16", bf16::from_f32(1.5).to_bits().into(), "f64", 1.5f64.to_bits()),
        ("arith.truncf %a : f32 to f16", "f32", encode_f32(2051.0), "f16", encode_f16(2052.0)),
        ("arith.truncf %a toward_zero : f32 to f16", "f32", encode_f32(2051.0), "f16", encode_f16(2050.0)),
        ("pto.ftof %a round(c) : f32 -> f16", "f32", encode_f32(2048.5), "f16", encode_f16(2050.0)),
        ("arith.bitcast %a : f32 to i32", "f32", encode_f32(1.0), "i32", 0x3F80_0000),
        ("builtin.unrealized_conversion_cast %a : i16 to ui16", "i16", 0x8001, "ui16", 0x8001),
        (
            "arith.extf %a : vector<2xf16> to vector<2xf32>",
            "vector<2xf16>",
            encode_f16(3.0) << 16 | encode_f16(-1.0),
            "vector<2xf32>",
            encode_f32(3.0) << 32 | encode_f32(-1.0),
        ),
    ];
    for (op, source_type, bits, result_type, expected) in cases {
        assert_eq!(
            evaluate_rows(&format!("%r = {op}"), &[source_type], result_type, &[vec![bits]]),
            [expected],
            "{op}"
        );
    }
}
