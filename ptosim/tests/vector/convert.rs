//! Conversions, and their saturation modes.

use crate::harness::*;

fn format_conversion(attributes: &str, mask: &str) -> String {
    format!("%r = pto.vcvt %a, {mask} {{{}}} : $v, $m -> $r", attributes.replace('\'', "\""))
}

#[test]
fn widening_reads_one_part() {
    let cases = [
        ("f16", "f32", "part = 'EVEN'", 0),
        ("bf16", "f32", "part = 'ODD'", 1),
        ("si8", "f16", "part = 'ODD'", 1),
        ("ui8", "ui32", "part = 'P2'", 2),
        ("si8", "si32", "part = 'P3'", 3),
        ("si32", "si64", "part = 'ODD'", 1),
    ];
    for (source, result, attributes, part) in cases {
        let a = make_lanes(source, |lane| lane as f64 - 50.0);
        let active = make_masked_lanes(source, |lane| a[lane]);
        let factor = get_byte_size(result) / get_byte_size(source);
        let actual = compute_lanes_as(source, result, &[&a], &format_conversion(attributes, "%m"));
        assert_eq!(actual, make_lanes(result, |lane| active[factor * lane + part]), "{source} to {result}");
    }
}

#[test]
fn narrowing_writes_one_part_and_zeroes_the_others() {
    let cases: [(&str, &str, &str, usize, fn(f64) -> f64); 6] = [
        ("f32", "f16", "rnd = 'R', sat = 'SAT', part = 'ODD'", 1, |x| x),
        ("f32", "si32", "rnd = 'F', sat = 'SAT'", 0, f64::floor),
        ("f16", "si8", "rnd = 'A', sat = 'SAT', part = 'EVEN'", 0, |x| x.round().clamp(-128.0, 127.0)),
        ("si32", "ui8", "sat = 'SAT', part = 'P1'", 1, |x| x.clamp(0.0, 255.0)),
        ("si32", "ui8", "sat = 'NOSAT', part = 'P3'", 3, |x| x),
        ("si64", "f32", "rnd = 'R', part = 'EVEN'", 0, |x| x),
    ];
    for (source, result, attributes, part, convert) in cases {
        let a = make_lanes(source, |lane| lane as f64 * 9.25 - 200.0);
        let factor = get_byte_size(source) / get_byte_size(result);
        let expected = make_lanes(result, |lane| {
            if lane % factor == part && is_active(lane / factor) { convert(a[lane / factor]) } else { 0.0 }
        });
        assert_eq!(
            compute_lanes_as(source, result, &[&a], &format_conversion(attributes, "%m")),
            expected,
            "{attributes}"
        );
    }
}

#[test]
fn packed_floats_convert_in_pairs() {
    let packed = "!pto.f4E2M1x2";
    let magnitudes = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let a = make_lanes("bf16", |lane| magnitudes[lane % 8]);
    let get_code = |lane| if is_active(lane) { lane % 8 } else { 0 };
    let bytes = compute_lanes_as("bf16", packed, &[&a], &format_conversion("rnd = 'R', part = 'P2'", "%m"));
    let get_pair = |pair: usize| (get_code(2 * pair) + 16 * get_code(2 * pair + 1)) as f64;
    assert_eq!(bytes, make_lanes(packed, |lane| if lane % 4 == 2 { get_pair(lane / 4) } else { 0.0 }));
    let restored = compute_lanes_as(packed, "bf16", &[&bytes], &format_conversion("part = 'P2'", "%all"));
    assert_eq!(restored, make_masked_lanes("bf16", |lane| a[lane]));
}

/// The bits of the first result lane, with `control_bits` set in CTRL.
fn convert_with_control(types: [&str; 2], value: f64, attributes: &str, control_bits: &[u32]) -> f64 {
    let [source, result] = types;
    let control: u64 = control_bits.iter().map(|bit| 1 << bit).sum();
    let ops = format!(
        "pto.set_ctrl %d{control} : i64
        pto.vecscope {{
        %all_bytes = pto.pset_b8 \"PAT_ALL\" : !pto.mask<b8>
        %all = pto.pbitcast %all_bytes : !pto.mask<b8> -> $m
        %a = pto.vlds %in[%c0] : $p, index -> $v
        {}{}}}",
        format_conversion(attributes, "%all").replace("$r", &format_register_type(result)),
        format_store("%r", result, 0)
    );
    decode_values(result, &try_run_buffer_ops("a5", source, &encode_values(source, [value]), &ops).unwrap())[0]
}

#[test]
fn control_register_overrides_the_saturation_mode() {
    let convert =
        |mode, bits| convert_with_control(["si32", "si16"], 65537.0, &format!("sat = '{mode}', part = 'EVEN'"), bits);
    assert_eq!([convert("SAT", &[]), convert("SAT", &[59]), convert("NOSAT", &[60])], [32767.0; 3]);
    assert_eq!([convert("NOSAT", &[]), convert("SAT", &[59, 60])], [1.0; 2]);
}

#[test]
fn control_register_governs_nan_and_range_widening() {
    let convert_nan =
        |bits| convert_with_control(["f32", "f8E4M3FN"], f64::NAN, "rnd = 'R', sat = 'SAT', part = 'P0'", bits);
    assert_eq!([convert_nan(&[]), convert_nan(&[50])], [0.0, 127.0]);
    let convert_infinity = |bits| convert_with_control(["f16", "bf16"], f64::INFINITY, "rnd = 'R'", bits);
    assert_eq!([convert_infinity(&[]), convert_infinity(&[48])], [half::bf16::MAX.to_f64(), f64::INFINITY]);
}

#[test]
fn hybrid_rounding_is_rejected() {
    let ops = format_conversion("rnd = 'H', sat = 'SAT', part = 'P0'", "%m").replace("$r", "!pto.vreg<256x!pto.hif8>");
    assert_error(try_run_ops("f32", &[], &ops), "hybrid rounding");
}

#[test]
fn exp_difference_widens_one_part() {
    for (ty, part, factor, offset) in [("f32", "ODD", 1, 0), ("f16", "EVEN", 2, 0), ("f16", "ODD", 2, 1)] {
        let a = make_lanes(ty, |lane| lane as f64 / 16.0);
        let b = make_lanes(ty, |lane| (lane % 5) as f64);
        let ops = format!("%r = pto.vexpdif %a, %b, %m, \"{part}\" : $v, $v, $m -> $r");
        for (index, actual) in compute_lanes_as(ty, "f32", &[&a, &b], &ops).into_iter().enumerate() {
            let lane = factor * index + offset;
            let expected = if is_active(lane) { (a[lane] - b[lane]).exp() } else { 0.0 };
            assert!((actual - expected).abs() <= expected * 3e-7, "{ty} {part}: {actual}, {expected}");
        }
    }
}

#[test]
fn scaled_conversion_rounds_ties_away() {
    let a = make_lanes("f32", |lane| 1024.5 + lane as f64);
    let ops = "%s = arith.constant 2.0 : f32\n%r = pto.vmulscvt %a, %s, %m, \"A\", \"ODD\" : $v, f32, $m -> $r";
    let expected =
        make_lanes("f16", |lane| if lane % 2 == 1 && is_active(lane / 2) { 2.0 * a[lane / 2] + 1.0 } else { 0.0 });
    assert_eq!(compute_lanes_as("f32", "f16", &[&a], ops), expected);
}
