//! Lane-wise arithmetic.

use crate::harness::*;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

fn make_operands(ty: &str) -> [Vec<f64>; 3] {
    let scale = if ty.contains('f') { 0.25 } else { 1.0 };
    [
        make_lanes(ty, |lane| ((lane * 7 % 61) as f64 - 30.0) * scale),
        make_lanes(ty, |lane| (lane % 7 + 1) as f64 * if lane % 4 == 0 { -1.0 } else { 1.0 }),
        make_lanes(ty, |lane| (lane % 11) as f64 + 100.0),
    ]
}

#[test]
fn unary_ops_zero_inactive_lanes() {
    let cases: [(&str, &[&str], Unary); 4] = [
        ("vabs", &["i8", "i32", "f16", "f32"], f64::abs),
        ("vneg", &["i16", "f32"], |x| -x),
        ("vnot", &["i8", "ui16"], |x| -x - 1.0),
        ("vrelu", &["i32", "f16"], |x| x.max(0.0)),
    ];
    for (op, types, compute) in cases {
        for ty in types {
            let [a, ..] = make_operands(ty);
            let actual = compute_lanes(ty, &[&a], &format!("%r = pto.{op} %a, %m : $v, $m -> $v"));
            assert_eq!(actual, make_masked_lanes(ty, |lane| compute(a[lane])), "{op} {ty}");
        }
    }
}

#[test]
fn transcendental_ops_are_accurate() {
    let a = make_lanes("f32", |lane| lane as f64 * 0.3 + 0.1);
    for (op, compute) in [("vexp", f64::exp as Unary), ("vln", f64::ln), ("vsqrt", f64::sqrt)] {
        let actual = compute_lanes("f32", &[&a], &format!("%r = pto.{op} %a, %m : $v, $m -> $v"));
        for (actual, expected) in actual.into_iter().zip(make_masked_lanes("f32", |lane| compute(a[lane]))) {
            assert!((actual - expected).abs() <= expected.abs() * 3e-7, "{op}: {actual}, {expected}");
        }
    }
}

#[test]
fn rounding_follows_the_mode() {
    let [a, ..] = make_operands("f32");
    let cases = [
        ("R", f64::round_ties_even as Unary),
        ("A", f64::round),
        ("F", f64::floor),
        ("C", f64::ceil),
        ("Z", f64::trunc),
    ];
    for (mode, round) in cases {
        let actual = compute_lanes("f32", &[&a], &format!("%r = pto.vtrc %a, %m, \"{mode}\" : $v, $m -> $v"));
        assert_eq!(actual, make_masked_lanes("f32", |lane| round(a[lane])), "{mode}");
    }
}

#[test]
fn binary_ops_zero_inactive_lanes() {
    let cases: [(&str, &[&str], Binary); 10] = [
        ("vadd", &["i8", "ui16", "i64", "bf16", "f32"], |x, y| x + y),
        ("vsub", &["i32", "f16"], |x, y| x - y),
        ("vmul", &["i16", "f32"], |x, y| x * y),
        ("vdiv", &["i32", "f16", "f32"], |x, y| x / y),
        ("vmax", &["i8", "ui8", "f32"], f64::max),
        ("vmin", &["i16", "ui32", "f16"], f64::min),
        ("vprelu", &["f32"], |x, y| if x < 0.0 { x * y } else { x }),
        ("vand", &["i16"], |x, y| (x as i64 & y as i64) as f64),
        ("vor", &["i32"], |x, y| (x as i64 | y as i64) as f64),
        ("vxor", &["ui8"], |x, y| (x as i64 ^ y as i64) as f64),
    ];
    for (op, types, compute) in cases {
        for ty in types {
            let [a, b, _] = make_operands(ty);
            let actual = compute_lanes(ty, &[&a, &b], &format!("%r = pto.{op} %a, %b, %m : $v, $v, $m -> $v"));
            assert_eq!(actual, make_masked_lanes(ty, |lane| compute(a[lane], b[lane])), "{op} {ty}");
        }
    }
}

#[test]
fn scalar_ops_zero_inactive_lanes() {
    let cases: [(&str, &str, &str, Unary); 9] = [
        ("vadds", "i8", "100 : i8", |x| x + 100.0),
        ("vmuls", "f16", "-1.5 : f16", |x| x * -1.5),
        ("vmaxs", "i32", "-3 : i32", |x| x.max(-3.0)),
        ("vmins", "f32", "2.5 : f32", |x| x.min(2.5)),
        ("vlrelu", "f32", "0.5 : f32", |x| x.max(x * 0.5)),
        ("vshls", "i32", "4 : i16", |x| x * 16.0),
        ("vshls", "i8", "257 : i16", |_| 0.0),
        ("vshrs", "i16", "2 : i16", |x| (x / 4.0).floor()),
        ("vshrs", "ui16", "2 : i16", |x| (x / 4.0).floor()),
    ];
    for (op, ty, scalar, compute) in cases {
        let [a, ..] = make_operands(ty);
        let scalar_type = scalar.rsplit(' ').next().unwrap();
        let ops = format!("%s = arith.constant {scalar}\n%r = pto.{op} %a, %s, %m : $v, {scalar_type}, $m -> $v");
        assert_eq!(compute_lanes(ty, &[&a], &ops), make_masked_lanes(ty, |lane| compute(a[lane])), "{op} {ty}");
    }
}

#[test]
fn shifts_take_a_count_for_each_lane() {
    let [a, ..] = make_operands("si32");
    let counts = make_lanes("si32", |lane| (lane % 32) as f64);
    for (op, direction) in [("vshl", 1.0), ("vshr", -1.0)] {
        let actual = compute_lanes("si32", &[&a, &counts], &format!("%r = pto.{op} %a, %b, %m : $v, $v, $m -> $v"));
        assert_eq!(actual, make_masked_lanes("si32", |lane| (a[lane] * (direction * counts[lane]).exp2()).floor()));
    }
}

#[test]
fn multiply_adds_keep_their_accumulator_in_inactive_lanes() {
    let [a, b, c] = make_operands("f32");
    let check = |ops: &str, accumulator: &[f64], compute: &dyn Fn(usize) -> f64| {
        let expected = make_lanes("f32", |lane| if is_active(lane) { compute(lane) } else { accumulator[lane] });
        assert_eq!(compute_lanes("f32", &[&a, &b, &c], ops), expected, "{ops}");
    };
    check("%r = pto.vmula %a, %b, %c, %m : $v, $v, $v, $m -> $v", &a, &|lane| a[lane] + b[lane] * c[lane]);
    check("%r = pto.vmadd %a, %b, %c, %m : $v, $v, $v, $m -> $v", &a, &|lane| a[lane] * b[lane] + c[lane]);
    let axpy = "%s = arith.constant 3.0 : f32\n%r = pto.vaxpy %a, %b, %s, %m : $v, $v, f32, $m -> $v";
    check(axpy, &b, &|lane| 3.0 * a[lane] + b[lane]);
}

#[test]
fn multiply_add_rounds_once() {
    let factor = make_lanes("f32", |_| 1.0 + (-12_f64).exp2());
    let addend = make_lanes("f32", |_| -1.0);
    let ops = "%r = pto.vmula %a, %b, %b, %all : $v, $v, $v, $m -> $v";
    assert_eq!(compute_lanes("f32", &[&addend, &factor], ops), [(-11_f64).exp2() + (-24_f64).exp2(); 64]);
}

#[test]
fn carry_ops_report_carry_and_absence_of_borrow() {
    let a = make_lanes("ui32", |lane| [0.0, 5.0, 4294967295.0, 4294967290.0][lane % 4]);
    let b = make_lanes("ui32", |lane| [0.0, 5.0, 6.0, 4294967295.0][lane / 4 % 4]);
    let get_carry = |lane| f64::from(is_other_active(lane));
    let cases: [(&str, &dyn Fn(usize) -> f64); 4] = [
        ("vaddc %a, %b, %m : $v, $v, $m", &|lane| a[lane] + b[lane]),
        ("vaddcs %a, %b, %n, %m : $v, $v, $m, $m", &|lane| a[lane] + b[lane] + get_carry(lane)),
        ("vsubc %a, %b, %m : $v, $v, $m", &|lane| a[lane] - b[lane]),
        ("vsubcs %a, %b, %n, %m : $v, $v, $m, $m", &|lane| a[lane] - b[lane] - 1.0 + get_carry(lane)),
    ];
    for (op, compute) in cases {
        let values = compute_lanes("ui32", &[&a, &b], &format!("%r, %carry = pto.{op} -> $v, $m"));
        assert_eq!(values, make_masked_lanes("ui32", compute), "{op}");
        let threshold = if op.starts_with("vadd") { 4294967296.0 } else { 0.0 };
        let carries = compute_mask("ui32", &[&a, &b], &format!("%sum, %r = pto.{op} -> $v, $m"));
        assert_eq!(carries, make_mask("ui32", |lane| is_active(lane) && compute(lane) >= threshold), "{op}");
    }
}

#[test]
fn wide_multiply_follows_the_signedness() {
    for ty in ["i32", "ui32"] {
        let a = make_lanes(ty, |lane| (lane as f64 - 32.0) * 50_000_017.0);
        let b = make_lanes(ty, |lane| lane as f64 * 1009.0);
        let compute =
            |results| compute_lanes(ty, &[&a, &b], &format!("{results} = pto.vmull %a, %b, %m : $v, $v, $m -> $v, $v"));
        assert_eq!(compute("%r, %high"), make_masked_lanes(ty, |lane| a[lane] * b[lane]), "{ty}");
        assert_eq!(
            compute("%low, %r"),
            make_masked_lanes(ty, |lane| (a[lane] * b[lane] / 4294967296.0).floor()),
            "{ty}"
        );
    }
}

#[test]
fn add_relu_keeps_the_type() {
    let [a, b, _] = make_operands("f16");
    let actual = compute_lanes("f16", &[&a, &b], "%r = pto.vaddreluconv %a, %b : $v, $v -> $v");
    assert_eq!(actual, make_lanes("f16", |lane| (a[lane] + b[lane]).max(0.0)));
}

#[test]
fn undefined_ops_are_rejected_by_name() {
    for (ty, op, operands) in [
        ("f32", "pto.vmulconv", "%a, %b : $v, $v -> $v"),
        ("f32", "pto.vaddreluconv", "%a, %b : $v, $v -> !pto.vreg<128xf16>"),
        ("i32", "pto.vselrv2", "%a, %b : $v, $v -> $v"),
        ("i8", "pto.vcgadd", "%a, %m : $v, $m -> $v"),
    ] {
        let error = try_run_ops(ty, &[], &format!("%r = {op} {operands}")).unwrap_err();
        assert!(error.contains(op) && error.contains("the manuals"), "{error}");
    }
}
