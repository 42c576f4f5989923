//! The transfer and cube micro-ops. A structured op runs as written, and as the raw ops that it is lowered to.
// A table of cases states its tuple type once, where it is used.
#![allow(clippy::type_complexity)]

#[path = "../common/mod.rs"]
mod common;
mod fixpipe;
mod im2col;
mod l1;
mod matmul;
mod transfers;
mod unit_flags;

use std::fmt::Write;

use common::{Input, Outputs, Stage, format_kernel, run_kernel};

/// Expands a shorthand with one op on each line, and separates the ops by barriers.
///
/// - `#5` is an `i64` constant, and `#0.5:f32` one of another type.
/// - `@l1:f16:64` points at byte 64 of a memory, and `@gm:f16:1` at the buffer with index 1.
/// - A line with such operands and without ` : ` is followed by their types.
fn expand_kernel(script: &str, buffer_count: usize) -> String {
    let mut definitions = String::new();
    let mut body = String::new();
    let mut value_count = 0;
    for mut line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let has_types = line.contains(" : ") || line.starts_with("pto.set_l3d") || line.starts_with("pto.set_padding");
        let is_transfer = line.contains('@');
        let mut types = Vec::new();
        while let Some(start) = line.find(['#', '@']) {
            let length = line[start..].find([',', ')', ' ']).unwrap_or(line.len() - start);
            let name = format!("%v{value_count}");
            value_count += 1;
            types.push(define_operand(&line[start..][..length], &name, &mut definitions));
            write!(body, "{}{name}", &line[..start]).unwrap();
            line = &line[start + length..];
        }
        let suffix = if has_types || types.is_empty() { String::new() } else { format!(" : {}", types.join(", ")) };
        writeln!(body, "{line}{suffix}{}", if is_transfer { "\npto.barrier <PIPE_ALL>" } else { "" }).unwrap();
    }
    let parameters: Vec<_> = (0..buffer_count).map(|index| format!("%buffer{index}: !pto.ptr<i64, gm>")).collect();
    format_kernel(&parameters.join(", "), &(definitions + &body))
}

/// Appends the definition of `token` as `name`, and returns its type.
fn define_operand(token: &str, name: &str, definitions: &mut String) -> String {
    let (definition, ty) = match token[1..].split(':').collect::<Vec<_>>()[..] {
        [value] => (format!("arith.constant {value} : "), "i64".to_owned()),
        [value, ty] => (format!("arith.constant {value} : "), ty.to_owned()),
        ["gm", element, index] => {
            (format!("pto.castptr %buffer{index} : !pto.ptr<i64, gm> -> "), format!("!pto.ptr<{element}, gm>"))
        }
        [space, element, address] => {
            writeln!(definitions, "{name}_address = arith.constant {address} : i64").unwrap();
            (format!("pto.castptr {name}_address : i64 -> "), format!("!pto.ptr<{element}, {space}>"))
        }
        _ => panic!("malformed operand {token}"),
    };
    writeln!(definitions, "{name} = {definition}{ty}").unwrap();
    ty
}

/// Runs `script` before and after lowering, which must give the same buffers.
#[track_caller]
fn run_script(script: &str, inputs: &[Input]) -> Outputs {
    let text = expand_kernel(script, inputs.len());
    let outputs = run_kernel(&text, Stage::Unchanged, inputs);
    assert!(run_kernel(&text, Stage::Lowered, inputs) == outputs, "lowering changes the values of\n{text}");
    outputs
}

#[track_caller]
fn assert_script_fails(script: &str, inputs: &[Input], expected_message: &str) {
    let message = common::expect_error(&expand_kernel(script, inputs.len()), Stage::Unchanged, inputs);
    assert!(message.contains(expected_message), "expected `{expected_message}` in {message}");
}

/// Runs `cube_script` on the cube core, and then `vector_script` on each vector core, whose index is `%subblock`.
fn format_mixed_script(cube_script: &str, vector_script: &str) -> String {
    format!(
        "pto.section.cube {{
        {cube_script}
        pto.set_intra_block <PIPE_FIX>, 1
        pto.set_intra_block <PIPE_FIX>, 17
        }}
        pto.section.vector {{
        %subblock = pto.get_subblock_idx
        pto.wait_intra_block <PIPE_MTE3>, 1
        {vector_script}
        }}"
    )
}

/// Runs `script` on the vector core with the index `subblock` only.
fn format_subblock_script(subblock: usize, script: &str) -> String {
    format!("%is_{subblock} = arith.cmpi eq, %subblock, #{subblock} : i64\nscf.if %is_{subblock} {{\n{script}\n}}\n")
}

/// A deterministic pseudo-random number.
fn hash_index(index: usize) -> usize {
    ((index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20).wrapping_mul(0x2545_F491_4F6C_DD1D) as usize >> 40
}

fn make_bytes(byte_count: usize) -> Vec<u8> {
    (0..byte_count).map(|index| hash_index(index) as u8).collect()
}

/// The elements of a row-major matrix.
fn make_matrix<T>([row_count, column_count]: [usize; 2], get_element: impl Fn(usize, usize) -> T) -> Vec<T> {
    (0..row_count * column_count).map(|index| get_element(index / column_count, index % column_count)).collect()
}

/// Loads a row-major matrix of `row_bytes` from the buffer `buffer` into fractals at `address` in L1.
fn format_fractal_load(buffer: usize, address: usize, row_count: usize, row_bytes: usize) -> String {
    let panel_stride = row_count.next_multiple_of(16);
    format!(
        "pto.mte_gm_l1_frac @gm:i8:{buffer}, @l1:i8:{address}, nd2nz, shape(#{row_count}, #{row_bytes}), \
         src_layout(#{row_bytes}), dst_group(#1, #1, #{panel_stride}, #0), ctrl(#0, #0:i1) \
         : !pto.ptr<i8, gm>, !pto.ptr<i8, l1>, nd2nz, shape i64, i64, src_layout(i64), \
         dst_group i64, i64, i64, i64, ctrl i64, i1\n"
    )
}
