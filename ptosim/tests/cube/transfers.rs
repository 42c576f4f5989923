//! Transfers between global memory and the vector buffer, and the control register.

use half::{bf16, f16};

use crate::common::{Input, Stage, make_buffer, make_zeroed_buffer, run_kernel};
use crate::{assert_script_fails, expand_kernel, make_bytes, run_script};

const LOAD_TYPES: &str = ": !pto.ptr<i16, gm>, !pto.ptr<i16, ub>, i64, i64, i64, i64, i64";
const STORE_TYPES: &str = ": !pto.ptr<i16, ub>, !pto.ptr<i16, gm>, i64, i64, i64, i64";
const LOOP_TYPES: &str = ", loop i64, i64, i64";

fn format_load(byte_count: usize) -> String {
    format!("pto.mte_gm_ub @gm:i16:0, @ub:i16:0, #0, #{byte_count} nburst(#1, #0, #0)\n")
}

fn format_store(byte_count: usize) -> String {
    format!("pto.mte_ub_gm @ub:i16:0, @gm:i16:1, #{byte_count} nburst(#1, #0, #0)\n")
}

#[test]
fn bursts_follow_three_nested_loops() {
    let source = make_bytes(4096);
    let loop_types = LOOP_TYPES.repeat(3);
    // The bytes between the bursts at each level of the strided side are 34, 100, 400 and 1000.
    let offsets: Vec<_> =
        (0..24).map(|index| index % 2 * 34 + index / 2 % 3 * 100 + index / 6 % 2 * 400 + index / 12 * 1000).collect();
    let gather = format!(
        "pto.mte_gm_ub @gm:i16:0, @ub:i16:0, #0, #32 nburst(#2, #34, #32) loop(#3, #100, #64) loop(#2, #400, #192) \
         loop(#2, #1000, #384) {LOAD_TYPES}{loop_types}\n{}",
        format_store(768)
    );
    let expected: Vec<_> = offsets.iter().flat_map(|&offset| source[offset..][..32].to_vec()).collect();
    assert_eq!(run_script(&gather, &[make_buffer(&source), make_zeroed_buffer(768)]).buffers[1], expected);

    let scatter = format!(
        "{}pto.mte_ub_gm @ub:i16:0, @gm:i16:1, #6 nburst(#2, #32, #34) loop(#3, #64, #100) loop(#2, #192, #400) \
         loop(#2, #384, #1000) {STORE_TYPES}{loop_types}",
        format_load(768)
    );
    let mut expected = vec![0; 2048];
    for (index, &offset) in offsets.iter().enumerate() {
        expected[offset..][..6].copy_from_slice(&source[index * 32..][..6]);
    }
    assert_eq!(run_script(&scatter, &[make_buffer(&source), make_zeroed_buffer(2048)]).buffers[1], expected);
}

#[test]
fn load_pads_each_burst_to_a_block() {
    let source: Vec<i16> = (1..=40).collect();
    let inputs = [make_buffer(&source), make_zeroed_buffer(128)];
    let script = format!(
        "pto.mte_gm_ub @gm:i16:0, @ub:i16:0, #0, #20 nburst(#2, #40, #64) pad(#-7:i16, #3, #4) \
         {LOAD_TYPES}, pad i16, i64, i64\n{}",
        format_store(128)
    );
    let expected = [&[-7; 3], &source[..10], &[-7; 22], &source[20..30], &[-7; 19]].concat();
    assert_eq!(run_script(&script, &inputs).get_elements::<i16>(1), expected);

    // Adjacent bursts are packed, and only the last is padded.
    let script = format!(
        "pto.mte_gm_ub @gm:i16:0, @ub:i16:0, #0, #10 nburst(#2, #40, #10) pad(#-7:i16) {LOAD_TYPES}, pad i16\n{}",
        format_store(32)
    );
    let expected = [&source[..5], &source[20..25], &[-7; 6]].concat();
    assert_eq!(run_script(&script, &inputs).get_elements::<i16>(1)[..16], expected);
}

#[test]
fn raw_operands_are_truncated_to_their_fields() {
    let source = make_bytes(128);
    let [burst_count, length] = [2, 32].map(|value| value + (1 << 21));
    let script = format!(
        "pto.copy_gm_to_ubuf @gm:i16:0, @ub:i16:0, #0, #{burst_count}, #{length}, #0, #0, #0:i1, #0, #64, #32\n{}",
        format_store(64)
    );
    let inputs = [make_buffer(&source), make_zeroed_buffer(64)];
    let outputs = run_kernel(&expand_kernel(&script, 2), Stage::Unchanged, &inputs);
    assert_eq!(outputs.buffers[1], [&source[..32], &source[64..96]].concat());
}

#[test]
fn copies_within_the_vector_buffer_skip_gaps() {
    let source = make_bytes(512);
    let mut expected = source.clone();
    expected.copy_within(0..32, 256);
    expected.copy_within(96..128, 320);
    for copy in [
        "mte_ub_ub @ub:i16:0, @ub:i16:256, #1 nburst(#2, #2, #1)",
        "copy_ubuf_to_ubuf @ub:i16:0, @ub:i16:256, #0, #2, #1, #2, #1",
    ] {
        let script = format!("{}pto.{copy}\n{}", format_load(512), format_store(512));
        assert_eq!(run_script(&script, &[make_buffer(&source), make_zeroed_buffer(512)]).buffers[1], expected);
    }
}

#[test]
fn atomic_stores_combine_each_type() {
    let encoders: [(&str, fn(i8) -> Vec<u8>); 6] = [
        ("f32", |value| f32::from(value).to_le_bytes().into()),
        ("f16", |value| f16::from(value).to_le_bytes().into()),
        ("bf16", |value| bf16::from(value).to_le_bytes().into()),
        ("s32", |value| i32::from(value).to_le_bytes().into()),
        ("s16", |value| i16::from(value).to_le_bytes().into()),
        ("s8", |value| value.to_le_bytes().into()),
    ];
    let cases = [("add", [2, -8, 9]), ("max", [5, -2, 7]), ("min", [-3, -6, 2]), ("none", [5, -6, 2])];
    for (ty, encode) in encoders {
        let encode_all = |values: [i8; 3]| values.map(encode).concat();
        for (operation, expected) in cases {
            let byte_count = encode_all(expected).len();
            let script = format!(
                "{}pto.set_atomic_{ty}\npto.set_atomic_{operation}\n{}",
                format_load(byte_count),
                format_store(byte_count)
            );
            let inputs = [[5, -6, 2], [-3, -2, 7]].map(|values| Input::Buffer(encode_all(values)));
            assert_eq!(run_script(&script, &inputs).buffers[1], encode_all(expected), "{operation} of {ty}");
        }
    }
}

#[test]
fn control_register_keeps_its_bits() {
    let script = "%initial = pto.get_ctrl : i64
        %set = pto.sbitset1 %initial, #3 : i64, i64 -> i64
        %cleared = pto.sbitset0 %set, #48 : i64, i64 -> i64
        pto.set_ctrl %cleared : i64
        pto.set_atomic_f16
        pto.set_atomic_min
        pto.set_store_atomic_cfg #4
        %final = pto.get_ctrl : i64
        pto.store_scalar %initial, %buffer0[#0:index ] : !pto.ptr<i64, gm>, i64
        pto.store_scalar %final, %buffer0[#1:index ] : !pto.ptr<i64, gm>, i64";
    let outputs = run_kernel(&expand_kernel(script, 1), Stage::Unchanged, &[make_zeroed_buffer(16)]);
    assert_eq!(outputs.get_elements::<u64>(0), [1 << 48, 1 << 3 | 2 << 6 | 2 << 9]);
}

#[test]
fn sdma_copies_bytes() {
    let source = make_bytes(100);
    let script = "%session = pto.session_init @gm:i8:2 : !pto.ptr<i8, gm> -> !pto.dma_session<sdma>
        %record = pto.sdma_gm_gm @gm:i8:1, @gm:i8:0, #77 session(%session) \
        : !pto.ptr<i8, gm>, !pto.ptr<i8, gm>, i64, !pto.dma_session<sdma> -> !pto.ptr<i64, gm>";
    let inputs = [make_buffer(&source), make_zeroed_buffer(100), make_zeroed_buffer(128)];
    let outputs = run_kernel(&expand_kernel(script, 3), Stage::Unchanged, &inputs);
    assert_eq!(outputs.buffers[1], [&source[..77], &[0; 23]].concat());
}

#[test]
fn undefined_transfers_are_errors() {
    let cases = [
        (
            "pto.mte_gm_ub @gm:i16:0, @ub:i16:16, #0, #32 nburst(#1, #0, #0)",
            "byte 16 of `vec` memory is not a multiple of 32",
        ),
        (
            "pto.mte_gm_ub @gm:i16:0, @ub:i16:0, #0, #32 nburst(#2, #32, #40)",
            "byte 40 of `vec` memory is not a multiple of 32",
        ),
        ("pto.mte_gm_ub @gm:i16:0, @ub:i16:0, #0, #2000000 nburst(#2000000, #0, #0)", "the limit is"),
        ("pto.set_atomic_f32\npto.mte_ub_gm @ub:i16:0, @gm:i16:0, #6 nburst(#1, #0, #0)", "a burst of 6 bytes"),
        ("pto.set_ctrl #448\npto.mte_ub_gm @ub:i16:0, @gm:i16:0, #32 nburst(#1, #0, #0)", "undefined atomic type 7"),
        ("%word = pto.sbitset1 #0, #64 : i64, i64 -> i64", "the bit index 64"),
        (
            "pto.copy_gm_to_cbuf_multi_nd2nz @gm:i16:0, @l1:i16:0, #0, #32, #0, #1, #16, #0, #0:i1",
            "`pto.set_mte2_nz_para`",
        ),
    ];
    for (script, expected_message) in cases {
        assert_script_fails(script, &[make_zeroed_buffer(128)], expected_message);
    }
}
