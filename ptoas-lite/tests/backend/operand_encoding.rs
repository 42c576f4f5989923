//! Operand encodings and constants, which a back end can miscompile without any diagnostic.

use crate::{build_kernel, build_module, compile_to_hivm, list_calls};

#[test]
fn the_saturation_operand_follows_the_rounding_operand_except_from_bf16_to_f16() {
    let compile_conversion = |from: &str, to: &str, mask: &str, attributes: &str| {
        let body = format!(
            "%y = pto.vcvt %x, %m {{{attributes}}} : !pto.vreg<{from}>, !pto.mask<{mask}> -> !pto.vreg<{to}>
             pto.vsts %y, %p[%c0], %m : !pto.vreg<{to}>, !ub, index, !pto.mask<{mask}>"
        );
        list_calls(
            &compile_to_hivm(&build_kernel(&format!("%x: !pto.vreg<{from}>, %m: !pto.mask<{mask}>, %p: !ub"), &body)),
            "vcvt",
        )
    };
    assert_eq!(
        compile_conversion("64xf32", "64xi32", "b32", r#"rnd = "Z", sat = "SAT""#),
        ["vcvtfi.f322s32.x(%v0, %v1, 4, 1)"]
    );
    assert_eq!(
        compile_conversion("64xf32", "64xi32", "b32", r#"rnd = "Z", sat = "NOSAT""#),
        ["vcvtfi.f322s32.x(%v0, %v1, 4, 0)"]
    );
    assert_eq!(
        compile_conversion("128xbf16", "128xf16", "b16", r#"rnd = "Z", sat = "SAT""#),
        ["vcvtff.bf162f16.x(%v0, %v1, 1, 4)"]
    );
}

#[test]
fn a_store_offset_counts_the_elements_of_the_destination() {
    let body = r#"pto.vsts %x, %p[%c64], %m {dist = "PK_B32"} : !v, !pto.ptr<f16, ub>, index, !m"#;
    let output = compile_to_hivm(&build_kernel("%x: !v, %p: !pto.ptr<f16, ub>, %m: !m", body));
    assert_eq!(list_calls(&output, "vsts"), ["vstsx1.v64f32(%v0, %v1, 128, 7, 0, %v2)"]);
}

#[test]
fn an_offset_wider_than_32_bits_is_added_to_the_pointer() {
    let output = compile_to_hivm(&build_kernel(
        "%x: !v, %p: !ub, %m: !m",
        "pto.vsts %x, %p[%c536870912], %m : !v, !ub, index, !m",
    ));
    assert!(output.contains("getelementptr i8, ptr addrspace(6) %v1, i64 2147483648"), "{output}");
    assert!(list_calls(&output, "vsts")[0].ends_with(", 0, 2, 0, %v2)"));
}

#[test]
fn a_32_bit_offset_keeps_its_sign() {
    let output = compile_to_hivm(&build_kernel(
        "%x: f32, %p: !gm",
        "%back = arith.constant -3 : i32 pto.store %x, %p[%back] : !gm, i32, f32",
    ));
    assert!(output.contains("getelementptr float, ptr addrspace(1) %v1, i64 -3"), "{output}");
}

#[test]
fn an_induction_variable_is_narrowed_only_if_its_last_value_fits() {
    let is_narrow = |upper: u32, step: u32| {
        let body =
            format!("scf.for %i = %c0 to %c{upper} step %c{step} {{ pto.vsts %x, %p[%i], %m : !v, !ub, index, !m }}");
        compile_to_hivm(&build_kernel("%x: !v, %p: !ub, %m: !m", &body)).contains("phi i16")
    };
    assert!(is_narrow(32767, 1) && is_narrow(32704, 64));
    assert!(!is_narrow(32767, 64) && !is_narrow(32768, 1));
}

#[test]
fn the_intrinsic_name_encodes_the_signedness_of_the_elements() {
    for (element, name) in [("i32", "vmax.s.x.v64i32"), ("si32", "vmax.s.x.v64i32"), ("ui32", "vmax.u.x.v64i32")] {
        let register = format!("!pto.vreg<64x{element}>");
        let body = format!(
            "%z = pto.vmax %x, %y, %m : {register}, {register}, !m -> {register} pto.vsts %z, %p[%c0], %m : {register}, !ub, index, !m"
        );
        let output = compile_to_hivm(&build_kernel(&format!("%x: {register}, %y: {register}, %m: !m, %p: !ub"), &body));
        assert_eq!(list_calls(&output, "vmax"), [format!("{name}(%v0, %v1, %v2)")]);
    }
}

#[test]
fn byte_scalars_are_zero_extended() {
    let body = "%byte = arith.constant -2 : i8 pto.set_mov_pad_val %byte : i8 pto.st_dev %byte, %p[%c0] : !pto.ptr<i8, gm>, index, i8";
    let output = compile_to_hivm(&build_kernel("%p: !pto.ptr<i8, gm>", body));
    assert_eq!(list_calls(&output, "SET.MOV"), ["SET.MOV.PAD.VAL(254)"]);
    assert_eq!(list_calls(&output, "ST.DEV"), ["ST.DEV.u8(254, %v0, 0)"]);
}

#[test]
fn a_stack_slot_declared_in_a_loop_is_in_the_entry_block() {
    let body = "scf.for %i = %c0 to %n step %c1 {
        %a = pto.declare_local_array -> !pto.local_array<4xi32>
        pto.local_array_set %a[%i], %c7_i32 : !pto.local_array<4xi32>, i32
    }";
    let output = compile_to_hivm(&build_kernel("%n: index", body));
    assert!(output.find("alloca [4 x i32]").unwrap() < output.find("br label").unwrap(), "{output}");
}

#[test]
fn the_global_loop_stride_is_in_the_low_bits_in_both_directions() {
    let clauses = "nburst(%c1_i64, %c0_i64, %c0_i64) loop(%c2_i64, %c32_i64, %c64_i64)";
    let body = format!(
        "pto.mte_gm_ub %g, %u, %c0_i64, %c32_i64 {clauses} : !gm, !ub, i64, i64, i64, i64, i64, loop i64, i64, i64
         pto.mte_ub_gm %u, %g, %c32_i64 {clauses} : !ub, !gm, i64, i64, i64, i64, loop i64, i64, i64"
    );
    let expected = [
        format!("SET.LOOP1.STRIDE.OUTTOUB({})", 64i64 << 40 | 32),
        format!("SET.LOOP1.STRIDE.UBTOOUT({})", 32i64 << 40 | 64),
    ];
    assert_eq!(list_calls(&compile_to_hivm(&build_kernel("%g: !gm, %u: !ub", &body)), "SET.LOOP1"), expected);
}

#[test]
fn an_unaligned_store_receives_a_dynamic_count_in_bytes() {
    let body = "%empty = pto.init_align : !pto.align
        %tail, %end = pto.vstus %empty, %n, %x, %p : !pto.align, i32, !v, !ub -> !pto.align, !ub
        pto.vstas %tail, %end, %c0_i32 : !pto.align, !ub, i32";
    let output = compile_to_hivm(&build_kernel("%n: i32, %x: !v, %p: !ub", body));
    let bytes = output.lines().find_map(|line| line.trim().strip_suffix(" = mul i32 %v0, 4")).unwrap();
    assert!(list_calls(&output, "vstus")[0].starts_with(&format!("vstus.post.v64f32(%v1, %v2, {bytes}, ")), "{output}");
}

#[test]
fn vselr_bitcasts_floats_to_integers() {
    let body = "%y = pto.vselr %x, %at : !v, !pto.vreg<64xi32> -> !v pto.vsts %y, %p[%c0], %m : !v, !ub, index, !m";
    let output = compile_to_hivm(&build_kernel("%x: !v, %at: !pto.vreg<64xi32>, %p: !ub, %m: !m", body));
    let casts: Vec<_> =
        output.lines().filter_map(|line| line.split_once(" to ")).map(|(_, result_type)| result_type).collect();
    assert_eq!(casts, ["<64 x i32>", "<64 x float>"]);
}

#[test]
fn floats_keep_their_bits() {
    let body = "%nan = arith.constant 0x7F800001 : f32 pto.store %nan, %p[%c0] : !gm, index, f32
        %tenth = arith.constant 0.1 : f32 pto.store %tenth, %p[%c0] : !gm, index, f32";
    let output = compile_to_hivm(&build_kernel("%p: !gm", body));
    assert!(output.contains("store float 0x7FF0000020000000") && output.contains("store float 0x3FB99999A0000000"));
}

#[test]
fn names_are_escaped() {
    let output = compile_to_hivm(&build_module(r#"func.func @"a\22 b\0A"() attributes {pto.kernel} { return }"#));
    assert!(output.contains(r#"define void @"a\22\20b\0A_mix_aiv"()"#), "{output}");
}
