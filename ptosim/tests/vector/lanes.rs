//! Filling, comparing and rearranging lanes.

use crate::harness::*;

const TYPES: [&str; 3] = ["i8", "i16", "i32"];

fn make_operands(ty: &str) -> [Vec<f64>; 2] {
    [make_lanes(ty, |lane| lane as f64 - 20.0), make_lanes(ty, |lane| (lane * 29 % 97) as f64 - 24.0)]
}

#[test]
fn broadcasts_fill_their_lanes() {
    for ty in TYPES {
        let [a, _] = make_operands(ty);
        let compute = |op| compute_lanes(ty, &[&a], &format!("%s = arith.constant -7 : $t\n%r = pto.{op} -> $v"));
        assert_eq!(compute("vbr %s : $t"), make_lanes(ty, |_| -7.0));
        assert_eq!(compute("vdup %s, %m : $t, $m"), make_masked_lanes(ty, |_| -7.0));
        assert_eq!(compute("vdup %a, %m : $v, $m"), make_masked_lanes(ty, |_| a[0]));
        assert_eq!(compute("vdup %a, %m {position = \"HIGHEST\"} : $v, $m"), make_masked_lanes(ty, |_| a[a.len() - 1]));
    }
}

#[test]
fn sequences_ascend_from_or_descend_to_the_index() {
    for (ty, start) in [("i8", "7"), ("i32", "7"), ("f16", "7.0")] {
        let compute = |order| {
            compute_lanes(
                ty,
                &[],
                &format!("%s = arith.constant {start} : $t\n%r = pto.vci %s {{order = \"{order}\"}} : $t -> $v"),
            )
        };
        let mut expected = make_lanes(ty, |lane| 7.0 + lane as f64);
        assert_eq!(compute("ASC"), expected);
        expected.reverse();
        assert_eq!(compute("DESC"), expected);
    }
}

#[test]
fn comparisons_clear_inactive_lanes() {
    let modes: [(&str, fn(&f64, &f64) -> bool); 6] =
        [("eq", f64::eq), ("ne", f64::ne), ("lt", f64::lt), ("le", f64::le), ("gt", f64::gt), ("ge", f64::ge)];
    for (ty, scalar) in [("i8", "2"), ("i16", "2"), ("f32", "2.0")] {
        let a = make_lanes(ty, |lane| if lane == 5 { f64::NAN } else { (lane % 5) as f64 - 1.0 });
        let b = make_lanes(ty, |lane| (lane % 4) as f64);
        for (mode, compare) in modes {
            let actual =
                compute_mask(ty, &[&a, &b], &format!("%r = pto.vcmp %a, %b, %m, \"{mode}\" : $v, $v, $m -> $m"));
            assert_eq!(actual, make_mask(ty, |lane| is_active(lane) && compare(&a[lane], &b[lane])), "{mode} {ty}");
            let ops =
                format!("%s = arith.constant {scalar} : $t\n%r = pto.vcmps %a, %s, %m, \"{mode}\" : $v, $t, $m -> $m");
            assert_eq!(compute_mask(ty, &[&a], &ops), make_mask(ty, |lane| is_active(lane) && compare(&a[lane], &2.0)));
        }
    }
}

#[test]
fn selections_pick_lanes() {
    for ty in TYPES {
        let [a, b] = make_operands(ty);
        let selected = compute_lanes(ty, &[&a, &b], "%r = pto.vsel %a, %b, %m : $v, $v, $m -> $v");
        assert_eq!(selected, make_lanes(ty, |lane| if is_active(lane) { a[lane] } else { b[lane] }));
        let permuted = compute_lanes(ty, &[&a, &b], "%r = pto.vselr %a, %b : $v, $v -> $v");
        assert_eq!(permuted, make_lanes(ty, |lane| a[b[lane].rem_euclid(a.len() as f64) as usize]));
    }
}

#[test]
fn squeezes_compact_and_count_active_lanes() {
    for ty in TYPES {
        let [a, _] = make_operands(ty);
        let mut kept: Vec<f64> = (0..a.len()).filter(|&lane| is_active(lane)).map(|lane| a[lane]).collect();
        kept.resize(a.len(), 0.0);
        assert_eq!(compute_lanes(ty, &[&a], "%r = pto.vsqz %a, %m : $v, $m -> $v"), kept);
        let counts = make_lanes(ty, |end| (0..end).filter(|&lane| is_active(lane)).count() as f64);
        assert_eq!(compute_lanes(ty, &[&a], "%r = pto.vusqz %a, %m : $v, $m -> $v"), counts);
    }
}

#[test]
fn interleaves_give_both_halves() {
    for ty in ["i8", "i16", "i32", "i64"] {
        let [a, b] = make_operands(ty);
        let concatenated = [&a[..], &b].concat();
        for (half, (results, part)) in [("%r, %high", "LOWER"), ("%low, %r", "HIGHER")].into_iter().enumerate() {
            let interleaved = make_lanes(ty, |lane| [&a, &b][lane % 2][(half * a.len() + lane) / 2]);
            let deinterleaved = make_lanes(ty, |lane| concatenated[2 * lane + half]);
            for (op, expected) in [("vintlv", interleaved), ("vdintlv", deinterleaved)] {
                assert_eq!(
                    compute_lanes(ty, &[&a, &b], &format!("{results} = pto.{op} %a, %b : $v, $v -> $v, $v")),
                    expected
                );
                assert_eq!(
                    compute_lanes(ty, &[&a, &b], &format!("%r = pto.{op}v2 %a, %b, \"{part}\" : $v, $v -> $v")),
                    expected
                );
            }
        }
    }
}

#[test]
fn packs_and_unpacks_use_one_half() {
    for (wide, narrow) in [("i16", "ui8"), ("i32", "ui16")] {
        let wide_lanes = make_lanes(wide, |lane| lane as f64 * 3001.0 - 70000.0);
        let count = wide_lanes.len();
        let narrow_lanes = make_lanes(narrow, |lane| lane as f64 * 523.0);
        let signed_lanes = make_lanes(&narrow[1..], |lane| narrow_lanes[lane]);
        for (half, part) in ["LOWER", "HIGHER"].into_iter().enumerate() {
            let packed =
                compute_lanes_as(wide, narrow, &[&wide_lanes], &format!("%r = pto.vpack %a, \"{part}\" : $v -> $r"));
            assert_eq!(
                packed,
                make_lanes(narrow, |lane| if lane / count == half { wide_lanes[lane % count] } else { 0.0 })
            );
            for (op, expected) in [("vzunpack", &narrow_lanes), ("vsunpack", &signed_lanes)] {
                let actual =
                    compute_lanes_as(narrow, wide, &[&narrow_lanes], &format!("%r = pto.{op} %a, %c{half} : $v -> $r"));
                assert_eq!(actual, expected[half * count..][..count], "{op} {narrow}");
            }
        }
    }
    assert_error(try_run_ops("i16", &[], "%r = pto.vzunpack %a, %c2 : $v -> !pto.vreg<64xi32>"), "`part` is 2");
}
