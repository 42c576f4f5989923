//! A large module is compiled in batches on several threads, and a large function is compacted to free its erased ops.
//! Neither may affect the output.

use crate::{build_kernel, build_module, compile_to_hivm, get_compile_error};

const FUNCTION_COUNT: usize = 600;

/// Every third function is for the cube core; the others have a tile op that expands to a loop.
fn format_function(index: usize) -> String {
    let tile = "!pto.tile_buf<vec, 8x128xf32>";
    let (core, body) = match index % 3 {
        0 => ("cube", "pto.barrier <PIPE_ALL>".into()),
        _ => ("vector", format!("%t = pto.alloc_tile : {tile} pto.texpands ins(%x : f32) outs(%t : {tile})")),
    };
    format!(
        "func.func @f{index}(%p: i1) attributes {{pto.kernel, pto.kernel_kind = #pto.kernel_kind<{core}>}} {{ \
         %x = arith.constant {index}.0 : f32 scf.if %p {{ {body} }} return }}\n"
    )
}

fn list_definitions(hivm: &str) -> Vec<&str> {
    hivm.split("\ndefine ").skip(1).map(|rest| rest.split_once("\n}\n").unwrap().0).collect()
}

#[test]
fn batched_and_unbatched_output_are_equal() {
    let functions: String = (0..FUNCTION_COUNT).map(format_function).collect();
    // A call disables batching. These functions come last, so they do not change the numbering in the others.
    let kind = "attributes {pto.kernel_kind = #pto.kernel_kind<cube>}";
    let caller =
        format!("func.func private @outside()\nfunc.func @caller() {kind} {{ call @outside() : () -> () return }}");
    let batched = compile_to_hivm(&build_module(&functions));
    let unbatched = compile_to_hivm(&build_module(&(functions + &caller)));
    let mut expected = list_definitions(&unbatched);
    expected.retain(|definition| !definition.contains("@caller"));
    assert_eq!(expected.len(), FUNCTION_COUNT);
    assert!(list_definitions(&batched) == expected);
    let collect_metadata = |hivm: &str| hivm.lines().filter(|line| line.starts_with('!')).collect::<String>();
    assert!(collect_metadata(&batched) == collect_metadata(&unbatched));
}

#[test]
fn an_error_in_a_late_batch_has_its_source_position() {
    let functions: String = (0..FUNCTION_COUNT).map(format_function).collect();
    let line = build_module(&functions).lines().count() - 1;
    let unsupported_function = "func.func @odd() { \"x.unknown\"() : () -> () return }";
    assert!(
        get_compile_error(&build_module(&format!("{functions}{unsupported_function}")))
            .starts_with(&format!("k.pto:{line}:20: error: `x.unknown`"))
    );
    let duplicate_function =
        "func.func @f1_mix_aiv() attributes {pto.kernel_kind = #pto.kernel_kind<vector>} { return }";
    assert!(
        get_compile_error(&build_module(&format!("{functions}{duplicate_function}")))
            .contains("the symbol @f1_mix_aiv is already defined")
    );
}

#[test]
fn a_large_function_keeps_its_blocks_and_arguments() {
    const BLOCK_COUNT: usize = 17_000;
    let format_block = |index: usize| {
        let next = index + 1;
        let back_target = index / 2;
        format!(
            "^b{index}(%x{index}: i64): %y{index} = arith.muli %x{index}, %x{index} : i64 cf.cond_br %p, ^b{next}(%y{index} : i64), ^b{back_target}(%x{index} : i64)\n"
        )
    };
    let blocks: String = (0..BLOCK_COUNT).map(format_block).collect();
    let exit_block = format!("^b{BLOCK_COUNT}(%last: i64): pto.set_ctrl %last : i64");
    let text = compile_to_hivm(&build_kernel(
        "%p: i1, %first: i64",
        &format!("cf.br ^b0(%first : i64)\n{blocks}{exit_block}"),
    ));
    let squares = text.lines().filter_map(|line| line.split_once(" = mul i64 ")?.1.split_once(", "));
    let phis: std::collections::HashSet<_> =
        text.lines().filter_map(|line| Some(line.trim().split_once(" = phi ")?.0)).collect();
    assert_eq!(squares.filter(|(lhs, rhs)| lhs == rhs && phis.contains(lhs)).count(), BLOCK_COUNT);
}
