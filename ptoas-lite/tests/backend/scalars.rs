//! Printing, structs, directed rounding and SDMA copies.

use crate::{
    build_kernel, build_module, build_op_kernel, compile_to_hivm, get_compile_error, list_calls, list_lowered_ops,
};

fn assert_contains_all(output: &str, expected: &[&str]) {
    for substring in expected {
        assert!(output.contains(substring), "expected `{substring}` in {output}");
    }
}

fn build_print_kernel(ty: &str, format: &str) -> String {
    build_kernel(&format!("%x: {ty}"), &format!("pto.print ins(\"{format}\", %x : {ty})"))
}

#[test]
fn a_printed_value_is_extended_according_to_its_conversion_specifier() {
    for (ty, format, widening, wrapper) in [
        ("i8", "%d", "sext i8 %v0 to i64", "i64"),
        ("i8", "100%% %02x", "zext i8 %v0 to i64", "u64"),
        ("ui32", "%d", "zext i32 %v0 to i64", "i64"),
        ("bf16", "%8.3e", "fpext bfloat %v0 to float", "f32"),
    ] {
        let call = format!("call void @pto_vpto_print_{wrapper}(ptr addrspace(1) @0, ");
        assert_contains_all(&compile_to_hivm(&build_print_kernel(ty, format)), &[widening, &call]);
    }
}

#[test]
fn a_kernel_that_prints_initializes_and_finishes_its_print_buffer() {
    let output = compile_to_hivm(&build_print_kernel("i32", r#"\"a\"\n"#));
    assert_contains_all(&output, &["(i32 %v0, ptr addrspace(1) %v1) #0", r#"[5 x i8] c"\22a\22\0A\00""#]);
    let actual: Vec<_> = output.lines().filter_map(|line| line.strip_prefix("  call void @pto_vpto_print_")).collect();
    assert_eq!(actual, ["init(ptr addrspace(1) %v1)", "str(ptr addrspace(1) @0)", "finish(ptr addrspace(1) %v1)"]);
}

#[test]
fn a_print_that_would_read_a_wrong_argument_is_rejected() {
    let invalid_formats =
        [("i32", "%d %d"), ("i32", "%s"), ("i32", "%*d"), ("i32", "%f"), ("f32", "%d"), ("i64", "%d"), ("i32", "%")];
    for (ty, format) in invalid_formats {
        assert!(get_compile_error(&build_print_kernel(ty, format)).contains("conversion"), "{format}");
    }
    let print_in_callee = build_module(
        r#"func.func private @say(%x: i32) attributes {no_inline} { pto.print ins("%d", %x : i32) return }
           func.func @k(%x: i32) { call @say(%x) : (i32) -> () return }"#,
    );
    assert!(get_compile_error(&print_in_callee).contains("only a function that the host launches"));
}

#[test]
fn a_tile_is_printed_after_a_full_barrier() {
    let text = build_op_kernel(&["a@64 4x16xi16, valid=2x3"], "pto.tprint ins({a})");
    let actual = list_lowered_ops(&text, &["pto.barrier", "pto.print", "pto.load", "scf.for"]);
    assert_eq!(actual, "barrier print print scf.for scf.for load print barrier");
    let output = compile_to_hivm(&text).replace(r"\20", " ").replace(r"\2C", ",");
    assert_contains_all(&output, &["BARRIER(i64 6)", " int16,", r"\5B4, 16\5D", r"\5B2, 3\5D", ", 16\n", "sext i16"]);
}

#[test]
fn structs_nest_and_pass_through_memory_and_branches() {
    let body = "%at = llvm.getelementptr %p[%n, 1, %n] : (!llvm.ptr<1>, i32, i32) -> !llvm.ptr<1>, !outer
        %inner = llvm.load %at : !llvm.ptr<1> -> !llvm.struct<packed (i8, f32)>
        %new = llvm.insertvalue %inner, %old[1, 0] : !outer
        %chosen = arith.select %flag, %new, %old : !outer
        llvm.store %chosen, %p : !outer, !llvm.ptr<1>
        %base = llvm.extractvalue %chosen[0] : !outer
        llvm.store %n, %base : i32, !llvm.ptr<6>";
    let text = build_kernel("%p: !llvm.ptr<1>, %n: i32, %old: !outer, %flag: i1", body);
    let output =
        compile_to_hivm(&text.replace("!outer", "!llvm.struct<(ptr<6>, array<2 x struct<packed (i8, f32)>>)>"));
    assert_contains_all(
        &output,
        &[
            "%t0 = type <{ i8, float }>\n%t1 = type [2 x %t0]\n%t2 = type { ptr addrspace(6), %t1 }\n",
            "getelementptr %t2, ptr addrspace(1) %v0, i64 %v6, i32 1, i64 %v7\n",
            "load %t0, ptr addrspace(1) %v8, align 1\n",
            "insertvalue %t2 %v2, %t0 %v9, 1, 0\n",
            "store %t2 %v11, ptr addrspace(1) %v0, align 8\n",
            "extractvalue %t2 %v11, 0\n",
        ],
    );
    assert!(get_compile_error(&build_kernel("%x: !llvm.struct<(f80)>", "")).contains("no values of type"));
}

#[test]
fn a_float_truncation_uses_the_specified_rounding_mode() {
    let compile_truncation = |op: &str| {
        compile_to_hivm(&build_module(&format!("func.func @k(%x: f32) -> f16 {{ %y = {op} return %y : f16 }}")))
    };
    for (mode, llvm_mode) in [("z", "towardzero"), ("f", "downward"), ("c", "upward"), ("a", "tonearestaway")] {
        let call = format!("constrained.fptrunc.f16.f32(float %v0, metadata !\"round.{llvm_mode}\"");
        assert_contains_all(&compile_truncation(&format!("pto.ftof %x round({mode}) : f32 -> f16")), &[&call]);
    }
    assert_contains_all(&compile_truncation("pto.ftof %x round(r) : f32 -> f16"), &["= fptrunc float"]);
    assert_contains_all(&compile_truncation("arith.truncf %x upward : f32 to f16"), &["round.upward"]);
}

fn build_sdma_kernel(byte_count: u32, attributes: &str) -> String {
    let body = format!(
        "%s = pto.session_init %t : !gm -> !pto.dma_session<sdma>
         %r = pto.sdma_gm_gm %to, %from, %c{byte_count}_i64 session(%s) {{{attributes}}}
           : !gm, !gm, i64, !pto.dma_session<sdma> -> !pto.ptr<i64, gm>"
    );
    build_kernel("%t: !gm, %to: !gm, %from: !gm", &body)
}

#[test]
fn an_sdma_request_is_flushed_before_the_doorbell_write() {
    let text = build_sdma_kernel(100, "block_bytes = 128");
    assert_eq!(list_lowered_ops(&text, &["pto.st", "pto.d", "scf.for"]), "store ".repeat(9) + "dcci dsb st_dev");
    assert_contains_all(&compile_to_hivm(&text), &["store i32 2059, ", "store i32 100, "]);
}

#[test]
fn a_staged_copy_alternates_loads_and_stores_of_the_vector_buffer() {
    let text = build_sdma_kernel(100, "soft_put");
    let actual = list_lowered_ops(&text, &["pto.copy", "pto.set_flag", "pto.wait_flag", "pto.dsb"]);
    assert_eq!(actual, "copy_gm_to_ubuf set_flag_dyn wait_flag_dyn copy_ubuf_to_gm set_flag_dyn wait_flag_dyn dsb");
    let one_burst = format!(", {}, 0)", 100u64 << 25 | 1 << 4);
    assert_eq!(list_calls(&compile_to_hivm(&text), "MOV.").iter().filter(|call| call.ends_with(&one_burst)).count(), 2);
    assert_contains_all(&compile_to_hivm(&build_sdma_kernel(2 * 32768 + 1, "soft_put")), &["icmp slt i64 %v", ", 3\n"]);
    let on_cube = text.replace("{pto.kernel}", "{pto.kernel, pto.kernel_kind = #pto.kernel_kind<cube>}");
    assert!(get_compile_error(&on_cube).contains("only the vector core"));
}

#[test]
fn the_axis_of_a_view_may_be_dynamic() {
    let body = "%view = pto.make_tensor_view %p, shape = [%c5, %c6, %c7], strides = [%c42, %c7, %c1]
          : !pto.tensor_view<?x?x?xf32>
        %size = pto.get_tensor_view_dim %view, %axis : !pto.tensor_view<?x?x?xf32> -> index
        pto.store %x, %p[%size] : !gm, index, f32";
    let text = build_kernel("%p: !gm, %axis: index, %x: f32", body);
    let expected = ["%v5 = icmp eq i64 %v1, 0", "%v6 = select i1 %v5, i64 5, i64 7", "%v7 = icmp eq i64 %v1, 1"];
    assert_contains_all(&compile_to_hivm(&text), &[&expected[..], &["select i1 %v7, i64 6, i64 %v6"]].concat());
    assert!(get_compile_error(&text.replace("%view, %axis", "%view, %c5")).contains("an axis of the view"));
}
