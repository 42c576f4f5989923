//! Runs a few ops between an input area and an output area of the vector buffer.
//!
//! In the text of the ops, `$t` is the element type, `$v` its register, `$m` its mask and `$p` its pointer. `%in` and
//! `%out` point to the areas. `%c5`, `%h5`, `%w5` and `%d5` are constants of `index`, `i16`, `i32` and `i64`, and `%c_5`
//! is negative.

use std::collections::BTreeSet;
use std::fmt::Write;

use half::{bf16, f16};

use crate::common::{Input, Stage, format_kernel, try_run_kernel};

pub const AREA_BYTES: usize = 2048;
/// The initial value of each output byte.
pub const UNWRITTEN: u8 = 0xEE;

/// The lanes of the mask `%m`.
pub fn is_active(lane: usize) -> bool {
    lane % 3 != 1 && !(16..32).contains(&lane)
}

/// The lanes of the mask `%n`.
pub fn is_other_active(lane: usize) -> bool {
    lane % 5 < 2
}

pub fn get_byte_size(ty: &str) -> usize {
    let width = ty.trim_start_matches(|character: char| !character.is_ascii_digit());
    width.parse::<usize>().map_or(1, |bit_width| bit_width / 8)
}

pub fn get_lane_count(ty: &str) -> usize {
    256 / get_byte_size(ty)
}

pub fn format_register_type(ty: &str) -> String {
    format!("!pto.vreg<{}x{ty}>", get_lane_count(ty))
}

/// Floats round to nearest even, and integers wrap.
pub fn encode_values(ty: &str, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    let encode = |value: f64| match ty {
        "f16" => f16::from_f64(value).to_bits().into(),
        "bf16" => bf16::from_f64(value).to_bits().into(),
        "f32" => (value as f32).to_bits().into(),
        _ => value as i64,
    };
    values.into_iter().flat_map(|value| encode(value).to_le_bytes().into_iter().take(get_byte_size(ty))).collect()
}

/// A type that is no integer, `f16`, `bf16` or `f32` decodes to its bits.
pub fn decode_values(ty: &str, bytes: &[u8]) -> Vec<f64> {
    let unused_bits = 64 - 8 * get_byte_size(ty);
    let decode = |bits: u64| match ty {
        "f16" => f16::from_bits(bits as u16).to_f64(),
        "bf16" => bf16::from_bits(bits as u16).to_f64(),
        "f32" => f32::from_bits(bits as u32).into(),
        _ if ty.starts_with(['i', 's']) => ((bits << unused_bits) as i64 >> unused_bits) as f64,
        _ => bits as f64,
    };
    let elements = bytes.chunks_exact(get_byte_size(ty));
    elements.map(|element| decode(element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))).collect()
}

/// A register of `ty` whose lanes are `get_lane`.
pub fn make_lanes(ty: &str, get_lane: impl Fn(usize) -> f64) -> Vec<f64> {
    decode_values(ty, &encode_values(ty, (0..get_lane_count(ty)).map(get_lane)))
}

/// Like [`make_lanes`], with zero in the inactive lanes of `%m`.
pub fn make_masked_lanes(ty: &str, get_lane: impl Fn(usize) -> f64) -> Vec<f64> {
    make_lanes(ty, |lane| if is_active(lane) { get_lane(lane) } else { 0.0 })
}

pub fn pack_bits(bit_count: usize, get_bit: impl Fn(usize) -> bool) -> Vec<u8> {
    (0..bit_count / 8).map(|byte| (0..8).map(|bit| u8::from(get_bit(8 * byte + bit)) << bit).sum()).collect()
}

/// The 32 bytes of a mask.
pub fn make_mask(ty: &str, is_set: impl Fn(usize) -> bool) -> Vec<u8> {
    let lane_bytes = get_byte_size(ty);
    pack_bits(256, |bit| bit % lane_bytes == 0 && is_set(bit / lane_bytes))
}

/// An input area in which nearby bytes differ.
pub fn make_input_bytes() -> Vec<u8> {
    (0..AREA_BYTES).map(|index| (index * 37 % 251) as u8).collect()
}

/// An output area with `bytes` at `offset`.
pub fn make_output_bytes(offset: usize, bytes: &[u8]) -> Vec<u8> {
    let mut output = vec![UNWRITTEN; AREA_BYTES];
    output[offset..][..bytes.len()].copy_from_slice(bytes);
    output
}

fn format_constants(body: &str) -> String {
    let names = body.split('%').filter_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    let mut constants = String::new();
    for name in BTreeSet::from_iter(names) {
        for (prefix, ty) in [('c', "index"), ('h', "i16"), ('w', "i32"), ('d', "i64")] {
            if let Some(Ok(value)) = name.strip_prefix(prefix).map(|digits| digits.replace('_', "-").parse::<i64>()) {
                writeln!(constants, "%{name} = arith.constant {value} : {ty}").unwrap();
            }
        }
    }
    constants
}

/// Runs `ops` outside a vector scope. Returns the output area, or the simulator's error.
pub fn try_run_buffer_ops(arch: &str, ty: &str, input: &[u8], ops: &str) -> Result<Vec<u8>, String> {
    try_run_at_stage(Stage::Unchanged, arch, ty, input, ops)
}

fn try_run_at_stage(stage: Stage, arch: &str, ty: &str, input: &[u8], ops: &str) -> Result<Vec<u8>, String> {
    let burst = "nburst(%d1, %d4160, %d4160)";
    let body = format!(
        "%buffer = pto.castptr %d0 : i64 -> !pto.ptr<ui8, ub>
        %in = pto.castptr %d0 : i64 -> $p
        %out = pto.castptr %d2048 : i64 -> $p
        pto.mte_gm_ub %data, %buffer, %d0, %d4160 {burst} : !pto.ptr<ui8, gm>, !pto.ptr<ui8, ub>, i64, i64, i64, i64, i64
        pto.barrier <PIPE_ALL>
        {ops}
        pto.barrier <PIPE_ALL>
        pto.mte_ub_gm %buffer, %data, %d4160 {burst} : !pto.ptr<ui8, ub>, !pto.ptr<ui8, gm>, i64, i64, i64, i64
        pto.barrier <PIPE_ALL>"
    );
    let body = (format_constants(&body) + &body)
        .replace("$v", &format_register_type(ty))
        .replace("$m", &format!("!pto.mask<b{}>", 8 * get_byte_size(ty).min(4)))
        .replace("$p", "!pto.ptr<$t, ub>")
        .replace("$t", ty);
    let kernel = format_kernel("%data: !pto.ptr<ui8, gm>", &body).replace("\"a5\"", &format!("\"{arch}\""));
    let mut data = input.to_vec();
    data.resize(AREA_BYTES, 0);
    data.resize(2 * AREA_BYTES, UNWRITTEN);
    data.extend(make_mask(ty, is_active));
    data.extend(make_mask(ty, is_other_active));
    let outputs = try_run_kernel(&kernel, stage, &[Input::Buffer(data)], &Default::default())?;
    assert_eq!(outputs.warnings, "", "{ops}");
    Ok(outputs.buffers[0][AREA_BYTES..2 * AREA_BYTES].to_vec())
}

/// Runs `ops` in a vector scope. `%a`, `%b` and `%c` are the first registers of `input`; `%m`, `%n` and `%all` are masks.
pub fn try_run_ops(ty: &str, input: &[u8], ops: &str) -> Result<Vec<u8>, String> {
    try_run_buffer_ops("a5", ty, input, &format_scope(ty, ops))
}

/// Like [`run_ops`], after all passes of the compiler.
pub fn run_lowered_ops(ty: &str, input: &[u8], ops: &str) -> Vec<u8> {
    try_run_at_stage(Stage::Lowered, "a5", ty, input, &format_scope(ty, ops)).unwrap_or_else(|error| panic!("{error}"))
}

fn format_scope(ty: &str, ops: &str) -> String {
    let lane_count = get_lane_count(ty);
    format!(
        "pto.vecscope {{
        %a = pto.vlds %in[%c0] : $p, index -> $v
        %b = pto.vlds %in[%c{lane_count}] : $p, index -> $v
        %c = pto.vlds %in[%c{}] : $p, index -> $v
        %m = pto.plds %in[%c4096], \"NORM\" : $p, index -> $m
        %n = pto.plds %in[%c4128], \"NORM\" : $p, index -> $m
        %all_bytes = pto.pset_b8 \"PAT_ALL\" : !pto.mask<b8>
        %all = pto.pbitcast %all_bytes : !pto.mask<b8> -> $m
        {ops}
        }}",
        2 * lane_count
    )
}

#[track_caller]
pub fn run_ops(ty: &str, input: &[u8], ops: &str) -> Vec<u8> {
    try_run_ops(ty, input, ops).unwrap_or_else(|error| panic!("{error}"))
}

/// Ops that store the register `name`, whose elements are `ty`, as register `index` of the output.
pub fn format_store(name: &str, ty: &str, index: usize) -> String {
    format!(
        "\n{name}_bytes = pto.vbitcast {name} : {} -> !pto.vreg<256xui8>
        pto.vsts {name}_bytes, %buffer[%c{}], %all_bytes : !pto.vreg<256xui8>, !pto.ptr<ui8, ub>, index, !pto.mask<b8>\n",
        format_register_type(ty),
        AREA_BYTES + 256 * index
    )
}

/// An op that stores the mask `name` at the start of register `index` of the output.
pub fn format_mask_store(name: &str, index: usize) -> String {
    format!("\npto.psts {name}, %out[%c{}], \"NORM\" : $m, $p, index\n", 256 * index)
}

/// The lanes of the register `%r`, whose elements are `result_type`. `$r` is its type.
#[track_caller]
pub fn compute_lanes_as(ty: &str, result_type: &str, registers: &[&[f64]], ops: &str) -> Vec<f64> {
    let ops = ops.replace("$r", &format_register_type(result_type)) + &format_store("%r", result_type, 0);
    decode_values(result_type, &run_ops(ty, &encode_values(ty, registers.concat()), &ops)[..256])
}

#[track_caller]
pub fn compute_lanes(ty: &str, registers: &[&[f64]], ops: &str) -> Vec<f64> {
    compute_lanes_as(ty, ty, registers, ops)
}

/// The bytes of the mask `%r`.
#[track_caller]
pub fn compute_mask(ty: &str, registers: &[&[f64]], ops: &str) -> Vec<u8> {
    run_ops(ty, &encode_values(ty, registers.concat()), &format!("{ops}{}", format_mask_store("%r", 0)))[..32].to_vec()
}

#[track_caller]
pub fn assert_error(result: Result<Vec<u8>, String>, expected: &str) {
    let error = result.expect_err("the kernel must fail");
    assert!(error.contains(expected), "{error}");
}
