//! Uninitialized data that reaches global memory.

use crate::{assert_message, expect_no_finding, format_script, run_text};

/// Both loads cover uninitialized padding, and only the second one's may be stored.
fn format_copy(stored_count: usize) -> String {
    format_script(&format!(
        "load x 0 0 8\nflag MTE2 V\npto.vecscope {{\nvload first 0\nvstore first 64 64\nvload second 0 // here
        vstore second 128 64\n}}\nflag V MTE3\nstore y 0 64 8\nstore y 16 128 {stored_count} // here"
    ))
}

#[test]
fn padding_that_is_not_stored_is_no_finding() {
    assert_eq!(expect_no_finding(&format_copy(8), 1)[22..25], [7.0, 8.0, 0.0]);
}

#[test]
fn the_warning_names_the_store_and_the_read() {
    let text = format_copy(10);
    let outputs = run_text(&text, 1).unwrap();
    assert_message(&outputs.warnings, &text, &["writes bytes 96..104 of `buffer1`", "reads bytes 32..256 of `vec`"]);
    // The results are those of memory that starts as zero.
    assert_eq!(outputs.get_elements::<f32>(1)[22..26], [7.0, 8.0, 0.0, 0.0]);
}

/// Loads a register at element `offset`, and stores `stored_count` of its lanes. The vector buffer has 65,536 elements,
/// and the last 8 are initialized.
fn format_final_load(offset: usize, stored_count: usize) -> String {
    format_script(&format!(
        "load x 0 65528 8\nflag MTE2 V\npto.vecscope {{\nvload last {offset} // here\nvstore last 0 64\n}}
        flag V MTE3\nstore y 0 0 {stored_count}"
    ))
}

#[test]
fn a_register_load_reads_uninitialized_data_past_the_end_of_memory() {
    assert_eq!(expect_no_finding(&format_final_load(65528, 8), 1)[6..9], [7.0, 8.0, 0.0]);
    let text = format_final_load(65528, 9);
    let warnings = run_text(&text, 1).unwrap().warnings;
    assert_message(&warnings, &text, &["writes bytes 32..36 of `buffer1`", "reads bytes 262144..262368 of `vec`"]);
}

#[test]
fn a_register_load_must_start_within_memory() {
    let text = format_final_load(65536, 8);
    assert_message(&run_text(&text, 1).unwrap_err(), &text, &["out of bounds"]);
}
