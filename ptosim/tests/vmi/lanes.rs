//! Ops that create masks and registers, or move lanes.

use super::*;

#[test]
fn masks_are_created_and_combined() {
    let cases: [(_, fn(usize) -> bool); 19] = [
        ("%k = pto.vmi.create_mask %c20 : index -> !m", |lane| lane < 20),
        ("%k = pto.vmi.create_mask %c200 : index -> !m", |_| true),
        ("%n = arith.constant -1 : index\n%k = pto.vmi.create_mask %n : index -> !m", |_| false),
        ("%k = pto.vmi.create_group_mask %c5 {num_groups = 8, group_size = 16} : index -> !m", |lane| lane % 16 < 5),
        (r#"%k = pto.vmi.pset "PAT_ALL" {group = 8} : !m"#, |_| true),
        (r#"%k = pto.vmi.pge "PAT_VL25" : !m"#, |lane| lane < 25),
        (r#"%k = pto.vmi.pge "PAT_VL25" {group = 4} : !m"#, |lane| lane % 32 < 25),
        ("%k, %rest = pto.vmi.plt %count : i32 -> !m, i32", |_| true),
        ("%j, %n = pto.vmi.plt %count : i32 -> !m, i32\n%k, %o = pto.vmi.plt %n : i32 -> !m, i32", |lane| lane < 22),
        ("%k = pto.vmi.mask_and %m, %low : !m, !m -> !m", |lane| is_active(lane) && lane < 64),
        ("%k = pto.vmi.vand %m, %low : !m, !m -> !m", |lane| is_active(lane) && lane < 64),
        ("%k = pto.vmi.mask_or %m, %low : !m, !m -> !m", |lane| is_active(lane) || lane < 64),
        ("%k = pto.vmi.vor %m, %low : !m, !m -> !m", |lane| is_active(lane) || lane < 64),
        ("%k = pto.vmi.mask_xor %m, %low : !m, !m -> !m", |lane| is_active(lane) != (lane < 64)),
        ("%k = pto.vmi.vxor %m, %low : !m, !m -> !m", |lane| is_active(lane) != (lane < 64)),
        ("%k = pto.vmi.mask_not %m : !m -> !m", |lane| !is_active(lane)),
        ("%k = pto.vmi.vnot %m : !m -> !m", |lane| !is_active(lane)),
        (r#"%k = "pto.vmi.constant_mask"() {value = dense<true> : tensor<128xi1>} : () -> !m"#, |_| true),
        (r#"%k = "pto.vmi.constant_mask"() {value = dense<false> : tensor<128xi1>} : () -> !m"#, |_| false),
    ];
    for (ops, expected) in cases {
        let body = format!("%count = arith.constant 150 : i32\n%low = pto.vmi.create_mask %c64 : index -> !m\n{ops}");
        check_mask("f32", [&get_lhs; 2], &body, &expected);
    }
}

#[test]
fn registers_are_created() {
    let cases: [(_, _, fn(usize) -> f64); 10] = [
        ("f32", "vbrc %float : f32", |_| 2.5),
        ("i16", "broadcast %integer : i16", |_| -3.0),
        ("f32", "vbrc %first : !pto.vmi.vreg<1xf32>", |_| get_lhs(0)),
        ("f32", "vbrc %rows {group = 8} : !pto.vmi.vreg<8xf32>", |lane| get_lhs(lane / 16)),
        ("f32", "group_broadcast %rows {num_groups = 8} : !pto.vmi.vreg<8xf32>", |lane| get_lhs(lane / 16)),
        ("f32", "vci %float : f32", |lane| 2.5 + lane as f64),
        ("i16", r#"iota %integer {order = "DESC"} : i16"#, |lane| -3.0 - lane as f64),
        ("f32", r#"vci %float {order = "DESC", group = 2} : f32"#, |lane| 2.5 - (lane % 64) as f64),
        ("i16", "group_iota %integer {group = 8} : i16", |lane| (lane % 16) as f64 - 3.0),
        ("i32", "active_prefix_index %m : !m", |lane| (0..lane).filter(|&lane| is_active(lane)).count() as f64),
    ];
    for (ty, op, expected) in cases {
        let body = format!(
            "%float = arith.constant 2.5 : f32
            %integer = arith.constant -3 : i16
            %first = pto.vmi.vload %pa[%c0] : !p, index -> !pto.vmi.vreg<1x{ty}>
            %rows = pto.vmi.vload %pa[%c0] : !p, index -> !pto.vmi.vreg<8x{ty}>
            %r = pto.vmi.{op} -> !v"
        );
        check_uniform(ty, &body, &expected);
    }
    let values = format!("{:?}", Vec::from_iter((0..LANE_COUNT).map(get_rhs)));
    let body = format!(r#"%r = "pto.vmi.constant"() {{value = dense<{values}> : tensor<128xf16>}} : () -> !v"#);
    check_uniform("f16", &body, &get_rhs);
}

/// The lanes of `%a`, and then those of `%b`.
fn get_concatenated(index: usize) -> f64 {
    if index < LANE_COUNT { get_lhs(index) } else { get_rhs(index - LANE_COUNT) }
}

fn get_interleaved(index: usize) -> f64 {
    get_concatenated(index % 2 * LANE_COUNT + index / 2)
}

#[test]
fn lanes_are_moved() {
    let cases: [(_, fn(usize) -> f64); 9] = [
        ("%r = pto.vmi.vsel %m, %a, %b : !m, !v, !v -> !v", |lane| {
            [get_rhs, get_lhs][usize::from(is_active(lane))](lane)
        }),
        ("%r = pto.vmi.select %m, %b, %a : !m, !v, !v -> !v", |lane| {
            [get_lhs, get_rhs][usize::from(is_active(lane))](lane)
        }),
        ("%r = pto.vmi.compress %a, %m : !v, !m -> !v", |index| {
            (0..LANE_COUNT).filter(|&lane| is_active(lane)).nth(index).map_or(0.0, get_lhs)
        }),
        ("%r, %high = pto.vmi.vintlv %a, %b, %m : !v, !v, !m -> !v, !v", get_interleaved),
        ("%low, %r = pto.vmi.vintlv %a, %b, %m : !v, !v, !m -> !v, !v", |lane| get_interleaved(LANE_COUNT + lane)),
        ("%r, %odd = pto.vmi.vdintlv %a, %b, %m : !v, !v, !m -> !v, !v", |lane| get_concatenated(2 * lane)),
        ("%even, %r = pto.vmi.vdintlv %a, %b, %m : !v, !v, !m -> !v, !v", |lane| get_concatenated(2 * lane + 1)),
        (
            r#"%wide = pto.vmi.vload %pa[%c0] : !p, index -> !pto.vmi.vreg<384xi16>
            %x, %y, %r = "pto.vmi.channel_split"(%wide) : (!pto.vmi.vreg<384xi16>) -> (!v, !v, !v)"#,
            |lane| get_lhs(3 * lane + 2),
        ),
        (
            r#"%last = arith.constant 127 : i16
            %positions = pto.vmi.vci %last {order = "DESC"} : i16 -> !v
            %r = pto.vmi.vselr %a, %positions : !v, !v -> !v"#,
            |lane| get_lhs(127 - lane),
        ),
    ];
    for (body, expected) in cases {
        check_uniform("i16", body, &expected);
    }
    let indices = Vec::from_iter((0..LANE_COUNT).map(|lane| lane * lane % LANE_COUNT));
    check_uniform("f32", &format!("%r = pto.vmi.shuffle %a[{indices:?}] : !v -> !v"), &|lane| get_lhs(indices[lane]));
    let body = r#"%r = "pto.vmi.channel_merge"(%a, %b) : (!v, !v) -> !pto.vmi.vreg<256xf32>
        pto.vmi.vstore %r, %out[%c0] : !pto.vmi.vreg<256xf32>, !q, index"#;
    Kernel::new_uniform("f32", body).check_output(256, &get_interleaved);
    let body = "%r = pto.vmi.vselr %a, %b : !v, !v -> !v\npto.vmi.vstore %r, %out[%c0] : !v, !q, index";
    Kernel::new_uniform("i8", body).check_error("lane 0 selects lane 249, but the source has 128");
}

#[test]
fn elements_are_split_and_joined() {
    let get_whole = |lane| get_lhs(lane).rem_euclid(256.0) + get_rhs(lane) * 256.0;
    check_register(["i8", "i16"], [&get_lhs, &get_rhs], "%r = pto.vmi.vzip %a, %b : !v, !v -> !w", &get_whole);
    check_register(["i16", "i8"], [&get_whole; 2], "%r, %high = pto.vmi.vunzip %a : !v -> !w, !w", &get_lhs);
    check_register(["i16", "i8"], [&get_whole; 2], "%low, %r = pto.vmi.vunzip %a : !v -> !w, !w", &get_rhs);
}

#[test]
fn a_layout_selects_the_physical_registers() {
    let cases: [(_, _, fn(usize) -> usize); 4] = [
        ("contiguous", 2, |lane| lane ^ 64),
        ("deinterleaved = 2", 2, |lane| lane ^ 1),
        ("block_deinterleaved = 2", 2, |lane| lane ^ 8),
        ("contiguous, lane_stride = 2", 4, |lane| lane ^ 96),
    ];
    for (layout, part_count, get_source_lane) in cases {
        let dense = "!pto.vmi.vreg<128xf32, #pto.vmi.layout<contiguous>>";
        let whole = format!("!pto.vmi.vreg<128xf32, #pto.vmi.layout<{layout}>>");
        let part_types = vec!["!pto.vreg<64xf32>"; part_count].join(", ");
        let reversed_parts = Vec::from_iter((0..part_count).rev().map(|index| format!("%parts#{index}"))).join(", ");
        let body = format!(
            r#"%dense = pto.vmi.load %pa[%c0] : !p, index -> {dense}
            %whole = pto.vmi.ensure_layout %dense : {dense} -> {whole}
            %parts:{part_count} = "pto.vmi.unpack"(%whole) : ({whole}) -> ({part_types})
            %r = "pto.vmi.pack"({reversed_parts}) : ({part_types}) -> {whole}
            pto.vmi.store %r, %out[%c0] : {whole}, !q, index"#
        );
        Kernel::new_uniform("f32", &body).check_output(LANE_COUNT, &|lane| get_lhs(get_source_lane(lane)));
    }
}

#[test]
fn a_mask_keeps_its_lanes_in_any_layout() {
    let [dense, strided, bytes] = [
        "b32, #pto.vmi.layout<contiguous>",
        "b32, #pto.vmi.layout<deinterleaved = 2>",
        "b8, #pto.vmi.layout<contiguous>",
    ]
    .map(|parameters| format!("!pto.vmi.mask<128x{parameters}>"));
    let register = "!pto.vmi.vreg<128xi8, #pto.vmi.layout<contiguous>>";
    let body = format!(
        r#"%prefix = pto.vmi.create_mask %c5 : index -> {dense}
        %strided = pto.vmi.ensure_mask_layout %prefix : {dense} -> {strided}
        %even, %odd = "pto.vmi.unpack"(%strided) : ({strided}) -> (!pto.mask<b32>, !pto.mask<b32>)
        %packed = "pto.vmi.pack"(%even, %odd) : (!pto.mask<b32>, !pto.mask<b32>) -> {dense}
        %k = pto.vmi.ensure_mask_granularity %packed : {dense} -> {bytes}
        %r = pto.vmi.load %pa[%c0] : !p, index -> {register}
        pto.vmi.masked_store %r, %out[%c0], %k : {register}, !q, index, {bytes}"#
    );
    let expected = |lane| if matches!(lane, 0..3 | 64..66) { get_lhs(lane) } else { 0.0 };
    Kernel::new_uniform("i8", &body).check_output(LANE_COUNT, &expected);
}
