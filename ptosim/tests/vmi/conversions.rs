//! Conversions and casts.

use ptobc::target::control_words::ctrl;

use super::*;

#[test]
fn conversions_round_and_saturate_as_their_attributes_say() {
    let cases: [(_, _, f64, fn(f64) -> f64); 19] = [
        (["f16", "f32"], "extf %a", 0.25, |value| value),
        (["si32", "f32"], "sitofp %a", 1000.0, |value| value),
        (["si8", "f16"], "vcvt %a", 1.0, |value| value),
        (["si8", "si32"], "extsi %a", 1.0, |value| value),
        (["i8", "i32"], "extui %a", 1.0, |value| value.rem_euclid(256.0)),
        (["i8", "i16"], "vcvt %a", 1.0, |value| value.rem_euclid(256.0)),
        (["si32", "si16"], r#"trunci %a {saturate = "SAT"}"#, 1000.0, |value| value.clamp(-32768.0, 32767.0)),
        (["si32", "si8"], r#"trunci %a {saturate = "NOSAT"}"#, 1001.0, |value| value),
        (["si32", "i8"], r#"vcvt %a {saturate = "SAT"}"#, 10.0, |value| value.clamp(0.0, 255.0)),
        (["f32", "f16"], r#"truncf %a {saturate = "SAT"}"#, 2001.0, |value| value.clamp(-65504.0, 65504.0)),
        (["f32", "f16"], r#"truncf %a {saturate = "NOSAT"}"#, 2001.0, |value| value),
        (["f32", "bf16"], r#"vcvt %a {rounding = "Z", saturate = "SAT"}"#, 1001.0, |value| {
            f32::from_bits((value as f32).to_bits() & 0xFFFF_0000).into()
        }),
        (["f32", "si32"], r#"fptosi %a {saturate = "SAT"}"#, 0.5, f64::round_ties_even),
        (["f32", "si32"], r#"fptosi %a {rounding = "A", saturate = "SAT"}"#, 0.5, f64::round),
        (["f32", "si16"], r#"vcvt %a {rounding = "F", saturate = "SAT"}"#, 0.25, f64::floor),
        (["f16", "si32"], r#"vcvt %a {rounding = "C"}"#, 0.25, f64::ceil),
        (["f16", "si16"], r#"vcvt %a {rounding = "Z", saturate = "SAT"}"#, 0.75, f64::trunc),
        (["f16", "ui8"], r#"fptoui %a {saturate = "SAT"}"#, 8.0, |value| value.clamp(0.0, 255.0)),
        (["f32", "ui32"], "bitcast %a", 0.1, |value| (value as f32).to_bits().into()),
    ];
    for (types, op, scale, formula) in cases {
        let get_source = |lane| get_lhs(lane) * scale;
        let body = format!("%r = pto.vmi.{op} : !v -> !w");
        check_register(types, [&get_source; 2], &body, &|lane| formula(get_source(lane)));
    }
    let body = "%r = pto.vmi.vcvt %a, %m : !v, !m -> !w";
    check_register(["bf16", "f32"], [&get_lhs; 2], body, &|lane| apply_mask(lane, get_lhs(lane)));
}

#[test]
fn low_precision_types_convert() {
    // 1.0625 is halfway between 1 and the next value of both types; `hif8` rounds away by default.
    let body = r#"%r = pto.vmi.vcvt %a {saturate = "SAT"} : !v -> !w"#;
    check_register(["f32", "f8E4M3FN"], [&|_| 1.0625; 2], body, &|_| 0x38.into());
    check_register(["f32", "!pto.hif8"], [&|_| 1.0625; 2], body, &|_| 0x09.into());
    let magnitudes = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let get_bits = |code: usize| u32::from(bf16::from_f64(magnitudes[code % 8]).to_bits()) | (code as u32 & 8) << 12;
    let get_pair = |lane: usize| f64::from(get_bits(lane % 16) | get_bits(lane / 16) << 16);
    let get_byte = |lane| lane as f64;
    let body = "%r = pto.vmi.vcvt %a : !v -> !w";
    check_register(["!pto.f4E2M1x2", "!pto.bf16x2"], [&get_byte; 2], body, &get_pair);
    check_register(["!pto.bf16x2", "!pto.f4E2M1x2"], [&get_pair; 2], body, &get_byte);
}

#[test]
fn casts_change_the_lane_count() {
    let body = "%bytes = pto.vmi.vinterpret_cast %a : !v -> !pto.vmi.vreg<256xui8>
        pto.vmi.vstore %bytes, %out[%c0] : !pto.vmi.vreg<256xui8>, !q, index";
    let kernel = Kernel::new(["i16", "ui8"], [&get_lhs; 2], body);
    kernel.check_output(256, &|index| (get_lhs(index / 2) as i16).to_le_bytes()[index % 2].into());
    let body = "%even, %odd = pto.vmi.deinterleave_extf %a : !v -> !pto.vmi.vreg<64xf32>, !pto.vmi.vreg<64xf32>
        pto.vmi.vstore %even, %out[%c0] : !pto.vmi.vreg<64xf32>, !q, index
        pto.vmi.vstore %odd, %out[%c64] : !pto.vmi.vreg<64xf32>, !q, index";
    Kernel::new(["bf16", "f32"], [&get_lhs; 2], body).check_output(128, &|index| get_lhs(index % 64 * 2 + index / 64));
}

#[test]
fn hybrid_rounding_is_rejected() {
    let store = "pto.vmi.vstore %r, %out[%c0] : !w, !q, index";
    let body = format!(r#"%r = pto.vmi.vcvt %a {{rounding = "H", saturate = "SAT"}} : !v -> !w {store}"#);
    Kernel::new(["f32", "!pto.hif8"], [&get_lhs; 2], &body).check_error("hybrid rounding");
}

#[test]
fn the_control_register_can_override_saturation() {
    let body = r#"%r = pto.vmi.vcvt %a {saturate = "NOSAT"} : !v -> !w
        pto.vmi.vstore %r, %out[%c0] : !w, !q, index"#;
    let mut kernel = Kernel::new(["f32", "f16"], [&|_| 1e6; 2], body);
    let control = format!("%control = arith.constant {} : i64\npto.set_ctrl %control : i64", ctrl::GLOBAL_SATURATION);
    kernel.text = kernel.text.replace("pto.vecscope", &format!("{control}\npto.vecscope"));
    kernel.check_output(LANE_COUNT, &|_| 65504.0);
}
