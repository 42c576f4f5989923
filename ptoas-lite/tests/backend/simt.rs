//! SIMT sections, launches and persistent fragments.

use crate::{build_kernel, compile_to_hivm, list_calls, list_lowered_ops};

fn format_section(dimensions: &str, body: &str) -> String {
    format!("pto.section.simt<<<{dimensions}>>> {{ %thread = pto.get_tid_x : i32\n{body} }}\n")
}

fn format_store(value: &str) -> String {
    format!("pto.store {value}, %p[%thread] : !ub, i32, f32\n")
}

#[test]
fn a_section_is_outlined_with_its_captures_as_arguments() {
    let output = compile_to_hivm(&build_kernel(
        "%unused: i64, %x: f32, %p: !ub",
        &format_section("32, 4, 2", &format_store("%x")),
    ));
    assert_eq!(list_calls(&output, "store.vfsimt"), [format!("store.vfsimt.info({})", 2i64 << 32 | 4 << 16 | 32)]);
    assert!(output.contains("call simt_entry void @k_simt_0(ptr addrspace(6) %v2, float %v1)"), "{output}");
    assert!(output.contains("define linkonce_odr simt_entry void @k_simt_0("), "{output}");
    assert!(output.contains(r#"!"simt-max-threads", i32 256"#) && output.contains("kernel_with_simt"), "{output}");
}

#[test]
fn warp_collectives_are_convergent() {
    let body = "%sum = pto.redux_addf %x : f32 -> f32
        %other = pto.shuffle_bfly %sum, %thread : f32, i32 -> f32
        %any = pto.vote_any %flag : i1 -> i1
        %chosen = arith.select %any, %other, %x : f32\n";
    let output = compile_to_hivm(&build_kernel(
        "%x: f32, %flag: i1, %p: !ub",
        &format_section("32, 1, 1", &(body.to_owned() + &format_store("%chosen"))),
    ));
    let convergent_declarations = output.lines().filter(|line| line.starts_with("declare") && line.ends_with(" #1"));
    assert!(convergent_declarations.count() == 3 && output.contains("attributes #1 = { convergent }"), "{output}");
}

#[test]
fn an_unused_atomic_is_kept_and_its_name_encodes_space_and_signedness() {
    let body = "%a = pto.atomic_max %g, %thread unsigned : !pto.ptr<i32, gm>, i32 -> i32
        %b = pto.atomic_max %u, %thread signed : !pto.ptr<i32, ub>, i32 -> i32";
    let output = compile_to_hivm(&build_kernel(
        "%g: !pto.ptr<i32, gm>, %u: !pto.ptr<i32, ub>",
        &format_section("32, 1, 1", body),
    ));
    let names: Vec<_> =
        list_calls(&output, "atom").iter().map(|call| call.split('(').next().unwrap().to_owned()).collect();
    assert_eq!(names, ["atom.MAX.G.u32", "atom.MAX.S.s32"]);
}

#[test]
fn a_persistent_fragment_lives_in_registers_between_sections() {
    let body = [
        "%kept = llvm.alloca %c1_i32 x f32 {pto.persistent} : (i32) -> !llvm.ptr\n".into(),
        format_section("32, 1, 1", "llvm.store %x, %kept : f32, !llvm.ptr"),
        format_section("32, 1, 1", &format!("%y = llvm.load %kept : !llvm.ptr -> f32\n{}", format_store("%y"))),
    ];
    let text = build_kernel("%x: f32, %p: !ub", &body.concat());
    assert_eq!(
        list_lowered_ops(&text, &["llvm.", "pto.keep", "pto.resume", "pto.store"]),
        "store_vfsimt_info store_vfsimt_info keep resume store keep"
    );
}
