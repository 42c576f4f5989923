//! Making, combining and rearranging masks.

use crate::harness::*;

const TYPES: [(&str, &str); 3] = [("i8", "b8"), ("i16", "b16"), ("i32", "b32")];

#[track_caller]
fn check_mask(ty: &str, ops: &str, is_set: impl Fn(usize) -> bool) {
    assert_eq!(compute_mask(ty, &[], ops), make_mask(ty, is_set), "{ty}: {ops}");
}

#[test]
fn patterns_select_lanes() {
    for (ty, suffix) in TYPES {
        let lane_count = get_lane_count(ty);
        let named = [("ALL", lane_count), ("ALLF", 0), ("H", lane_count / 2), ("Q", lane_count / 4)];
        let prefixes = [1, 2, 3, 4, 8, 16, 32, 64, 128].map(|count| (format!("VL{count}"), count));
        for (pattern, count) in named.map(|(name, count)| (name.to_owned(), count)).into_iter().chain(prefixes) {
            check_mask(ty, &format!("%r = pto.pset_{suffix} \"PAT_{pattern}\" : $m"), |lane| lane < count);
        }
        for stride in [3, 4] {
            check_mask(ty, &format!("%r = pto.pge_{suffix} \"PAT_M{stride}\" : $m"), |lane| lane % stride == 0);
        }
    }
}

#[test]
fn counts_select_a_prefix() {
    for (ty, suffix) in TYPES {
        let lane_count = get_lane_count(ty);
        for count in [0, 17, lane_count, lane_count + 33, 1 << 30] {
            let first = format!("pto.plt_{suffix} %w{count} : i32 -> $m, i32");
            check_mask(ty, &format!("%r, %rest = {first}"), |lane| lane < count);
            let second = format!("%first, %rest = {first}\n%r, %unused = pto.plt_{suffix} %rest : i32 -> $m, i32");
            check_mask(ty, &second, |lane| lane_count + lane < count);
            check_mask(ty, &format!("%r = pto.pltm_{suffix} %h1, %w{count} : i16, i32 -> $m"), |lane| {
                lane_count + lane < count
            });
        }
    }
}

#[test]
fn logic_ops_apply_their_mask() {
    let cases: [(&str, fn(bool, bool, bool) -> bool); 4] = [
        ("pand", |lhs, rhs, mask| mask && lhs && rhs),
        ("por", |lhs, rhs, mask| mask && (lhs || rhs)),
        ("pxor", |lhs, rhs, mask| mask && lhs != rhs),
        ("psel", |lhs, rhs, mask| if mask { lhs } else { rhs }),
    ];
    for (op, compute) in cases {
        let ops = format!("%p = pto.pset_b16 \"PAT_M4\" : $m\n%r = pto.{op} %n, %p, %m : $m, $m, $m -> $m");
        check_mask("i16", &ops, |lane| compute(is_other_active(lane), lane % 4 == 0, is_active(lane)));
    }
    check_mask("i32", "%r = pto.pnot %n, %m : $m, $m -> $m", |lane| is_active(lane) && !is_other_active(lane));
}

#[test]
fn packs_and_unpacks_move_every_second_bit() {
    for (half, part) in ["LOWER", "HIGHER"].into_iter().enumerate() {
        check_mask("i8", &format!("%r = pto.ppack %m, \"{part}\" : $m -> $m"), |bit| {
            bit / 128 == half && is_active(bit % 128 * 2)
        });
        check_mask("i8", &format!("%r = pto.punpack %m, \"{part}\" : $m -> $m"), |bit| {
            bit % 2 == 0 && is_active(half * 128 + bit / 2)
        });
    }
}

#[test]
fn interleaves_move_whole_lanes() {
    for (ty, suffix) in TYPES {
        let lane_count = get_lane_count(ty);
        let get_lane = |operand, lane| if operand == 0 { is_active(lane) } else { is_other_active(lane) };
        for (half, results) in ["%r, %high", "%low, %r"].into_iter().enumerate() {
            let format_op = |op| format!("{results} = pto.{op}_{suffix} %m, %n : $m, $m -> $m, $m");
            check_mask(ty, &format_op("pintlv"), |lane| get_lane(lane % 2, (half * lane_count + lane) / 2));
            check_mask(ty, &format_op("pdintlv"), |lane| {
                get_lane(2 * lane / lane_count, (2 * lane + half) % lane_count)
            });
        }
    }
}
