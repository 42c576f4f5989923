//! Loads and stores.

use super::*;

/// Distinct for each index, and never zero.
fn get_element(index: usize) -> f64 {
    index as f64 + 1.0
}

fn count_active_lanes(lane_count: usize) -> usize {
    (0..lane_count).filter(|&lane| is_active(lane)).count()
}

fn define_offsets(name: &str, first: usize, step: usize) -> String {
    let offsets = Vec::from_iter((0..LANE_COUNT).map(|lane| first.saturating_sub(step * lane)));
    format!(
        "%{name} = \"pto.vmi.constant\"() {{value = dense<{offsets:?}> : tensor<128xi32>}} : () -> !pto.vmi.vreg<128xi32>\n"
    )
}

/// Defines `%blocks`, which is 2, `%offsets`, whose lane `i` is `400 - 3 * i`, and `%bytes`, with `1280 - 64 * i`.
fn format_body(op: &str) -> String {
    let offsets = define_offsets("offsets", 400, 3) + &define_offsets("bytes", 1280, 64);
    format!("%blocks = arith.constant 2 : i16\n{offsets}{}", op.replace("!o", "!pto.vmi.vreg<128xi32>"))
}

#[test]
fn loads_read_the_addressed_elements() {
    // The index that each lane reads, and whether an inactive lane is zero or comes from `%b`.
    let cases: [(_, fn(usize) -> usize, Option<Formula>); 13] = [
        ("%r = pto.vmi.vload %pa[%c3] : !p, index -> !v", |lane| 3 + lane, None),
        (
            "%r = pto.vmi.vload %pa[%c3], %c20 {group = 8} : !p, index -> !v",
            |lane| 3 + lane / 16 * 20 + lane % 16,
            None,
        ),
        (
            "%r = pto.vmi.group_load %pa[%c1], %c64 {num_groups = 4} : !p, index -> !v",
            |lane| 1 + lane / 32 * 64 + lane % 32,
            None,
        ),
        ("%r = pto.vmi.group_slot_load %pa[%c1], %c3 {num_groups = 128} : !p, index -> !v", |lane| 1 + 3 * lane, None),
        (
            "%r = pto.vmi.group_broadcast_load %pa[%c1], %c5 {num_groups = 8} : !p, index -> !v",
            |lane| 1 + lane / 16 * 5,
            None,
        ),
        ("%r = pto.vmi.vload %pa[%c64], %blocks : !p, index -> !v", |lane| 64 + lane / 8 * 16 + lane % 8, None),
        ("%even, %r = pto.vmi.deinterleave_load %pa[%c3] : !p, index -> !v, !v", |lane| 4 + 2 * lane, None),
        (
            "%r = pto.vmi.stride_load %pa[%c0], %blocks, %m : !p, index, i16, !m -> !v",
            |lane| lane / 8 * 16 + lane % 8,
            Some(&|_| 0.0),
        ),
        ("%r = pto.vmi.masked_load %pa[%c5], %m, %b : !p, index, !m, !v -> !v", |lane| 5 + lane, Some(&get_rhs)),
        (
            "%r = pto.vmi.expand_load %pa[%c5], %m, %b : !p, index, !m, !v -> !v",
            |lane| 5 + count_active_lanes(lane),
            Some(&get_rhs),
        ),
        ("%r = pto.vmi.vgather %pa, %offsets, %m : !p, !o, !m -> !v", |lane| 400 - 3 * lane, Some(&|_| 0.0)),
        ("%r = pto.vmi.gather %pa[%offsets], %m, %b : !p, !o, !m, !v -> !v", |lane| 400 - 3 * lane, Some(&get_rhs)),
        (
            "%r = pto.vmi.vgatherb %pa, %bytes, %m : !p, !o, !m -> !v",
            |lane| 320 - lane / 8 * 16 + lane % 8,
            Some(&|_| 0.0),
        ),
    ];
    for (op, get_index, get_inactive) in cases {
        check_register(["f32"; 2], [&get_element, &get_rhs], &format_body(op), &|lane| match get_inactive {
            Some(get_inactive) if !is_active(lane) => get_inactive(lane),
            _ => get_element(get_index(lane)),
        });
    }
    let body = "%s = arith.constant 7 : i16
        %offsets = pto.vmi.vci %s : i16 -> !pto.vmi.vreg<128xui16>
        %r = pto.vmi.vgather %pa, %offsets, %m : !p, !pto.vmi.vreg<128xui16>, !m -> !w";
    check_register(["si8", "si16"], [&get_lhs; 2], body, &|lane| apply_mask(lane, get_lhs(7 + lane).rem_euclid(256.0)));
}

#[test]
fn stores_write_only_the_addressed_elements() {
    let get_block_index = |lane| lane / 8 * 16 + lane % 8;
    let cases: [(_, fn(usize) -> usize); 12] = [
        ("store %a, %out[%c3] : !v, !q, index", |lane| 3 + lane),
        ("vstore %a, %out[%c3], %m : !v, !q, index, !m", |lane| 3 + lane),
        ("masked_store %a, %out[%c5], %m : !v, !q, index, !m", |lane| 5 + lane),
        ("compress_store %a, %out[%c5], %m : !v, !q, index, !m", |lane| 5 + count_active_lanes(lane)),
        ("vstore %a, %out[%c1], %c20 {group = 8} : !v, !q, index", |lane| 1 + lane / 16 * 20 + lane % 16),
        ("group_store %a, %out[%c1], %c3 {num_groups = 128} : !v, !q, index", |lane| 1 + 3 * lane),
        ("vstore %a, %out[%c0], %blocks : !v, !q, index", get_block_index),
        ("vstore %a, %out[%c0], %blocks, %m : !v, !q, index, !m", get_block_index),
        ("vsstb %a, %out[%c0], %blocks, %m : !v, !q, index, !m", get_block_index),
        ("stride_store %a, %out[%c0], %blocks, %m : !v, !q, index, i16, !m", get_block_index),
        ("vscatter %a, %out, %offsets, %m : !v, !q, !o, !m", |lane| 400 - 3 * lane),
        ("scatter %a, %out[%offsets], %m : !v, !q, !o, !m", |lane| 400 - 3 * lane),
    ];
    for (op, get_index) in cases {
        let mut expected = [0.0; ELEMENT_COUNT];
        for lane in (0..LANE_COUNT).filter(|&lane| is_active(lane) || !op.contains("%m")) {
            expected[get_index(lane)] = get_element(lane);
        }
        let kernel = Kernel::new(["f32"; 2], [&get_element; 2], &format_body(&format!("pto.vmi.{op}")));
        kernel.check_output(ELEMENT_COUNT, &|index| expected[index]);
    }
    let kernel = Kernel::new_uniform("f16", "pto.vmi.interleave_store %a, %b, %out[%c0] : !v, !v, !q, index");
    kernel.check_output(256, &|index| if index % 2 == 0 { get_lhs(index / 2) } else { get_rhs(index / 2) });
    let body = "pto.vmi.vstore %a, %out[%c0], %c1 {group = 128} : !v, !q, index";
    Kernel::new(["i32", "ui8"], [&|lane| 257.0 * lane as f64; 2], body).check_output(128, &|lane| lane as f64);
}

#[test]
fn only_active_lanes_must_be_in_bounds() {
    // The vector buffer ends 20 elements after `%end`.
    let format_tail_access = |lane_count: &str| {
        format!(
            "%end = arith.constant 65516 : index
            %k = pto.vmi.create_mask {lane_count} : index -> !m
            pto.vmi.vstore %a, %pa[%end], %k : !v, !p, index, !m
            %r = pto.vmi.masked_load %pa[%end], %k, %b : !p, index, !m, !v -> !v"
        )
    };
    check_uniform("f32", &format_tail_access("%c20"), &|lane| if lane < 20 { get_lhs(lane) } else { get_rhs(lane) });
    Kernel::new_uniform("f32", &format_tail_access("%c64"))
        .check_error("out of bounds: it writes bytes 262064..262320");
}

#[test]
fn undefined_accesses_are_errors() {
    let body = format_body("pto.vmi.vsstb %a, %out[%c1], %blocks, %m : !v, !q, index, !m");
    Kernel::new_uniform("f32", &body).check_error("byte 4100 of `vec` memory is not a multiple of 32");
    let body = format_body("pto.vmi.vscatter %a, %out, %bytes, %m : !v, !q, !o, !m");
    Kernel::new_uniform("f32", &body).check_error("lanes 20 and 21 both store at offset 0");
    let body = "%r = pto.vmi.vload %ga[%c0] : !g, index -> !v\npto.vmi.vstore %r, %out[%c0] : !v, !q, index";
    Kernel::new_uniform("f32", body).check_error("`source` must point to the vector buffer");
}
