//! Reductions and histograms.

use crate::harness::*;

fn make_input(ty: &str) -> Vec<f64> {
    // The extrema of the whole register are in inactive lanes, and those of the active lanes occur several times.
    let scale = if ty == "i16" { 1000.0 } else { 1.0 };
    make_lanes(ty, |lane| {
        scale * if is_active(lane) { ((lane + 3) * 7 % 13) as f64 - 3.0 } else { [30.0, -30.0][lane % 2] }
    })
}

fn get_active_values(lanes: &[f64], range: std::ops::Range<usize>) -> impl Iterator<Item = f64> {
    range.filter(|&lane| is_active(lane)).map(|lane| lanes[lane])
}

#[test]
fn sums_skip_inactive_lanes_and_widen_16_bit_integers() {
    for (ty, sum_type) in [("f16", "f16"), ("f32", "f32"), ("i16", "i32"), ("i32", "i32")] {
        let a = make_input(ty);
        let sum_groups = |size: usize| {
            make_lanes(sum_type, |group| get_active_values(&a, group * size..a.len().min((group + 1) * size)).sum())
        };
        assert_eq!(
            compute_lanes_as(ty, sum_type, &[&a], "%r = pto.vcadd %a, %m : $v, $m -> $r"),
            sum_groups(a.len()),
            "{ty}"
        );
        let ops = "%sums = pto.vcgadd %a, %m : $v, $m -> $v\n%r = pto.vbitcast %sums : $v -> $r";
        assert_eq!(compute_lanes_as(ty, sum_type, &[&a], ops), sum_groups(a.len() / 8), "{ty}");
        if ty.starts_with('f') {
            assert_eq!(compute_lanes(ty, &[&a], "%r = pto.vcpadd %a, %m : $v, $m -> $v"), sum_groups(2), "{ty}");
        }
    }
}

#[test]
fn extrema_skip_inactive_lanes() {
    for (ty, lowest, highest) in [("f32", f64::NEG_INFINITY, f64::INFINITY), ("i16", -32768.0, 32767.0)] {
        let a = make_input(ty);
        for (name, identity, select) in [("max", lowest, f64::max as fn(f64, f64) -> f64), ("min", highest, f64::min)] {
            let extremum = get_active_values(&a, 0..a.len()).fold(identity, select);
            let is_match = |lane| is_active(lane) && a[lane] == extremum;
            let mut expected = make_lanes(ty, |lane| if lane == 0 { extremum } else { 0.0 });
            let with_mask = format!("pto.vcb{name} %a, %m : $v, $m -> $v, $m");
            assert_eq!(compute_lanes(ty, &[&a], &format!("%r, %matches = {with_mask}")), expected);
            assert_eq!(compute_mask(ty, &[&a], &format!("%value, %r = {with_mask}")), make_mask(ty, is_match));

            expected[1] = decode_values(ty, &(0..a.len()).position(is_match).unwrap().to_le_bytes())[0];
            assert_eq!(compute_lanes(ty, &[&a], &format!("%r = pto.vc{name} %a, %m : $v, $m -> $v")), expected);

            let size = a.len() / 8;
            let reduce_block = |block| get_active_values(&a, block * size..(block + 1) * size).fold(identity, select);
            let expected = make_lanes(ty, |block| if block < 8 { reduce_block(block) } else { 0.0 });
            assert_eq!(compute_lanes(ty, &[&a], &format!("%r = pto.vcg{name} %a, %m : $v, $m -> $v")), expected);
        }
    }
}

#[test]
fn maximum_finds_the_first_active_nan() {
    let a = (0..64).map(|lane| if matches!(lane, 4 | 41 | 50) { f64::NAN } else { 1.0 });
    let ops = "%r = pto.vcmax %a, %m : $v, $m -> $v".to_owned() + &format_store("%r", "f32", 0);
    let output = run_ops("f32", &encode_values("f32", a), &ops);
    assert!(decode_values("f32", &output)[0].is_nan());
    assert_eq!(decode_values("i32", &output)[1], 41.0);
}

#[test]
fn histograms_add_to_the_accumulator() {
    let samples = make_lanes("ui8", |lane| (lane * lane % 241) as f64);
    let format_ops = |op: &str, bin| {
        format!("%start = pto.vbr %h9 : i16 -> $r\n%r = pto.{op} %start, %a, %m, %w{bin} : $r, $v, $m, i32 -> $r")
    };
    for (op, is_counted) in [("dhistv2", f64::eq as fn(&f64, &f64) -> bool), ("chistv2", f64::le)] {
        for bin in 0..2 {
            let count =
                |value: f64| get_active_values(&samples, 0..256).filter(|sample| is_counted(sample, &value)).count();
            let expected = make_lanes("ui16", |lane| 9.0 + count((128 * bin + lane) as f64) as f64);
            assert_eq!(compute_lanes_as("ui8", "ui16", &[&samples], &format_ops(op, bin)), expected, "{op} {bin}");
        }
        assert_error(try_run_ops("ui8", &[], &format_ops(op, 2).replace("$r", "!pto.vreg<128xui16>")), "`bin` is 2");
    }
}
