//! Elementwise, fused and reducing ops.

use super::*;

#[test]
fn unary_ops_zero_inactive_lanes() {
    let cases: [(_, _, fn(f64) -> f64); 8] = [
        ("vabs", "si8", f64::abs),
        ("vabs", "bf16", f64::abs),
        ("vneg", "i16", |value| -value),
        ("vrelu", "f32", |value| value.max(0.0)),
        ("vnot", "i32", |value| -value - 1.0),
        ("not", "ui8", |value| -value - 1.0),
        ("vexp", "f16", f64::exp),
        ("vneg", "f16", |value| -value),
    ];
    for (op, ty, formula) in cases {
        let body = format!("%r = pto.vmi.{op} %b, %m : !v, !m -> !v");
        check_uniform(ty, &body, &|lane| apply_mask(lane, formula(get_rhs(lane))));
    }
    for (op, formula) in [("vln", f64::ln as fn(f64) -> f64), ("vsqrt", f64::sqrt)] {
        let body = format!("%r = pto.vmi.{op} %a : !v -> !v");
        check_register(["f16"; 2], [&|lane| lane as f64; 2], &body, &|lane| formula(lane as f64));
    }
}

type BinaryFormula = fn(f64, f64) -> f64;

fn to_u16(value: f64) -> f64 {
    value.rem_euclid(65536.0)
}

#[test]
fn binary_ops_zero_inactive_lanes() {
    let cases: [(&[&str], _, BinaryFormula); 13] = [
        (&["vadd"], "bf16", |lhs, rhs| lhs + rhs),
        (&["vsub"], "i8", |lhs, rhs| lhs - rhs),
        (&["vmul"], "f16", |lhs, rhs| lhs * rhs),
        (&["vdiv"], "f32", |lhs, rhs| lhs / rhs),
        (&["vdiv"], "i32", |lhs, rhs| (lhs / rhs).trunc()),
        (&["vdiv"], "ui16", |lhs, rhs| (to_u16(lhs) / to_u16(rhs)).trunc()),
        (&["vmin"], "si16", f64::min),
        (&["vmax"], "f32", f64::max),
        // A signless integer is unsigned.
        (&["vmin"], "i16", |lhs, rhs| to_u16(lhs).min(to_u16(rhs))),
        (&["vmax"], "i16", |lhs, rhs| to_u16(lhs).max(to_u16(rhs))),
        (&["vand", "andi"], "i32", |lhs, rhs| (lhs as i64 & rhs as i64) as f64),
        (&["vor", "ori"], "i16", |lhs, rhs| (lhs as i64 | rhs as i64) as f64),
        (&["vxor", "xori"], "i8", |lhs, rhs| (lhs as i64 ^ rhs as i64) as f64),
    ];
    for (ops, ty, formula) in cases {
        for op in ops {
            let body = format!("%r = pto.vmi.{op} %a, %b, %m : !v, !v, !m -> !v");
            check_uniform(ty, &body, &|lane| apply_mask(lane, formula(get_lhs(lane), get_rhs(lane))));
        }
    }
}

#[test]
fn only_signed_lanes_shift_arithmetically() {
    let cases: [(_, _, BinaryFormula); 3] = [
        ("vshl", "i16", |value, count| value * count.exp2()),
        ("vshr", "si16", |value, count| (value / count.exp2()).floor()),
        ("vshr", "i16", |value, count| (to_u16(value) / count.exp2()).floor()),
    ];
    let get_count = |lane| (lane % 16) as f64;
    for (op, ty, formula) in cases {
        let body = format!("%r = pto.vmi.{op} %a, %b : !v, !v -> !v");
        check_register([ty; 2], [&get_lhs, &get_count], &body, &|lane| formula(get_lhs(lane), get_count(lane)));
        let body = format!("%s = arith.constant 3 : i16\n%r = pto.vmi.{op}s %a, %s, %m : !v, i16, !m -> !v");
        check_uniform(ty, &body, &|lane| apply_mask(lane, formula(get_lhs(lane), 3.0)));
    }
    check_uniform("i8", "%s = arith.constant 257 : i16\n%r = pto.vmi.vshls %a, %s, %m : !v, i16, !m -> !v", &|_| 0.0);
}

#[test]
fn scalar_and_fused_ops_zero_inactive_lanes() {
    let cases: [(_, BinaryFormula); 9] = [
        ("pto.vmi.vadds %a, %s, %m : !v, f16, !m -> !v", |lhs, _| lhs + 2.5),
        ("pto.vmi.vmuls %a, %s, %m : !v, f16, !m -> !v", |lhs, _| lhs * 2.5),
        ("pto.vmi.vmins %a, %s, %m : !v, f16, !m -> !v", |lhs, _| lhs.min(2.5)),
        ("pto.vmi.vmaxs %a, %s, %m : !v, f16, !m -> !v", |lhs, _| lhs.max(2.5)),
        (r#""pto.vmi.vaxpy"(%a, %b, %s, %m) : (!v, !v, f16, !m) -> !v"#, |lhs, rhs| 2.5 * lhs + rhs),
        (r#""pto.vmi.vlrelu"(%a, %s, %m) : (!v, f16, !m) -> !v"#, |lhs, _| if lhs > 0.0 { lhs } else { 2.5 * lhs }),
        ("pto.vmi.vprelu %a, %b, %m : !v, !v, !m -> !v", |lhs, rhs| if lhs > 0.0 { lhs } else { rhs * lhs }),
        ("pto.vmi.vmula %a, %b, %b, %m : !v, !v, !v, !m -> !v", |lhs, rhs| lhs + rhs * rhs),
        ("pto.vmi.vmula %b, %a, %b, %m : !v, !v, !v, !m -> !v", |lhs, rhs| rhs + lhs * rhs),
    ];
    for (op, formula) in cases {
        let body = format!("%s = arith.constant 2.5 : f16\n%r = {op}");
        check_uniform("f16", &body, &|lane| apply_mask(lane, formula(get_lhs(lane), get_rhs(lane))));
    }
    for ty in ["f16", "f32"] {
        // Narrowing the result hides the last bits of the exponential.
        let body = r#"%e = pto.vmi.vexpdif %b, %a, %m : !v, !v, !m -> !pto.vmi.vreg<128xf32>
            %r = pto.vmi.vcvt %e {saturate = "NOSAT"} : !pto.vmi.vreg<128xf32> -> !w"#;
        let expected = |lane| apply_mask(lane, (get_rhs(lane) - get_lhs(lane)).exp());
        check_register([ty, "bf16"], [&get_lhs, &get_rhs], body, &expected);
    }
}

/// Spread over all 32 bits.
fn get_word(index: usize) -> u32 {
    (index as u32).wrapping_mul(0x9E37_79B9)
}

const WORD_OPERANDS: [Formula; 2] = [&|lane| get_word(lane).into(), &|lane| get_word(lane * lane).into()];

#[test]
fn wide_products_follow_the_signedness() {
    for (results, shift) in [("%r, %high", 0), ("%low, %r", 32)] {
        let body = format!("{results} = pto.vmi.vmull %a, %b, %m : !v, !v, !m -> !v, !v");
        for (ty, extend) in [("ui32", i128::from as fn(u32) -> i128), ("i32", |word| (word as i32).into())] {
            let get_product = |lane| extend(get_word(lane)) * extend(get_word(lane * lane));
            let expected = |lane| apply_mask(lane, ((get_product(lane) >> shift) as u32).into());
            check_register([ty; 2], WORD_OPERANDS, &body, &expected);
        }
    }
}

#[test]
fn a_subtraction_carries_unless_it_borrows() {
    let cases: [(_, fn(i64, i64, i64) -> i64); 4] = [
        ("vaddc %a, %b, %m : !v, !v, !m", |lhs, rhs, _| lhs + rhs),
        ("vsubc %a, %b, %m : !v, !v, !m", |lhs, rhs, _| (1 << 32) + lhs - rhs),
        ("vaddcs %a, %b, %in, %m : !v, !v, !m, !m", |lhs, rhs, carry| lhs + rhs + carry),
        ("vsubcs %a, %b, %in, %m : !v, !v, !m, !m", |lhs, rhs, carry| (1 << 32) + lhs - rhs - (1 - carry)),
    ];
    for (op, formula) in cases {
        let body = format!("%in = pto.vmi.create_mask %c64 : index -> !m\n%r, %k = pto.vmi.{op} -> !v, !m");
        let get_sum = |lane| formula(get_word(lane).into(), get_word(lane * lane).into(), (lane < 64).into());
        check_register(["ui32"; 2], WORD_OPERANDS, &body, &|lane| apply_mask(lane, get_sum(lane) as f64));
        check_mask("ui32", WORD_OPERANDS, &body, &|lane| is_active(lane) && get_sum(lane) >= 1 << 32);
    }
}

#[test]
fn comparisons_follow_the_predicate_and_the_signedness() {
    let cases: [(_, fn(&f64, &f64) -> bool); 6] =
        [("eq", f64::eq), ("ne", f64::ne), ("lt", f64::lt), ("le", f64::le), ("gt", f64::gt), ("ge", f64::ge)];
    let get_float = |lane| if lane % 10 == 0 { f64::NAN } else { get_lhs(lane) };
    for (name, compare) in cases {
        let compare_floats = |lane| compare(&get_float(lane), &get_rhs(lane));
        let compare_signed = |lane| compare(&get_lhs(lane), &get_rhs(lane));
        let compare_unsigned = |lane| compare(&to_u16(get_lhs(lane)), &to_u16(get_rhs(lane)));
        let body = format!(r#"%k = pto.vmi.vcmp %a, %b, %m {{cmp = "{name}"}} : !v, !v, !m -> !m"#);
        check_mask("f32", [&get_float, &get_rhs], &body, &|lane| is_active(lane) && compare_floats(lane));
        check_mask("si16", [&get_lhs, &get_rhs], &body, &|lane| is_active(lane) && compare_signed(lane));
        check_mask("i16", [&get_lhs, &get_rhs], &body, &|lane| is_active(lane) && compare_unsigned(lane));
        let body = format!(r#"%k = pto.vmi.cmpf "o{name}", %a, %b : !v, !v -> !m"#);
        check_mask("f16", [&get_float, &get_rhs], &body, &|lane| lane % 10 != 0 && compare_floats(lane));
        let [signed, unsigned] = if matches!(name, "eq" | "ne") { ["", ""] } else { ["s", "u"] };
        let body = format!(r#"%k = pto.vmi.cmpi "{signed}{name}", %a, %b : !v, !v -> !m"#);
        check_mask("i16", [&get_lhs, &get_rhs], &body, &compare_signed);
        let body = format!(r#"%k = pto.vmi.cmpi "{unsigned}{name}", %a, %b : !v, !v -> !m"#);
        check_mask("si16", [&get_lhs, &get_rhs], &body, &compare_unsigned);
    }
    let body = r#"%s = arith.constant 3.0 : f32
        %k = pto.vmi.vcmps %a, %s, %m {cmp = "le"} : !v, f32, !m -> !m"#;
    check_mask("f32", [&get_lhs; 2], body, &|lane| is_active(lane) && get_lhs(lane) <= 3.0);
    Kernel::new_uniform(
        "f32",
        r#"%k = pto.vmi.cmpf "any", %a, %b : !v, !v -> !m
        pto.vmi.vstore %a, %out[%c0], %k : !v, !q, index, !m"#,
    )
    .check_error("does not support it with `any`");
}

#[test]
fn reductions_skip_inactive_lanes() {
    let cases: [(_, BinaryFormula, _); 3] =
        [("add", |lhs, rhs| lhs + rhs, 0.0), ("max", f64::max, f64::NEG_INFINITY), ("min", f64::min, f64::INFINITY)];
    // All of one sign, so that a zero for an inactive lane would change an extremum.
    for (name, combine, identity) in cases {
        let get_element = |lane| (lane * 37 % 101 + 1) as f64 * if name == "max" { -1.0 } else { 1.0 };
        for (ty, suffix) in [("f32", "f"), ("si32", "i")] {
            let reassoc = if (name, ty) == ("add", "f32") { "reassoc" } else { "test.unused" };
            let forms = [
                (format!("vc{name} %a, %m {{{reassoc}}}"), 1),
                (format!("vc{name} %a, %m {{group = 8, {reassoc}}}"), 8),
                (format!("reduce_{name}{suffix} %a, %m {{{reassoc}}}"), 1),
                (format!("group_reduce_{name}{suffix} %a, %m {{num_groups = 4, {reassoc}}}"), 4),
            ];
            for (op, group_count) in forms {
                let result_type = format!("!pto.vmi.vreg<{group_count}x{ty}>");
                let body = format!(
                    "%r = pto.vmi.{op} : !v, !m -> {result_type}\npto.vmi.vstore %r, %out[%c0] : {result_type}, !q, index"
                );
                let group_lanes = LANE_COUNT / group_count;
                Kernel::new([ty; 2], [&get_element; 2], &body).check_output(group_count, &|group| {
                    let lanes = (group * group_lanes..(group + 1) * group_lanes).filter(|&lane| is_active(lane));
                    lanes.map(get_element).fold(identity, combine)
                });
            }
        }
    }
}

#[test]
fn histograms_add_to_their_accumulator() {
    let get_byte = |lane| (lane * lane % 200) as f64;
    for (op, is_counted) in [("vdhist", f64::eq as fn(&f64, &f64) -> bool), ("vchist", f64::le)] {
        let body = format!(
            "%s = arith.constant 1000 : i16\n%bins = pto.vmi.vci %s : i16 -> !w
            %r = pto.vmi.{op} %bins, %a, %m : !w, !v, !m -> !w"
        );
        check_register(["ui8", "ui16"], [&get_byte; 2], &body, &|bin| {
            let lanes = (0..LANE_COUNT).filter(|&lane| is_active(lane) && is_counted(&get_byte(lane), &(bin as f64)));
            (1000 + bin + lanes.count()) as f64
        });
    }
}
