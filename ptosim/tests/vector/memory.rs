//! Aligned loads and stores, gathers and scatters.

use crate::harness::*;

/// The elements of the input area, and those of an untouched output area.
fn decode_areas(ty: &str) -> [Vec<f64>; 2] {
    [decode_values(ty, &make_input_bytes()), decode_values(ty, &make_output_bytes(0, &[]))]
}

fn run_on_input(ty: &str, ops: &str) -> Vec<f64> {
    decode_values(ty, &run_ops(ty, &make_input_bytes(), ops))
}

#[test]
fn loads_follow_their_distribution() {
    // Each function gives the element that a lane loads.
    let cases: [(&str, &str, fn(usize) -> Option<usize>); 18] = [
        ("NORM", "ui32", Some),
        ("BRC_B8", "ui8", |_| Some(0)),
        ("BRC_B16", "ui16", |_| Some(0)),
        ("BRC_B32", "ui32", |_| Some(0)),
        ("BRC_BLK", "ui32", |lane| Some(lane % 8)),
        ("US_B8", "ui8", |lane| Some(lane / 2)),
        ("US_B16", "ui16", |lane| Some(lane / 2)),
        ("DS_B8", "ui8", |lane| Some(2 * lane)),
        ("DS_B16", "ui16", |lane| Some(2 * lane)),
        ("UNPK_B8", "ui8", |lane| (lane % 2 == 0).then_some(lane / 2)),
        ("UNPK_B16", "ui16", |lane| (lane % 2 == 0).then_some(lane / 2)),
        ("UNPK_B32", "ui32", |lane| (lane % 2 == 0).then_some(lane / 2)),
        ("UNPK4", "ui8", |lane| (lane % 4 == 0).then_some(lane / 4)),
        ("E2B_B16", "ui16", |lane| Some(lane / 16)),
        ("E2B_B32", "ui32", |lane| Some(lane / 8)),
        ("SPLT4CHN", "ui8", |lane| Some(lane % 64 * 4 + lane / 64)),
        ("SPLT2CHN_B8", "ui8", |lane| Some(lane % 128 * 2 + lane / 128)),
        ("SPLT2CHN_B16", "ui16", |lane| Some(lane % 64 * 2 + lane / 64)),
    ];
    for (dist, ty, get_index) in cases {
        let [input, _] = decode_areas(ty);
        let actual =
            compute_lanes(ty, &[&input], &format!("%r = pto.vlds %in[%c32] {{dist = \"{dist}\"}} : $p, index -> $v"));
        assert_eq!(actual, make_lanes(ty, |lane| get_index(lane).map_or(0.0, |index| input[32 + index])), "{dist}");
    }
}

#[test]
fn stores_write_only_active_lanes() {
    // The type of the mask's lanes, the stored bytes of each lane, and the register byte of each stored byte.
    let cases: [(&str, &str, usize, fn(usize) -> usize); 10] = [
        ("NORM_B8", "ui8", 1, |byte| byte),
        ("NORM_B16", "ui16", 2, |byte| byte),
        ("NORM_B32", "ui32", 4, |byte| byte),
        ("PK_B16", "ui16", 1, |byte| 2 * byte),
        ("PK_B32", "ui32", 2, |byte| byte / 2 * 4 + byte % 2),
        ("PK_B64", "ui64", 4, |byte| byte / 4 * 8 + byte % 4),
        ("PK4_B32", "ui32", 1, |byte| 4 * byte),
        ("MRG4CHN_B8", "ui32", 4, |byte| byte / 32 * 32 + byte % 4 * 8 + byte % 32 / 4),
        ("MRG2CHN_B8", "ui16", 2, |byte| byte / 32 * 32 + byte % 2 * 16 + byte % 32 / 2),
        ("MRG2CHN_B16", "ui32", 4, |byte| byte / 32 * 32 + byte % 4 / 2 * 16 + byte % 32 / 4 * 2 + byte % 2),
    ];
    let input = make_input_bytes();
    for (dist, ty, lane_bytes, get_source) in cases {
        for mask in ["%m", "%all"] {
            let get_byte =
                |byte| if mask == "%all" || is_active(byte / lane_bytes) { input[get_source(byte)] } else { UNWRITTEN };
            let expected: Vec<u8> = (0..get_lane_count(ty) * lane_bytes).map(get_byte).collect();
            let ops = format!("pto.vsts %a, %out[%c32], {mask} {{dist = \"{dist}\"}} : $v, $p, index, $m");
            assert_eq!(run_ops(ty, &input, &ops), make_output_bytes(32 * get_byte_size(ty), &expected), "{ops}");
        }
    }
}

#[test]
fn single_element_stores_ignore_the_mask() {
    let input = make_input_bytes();
    for (ty, size) in [("ui8", 1), ("ui16", 2), ("ui32", 4)] {
        let ops = format!(
            "%none = pto.pnot %all, %all : $m, $m -> $m
            pto.vsts %b, %out[%c3], %none {{dist = \"1PT_B{}\"}} : $v, $p, index, $m",
            8 * size
        );
        assert_eq!(run_ops(ty, &input, &ops), make_output_bytes(3 * size, &input[256..][..size]));
    }
}

#[test]
fn pairs_are_deinterleaved_and_interleaved() {
    for (dist, ty, group) in
        [("DINTLV_B8", "ui8", 1), ("DINTLV_B16", "ui16", 1), ("DINTLV_B32", "ui32", 1), ("BDINTLV", "ui32", 8)]
    {
        let [input, _] = decode_areas(ty);
        for (parity, results) in ["%r, %high", "%low, %r"].into_iter().enumerate() {
            let actual = compute_lanes(
                ty,
                &[&input],
                &format!("{results} = pto.vldsx2 %in[%c32], \"{dist}\" : $p, index -> $v, $v"),
            );
            assert_eq!(
                actual,
                make_lanes(ty, |lane| input[32 + (lane / group * 2 + parity) * group + lane % group]),
                "{dist}"
            );
        }
    }
    for (dist, ty) in [("INTLV_B8", "ui8"), ("INTLV_B16", "ui16"), ("INTLV_B32", "ui32")] {
        let [input, mut expected] = decode_areas(ty);
        let lane_count = get_lane_count(ty);
        for index in 0..2 * lane_count {
            expected[32 + index] = input[index % 2 * lane_count + index / 2];
        }
        let ops = format!("pto.vstsx2 %a, %b, %out[%c32], \"{dist}\", %m : $v, $v, $p, index, $m");
        assert_eq!(run_on_input(ty, &ops), expected, "{dist}");
    }
}

#[test]
fn post_update_accesses_the_unmodified_base() {
    let ops = "%x, %in1 = pto.vlds %in[%c16] : $p, index -> $v, $p
        %y, %in2 = pto.vsldb %in1, %h1, %h3, %all : $p, i16, i16, $m -> $v, $p
        %z, %odd, %in3 = pto.vldsx2 %in2[%c_8], \"DINTLV_B32\" : $p, index -> $v, $v, $p
        %last = pto.vlds %in3[%c0] : $p, index -> $v
        %out1 = pto.vsts %x, %out[%c64], %all : $v, $p, index, $m -> $p
        %out2 = pto.vsstb %y, %out1, %h1, %h8, %all : $v, $p, i16, i16, $m -> $p
        pto.vsts %z, %out2[%c0], %all : $v, $p, index, $m
        pto.vsts %last, %out2[%c64], %all : $v, $p, index, $m";
    let [input, _] = decode_areas("ui32");
    let expected =
        [&input[..64], &input[16..80], &make_lanes("ui32", |lane| input[40 + 2 * lane]), &input[32..96]].concat();
    assert_eq!(run_on_input("ui32", ops)[..256], expected);
}

#[test]
fn strided_blocks_follow_their_first_lane() {
    let [input, mut stored] = decode_areas("ui32");
    let get_index = |lane: usize| is_active(lane / 8 * 8).then_some((2 + lane / 8 * 3) * 8 + lane % 8);
    let loaded = compute_lanes("ui32", &[&input], "%r = pto.vsldb %in, %h3, %h2, %m : $p, i16, i16, $m -> $v");
    assert_eq!(loaded, make_lanes("ui32", |lane| get_index(lane).map_or(0.0, |index| input[index])));
    for (index, &value) in (0..64).map(get_index).zip(&input) {
        if let Some(index) = index {
            stored[index] = value;
        }
    }
    assert_eq!(run_on_input("ui32", "pto.vsstb %a, %out, %h3, %h2, %m : $v, $p, i16, i16, $m"), stored);
}

/// Ops that define `%offsets`, which is `scale * lane` where `%m` is active, and out of bounds for 32-bit elements elsewhere.
fn format_offsets(bit_width: usize, scale: usize) -> String {
    let ty = format_register_type(&format!("i{bit_width}"));
    format!(
        "%zero = arith.constant 0 : i{bit_width}
        %scale = arith.constant {scale} : i{bit_width}
        %lanes = pto.vci %zero : i{bit_width} -> {ty}
        %valid = pto.vmuls %lanes, %scale, %all : {ty}, i{bit_width}, $m -> {ty}
        %invalid = pto.vnot %valid, %all : {ty}, $m -> {ty}
        %offsets = pto.vsel %valid, %invalid, %m : {ty}, {ty}, $m -> {ty}\n"
    )
}

#[test]
fn gathers_access_only_active_lanes() {
    for (op, ty, bit_width) in [("vgather2", "ui16", 16), ("vgather2", "ui32", 32), ("vgather2_bc", "ui32", 32)] {
        let [input, _] = decode_areas(ty);
        let offset_type = format_register_type(&ty[1..]);
        let ops =
            format_offsets(bit_width, 3) + &format!("%r = pto.{op} %in, %offsets, %m : $p, {offset_type}, $m -> $v");
        assert_eq!(compute_lanes(ty, &[&input], &ops), make_masked_lanes(ty, |lane| input[3 * lane]), "{op} {ty}");
    }
    let [input, _] = decode_areas("ui16");
    let ops = format_offsets(16, 3)
        + "%r = pto.vgather2 %buffer, %offsets, %m : !pto.ptr<ui8, ub>, !pto.vreg<128xi16>, $m -> $v";
    let bytes = make_input_bytes();
    assert_eq!(compute_lanes("ui16", &[&input], &ops), make_masked_lanes("ui16", |lane| bytes[3 * lane].into()));

    let [input, _] = decode_areas("ui32");
    let ops = format_offsets(32, 96) + "%r = pto.vgatherb %in, %offsets, %m : $p, !pto.vreg<64xi32>, $m -> $v";
    let expected = make_lanes("ui32", |lane| if is_active(lane / 8) { input[lane / 8 * 24 + lane % 8] } else { 0.0 });
    assert_eq!(compute_lanes("ui32", &[&input], &ops), expected);
}

#[test]
fn scatters_access_only_active_lanes() {
    let [input, mut expected] = decode_areas("ui32");
    (0..64).filter(|&lane| is_active(lane)).for_each(|lane| expected[3 * lane] = input[lane]);
    let ops = format_offsets(32, 3) + "pto.vscatter %a, %out, %offsets, %m : $v, $p, !pto.vreg<64xi32>, $m";
    assert_eq!(run_on_input("ui32", &ops), expected);

    let input = make_input_bytes();
    let mut expected = make_output_bytes(0, &[]);
    (0..128).filter(|&lane| is_active(lane)).for_each(|lane| expected[3 * lane] = input[2 * lane]);
    let ops = format_offsets(16, 3)
        + "%bytes = pto.vbitcast %a : $v -> !pto.vreg<256xui8>
        %destination = pto.castptr %d2048 : i64 -> !pto.ptr<ui8, ub>
        pto.vscatter %bytes, %destination, %offsets, %m : !pto.vreg<256xui8>, !pto.ptr<ui8, ub>, !pto.vreg<128xi16>, $m";
    assert_eq!(run_ops("ui16", &input, &ops), expected);
}

#[test]
fn mask_loads_and_stores_follow_their_distribution() {
    let [input, _] = decode_areas("ui8");
    let get_input_bit = |bit: usize| input[64 + bit / 8] as u8 >> (bit % 8) & 1 != 0;
    let loads: [(&str, usize, fn(usize) -> usize); 3] =
        [("NORM", 2, |bit| bit), ("US", 4, |bit| bit / 2), ("DS", 2, |bit| 2 * bit)];
    for (dist, immediate, get_source) in loads {
        let expected = pack_bits(256, |bit| get_input_bit(get_source(bit)));
        for (op, offset) in [("plds", 64), ("pldi", immediate)] {
            let direct = format!("%r = pto.{op} %in[%c{offset}], \"{dist}\" : $p, index -> $m");
            let updated = format!(
                "%first, %next = pto.{op} %in[%c{offset}], \"{dist}\" : $p, index -> $m, $p
                %r = pto.{op} %next[%c0], \"{dist}\" : $p, index -> $m"
            );
            assert_eq!(compute_mask("ui8", &[&input], &direct), expected, "{direct}");
            assert_eq!(compute_mask("ui8", &[&input], &updated), expected, "{updated}");
        }
    }
    let image = make_mask("ui16", is_active);
    for (dist, immediate, bytes) in [("NORM", 2, image), ("PK", 4, pack_bits(128, is_active))] {
        for (op, offset) in [("psts", 64), ("psti", immediate)] {
            let ops = format!("pto.{op} %m, %out[%c{offset}], \"{dist}\" : $m, $p, index");
            assert_eq!(run_ops("ui16", &[], &ops), make_output_bytes(64, &bytes), "{ops}");
        }
    }
}

#[test]
fn misaligned_accesses_are_errors() {
    for (ops, alignment) in [
        ("%r = pto.vlds %in[%c16] : $p, index -> $v", 32),
        ("%r = pto.vlds %in[%c2] {dist = \"BRC_B32\"} : $p, index -> $v", 4),
        ("%r = pto.vlds %in[%c8] {dist = \"E2B_B16\"} : $p, index -> $v", 16),
        ("%low, %high = pto.vldsx2 %in[%c16], \"DINTLV_B8\" : $p, index -> $v, $v", 32),
        ("pto.vsts %a, %out[%c1], %m : $v, $p, index, $m", 32),
        ("pto.psts %m, %out[%c8], \"PK\" : $m, $p, index", 16),
    ] {
        assert_error(try_run_ops("ui8", &[], ops), &format!("is not a multiple of {alignment}"));
    }
    let ops = format_offsets(32, 8) + "%r = pto.vgatherb %in, %offsets, %m : $p, !pto.vreg<64xi32>, $m -> $v";
    assert_error(try_run_ops("ui32", &[], &ops), "is not a multiple of 32");
}

#[test]
fn store_at_the_end_of_memory_is_bounded_by_its_mask() {
    let format_ops = |count| {
        format!(
            "%tail, %rest = pto.plt_b8 %w{count} : i32 -> $m, i32\npto.vsts %a, %in[%c262112], %tail : $v, $p, index, $m"
        )
    };
    run_ops("ui8", &[], &format_ops(32));
    assert_error(try_run_ops("ui8", &[], &format_ops(33)), "out of bounds");
}

#[test]
fn offset_unit_depends_on_the_op_if_element_types_differ() {
    let input = make_input_bytes();
    let get_even_words = |start: usize| input[start..][..512].chunks(4).step_by(2).flatten().copied().collect();
    let loads: [(&str, Vec<u8>); 4] = [
        ("%r = pto.vlds %buffer[%c32] : $b, index -> $v", input[128..384].to_vec()),
        ("%r, %odd = pto.vldsx2 %buffer[%c32], \"DINTLV_B32\" : $b, index -> $v, $v", get_even_words(128)),
        ("%r = pto.uvld %buffer[%c12] : $b, index -> $v", input[12..268].to_vec()),
        (
            "%s0 = pto.vldas %buffer : $b -> !pto.align
            %x, %s1, %next = pto.vldus %buffer, %s0, %c3 : $b, !pto.align, index -> $v, !pto.align, $b
            %r, %s2 = pto.vldus %next, %s1 : $b, !pto.align -> $v, !pto.align",
            input[12..268].to_vec(),
        ),
    ];
    let loads =
        loads.map(|(load, bytes)| (load.to_owned() + &format_store("%r", "ui32", 0), make_output_bytes(0, &bytes)));
    let doubled_words: Vec<u8> = input[..256].chunks(4).flat_map(|word| word.repeat(2)).collect();
    let stores = [
        ("pto.vsts %a, %buffer[%c2080], %all : $v, $b, index, $m", make_output_bytes(32, &input[..256])),
        (
            "pto.vstsx2 %a, %a, %buffer[%c520], \"INTLV_B32\", %all : $v, $v, $b, index, $m",
            make_output_bytes(32, &doubled_words),
        ),
        (
            "%bytes = pto.castptr %d2048 : i64 -> $b
            %s0 = pto.init_align : !pto.align
            %s1 = pto.vstus %s0, %w3, %a, %bytes : !pto.align, i32, $v, $b -> !pto.align
            pto.vstas %s1, %bytes, %w12 : !pto.align, $b, i32",
            make_output_bytes(0, &input[..12]),
        ),
    ];
    for (ops, expected) in loads.into_iter().chain(stores.map(|(store, output)| (store.to_owned(), output))) {
        let ops = ops.replace("$b", "!pto.ptr<ui8, ub>");
        assert_eq!(run_ops("ui32", &input, &ops), expected, "{ops}");
        assert_eq!(run_lowered_ops("ui32", &input, &ops), expected, "{ops}");
    }
}
