//! The sizes, strides and run-time checks of transfers and matmuls, from the control words that they execute.

use crate::trace::{Call, execute_function};
use crate::{build_kernel, build_op_kernel, compile_to_hivm, get_compile_error, list_calls};

const NZ: &str = "blayout=col_major, slayout=row_major";
const ZN: &str = "blayout=row_major, slayout=col_major";
const ACC: &str = "blayout=col_major, slayout=row_major, fractal=1024";

/// A value and its type.
struct Operand {
    name: String,
    ty: String,
}

/// A kernel with the parameters `%global`, and `%x`, `%y` and `%z` of type `index`.
struct TestKernel {
    element: &'static str,
    body: String,
}

/// Converts each token of `list` into an index value: a number or a parameter.
fn format_indices(list: &str) -> Vec<String> {
    list.split(' ')
        .map(|token| format!("%{}{token}", if token.starts_with(char::is_numeric) { "c" } else { "" }))
        .collect()
}

impl TestKernel {
    fn new(element: &'static str) -> Self {
        Self { element, body: String::new() }
    }

    fn define_value(&mut self, op: &str, ty: String) -> Operand {
        let name = format!("%value{}", self.body.len());
        self.body += &format!("{name} = {op} {ty}\n");
        Operand { name, ty }
    }

    fn add_view(&mut self, sizes: &str, strides: &str) -> Operand {
        let rank = sizes.split(' ').count();
        let shape = format!("<{}{}>", "?x".repeat(rank), self.element);
        let [sizes, strides] = [sizes, strides].map(|list| format_indices(list).join(", "));
        let op = format!("pto.make_tensor_view %global, shape = [{sizes}], strides = [{strides}] :");
        let Operand { name, ty } = self.define_value(&op, format!("!pto.tensor_view{shape}"));
        let offsets = vec!["%c0"; rank].join(", ");
        let op = format!("pto.partition_view {name}, offsets = [{offsets}], sizes = [{sizes}] : {ty} ->");
        self.define_value(&op, format!("!pto.partition_tensor_view{shape}"))
    }

    /// A tile at address 0 with a dynamic valid shape. `layout` is empty for a row-major tile.
    fn add_tile(&mut self, shape: &str, layout: &str, valid: &str) -> Operand {
        let valid = format_indices(valid);
        let op = format!("pto.alloc_tile addr = %c0_i64 valid_row = {} valid_col = {} :", valid[0], valid[1]);
        let separator = if layout.is_empty() { "" } else { ", " };
        self.define_value(&op, format!("!pto.tile_buf<{shape}, valid=?x?{separator}{layout}>"))
    }

    fn add_op(&mut self, name: &str, inputs: &[&Operand], output: &Operand) {
        let names: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
        let types: Vec<_> = inputs.iter().map(|input| input.ty.as_str()).collect();
        let inputs = format!("{} : {}", names.join(", "), types.join(", "));
        self.body += &format!("pto.{name} ins({inputs}) outs({} : {})\n", output.name, output.ty);
    }

    fn add_window_op(&mut self, name: &str, source: &Operand, start: &str, destination: &Operand) {
        let start: Vec<_> =
            format_indices(start).into_iter().map(|name| Operand { name, ty: "index".into() }).collect();
        self.add_op(name, &[source, &start[0], &start[1]], destination);
    }

    /// A matmul of `m` x 32 by 32 x 32, in tiles of 64 rows. Returns the result.
    fn add_matmul(&mut self, m: &str, result_layout: &str) -> Operand {
        let lhs = self.add_tile("left, 64x32xf16", NZ, &format!("{m} 32"));
        let rhs = self.add_tile("right, 32x32xf16", ZN, "32 32");
        let result = self.add_tile("acc, 64x32xf32", result_layout, &format!("{m} 32"));
        self.add_op("tmatmul", &[&lhs, &rhs], &result);
        result
    }

    fn format_source(&self) -> String {
        build_kernel(&format!("%global: !pto.ptr<{}, gm>, %x: index, %y: index, %z: index", self.element), &self.body)
    }

    /// The executed calls whose names start with `prefix`, or `None` after a trap. `%global` is 0.
    fn execute(&self, prefix: &str, arguments: &[i64]) -> Option<Vec<Call>> {
        let mut calls = execute_function(&compile_to_hivm(&self.format_source()), &[&[0], arguments].concat())?;
        calls.retain(|call| call.name.starts_with(prefix));
        Some(calls)
    }

    /// The global address, tile address and length in bytes of each burst between global memory and a `vec` tile.
    fn list_bursts(&self, arguments: &[i64]) -> Option<Vec<[i64; 3]>> {
        let mut bursts = Vec::new();
        for call in self.execute("MOV.", arguments)? {
            let global_index = usize::from(call.name.starts_with("MOV.OUT"));
            let count = call.extract_field(2, 4, 21);
            assert!(count > 0, "an empty transfer must not be issued");
            bursts.extend((0..count).map(|index| {
                let global_address = call.arguments[global_index] + index * call.extract_field(3, 0, 40);
                let tile_address = call.arguments[1 - global_index] + index * call.extract_field(3, 40, 21);
                [global_address, tile_address, call.extract_field(2, 25, 21)]
            }));
        }
        Some(bursts)
    }

    /// The source address, M, N and source stride of the only move out of the accumulator.
    fn decode_fixpipe(&self, arguments: &[i64]) -> Option<[i64; 4]> {
        let call = self.execute("FIX", arguments)?.remove(0);
        Some([
            call.arguments[1],
            call.extract_field(2, 16, 16),
            call.extract_field(2, 4, 12),
            call.extract_field(3, 0, 16),
        ])
    }

    /// Of each load into L0: both addresses, the start and count in fractal rows and columns, and the destination stride.
    fn decode_l0_loads(&self, arguments: &[i64]) -> Option<Vec<[i64; 7]>> {
        let fields = [(0, 0, 32), (1, 0, 32), (2, 0, 16), (2, 16, 16), (2, 32, 8), (2, 40, 8), (3, 16, 16)];
        let decode_load = |call: &Call| fields.map(|(index, offset, width)| call.extract_field(index, offset, width));
        Some(self.execute("LOAD.L1", arguments)?.iter().map(decode_load).collect())
    }

    fn assert_rejected(&self, op: &str, expected_message: &str) {
        let error = get_compile_error(&self.format_source());
        assert!(error.contains(&format!("`pto.{op}`")) && error.contains(expected_message), "{error}");
    }
}

/// A load and a store between a view and a `vec` tile of `f32`.
fn build_vec_transfers([sizes, strides]: [&str; 2], [shape, layout, valid]: [&str; 3]) -> [TestKernel; 2] {
    ["tload", "tstore"].map(|op| {
        let mut kernel = TestKernel::new("f32");
        let mut operands =
            [kernel.add_view(sizes, strides), kernel.add_tile(&format!("vec, {shape}xf32"), layout, valid)];
        if op == "tstore" {
            operands.reverse();
        }
        kernel.add_op(op, &[&operands[0]], &operands[1]);
        kernel
    })
}

fn list_expected_bursts(count: i64, [global_stride, tile_stride]: [i64; 2], length: i64) -> Option<Vec<[i64; 3]>> {
    Some((0..count).map(|index| [index * global_stride, index * tile_stride, length]).collect())
}

#[test]
fn vec_transfers_move_the_smaller_shape() {
    for (view, valid) in [("5 40", "8 64"), ("9 70", "5 40"), ("x 64", "8 y"), ("8 y", "x 64"), ("x y", "x y")] {
        for kernel in build_vec_transfers([view, "100 1"], ["8x64", "", valid]) {
            assert_eq!(kernel.list_bursts(&[5, 40]), list_expected_bursts(5, [400, 256], 160), "{view}, {valid}");
        }
    }
    for kernel in build_vec_transfers(["64 y", "1 100"], ["64x8", "blayout=col_major", "x 8"]) {
        assert_eq!(kernel.list_bursts(&[40, 5]), list_expected_bursts(5, [400, 256], 160));
    }
    for kernel in build_vec_transfers(["x", "1"], ["8x64", "", "y 64"]) {
        assert_eq!(kernel.list_bursts(&[100, 8]), list_expected_bursts(1, [0, 0], 256));
    }
}

#[test]
fn empty_transfers_are_skipped_and_oversized_ones_trap() {
    for kernel in build_vec_transfers(["x y", "100 1"], ["8x64", "", "x y"]) {
        for size in [[0, 64], [8, 0]] {
            assert_eq!(kernel.list_bursts(&size), Some(Vec::new()), "{size:?}");
        }
        assert_eq!([kernel.list_bursts(&[9, 64]), kernel.list_bursts(&[8, 65])], [None, None]);
    }
    for (view, valid) in [("8 64", "0 0"), ("x 64", "8 64")] {
        for kernel in build_vec_transfers([view, "100 1"], ["8x64", "", valid]) {
            assert_eq!(kernel.list_bursts(&[-3]), Some(Vec::new()), "{view}, {valid}");
        }
    }
}

#[test]
fn valid_rows_can_end_within_any_axis_of_the_view() {
    let row_offset = |row: i64| row / 12 * 9000 + row / 6 % 2 * 2000 + row / 3 % 2 * 500 + row % 3 * 100;
    for kernel in build_vec_transfers(["2 2 y 3 8", "9000 2000 500 100 1"], ["32x8", "", "x 8"]) {
        for valid_rows in [0, 1, 3, 7, 12, 17, 24, 32] {
            let expected = (0..valid_rows.min(24)).map(|row| [4 * row_offset(row), 32 * row, 32]).collect();
            assert_eq!(kernel.list_bursts(&[valid_rows, 2]), Some(expected), "{valid_rows} rows");
        }
    }
}

#[test]
fn nz_transfers_move_the_valid_fractal_columns() {
    let view = ["1 4 2 16 8", "1024 256 128 8 1"];
    let [load, store] = build_vec_transfers(view, ["64x32", NZ, "x y"]);
    for kernel in [&load, &store] {
        assert_eq!(kernel.list_bursts(&[20, 16]), list_expected_bursts(2, [1024, 2048], 20 * 32));
        assert_eq!(kernel.list_bursts(&[64, 32]), list_expected_bursts(4, [1024, 2048], 32 * 32));
    }
    assert_eq!(load.list_bursts(&[20, 9]), load.list_bursts(&[20, 16]));
    assert_eq!(store.list_bursts(&[20, 9]), None);
}

#[test]
fn a_single_row_fills_a_view_with_as_many_elements() {
    let [_, store] = build_vec_transfers(["x 16", "100 1"], ["1x64", "", "1 64"]);
    assert_eq!(store.list_bursts(&[4]), list_expected_bursts(4, [400, 64], 64));
    assert_eq!(store.list_bursts(&[1]), list_expected_bursts(1, [0, 0], 64));
}

#[test]
fn run_time_strides_trap_unless_the_engine_supports_them() {
    for kernel in build_vec_transfers(["8 64", "x y"], ["8x64", "", "8 z"]) {
        assert_eq!(kernel.list_bursts(&[100, 1, 64]), list_expected_bursts(8, [400, 256], 256));
        assert_eq!(kernel.list_bursts(&[1, 8, 1]), list_expected_bursts(8, [4, 256], 4));
        for arguments in [[1, 8, 64], [-64, 1, 64], [1 << 38, 1, 64]] {
            assert_eq!(kernel.list_bursts(&arguments), None, "{arguments:?}");
        }
    }
    let [load, _] = build_vec_transfers(["8 64", "274877906944 1"], ["8x64", "", "8 64"]);
    load.assert_rejected("tload", "does not fit its field of 40 bits");
}

#[test]
fn mat_loads_move_the_smaller_shape() {
    for (layout, expected) in [(NZ, [5, 40]), (ZN, [40, 5])] {
        let mut kernel = TestKernel::new("f16");
        let view = kernel.add_view("x 64", "64 z");
        let tile = kernel.add_tile("mat, 32x64xf16", layout, "32 y");
        kernel.add_op("tload", &[&view], &tile);
        let call = kernel.execute("MOV.", &[5, 40, 1]).unwrap().remove(0);
        assert_eq!([call.extract_field(2, 48, 16), call.extract_field(3, 0, 21)], expected);
        assert!(kernel.execute("MOV.", &[0, 40, 1]).unwrap().is_empty());
        assert!(kernel.execute("MOV.", &[5, 40, 2]).is_none());
    }
}

#[test]
fn vec_moves_copy_the_smaller_valid_shape() {
    for tiles in [["a@0 2x8xf32", "b@64 8x64xf32"], ["a@0 8x64xf32", "b@2048 2x8xf32"]] {
        let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tmov ins({a}) outs({b})"));
        assert_eq!(list_calls(&output, "plt"), ["plt.b32.v300(8)"]);
        assert!(output.lines().any(|line| line.contains("icmp slt") && line.ends_with(", 2")), "{output}");
    }
}

#[test]
fn l0_loads_use_the_stride_of_the_destination() {
    let mut kernel = TestKernel::new("f16");
    let source = kernel.add_tile("mat, 64x32xf16", NZ, "x 32");
    let destination = kernel.add_tile("left, 64x32xf16", &format!("{NZ}, compact=1"), "y 32");
    kernel.add_op("tmov", &[&source], &destination);
    assert_eq!(kernel.decode_l0_loads(&[64, 17]), Some(vec![[0, 0, 0, 0, 2, 2, 2]]));
    assert_eq!(kernel.decode_l0_loads(&[5, 40]), Some(vec![[0, 0, 0, 0, 1, 2, 3]]));
    assert_eq!(kernel.decode_l0_loads(&[0, 40]), Some(Vec::new()));
}

fn build_left_extract(rows: i64, valid: &str, start: &str) -> TestKernel {
    let mut kernel = TestKernel::new("f16");
    let source = kernel.add_tile("mat, 64x64xf16", NZ, "64 64");
    let destination = kernel.add_tile(&format!("left, {rows}x32xf16"), NZ, valid);
    kernel.add_window_op("textract", &source, start, &destination);
    kernel
}

#[test]
fn extract_offsets_must_start_a_fractal_within_the_source() {
    let kernel = build_left_extract(32, "32 32", "x y");
    assert_eq!(kernel.decode_l0_loads(&[32, 16]), Some(vec![[0, 0, 2, 1, 2, 2, 2]]));
    for start in [[8, 0], [0, 8], [48, 0], [0, 48], [-16, 0]] {
        assert_eq!(kernel.decode_l0_loads(&start), None, "{start:?}");
    }
    build_left_extract(32, "32 32", "8 0").assert_rejected("textract", "from the start of a fractal");
    let mut kernel = build_left_extract(32, "32 32", "sum 0");
    kernel.body.insert_str(0, "%sum = arith.addi %c32, %c16 : index\n");
    kernel.assert_rejected("textract", "within the 64x64 of `src`");
}

#[test]
fn a_left_tile_of_one_fractal_row_can_start_at_any_row() {
    let kernel = build_left_extract(16, "4 32", "x y");
    assert_eq!(kernel.decode_l0_loads(&[5, 16]), Some(vec![[0, 5 * 32, 0, 1, 1, 2, 1]]));
    assert_eq!(kernel.decode_l0_loads(&[60, 32]), None);
}

#[test]
fn an_8_bit_transpose_with_an_odd_stride_writes_one_column_at_a_time() {
    let mut kernel = TestKernel::new("i8");
    let source = kernel.add_tile("mat, 64x32xi8", NZ, "64 32");
    let destination = kernel.add_tile("right, 64x32xi8", ZN, "64 16");
    kernel.add_op("tmov", &[&source], &destination);
    assert_eq!(kernel.decode_l0_loads(&[]), Some(vec![[0, 0, 0, 0, 2, 1, 1], [512, 0, 2, 0, 2, 1, 1]]));
}

#[test]
fn provable_checks_emit_no_trap() {
    for (bounds, expects_trap) in [("%c48 step %c16", false), ("%c64 step %c16", true), ("%c32 step %c8", true)] {
        let mut kernel = build_left_extract(32, "32 32", "0 i");
        kernel.body = format!("scf.for %i = %c0 to {bounds} {{\n{}}}", kernel.body);
        assert_eq!(compile_to_hivm(&kernel.format_source()).contains("TRAP"), expects_trap, "{bounds}");
    }
}

#[test]
fn a_check_is_not_repeated_where_it_dominates() {
    let count_traps =
        |body: String| list_calls(&compile_to_hivm(&TestKernel { element: "f16", body }.format_source()), "TRAP").len();
    let body = build_left_extract(32, "32 32", "x 0").body;
    let extract = body.lines().last().unwrap();
    let single_count = count_traps(body.clone());
    assert!(single_count > 0);
    assert_eq!(count_traps(format!("{body}{extract}")), single_count);
    let in_loop = body.replace(extract, &format!("scf.for %i = %c0 to %y step %c1 {{ {extract} }}"));
    assert_eq!(count_traps(format!("{in_loop}{extract}")), 2 * single_count);
}

#[test]
fn vec_windows_must_lie_within_their_tiles() {
    let mut kernel = TestKernel::new("f32");
    let small = kernel.add_tile("vec, 4x16xf32", "", "4 16");
    let large = kernel.add_tile("vec, 8x64xf32", "", "8 64");
    let allocations = kernel.body.clone();
    kernel.add_window_op("tinsert", &small, "x y", &large);
    for start in [[5, 0], [0, 49], [0, -1]] {
        assert!(kernel.execute("", &start).is_none(), "{start:?}");
    }
    kernel.body = allocations;
    kernel.add_window_op("textract", &large, "x y", &small);
    assert!(kernel.execute("", &[5, 0]).is_none());
    kernel.body = kernel.body.replace("%x", "%bounded_x").replace("%y", "%c0");
    kernel.body.insert_str(0, "%bounded_x = arith.andi %x, %c4 : index\n");
    assert!(!compile_to_hivm(&kernel.format_source()).contains("TRAP"));
}

fn add_accumulator_store(kernel: &mut TestKernel, source: &Operand, sizes: &str) {
    let view = kernel.add_view(sizes, "32 1");
    kernel.add_op("tstore", &[source], &view);
}

#[test]
fn accumulator_reads_use_the_stride_that_the_matmul_wrote() {
    for layout in [ACC.to_owned(), format!("{ACC}, compact=1")] {
        let mut kernel = TestKernel::new("f32");
        let result = kernel.add_matmul("x", &layout);
        kernel.body += &format!("pto.set_validshape {}, %y, %c32 : {}\n", result.name, result.ty);
        add_accumulator_store(&mut kernel, &result, "z 24");
        assert_eq!(kernel.decode_fixpipe(&[17, 17, 64]), Some([0, 17, 24, 32]));
        assert_eq!(kernel.decode_fixpipe(&[64, 10, 64]), Some([0, 10, 24, 64]));
        assert_eq!(kernel.decode_fixpipe(&[48, 48, 3]), Some([0, 3, 24, 48]));
        assert!(kernel.execute("MAD", &[0, 0, 0]).unwrap().is_empty());
    }
}

#[test]
fn accumulator_reads_without_a_producer_follow_the_tile_type() {
    for (compact, store_stride) in [(0, 64), (1, 32)] {
        let build_test_kernel = |op: &str| {
            let mut kernel = TestKernel::new("f32");
            let source = kernel.add_tile("acc, 64x32xf32", &format!("{ACC}, compact={compact}"), "x 32");
            let [shape, valid] = if op == "textract" { ["vec, 4x16xf32", "4 16"] } else { ["vec, 64x32xf32", "64 32"] };
            let destination = kernel.add_tile(shape, "", valid);
            match op {
                "tstore" => add_accumulator_store(&mut kernel, &source, "64 32"),
                "tmov" => kernel.add_op(op, &[&source], &destination),
                _ => kernel.add_window_op(op, &source, "2 y", &destination),
            }
            kernel
        };
        assert_eq!(build_test_kernel("tstore").decode_fixpipe(&[20]), Some([0, 20, 32, store_stride]));
        assert_eq!(build_test_kernel("tmov").decode_fixpipe(&[20]), Some([0, 20, 32, 32]));
        let extract = build_test_kernel("textract");
        assert_eq!(extract.decode_fixpipe(&[20, 16]), Some([64 * (store_stride + 2), 4, 16, store_stride]));
        assert_eq!(extract.decode_fixpipe(&[20, 8]), None);
    }
}

#[test]
fn a_matmul_requires_the_stride_that_its_operand_was_loaded_with() {
    let mut kernel = TestKernel::new("f16");
    let source = kernel.add_tile("mat, 64x32xf16", NZ, "64 32");
    let lhs = kernel.add_tile("left, 64x32xf16", NZ, "64 32");
    kernel.add_op("tmov", &[&source], &lhs);
    kernel.add_matmul("x", ACC);
    assert_eq!(kernel.execute("MAD", &[50]).unwrap()[0].extract_field(3, 0, 12), 50);
    assert!(kernel.execute("MAD", &[48]).is_none());
}

#[test]
fn a_subview_of_an_accumulator_requires_the_stride_of_its_shape() {
    let mut kernel = TestKernel::new("f32");
    let result = kernel.add_matmul("x", ACC);
    let op = format!("pto.subview {}[%c0, %c16] sizes [64, 16] : {} ->", result.name, result.ty);
    let subview = kernel.define_value(&op, format!("!pto.tile_buf<acc, 64x16xf32, {ACC}>"));
    add_accumulator_store(&mut kernel, &subview, "64 16");
    assert_eq!(kernel.decode_fixpipe(&[60]), Some([64 * 64, 64, 16, 64]));
    assert_eq!(kernel.decode_fixpipe(&[16]), None);
}

#[test]
fn a_gemv_reads_fractals_if_a_move_wrote_them() {
    for (is_moved, expected_disable_gemv) in [(false, 0), (true, 1)] {
        let mut kernel = TestKernel::new("f16");
        let source = kernel.add_tile("mat, 16x32xf16", NZ, "1 32");
        let lhs = kernel.add_tile("left, 16x32xf16", NZ, "1 32");
        let rhs = kernel.add_tile("right, 32x32xf16", ZN, "32 32");
        let result = kernel.add_tile("acc, 16x32xf32", ACC, "1 32");
        if is_moved {
            kernel.add_op("tmov", &[&source], &lhs);
        }
        kernel.add_op("tgemv", &[&lhs, &rhs], &result);
        assert_eq!(kernel.execute("MAD", &[]).unwrap()[0].extract_field(3, 61, 1), expected_disable_gemv);
    }
}

#[test]
fn an_l0_tile_must_contain_the_fractals_that_are_written() {
    build_left_extract(1, "1 32", "0 0").assert_rejected("textract", "within the 1x32 of `dst`");
}

#[test]
fn a_static_result_must_have_the_stride_of_its_shape() {
    let tiles = [
        format!("a@0 left, 64x16xf16, valid=16x16, {NZ}"),
        format!("b@0 right, 16x32xf16, {ZN}"),
        format!("c@0 acc, 64x32xf32, valid=16x32, {ACC}"),
    ];
    let error =
        get_compile_error(&build_op_kernel(&tiles.each_ref().map(String::as_str), "pto.tmatmul ins({a b}) outs({c})"));
    assert!(error.contains("the fractal stride of `dst`"), "{error}");
}

#[test]
fn a_selected_accumulator_input_must_be_the_destination() {
    let build_test_kernel = |[first, second]: [i64; 2]| {
        let mut kernel = TestKernel::new("f32");
        let lhs = kernel.add_tile("left, 16x16xf16", NZ, "16 16");
        let rhs = kernel.add_tile("right, 16x16xf16", ZN, "16 16");
        let [first, second, result] = [first, second, 2048].map(|address| {
            let op = format!("pto.alloc_tile addr = %c{address}_i64 :");
            kernel.define_value(&op, format!("!pto.tile_buf<acc, 16x16xf32, {ACC}>"))
        });
        kernel.body += "%is_first = arith.cmpi eq, %x, %c0 : index\n";
        let selected =
            kernel.define_value(&format!("arith.select %is_first, {}, {} :", first.name, second.name), first.ty);
        kernel.add_op("tmatmul.acc", &[&selected, &lhs, &rhs], &result);
        kernel
    };
    let kernel = build_test_kernel([2048, 0]);
    assert_eq!(kernel.execute("MAD", &[0]).unwrap()[0].arguments[0], 2048);
    assert!(kernel.execute("MAD", &[1]).is_none());
    build_test_kernel([1024, 3072]).assert_rejected("tmatmul.acc", "`acc_in` and `dst` have one address");
}

#[test]
fn phases_set_the_unit_flags() {
    for (phase, expected) in [("unspecified", 0), ("partial", 2), ("final", 3)] {
        let mut kernel = TestKernel::new("f32");
        let result = kernel.add_matmul("64", ACC);
        kernel.body += &format!(" {{accPhase = #pto<acc_phase {phase}>}}\n");
        add_accumulator_store(&mut kernel, &result, "64 32");
        kernel.body += &format!(" {{stPhase = #pto<st_phase {phase}>}}\n");
        assert_eq!(kernel.execute("MAD", &[]).unwrap()[0].extract_field(3, 55, 2), expected);
        assert_eq!(kernel.execute("FIX", &[]).unwrap()[0].extract_field(3, 32, 2), expected);
    }
}

#[test]
fn micro_ops_truncate_run_time_fields_and_reject_constant_overflow() {
    let build_source = |count: &str, global_stride: &str, tile_stride: &str| {
        let op = format!(
            "pto.mte_gm_ub %global, %local, %c0_i64, %c32_i64 nburst({count}, {global_stride}, {tile_stride})
               : !gm, !ub, i64, i64, i64, i64, i64"
        );
        build_kernel("%global: !gm, %local: !ub, %value: i64", &op)
    };
    let calls =
        execute_function(&compile_to_hivm(&build_source("%value", "%value", "%c256_i64")), &[0, 0, -1]).unwrap();
    let call = calls.iter().find(|call| call.name.starts_with("MOV.")).unwrap();
    assert_eq!(call.arguments[2..], [0x1F_FFFF << 4 | 32 << 25, 0xFF_FFFF_FFFF | 256 << 40]);
    let error = get_compile_error(&build_source("%c2_i64", "%c32_i64", "%c2097152_i64"));
    assert!(error.contains("is 2097152, which does not fit its field of 21 bits"), "{error}");
}

#[test]
fn a_row_major_mat_tile_of_one_row_is_loaded_as_consecutive_blocks() {
    let mut kernel = TestKernel::new("f32");
    let view = kernel.add_view("1 48", "48 1");
    let tile = kernel.add_tile("mat, 1x48xf32", "", "1 48");
    kernel.add_op("tload", &[&view], &tile);
    let load = kernel.execute("MOV.OUT.TO.L1", &[0, 0, 0]).unwrap().remove(0);
    assert_eq!([load.extract_field(2, 48, 16), load.extract_field(3, 0, 21)], [1, 48], "rows and columns");
    let strides = kernel.execute("SET.MTE2.NZ.PARA", &[0, 0, 0]).unwrap().remove(0);
    assert_eq!(strides.extract_field(0, 32, 16), 1, "blocks between fractal columns");
}
