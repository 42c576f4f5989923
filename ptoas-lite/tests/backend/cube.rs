//! Matmuls, their modes in CTRL, and kernels for both cores.

use crate::kernels::read_kernel;
use crate::{build_kernel, compile_to_hivm, get_compile_error, list_calls, list_lowered_ops, parse_last_arguments};

/// A kernel in whose `body` each `[modes]` expands to a matmul with those modes.
fn build_matmul_kernel(element: &str, body: &str) -> String {
    let types = format!("!pto.ptr<{element}, l0a>, !pto.ptr<{element}, l0b>, !pto.ptr<f32, l0c>");
    let parameters: Vec<_> = ["%a", "%b", "%c"]
        .iter()
        .zip(types.split_inclusive('>'))
        .map(|(name, ty)| format!("{name}: {}", ty.trim_start_matches(", ")))
        .collect();
    let body = body.replace('[', "pto.mad %a, %b, %c, %c16_i64, %c32_i64, %c64_i64 ");
    build_kernel(&(parameters.join(", ") + ", %n: index"), &body.replace(']', &format!(" : {types}, i64, i64, i64\n")))
}

#[test]
fn a_matmul_packs_its_sizes_and_accumulator_source() {
    let [control_word] =
        parse_last_arguments(&list_calls(&compile_to_hivm(&read_kernel("dense_layer")), "MAD.f162f32")[0]);
    assert_eq!([control_word & 0xFFF, control_word >> 12 & 0xFFF, control_word >> 24 & 0xFFF], [32, 64, 48]);
    assert_eq!(control_word >> 62, 1, "the accumulator must be initialized from the bias, not with zero");
}

#[test]
fn each_matmul_mode_sets_its_ctrl_bit() {
    let list_set_bits = |element: &str, modes: &str| -> Vec<u64> {
        list_calls(&compile_to_hivm(&build_matmul_kernel(element, modes)), "SBITSET1")
            .iter()
            .map(|call| parse_last_arguments::<1>(call)[0])
            .collect()
    };
    assert!(list_set_bits("f16", "[]").is_empty());
    assert_eq!(list_set_bits("!pto.hif8", "[]"), [45]);
    assert_eq!(list_set_bits("f32", "[tf32_mode(round_away)]"), [46, 47]);
    assert_eq!(list_set_bits("f16", "[nosat n_dir]"), [48, 51]);
}

#[test]
fn a_loop_sets_ctrl_once_if_its_matmuls_have_the_same_modes() {
    let list_loop_ops = |body: &str| {
        let text =
            build_matmul_kernel("f16", &format!("scf.for %i = %c0 to %n step %c1 {{ {body} }} pto.barrier <PIPE_ALL>"));
        list_lowered_ops(&text, &["scf.for", "pto.set_ctrl", "pto.mad"])
    };
    assert_eq!(list_loop_ops("[nosat] [nosat]"), "set_ctrl scf.for mad_raw mad_raw set_ctrl");
    assert_eq!(list_loop_ops("[nosat] [sat]"), "scf.for set_ctrl mad_raw set_ctrl mad_raw set_ctrl");
}

#[test]
fn the_scale_address_is_a_sixteenth_of_the_matrix_address() {
    let text = read_kernel("scaled_matmul").replace("%right = pto.castptr %c0", "%right = pto.castptr %b_at");
    let output = compile_to_hivm(&text);
    let load = output.lines().find(|line| line.contains("call void @llvm.hivm.LOAD.L1.TO.L0B.MX")).unwrap();
    assert!(load.contains("(i64 64, "), "{load}");
}

#[test]
fn a_mixed_kernel_is_split_into_one_module_per_core() {
    let output = compile_to_hivm(&read_kernel("exp_scores"));
    let [vector, cube] = output.split("; ModuleID").skip(1).collect::<Vec<_>>()[..] else { panic!("{output}") };
    assert!(vector.contains("@exp_scores_mix_aiv(") && cube.contains("@exp_scores_mix_aic("));
    let count_calls = |module| ["vexp", "WAIT.INTRA", "MAD", "SET.INTRA"].map(|name| list_calls(module, name).len());
    assert_eq!(count_calls(vector), [1, 1, 0, 0]);
    assert_eq!(count_calls(cube), [0, 0, 1, 1]);
}

#[test]
fn a_section_that_would_never_run_is_rejected() {
    let text = read_kernel("exp_scores").replace("\"a5\"", "\"a5\", pto.kernel_kind = #pto.kernel_kind<vector>");
    assert!(
        get_compile_error(&text).contains("`pto.section.cube`: its module's `pto.kernel_kind` names the other core")
    );
}
