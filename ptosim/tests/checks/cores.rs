//! Signals between the cube core and the vector cores of a block.

use crate::{check_finding, check_finding_in_text, format_script};

const COPY_ELEMENT: &str = "%subblock = pto.get_subblock_idx\n%index = arith.index_cast %subblock : i64 to index
    %value = pto.load %x[%c0] : !pto.ptr<f32, gm>, index -> f32 // here
    pto.store %value, %y[%index] : !pto.ptr<f32, gm>, index, f32";
const STORE_INPUT: &str = "pto.store %seven, %x[%c0] : !pto.ptr<f32, gm>, index, f32 // here\npto.dsb \"ALL\"";

fn format_sections(cube: &str, vector: &str) -> String {
    format!("pto.section.cube {{\n{cube}\n}}\npto.section.vector {{\n{vector}\n}}")
}

#[test]
fn each_vector_core_needs_its_own_signal_on_a5() {
    let cube = format!("{STORE_INPUT}\npto.set_intra_block <PIPE_FIX>, 3\npto.set_intra_block <PIPE_FIX>, 19");
    let vector = format!("pto.wait_intra_block <PIPE_S>, 3 // fix\n{COPY_ELEMENT}");
    let output = check_finding(&format_sections(&cube, &vector), &["of the cube core", "`pto.set_intra_block`"]);
    assert_eq!(output[..2], [7.0, 7.0]);

    let cube = "pto.set_intra_block <PIPE_FIX>, 3\npto.set_intra_block <PIPE_FIX>, 19 // fix";
    let parts = ["deadlock", "event 19 that the cube core never runs", "vector core 1"];
    check_finding(&format_sections(cube, "pto.wait_intra_block <PIPE_V>, 3 // here"), &parts);
}

#[test]
fn the_cube_core_waits_for_both_vector_cores_on_a3() {
    let cube = format!("pto.sync.wait <PIPE_MTE2>, 2 // fix\n{STORE_INPUT}");
    let vector = format!("{COPY_ELEMENT}\npto.sync.set <PIPE_MTE3>, 2");
    let text = format_script(&format_sections(&cube, &vector)).replace("\"a5\"", "\"a3\"");
    assert_eq!(check_finding_in_text(&text, 1, &["`pto.sync.set`"])[..2], [1.0, 1.0]);
}
