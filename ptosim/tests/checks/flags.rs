//! Deadlocks, flags that are set twice, and waits that precede their sets.

use ptosim::Options;

use crate::common::{Stage, try_run_kernel};
use crate::{assert_message, check_finding, expect_no_finding, format_script, make_inputs, run_text};

#[test]
fn a_deadlock_names_each_wait_and_its_set() {
    let script = "set MTE2 V // fix\nwait MTE2 V // here\nset V MTE3\nwait V MTE3 // here\npto.barrier <PIPE_ALL>";
    check_finding(script, &["deadlock", "pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]", "PIPE_MTE3 waits"]);
}

#[test]
fn without_checks_only_a_deadlock_fails() {
    let options = Options { checks: false, ..Options::default() };
    let run_script = |script| try_run_kernel(&format_script(script), Stage::Unchanged, &make_inputs(), &options);
    assert!(run_script("wait MTE2 V").unwrap_err().contains("deadlock"));
    let outputs = run_script("set MTE2 V\nset MTE2 V\nload x 0 0 8\nstore y 0 0 8").unwrap();
    assert_eq!(outputs.get_elements::<f32>(1)[7], 8.0);
}

#[test]
fn a_flag_must_be_consumed_before_its_next_set() {
    check_finding("set MTE2 V // here\nwait MTE2 V // fix\nset MTE2 V // here\nwait MTE2 V", &["set twice"]);
}

#[test]
fn a_wait_may_precede_its_set() {
    // Issue order is the reverse of the order of execution, and the loop changes the values that the deferred ops use.
    let script = "%c8 = arith.constant 8 : index %c16 = arith.constant 16 : index %bytes = arith.constant 32 : i64
        wait V MTE3
        scf.for %i = %c0 to %c16 step %c8 {
          %to = pto.addptr %y, %i : !pto.ptr<f32, gm> -> !pto.ptr<f32, gm>
          %from = pto.addptr %u, %c16 : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
          pto.mte_ub_gm %from, %to, %bytes nburst(%one, %zero, %zero) : !pto.ptr<f32, ub>, !pto.ptr<f32, gm>, i64, i64, i64, i64
        }
        wait MTE2 V\npto.vecscope {\nvload value 0\nvstore value 16 8\n}\nset V MTE3
        load x 0 0 64\nset MTE2 V\npto.barrier <PIPE_ALL>";
    let expected = Vec::from_iter((0..16).map(|index| (index % 8 + 1) as f32));
    assert_eq!(expect_no_finding(&format_script(script), 1)[..16], expected);
}

#[test]
fn a_set_is_not_issued_while_the_scalar_pipe_waits() {
    for script in ["wait V S // here\nset V S", "wait V MTE3 // here\npto.barrier <PIPE_ALL>\nset V MTE3"] {
        let text = format_script(script);
        assert_message(&run_text(&text, 1).unwrap_err(), &text, &["deadlock"]);
    }
}

#[test]
fn a_computed_id_must_be_in_range() {
    for (op, expected) in [
        ("pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %id]", "the event id is 40; expected 0 to 7"),
        ("pto.get_buf_dyn \"PIPE_V\", %id, 0", "the buffer id is 40; expected 0 to 31"),
        ("pto.sync.set <PIPE_V>, %id", "the event id is 40; expected 0 to 15"),
    ] {
        let text = format_script(&format!(
            "%zeros = pto.get_block_idx\n%wide = arith.constant 40 : i64
            %sum = arith.addi %zeros, %wide : i64\n%id = arith.index_cast %sum : i64 to index\n{op} // here"
        ));
        assert_message(&run_text(&text, 1).unwrap_err(), &text, &[expected]);
    }
}
