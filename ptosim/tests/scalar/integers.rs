//! Integer arithmetic, against `i128` formulas.

use crate::{assert_program_fails, evaluate_rows, run_program};

/// The operands, the bit width, and the expected result; `None` if the operands are invalid.
type Formula = fn(i128, i128, u32) -> Option<i128>;

fn floor_divide(lhs: i128, rhs: i128) -> Option<i128> {
    (lhs * rhs.signum()).checked_div_euclid(rhs.abs())
}

/// Checks `code`, in which `T` is the type, on each pair of boundary values of each width.
#[track_caller]
fn check_formula(code: &str, is_signed: bool, formula: Formula) {
    for bit_width in [8, 32, 64] {
        let mask = u64::MAX >> (64 - bit_width);
        let values = [0, 1, 2, 7, 100, mask / 2, mask / 2 + 1, mask - 6, mask];
        let decode = |bits: u64| i128::from(bits) - if is_signed && bits > mask / 2 { 1 << bit_width } else { 0 };
        let pairs = values.iter().flat_map(|&lhs| values.map(|rhs| (lhs, rhs)));
        let (rows, expected): (Vec<_>, Vec<_>) = pairs
            .filter_map(|(lhs, rhs)| {
                Some((vec![lhs, rhs], formula(decode(lhs), decode(rhs), bit_width)? as u64 & mask))
            })
            .unzip();
        let ty = format!("i{bit_width}");
        assert_eq!(evaluate_rows(&code.replace('T', &ty), &[&ty, &ty], &ty, &rows), expected, "{code} on {ty}");
    }
}

#[test]
fn signless_ops_wrap() {
    let cases: [(&str, &str, Formula); 7] = [
        ("addi", "addi", |lhs, rhs, _| Some(lhs + rhs)),
        ("subi", "subi", |lhs, rhs, _| Some(lhs - rhs)),
        ("muli", "muli", |lhs, rhs, _| Some(lhs.wrapping_mul(rhs))),
        ("andi", "and", |lhs, rhs, _| Some(lhs & rhs)),
        ("ori", "or", |lhs, rhs, _| Some(lhs | rhs)),
        ("xori", "xor", |lhs, rhs, _| Some(lhs ^ rhs)),
        ("shli", "shl", |lhs, rhs, _| Some(lhs << rhs.min(64))),
    ];
    for (arith_name, pto_name, formula) in cases {
        check_formula(&format!("%r = arith.{arith_name} %a, %b : T"), false, formula);
        check_formula(&format!("%r = pto.{pto_name} %a, %b : T"), false, formula);
    }
}

#[test]
fn signed_and_unsigned_ops_interpret_their_operands() {
    let cases: [([&str; 2], &str, Formula); 7] = [
        (["divsi", "divui"], "divi", |lhs, rhs, _| lhs.checked_div(rhs)),
        (["remsi", "remui"], "remi", |lhs, rhs, _| lhs.checked_rem(rhs)),
        (["floordivsi", "divui"], "floordiv", |lhs, rhs, _| floor_divide(lhs, rhs)),
        (["ceildivsi", "ceildivui"], "ceildiv", |lhs, rhs, _| Some(-floor_divide(-lhs, rhs)?)),
        (["maxsi", "maxui"], "maxi", |lhs, rhs, _| Some(lhs.max(rhs))),
        (["minsi", "minui"], "mini", |lhs, rhs, _| Some(lhs.min(rhs))),
        (["shrsi", "shrui"], "shr", |lhs, rhs, _| Some(lhs >> if (0..64).contains(&rhs) { rhs } else { 64 })),
    ];
    for (arith_names, pto_name, formula) in cases {
        for (arith_name, signedness) in arith_names.into_iter().zip(["signed", "unsigned"]) {
            check_formula(&format!("%r = arith.{arith_name} %a, %b : T"), signedness == "signed", formula);
            check_formula(&format!("%r = pto.{pto_name} %a, %b {signedness} : T"), signedness == "signed", formula);
        }
    }
}

#[test]
fn comparisons_follow_their_predicate() {
    let cases: [(&str, Formula); 6] = [
        ("eq", |lhs, rhs, _| Some((lhs == rhs).into())),
        ("ne", |lhs, rhs, _| Some((lhs != rhs).into())),
        ("lt", |lhs, rhs, _| Some((lhs < rhs).into())),
        ("le", |lhs, rhs, _| Some((lhs <= rhs).into())),
        ("gt", |lhs, rhs, _| Some((lhs > rhs).into())),
        ("ge", |lhs, rhs, _| Some((lhs >= rhs).into())),
    ];
    for (predicate, formula) in cases {
        for signedness in ["signed", "unsigned"] {
            let prefix = if matches!(predicate, "eq" | "ne") { "" } else { &signedness[..1] };
            for op in
                [format!("arith.cmpi {prefix}{predicate}, %a, %b"), format!("pto.cmpi {predicate} %a, %b {signedness}")]
            {
                check_formula(
                    &format!("%p = {op} : T\n%r = arith.extui %p : i1 to T"),
                    signedness == "signed",
                    formula,
                );
            }
        }
    }
}

#[test]
fn unary_and_extended_ops_match_their_formulas() {
    let high_half: Formula = |lhs, rhs, bit_width| Some(lhs.wrapping_mul(rhs) >> bit_width);
    let carry: Formula = |lhs, rhs, bit_width| Some((lhs + rhs) >> bit_width);
    let cases: [(&str, bool, Formula); 18] = [
        ("%r = pto.negi %a : T", true, |value, _, _| Some(-value)),
        ("%r = math.absi %a : T", true, |value, _, _| Some(value.abs())),
        ("%r = pto.absi %a signed : T", true, |value, _, _| Some(value.abs())),
        ("%r = pto.absi %a unsigned : T", false, |value, _, _| Some(value)),
        ("%r = math.ctpop %a : T", false, |value, _, _| Some(value.count_ones().into())),
        ("%r = math.ctlz %a : T", false, |value, _, width| Some((value.leading_zeros() + width - 128).into())),
        ("%r = math.cttz %a : T", false, |value, _, width| Some((value | 1 << width).trailing_zeros().into())),
        ("%r = math.ipowi %a, %b : T", true, |base, exponent, _| match exponent {
            ..0 => 1i128.checked_div(base.checked_pow((-exponent).try_into().ok()?)?),
            _ => Some(base.wrapping_pow(exponent.try_into().ok()?)),
        }),
        ("%low, %r = arith.mulsi_extended %a, %b : T", true, high_half),
        ("%low, %r = arith.mului_extended %a, %b : T", false, high_half),
        ("%low, %r = pto.mul_extended %a, %b unsigned : T", false, high_half),
        ("%r, %high = pto.mul_extended %a, %b signed : T", true, |lhs, rhs, _| Some(lhs * rhs)),
        ("%r, %p = arith.addui_extended %a, %b : T, i1", false, |lhs, rhs, _| Some(lhs + rhs)),
        ("%s, %p = arith.addui_extended %a, %b : T, i1\n%r = arith.extui %p : i1 to T", false, carry),
        ("%s, %p = pto.addui_extended %a, %b : T, i1\n%r = pto.exti %p unsigned : i1 -> T", false, carry),
        ("%p = arith.trunci %a : T to i1\n%r = arith.extsi %p : i1 to T", false, |value, _, _| Some(-(value & 1))),
        ("%p = pto.trunci %a : T -> i1\n%r = arith.select %p, %a, %b : T", false, |lhs, rhs, _| {
            Some([rhs, lhs][lhs as usize & 1])
        }),
        ("%p = pto.trunci %b : T -> i1\n%r = pto.select %p, %a, %b : T", false, |lhs, rhs, _| {
            Some([rhs, lhs][rhs as usize & 1])
        }),
    ];
    for (code, is_signed, formula) in cases {
        check_formula(code, is_signed, formula);
    }
}

#[test]
fn casts_ignore_the_bits_beyond_the_width() {
    // The sum overflows to -2.
    let sum = "%s = arith.addi %a, %a : i32";
    for (cast, expected) in [
        ("%r = arith.extsi %s : i32 to i64", u64::MAX - 1),
        ("%r = arith.extui %s : i32 to i64", 0xFFFF_FFFE),
        ("%r = pto.exti %s signed : i32 -> i64", u64::MAX - 1),
        ("%i = arith.index_cast %s : i32 to index\n%r = arith.index_cast %i : index to i64", u64::MAX - 1),
        ("%i = arith.index_castui %s : i32 to index\n%r = arith.index_castui %i : index to i64", 0xFFFF_FFFE),
        ("%i = pto.index_cast %s unsigned : i32 -> index\n%r = pto.index_cast %i signed : index -> i64", 0xFFFF_FFFE),
        ("%r = pto.mul_i32toi64 %s, %a signed : i32, i32 -> i64", 2),
        ("%r = pto.mul_i32toi64 %s, %a unsigned : i32, i32 -> i64", 0xFFFF_FFFE * 0xFFFF_FFFF),
        ("%h = pto.mulhi %s, %a unsigned : i32, i32 -> i32\n%r = arith.extui %h : i32 to i64", 0xFFFF_FFFD),
    ] {
        assert_eq!(
            evaluate_rows(&format!("{sum}\n{cast}"), &["i32"], "i64", &[vec![0xFFFF_FFFF]]),
            [expected],
            "{cast}"
        );
    }
}

#[test]
fn prmt_numbers_the_bytes_of_its_second_operand_first() {
    let code = "%r = pto.prmt %a, %b, %c : i32, i32, i32 -> i32";
    assert_eq!(evaluate_rows(code, &["i32"; 3], "i32", &[vec![0x7766_5544, 0x3322_1100, 0x0725]]), [0x0077_2255]);
}

#[test]
fn vectors_are_computed_lane_by_lane() {
    let code = "%k = pto.constant dense<[1, 2, 3, 4]> : vector<4xi16>
                %ones = arith.constant dense<-1> : vector<4xi16>
                %sum = arith.addi %a, %k : vector<4xi16>
                %p = arith.cmpi slt, %sum, %k : vector<4xi16>
                %r = arith.select %p, %ones, %sum : vector<4xi1>, vector<4xi16>";
    let rows = [vec![0x0010_7FFF_0020_FFFF]];
    assert_eq!(evaluate_rows(code, &["vector<4xi16>"], "vector<4xi16>", &rows), [0x0014_FFFF_0022_FFFF]);
}

#[test]
fn only_a_division_by_zero_fails() {
    for name in ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"] {
        assert_program_fails("", &format!("%r = arith.{name} %1, %0 : i32"), "division by zero");
    }
    let body = "%count = arith.constant 40 : i32\n%r = arith.shli %1, %count : i32";
    assert_eq!(run_program("", body, &["%r"]), [0]);
}
