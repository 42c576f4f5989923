//! Pipes between the cube core and the vector cores.

use crate::accumulators::{add_scale_table, store_part_of_each_core};
use crate::kernel::*;
use crate::matmul::{Operands, get_product, get_right_value};

const SQUARE: Operands = Operands { sizes: [[32; 3]; 2], ..Operands::F16 };

/// Returns the operands that give the pipe its memory. The slots in global memory are left out on A5.
fn add_slots(kernel: &mut Kernel) -> String {
    let buffer = kernel.add_output("f32", 8 * 1024);
    let global_slots =
        if kernel.is_a3 { format!("gm_slot_buffer = %p{buffer} : !pto.ptr<f32>, ") } else { String::new() };
    format!("({global_slots}c2v_consumer_buf = %c2v : i32, v2c_consumer_buf = %v2c : i32)")
}

/// The ops that define `%c2v` and `%v2c` on the cube core, and on the vector cores.
fn format_reservations() -> [String; 2] {
    let reserve = |name, space| {
        format!(
            "%{name} = pto.reserve_buffer {{name = \"{name}\", size = 16384, location = <{space}>, auto = true}} -> i32\n"
        )
    };
    let import =
        |name| format!("%{name} = pto.import_reserved_buffer {{name = \"{name}\", peer_func = @kernel}} -> i32\n");
    [import("c2v") + &reserve("v2c", "mat"), reserve("c2v", "vec") + &import("v2c")]
}

/// A kernel whose cube core has loaded `operands`, and opened a pipe. Also returns the ops that open its other end.
fn begin_kernel(is_a3: bool, operands: Operands, attributes: &str) -> (Kernel, String) {
    let mut kernel = Kernel::default();
    kernel.is_a3 = is_a3;
    let slots = add_slots(&mut kernel);
    let [cube_reservations, vector_reservations] = format_reservations();
    kernel.add_text(&format!("{cube_reservations}pto.aic_initialize_pipe {{{attributes}}}{slots}"));
    operands.add_tiles(&mut kernel);
    kernel.add_op("tmatmul", &["left", "right"], "sums", "");
    (kernel, format!("{vector_reservations}pto.aiv_initialize_pipe {{{attributes}}}{slots}"))
}

/// The cube core pushes five multiples of a product through two slots, and the vector cores add their halves.
#[test]
fn split_entries_wait_for_free_slots() {
    for is_a3 in [false, true] {
        for (split, shape, second_origin) in [(1, [16, 32], [16, 0]), (2, [32, 16], [0, 16])] {
            let (mut kernel, opening) = begin_kernel(is_a3, SQUARE, "dir_mask = 1, slot_size = 4096, slot_num = 2");
            kernel.add_text(&format!(
                "scf.for %index = %c0 to %c5 step %c1 {{\npto.tpush_to_aiv(%sums : !sums) {{split = {split}}}"
            ));
            kernel.add_op("tmatmul.acc", &["sums", "left", "right"], "sums", "}");
            kernel.end_cube_function();
            kernel.add_text(&opening);
            kernel.add_tile("part", "vec", shape, "f32", "");
            kernel.add_alias("entry", "!part");
            kernel.load_matrix("part", "f32", shape, |_, _| 0.0);
            kernel.add_text(&format!(
                "scf.for %index = %c0 to %c5 step %c1 {{\n%entry = pto.tpop_from_aic {{split = {split}}} -> !entry"
            ));
            kernel.add_op("tadd", &["part", "entry"], "part", "");
            kernel.add_text(&format!("pto.tfree_from_aic {{split = {split}}}\n}}"));
            let output = store_part_of_each_core(&mut kernel, "f32", shape);
            let halves = [[0, 0], second_origin].map(|origin| {
                tabulate(shape, |row, column| 15.0 * get_product(row + origin[0], column + origin[1], 32))
            });
            kernel.assert_outputs(TILE_STAGE, &[(output, halves.concat())]);
        }
    }
}

#[test]
fn an_odd_split_gives_the_first_core_one_more_row() {
    let operands = Operands { sizes: [[32; 3], [21, 32, 32]], ..SQUARE };
    let (mut kernel, opening) = begin_kernel(true, operands, "dir_mask = 1, slot_size = 4096, slot_num = 2");
    kernel.add_text("pto.tpush_to_aiv(%sums : !sums) {split = 3}");
    kernel.end_cube_function();
    kernel.add_tile_type("part", "vec", [16, 32], "f32", ", valid=?x?");
    kernel.add_text(&format!(
        "{opening}
         %core = pto.get_subblock_idx
         %core_index = arith.index_cast %core : i64 to index
         %rows = arith.subi %c11, %core_index : index
         %part = pto.tpop_from_aic(%rows, %c32) {{split = 3}} -> !part"
    ));
    let output = store_part_of_each_core(&mut kernel, "f32", [16, 32]);
    let halves = [(0, 11), (11, 10)].map(|(first, count)| {
        tabulate_within([16, 32], [count, 32], |row, column| get_product(first + row, column, 32))
    });
    kernel.assert_outputs(TILE_STAGE, &[(output, halves.concat())]);
}

/// The vector cores convert their halves of a product, and return them as the left operand of a second one.
#[test]
fn a_bidirectional_pipe_returns_tiles_to_the_cube_core() {
    for is_a3 in [false, true] {
        let (mut kernel, opening) = begin_kernel(is_a3, SQUARE, "dir_mask = 3, slot_size = 4096");
        kernel.add_tile_type("returned", "mat", [32, 32], "f16", NZ);
        kernel.add_text(
            "pto.tpush_to_aiv(%sums : !sums) {split = 1}\n%returned = pto.tpop_from_aiv {split = 1} -> !returned",
        );
        kernel.add_op("tmov", &["returned"], "left", "");
        kernel.add_text("pto.tfree_from_aiv {split = 1}");
        kernel.add_op("tmatmul", &["left", "right"], "sums", "");
        let output = kernel.store_matrix("sums", "f32", [32, 32]);
        kernel.end_cube_function();
        kernel.add_tile_type("part", "vec", [16, 32], "f32", "");
        kernel.add_text(&format!("{opening}\n%part = pto.tpop_from_aic {{split = 1}} -> !part"));
        kernel.add_tile("rows", "vec", [16, 32], "f16", "");
        kernel.add_op("tcvt", &["part"], "rows", "");
        if !is_a3 {
            kernel.add_tile("fractals", "vec", [16, 32], "f16", NZ);
            kernel.add_op("tmov", &["rows"], "fractals", "");
        }
        let entry = if is_a3 { "rows" } else { "fractals" };
        kernel.add_text(&format!(
            "pto.tfree_from_aic {{split = 1}}\npto.tpush_to_aic(%{entry} : !{entry}) {{split = 1}}"
        ));
        let get_element =
            |row, column| (0..32).map(|index| get_product(row, index, 32) * get_right_value(index, column)).sum();
        kernel.assert_outputs(TILE_STAGE, &[(output, tabulate([32, 32], get_element))]);
    }
}

#[test]
fn an_epilogue_scales_and_rectifies_an_entry() {
    let get_scale = |column: usize| [0.5, 2.0][column % 2];
    let operands = Operands { element: "i8", ..SQUARE };
    for is_table in [false, true] {
        let quant = if is_table { "deqf16_vec" } else { "deqf16_scalar" };
        let epilogue = format!("#pto.acc_push_epilogue<layout = nz2nd, quant = {quant}, relu = normal_relu>");
        let attributes = format!("dir_mask = 1, slot_size = 2048, nosplit = true, acc_push_epilogue = {epilogue}");
        let (mut kernel, opening) = begin_kernel(false, operands, &attributes);
        if is_table {
            add_scale_table(&mut kernel, 32, get_scale);
            kernel.add_text("pto.set_quant_vector(%scales : !scales) {id = 0}");
        } else {
            kernel.add_text("%scale = arith.constant 0.5 : f32\npto.set_quant_scalar(%scale : f32) {id = 0}");
        }
        kernel.add_text("pto.tpush_to_aiv(%sums : !sums) {split = 0}");
        kernel.end_cube_function();
        kernel.add_tile_type("entry", "vec", [32, 32], "f16", "");
        kernel.add_text(&format!(
            "{opening}
             %core = pto.get_subblock_idx
             %is_first = arith.cmpi eq, %core, %l0 : i64
             scf.if %is_first {{
             %entry = pto.tpop_from_aic {{split = 0}} -> !entry"
        ));
        let output = kernel.store_matrix("entry", "f16", [32, 32]);
        kernel.add_text("pto.tfree_from_aic {split = 0}\n}");
        let get_element =
            |row, column| get_product(row, column, 32).max(0.0) * get_scale(if is_table { column } else { 0 });
        kernel.assert_outputs(TILE_STAGE, &[(output, tabulate([32, 32], get_element))]);
    }
}

/// The entries are views: the cube core stores to a slot, and each vector core loads half of its rows.
#[test]
fn views_of_slots_are_claimed_and_popped() {
    for has_handles in [false, true] {
        let mut kernel = Kernel::default();
        kernel.is_a3 = true;
        let slots = kernel.add_output("f32", 2 * 1024);
        let [cube_text, vector_text] = [("aic", 32), ("aiv", 16)].map(|(core, rows)| {
            kernel.add_alias(core, &format!("!pto.tensor_view<{rows}x32xf32>"));
            kernel.add_alias(&format!("{core}_window"), &format!("!pto.partition_tensor_view<{rows}x32xf32>"));
            let attributes = "{dir_mask = 1, slot_size = 4096, slot_num = 2}";
            let binding = match (has_handles, core) {
                (true, _) => format!(
                    "%pipe = pto.initialize_l2g2l_pipe {attributes} (%slot : !{core}) -> !pto.pipe
                     %entry = pto.declare_global -> !{core}
                     scf.for %index = %c0 to %c3 step %c1 {{
                     pto.{}(%entry, %pipe : !{core}, !pto.pipe) {{split = 1}}",
                    if core == "aic" { "talloc" } else { "tpop" }
                ),
                (false, _) => format!(
                    "pto.{core}_initialize_pipe {attributes}(gm_slot_tensor = %slot : !{core})
                     scf.for %index = %c0 to %c3 step %c1 {{
                     %entry = pto.{} {{split = 1}} -> !{core}",
                    if core == "aic" { "talloc_to_aiv" } else { "tpop_from_aic" }
                ),
            };
            format!(
                "%slot = pto.make_tensor_view %p{slots}, shape = [%c{rows}, %c32], strides = [%c32, %c1] : !{core}
                 {binding}
                 %{core}_window = pto.partition_view %entry, offsets = [%c0, %c0], sizes = [%c{rows}, %c32] : !{core} -> !{core}_window"
            )
        });
        SQUARE.add_tiles(&mut kernel);
        kernel.add_op("tmatmul", &["left", "right"], "sums", "");
        kernel.add_text(&cube_text);
        kernel.add_op("tstore", &["sums"], "aic_window", "");
        kernel.add_text(if has_handles {
            "pto.tpush(%entry, %pipe : !aic, !pto.pipe) {split = 1}"
        } else {
            "pto.tpush_to_aiv(%entry : !aic) {split = 1}"
        });
        kernel.add_op("tmatmul.acc", &["sums", "left", "right"], "sums", "}");
        kernel.end_cube_function();
        kernel.add_tile("part", "vec", [16, 32], "f32", "");
        kernel.add_tile("loaded", "vec", [16, 32], "f32", "");
        kernel.load_matrix("part", "f32", [16, 32], |_, _| 0.0);
        kernel.add_text(&vector_text);
        kernel.add_op("tload", &["aiv_window"], "loaded", "");
        kernel.add_text(if has_handles {
            "pto.tfree(%entry, %pipe : !aiv, !pto.pipe) {split = 1}"
        } else {
            "pto.tfree_from_aic(%entry : !aiv) {split = 1}"
        });
        kernel.add_op("tadd", &["part", "loaded"], "part", "}");
        let output = store_part_of_each_core(&mut kernel, "f32", [16, 32]);
        kernel.assert_outputs(
            TILE_STAGE,
            &[(output, tabulate([32, 32], |row, column| 6.0 * get_product(row, column, 32)))],
        );
    }
}

#[test]
fn unbalanced_transfers_and_small_slots_are_errors() {
    let cases = [
        (4096, 3, 2, "slot for entry 2 of its pipe"),
        (4096, 1, 2, "entry 1 of its pipe"),
        (1024, 1, 1, "`slot_size` is 1024"),
    ];
    for (slot_bytes, push_count, pop_count, expected) in cases {
        let (mut kernel, opening) =
            begin_kernel(false, SQUARE, &format!("dir_mask = 1, slot_size = {slot_bytes}, slot_num = 2"));
        kernel.add_text(&"pto.tpush_to_aiv(%sums : !sums) {split = 1}\n".repeat(push_count));
        kernel.end_cube_function();
        kernel.add_tile_type("part", "vec", [16, 32], "f32", "");
        kernel.add_text(&format!("{opening}\nscf.for %index = %c0 to %c{pop_count} step %c1 {{\n%part = pto.tpop_from_aic {{split = 1}} -> !part\n}}"));
        kernel.assert_error(expected);
    }
}
