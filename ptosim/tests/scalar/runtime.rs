//! Launch queries, printing and assertions.

use ptosim::Options;

use crate::common::{Stage, format_kernel, make_zeroed_buffer, run_kernel, try_run_kernel};
use crate::{assert_program_fails, run_program};

/// Stores the five launch queries of each core, at an offset that follows from its block and sub-block.
const QUERY_CODE: &str = "%block = pto.get_block_idx
    %block_count = pto.get_block_num
    %subblock = pto.get_subblock_idx
    %subblock_count = pto.get_subblock_num
    %cache_offset = pto.get_l2_cache_offset
    %first_core = arith.muli %block, %subblock_count : i64
    %core = arith.addi %first_core, %subblock : i64
    %stride = arith.constant 16 : i64
    %offset = arith.muli %core, %stride : i64
    %row = pto.addptr %output, %offset : !pto.ptr<i64, gm>, i64 -> !pto.ptr<i64, gm>";

#[test]
fn launch_queries_identify_each_core() {
    let mut code = QUERY_CODE.to_owned();
    for (index, name) in ["block", "block_count", "subblock", "subblock_count", "cache_offset"].iter().enumerate() {
        code += &format!("\n%i{index} = arith.constant {index} : index");
        code += &format!("\npto.store %{name}, %row[%i{index}] : !pto.ptr<i64, gm>, i64");
    }
    let mixed_code = format!("pto.section.cube {{\n}}\npto.section.vector {{\n{code}\n}}");
    for (body, subblock_count) in [(code, 1), (mixed_code, 2)] {
        let text = format_kernel("%output: !pto.ptr<i64, gm>", &body);
        let options = Options { block_count: 3, ..Options::default() };
        let inputs = [make_zeroed_buffer(3 * subblock_count * 128)];
        let elements = try_run_kernel(&text, Stage::Unchanged, &inputs, &options).unwrap().get_elements::<u64>(0);
        for (core, row) in elements.chunks(16).enumerate() {
            let expected = [core / subblock_count, 3, core % subblock_count, subblock_count, 0];
            assert_eq!(row[..5], expected.map(|value| value as u64));
        }
    }
}

fn format_print(format: &str, constant: &str) -> String {
    let ty = constant.rsplit(' ').next().unwrap();
    format!("%value = arith.constant {constant}\npto.print ins(\"{format}\", %value : {ty})")
}

#[test]
fn print_follows_printf() {
    for (format, constant, expected) in [
        ("100%% done\\n", "0 : i32", "100% done\n"),
        ("x=%d%%", "-5 : i8", "x=-5%"),
        ("%d", "1 : i1", "-1"),
        ("%u", "1 : i1", "1"),
        ("%u", "-1 : i32", "4294967295"),
        ("%+6i|", "42 : i32", "   +42|"),
        ("%-6d|", "42 : i32", "42    |"),
        ("%06d", "-42 : i32", "-00042"),
        ("%06.3d", "7 : i32", "   007"),
        ("%.0d", "0 : i32", ""),
        ("%lld", "-9223372036854775808 : i64", "-9223372036854775808"),
        ("%hhd", "384 : i32", "-128"),
        ("%#06X", "255 : i32", "0X00FF"),
        ("%x", "-1 : i16", "ffff"),
        ("%#o", "8 : i32", "010"),
        ("%f", "1.5 : f16", "1.500000"),
        ("% 08.2f", "3.14159 : f32", " 0003.14"),
        ("%.0f", "2.5 : f32", "2"),
        ("%#.0f", "20.0 : f32", "20."),
        ("%.10f", "0.1 : f64", "0.1000000015"),
        ("%.2E", "-12345.0 : f32", "-1.23E+04"),
        ("%g", "100000.0 : f32", "100000"),
        ("%g", "999999.5 : f32", "1e+06"),
        ("%g", "0.00012 : f32", "0.00012"),
        ("%g", "0.0 : f32", "0"),
        ("%#.3g", "1.0 : f32", "1.00"),
        ("%a", "0.375 : f32", "0x1.8p-2"),
        ("%.2a", "1.0 : f32", "0x1.00p+0"),
        ("%05F", "0xFF800000 : f32", " -INF"),
        ("%f", "0x7FC00000 : f32", "nan"),
    ] {
        let outputs = run_kernel(&format_kernel("", &format_print(format, constant)), Stage::Unchanged, &[]);
        assert_eq!(outputs.printed_text, expected, "{format} of {constant}");
    }
}

#[test]
fn print_rejects_a_format_that_does_not_fit() {
    for (format, constant, message) in [
        ("%d %d", "1 : i32", "at most one conversion"),
        ("%", "1 : i32", "which is complete"),
        ("%99999999999999999999d", "1 : i32", "at most 4096"),
        ("%d", "1 : i64", "such as `%lld`"),
        ("%s", "1 : i32", "cannot print a value of this type"),
        ("%d", "1.0 : f32", "cannot print a value of this type"),
    ] {
        assert_program_fails("", &format_print(format, constant), message);
    }
}

#[test]
fn assertions_and_traps_stop_the_kernel() {
    let body = "%true = arith.constant true
        pto.assert %true : i1
        cf.assert %true, \"unused\"
        %register = pto.unspecified_value : !pto.vreg<64xf32>";
    assert_eq!(run_program("", body, &["%1"]), [1]);
    for (op, message) in [
        ("pto.assert %false : i1", "assertion failed"),
        ("pto.assert %false {message = \"too\\nlarge\"} : i1", "assertion failed: too\\nlarge"),
        ("cf.assert %false, \"negative\"", "assertion failed: negative"),
        ("pto.trap", "the kernel trapped"),
    ] {
        assert_program_fails("", &format!("%false = arith.constant false\n{op}"), message);
    }
}
