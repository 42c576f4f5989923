//! Streams of unaligned loads and stores.

use crate::harness::*;

const START_STORE: &str = "%start = pto.addptr %out, %c3 : $p -> $p\n%s0 = pto.init_align : !pto.align\n";
const START_LOAD: &str = "%start = pto.addptr %in, %c3 : $p -> $p\n%s0 = pto.vldas %start : $p -> !pto.align\n";

#[test]
fn loads_start_at_any_element() {
    let input = decode_values("ui32", &make_input_bytes());
    let compute = |ops: &str| compute_lanes("ui32", &[&input], &format!("{START_LOAD}{ops}"));
    let first = "%s1, %next = pto.vldus %start, %s0, %c70 : $p, !pto.align, index -> $v, !pto.align, $p";
    assert_eq!(compute(&format!("%r, {first}")), input[3..67]);
    assert_eq!(
        compute(&format!("%x, {first}\n%r, %s2 = pto.vldus %next, %s1 : $p, !pto.align -> $v, !pto.align")),
        input[73..137]
    );
    assert_eq!(compute_lanes("ui32", &[&input], "%r = pto.uvld %in[%c5] : $p, index -> $v"), input[5..69]);
}

#[test]
fn counted_stores_append_and_flush() {
    let input = make_input_bytes();
    let appends = format!(
        "{START_STORE}%s1, %p1 = pto.vstus %s0, %w2, %a, %start : !pto.align, i32, $v, $p -> !pto.align, $p
        %s2 = pto.vstus %s1, %w64, %b, %p1 : !pto.align, i32, $v, $p -> !pto.align\n"
    );
    let expected = [&input[..8], &input[256..512]].concat();
    let flushed = run_ops("ui32", &input, &format!("{appends}pto.vstas %s2, %p1, %w64 : !pto.align, $p, i32"));
    assert_eq!(flushed, make_output_bytes(12, &expected));
    // Without a flush, the incomplete last block is not written.
    assert_eq!(run_ops("ui32", &input, &appends), make_output_bytes(12, &expected[..256 - 12]));
}

#[test]
fn squeezed_stores_advance_the_offset_register() {
    let ops = format!(
        "{START_STORE}pto.sprclr \"AR\"
        %x = pto.vsqz %a, %m : $v, $m -> $v
        %y = pto.vsqz %b, %n : $v, $m -> $v
        %s1 = pto.vstur %s0, %x, %start, \"POST_UPDATE\" : !pto.align, $v, $p -> !pto.align
        %s2 = pto.vstur %s1, %y, %start, \"POST_UPDATE\" : !pto.align, $v, $p -> !pto.align
        pto.vstar %s2, %start : !pto.align, $p
        pto.sprsti \"AR\", %out[%w100] : $p, i32
        pto.sprclr \"AR\"
        pto.sprsts \"AR\", %out[%w404] : $p, i32"
    );
    let input = decode_values("ui32", &make_input_bytes());
    let kept_lanes = (0..128).filter(|&lane| if lane < 64 { is_active(lane) } else { is_other_active(lane - 64) });
    let kept = encode_values("ui32", kept_lanes.map(|lane| input[lane]));
    let mut expected = make_output_bytes(12, &kept);
    expected[400..408].copy_from_slice(&(kept.len() as u64).to_le_bytes());
    assert_eq!(run_ops("ui32", &make_input_bytes(), &ops), expected);
}

#[test]
fn mask_stores_append_one_bit_for_each_lane() {
    for ty in ["ui16", "ui32"] {
        let ops = format!(
            "{START_STORE}%s1, %p1 = pto.pstu %s0, %m, %start : !pto.align, $m, $p -> !pto.align, $p
            %s2, %p2 = pto.pstu %s1, %n, %p1 : !pto.align, $m, $p -> !pto.align, $p
            pto.vstas %s2, %p2, %w0 : !pto.align, $p, i32"
        );
        let expected =
            [pack_bits(get_lane_count(ty), is_active), pack_bits(get_lane_count(ty), is_other_active)].concat();
        assert_eq!(run_ops(ty, &[], &ops), make_output_bytes(3 * get_byte_size(ty), &expected));
    }
}

#[test]
fn invalid_streams_are_errors() {
    let append = |count| {
        format!("{START_STORE}%s1 = pto.vstus %s0, %w{count}, %a, %start : !pto.align, i32, $v, $p -> !pto.align\n")
    };
    assert_error(try_run_ops("ui32", &[], &append(65)), "`offset` is 65");
    let early_flush = append(2) + "pto.vstas %s1, %start, %w1 : !pto.align, $p, i32";
    assert_error(
        try_run_ops("ui32", &[], &early_flush),
        "it accesses byte 2064, but its stream continues at byte 2068",
    );
    let other_block = format!(
        "{START_LOAD}%other = pto.addptr %in, %c9 : $p -> $p
        %r, %s1 = pto.vldus %other, %s0 : $p, !pto.align -> $v, !pto.align"
    );
    assert_error(try_run_ops("ui32", &[], &other_block), "it accesses byte 36, but its stream continues at byte 12");
}
