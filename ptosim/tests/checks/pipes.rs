//! Races between the pipes of one core, and within one pipe.

use ptosim::{Argument, Buffer, Launch, Options};

use crate::common::{Stage, read_module};
use crate::{assert_message, check_finding, check_finding_in_text, expect_no_finding, format_script, run_text};

#[test]
fn read_after_write_needs_a_flag() {
    let script = "load x 0 0 16 // here\nflag MTE2 MTE3 // fix\nstore y 0 8 8 // here";
    let parts = ["reads bytes 32..64 of `vec` memory", "pto.set_flag[<PIPE_MTE2>, <PIPE_MTE3>"];
    assert_eq!(check_finding(script, &parts)[..2], [9.0, 10.0]);
}

#[test]
fn write_after_read_needs_a_flag() {
    let script = "load x 0 0 8\nflag MTE2 MTE3\nstore y 0 0 8 // here\npto.barrier <PIPE_MTE2>
        flag MTE3 MTE2 // fix\nload x 8 0 8 // here";
    check_finding(script, &["writes bytes 0..32", "pto.set_flag[<PIPE_MTE3>, <PIPE_MTE2>"]);
}

#[test]
fn every_kind_of_sync_orders_pipes() {
    for sync in [
        "pto.barrier <PIPE_ALL>",
        "flag MTE2 S",
        "flag MTE2 V // fix\nflag V MTE3",
        "pto.rls_buf \"PIPE_MTE2\", 3, 0 // fix\npto.get_buf \"PIPE_MTE3\", 3, 0",
        "pto.record_event [#pto.pipe_event_type<TLOAD>, #pto.pipe_event_type<TSTORE_VEC>, <EVENT_ID1>] \
         pto.wait_event [#pto.pipe_event_type<TLOAD>, #pto.pipe_event_type<TSTORE_VEC>, <EVENT_ID1>]",
        "pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_MTE3>, %c1] pto.wait_flag[<PIPE_MTE2>, <PIPE_MTE3>, <EVENT_ID1>]",
    ] {
        check_finding(&format!("load x 0 0 8 // here\n{sync} // fix\nstore y 0 0 8 // here"), &["race"]);
    }
}

#[test]
fn a_flag_covers_only_work_before_its_set() {
    let script = "set MTE2 MTE3\nload x 0 0 8 // here\nwait MTE2 MTE3\nflag MTE2 MTE3 // fix\nstore y 0 0 8 // here";
    check_finding(script, &["race"]);
}

#[test]
fn transfers_of_one_pipe_need_a_barrier() {
    let script =
        "load x 0 0 16\nflag MTE2 MTE3\nstore y 0 0 3 // here\npto.barrier <PIPE_MTE3> // fix\nstore y 2 8 3 // here";
    let output = check_finding(script, &["bytes 8..12 of `buffer1`", "`pto.barrier <PIPE_MTE3>`"]);
    assert_eq!(output[..5], [1.0, 2.0, 9.0, 10.0, 11.0]);
}

#[test]
fn disjoint_bytes_of_one_block_do_not_race() {
    let script = "load x 0 0 8\nflag MTE2 MTE3\npto.store %seven, %y[%c7] : !pto.ptr<f32, gm>, index, f32
        store y 0 0 3\nstore y 3 0 3";
    let output = expect_no_finding(&format_script(&format!("%c7 = arith.constant 7 : index\n{script}")), 1);
    assert_eq!(output[..8], [1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 0.0, 7.0]);
}

#[test]
fn a_scalar_store_needs_a_flag_and_a_scalar_load_does_not() {
    let script = "pto.store %seven, %u[%c0] : !pto.ptr<f32, ub>, index, f32 // here
        %value = pto.load %y[%c0] : !pto.ptr<f32, gm>, index -> f32\nflag S MTE3 // fix\nstore y 0 0 1 // here";
    assert_eq!(check_finding(script, &["bytes 0..4 of `vec`", "<PIPE_S>, <PIPE_MTE3>"])[0], 7.0);
    let script =
        "load x 0 0 8\nflag MTE2 MTE3\n%value = pto.load %y[%c0] : !pto.ptr<f32, gm>, index -> f32\nstore y 0 0 1";
    assert_eq!(expect_no_finding(&format_script(script), 1)[0], 1.0);
}

#[test]
fn only_the_a5_orders_its_vector_ops() {
    let script = "%tile = pto.alloc_tile addr = %zero : !pto.tile_buf<vec, 1x64xf32>
        pto.texpands ins(%seven : f32) outs(%tile : !pto.tile_buf<vec, 1x64xf32>) // here
        pto.barrier <PIPE_V> // fix
        pto.tabs ins(%tile : !pto.tile_buf<vec, 1x64xf32>) outs(%tile : !pto.tile_buf<vec, 1x64xf32>) // here";
    let text = format_script(script);
    expect_no_finding(&text.replace("pto.barrier <PIPE_V>", ""), 1);
    check_finding_in_text(&text.replace("\"a5\"", "\"a3\""), 1, &["`pto.barrier <PIPE_V>`"]);
}

#[test]
fn aliased_arguments_are_named_and_a_failed_run_restores_buffers() {
    let text = format_script("load x 0 0 8\nflag MTE2 MTE3\nstore y 8 0 8 // here\nload x 8 8 8 // here");
    expect_no_finding(&text, 1);
    let (module, source) = read_module(&text, Stage::Unchanged);
    let launch = Launch { arguments: vec![Argument::Pointer { buffer: 0, offset: 0 }; 2], ..Launch::default() };
    let initial_bytes = Vec::from_iter(0..64);
    let mut bytes = initial_bytes.clone();
    let outcome = ptosim::run(&module, &[launch], &mut [Buffer::new("data", &mut bytes)], &Options::default(), &());
    let parts = ["bytes 32..64 of `data`", "the pointer arguments 1 and 2 are aliased"];
    assert_message(&outcome.unwrap_err().render(&source), &text, &parts);
    assert_eq!(bytes, initial_bytes);
}

#[test]
fn a_buffer_counts_as_written_only_if_it_changed() {
    let text = format_script("load x 0 0 8\nflag MTE2 MTE3\nstore x 0 0 8\nstore y 0 0 8");
    let (module, _) = read_module(&text, Stage::Unchanged);
    let arguments = [0, 1].map(|buffer| Argument::Pointer { buffer, offset: 0 }).into();
    let mut input = [1; 32];
    let mut output = [0; 32];
    let mut buffers = [Buffer::new("x", &mut input), Buffer::new("y", &mut output)];
    let report =
        ptosim::run(&module, &[Launch { arguments, ..Launch::default() }], &mut buffers, &Options::default(), &());
    assert_eq!(report.unwrap().is_buffer_written, [false, true]);
}

#[test]
fn unit_flags_order_a_matmul_and_its_store() {
    let format_text = |matmul_attributes, store_attributes| {
        let lhs = "!pto.tile_buf<left, 16x16xf16, blayout=col_major, slayout=row_major>";
        let rhs = "!pto.tile_buf<right, 16x16xf16, slayout=col_major>";
        let acc = "!pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>";
        format_script(&format!(
            "%c16 = arith.constant 16 : index
            %lhs = pto.alloc_tile addr = %zero : {lhs}\n%rhs = pto.alloc_tile addr = %zero : {rhs}
            %acc = pto.alloc_tile addr = %zero : {acc}
            %view = pto.make_tensor_view %y, shape = [%c16, %c16], strides = [%c16, %c1] : !pto.tensor_view<?x?xf32>
            %part = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c16, %c16] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<16x16xf32>
            pto.tmatmul ins(%lhs, %rhs : {lhs}, {rhs}) outs(%acc : {acc}) {matmul_attributes} // here
            pto.tstore ins(%acc : {acc}) outs(%part : !pto.partition_tensor_view<16x16xf32>) {store_attributes} // here"
        ))
    };
    let matmul_phase = "{accPhase = #pto<acc_phase final>}";
    let store_phase = "{stPhase = #pto<st_phase final>}";
    assert_eq!(run_text(&format_text(matmul_phase, store_phase), 1).unwrap().get_elements::<f32>(1), [0.0; 256]);
    for text in [format_text(matmul_phase, ""), format_text("", store_phase)] {
        assert_message(&run_text(&text, 1).unwrap_err(), &text, &["<PIPE_M>, <PIPE_FIX>"]);
    }
}
