//! Tile shifts, whose micro-ops take signed counts whatever the type of the tiles.

use ptoas_lite::{Emit, Options};

use crate::{build_op_kernel, compile_with_options};

#[test]
fn shift_counts_are_reinterpreted_as_signed() {
    for (element, signed) in [("i32", "64xsi32"), ("ui16", "128xsi16"), ("i8", "256xsi8")] {
        let tiles = ["a@0", "b@256", "out@512"].map(|tile| format!("{tile} 1x32x{element}"));
        for (tile_op, micro_op) in [("tshl", "pto.vshl "), ("tshr", "pto.vshr ")] {
            let text = build_op_kernel(
                &tiles.each_ref().map(String::as_str),
                &format!("pto.{tile_op} ins({{a b}}) outs({{out}})"),
            );
            let lowered = compile_with_options(&text, Options { emit: Emit::Vpto, ..Options::default() });
            let shift = lowered.lines().find(|line| line.contains(micro_op)).expect(&lowered);
            assert!(shift.contains(&format!("x{element}>, !pto.vreg<{signed}>")), "{shift}");
        }
    }
}
