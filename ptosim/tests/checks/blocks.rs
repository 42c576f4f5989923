//! Races and signals between blocks, and results that do not depend on the host's threads.

use std::sync::atomic::{AtomicU32, Ordering};

use ptosim::{Argument, Buffer, Host, Launch, Options};

use crate::common::{Stage, read_module, try_run_kernel};
use crate::{assert_message, check_finding_in_text, expect_no_finding, format_script, make_inputs, run_text};

const BLOCK_COUNT: u32 = 8;

fn format_block_script(script: &str) -> String {
    format_script(&format!(
        "%block = pto.get_block_idx\n%index = arith.index_cast %block : i64 to index\n%next = arith.addi %index, %c1 : index\n{script}"
    ))
}

#[test]
fn blocks_may_share_inputs_and_write_adjacent_bytes() {
    let script = "%value = pto.load %x[%c1] : !pto.ptr<f32, gm>, index -> f32
        pto.store %value, %y[%index] : !pto.ptr<f32, gm>, index, f32";
    assert_eq!(expect_no_finding(&format_block_script(script), BLOCK_COUNT)[6..9], [2.0, 2.0, 0.0]);
}

#[test]
fn blocks_are_ordered_only_by_signals() {
    for sync in [
        "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>",
        "pto.barrier <PIPE_ALL> pto.set_cross_block <PIPE_MTE3>, 1 pto.wait_cross_block <PIPE_S>, 1",
    ] {
        let script = format!(
            "pto.store %seven, %x[%index] : !pto.ptr<f32, gm>, index, f32 // here\n{sync} // fix
            %value = pto.load %x[%next] : !pto.ptr<f32, gm>, index -> f32 // here
            pto.store %value, %y[%index] : !pto.ptr<f32, gm>, index, f32"
        );
        let parts = ["bytes 4..8 of `buffer0`", "of block 0", "of block 1", "`pto.syncall`"];
        assert_eq!(check_finding_in_text(&format_block_script(&script), BLOCK_COUNT, &parts)[5..8], [7.0, 7.0, 9.0]);

        // After the signal, the blocks are concurrent again.
        let text =
            format_block_script(&format!("{sync}\npto.store %seven, %y[%c0] : !pto.ptr<f32, gm>, index, f32 // here"));
        assert_message(&run_text(&text, BLOCK_COUNT).unwrap_err(), &text, &["race", "bytes 0..4 of `buffer1`"]);
    }
}

#[test]
fn a_block_that_skips_syncall_is_a_deadlock() {
    let text = format_block_script(
        "%is_later = arith.cmpi ne, %index, %c0 : index\nscf.if %is_later {
        pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only> // here\n}",
    );
    assert_message(&run_text(&text, BLOCK_COUNT).unwrap_err(), &text, &["deadlock", "never reach"]);
}

#[test]
fn atomic_updates_race_only_with_other_accesses() {
    let format_text = |attributes| {
        format_block_script(&format!(
            "%c8 = arith.constant 8 : index\n%tile = pto.alloc_tile addr = %zero : !pto.tile_buf<vec, 1x8xf32>
            %view = pto.make_tensor_view %y, shape = [%c1, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
            %part = pto.partition_view %view, offsets = [%c0, %c0], sizes = [%c1, %c8] : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x8xf32>
            load x 0 0 8\nflag MTE2 MTE3
            pto.tstore ins(%tile : !pto.tile_buf<vec, 1x8xf32>) outs(%part : !pto.partition_tensor_view<1x8xf32>) {attributes} // here"
        ))
    };
    assert_eq!(
        expect_no_finding(&format_text("{atomicType = #pto<atomic_type atomic_add>}"), BLOCK_COUNT)[..2],
        [8.0, 16.0]
    );
    assert_message(&run_text(&format_text(""), BLOCK_COUNT).unwrap_err(), &format_text(""), &["race", "bytes 0..32"]);
}

#[test]
fn without_checks_racing_blocks_run_in_order() {
    let text = format_block_script(
        "%value = pto.load %y[%index] : !pto.ptr<f32, gm>, index -> f32\n%sum = arith.addf %value, %seven : f32
        pto.store %sum, %y[%next] : !pto.ptr<f32, gm>, index, f32",
    );
    let options = Options { block_count: 200, checks: false, ..Options::default() };
    let outputs = try_run_kernel(&text, Stage::Unchanged, &make_inputs(), &options).unwrap();
    assert_eq!(outputs.get_elements::<f32>(1)[..=200], Vec::from_iter((0..=200).map(|index| 7.0 * index as f32)));
}

#[test]
fn text_is_printed_once_in_block_order() {
    // The read of uninitialized bytes causes a replay.
    let text = format_block_script(
        "%unused = pto.load %u[%c0] : !pto.ptr<f32, ub>, index -> f32\npto.print ins(\"%lld\", %block : i64)",
    );
    assert_eq!(run_text(&text, BLOCK_COUNT).unwrap().printed_text, "01234567");
}

#[test]
fn each_block_is_reported_once() {
    struct BlockCounter(AtomicU32);
    impl Host for BlockCounter {
        fn report_finished_block(&self) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
    let text = format_block_script("%unused = pto.load %u[%c0] : !pto.ptr<f32, ub>, index -> f32");
    let (module, _) = read_module(&text, Stage::Unchanged);
    let launch = Launch { arguments: vec![Argument::Pointer { buffer: 0, offset: 0 }; 2], ..Launch::default() };
    let counter = BlockCounter(0.into());
    let options = Options { block_count: BLOCK_COUNT, ..Options::default() };
    ptosim::run(&module, &[launch], &mut [Buffer::new("data", &mut [])], &options, &counter).unwrap();
    assert_eq!(counter.0.into_inner(), BLOCK_COUNT);
}
