//! Waits without a set, and accesses without sync.

use crate::check_cases;

const SET: &str = "pto.set_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]";
const WAIT: &str = "pto.wait_flag[<PIPE_MTE2>, <PIPE_V>, <EVENT_ID0>]";
const LOOP: &str = "scf.for %i = %c0 to %n step %c1";

#[test]
fn a_wait_needs_a_set() {
    let other_id = SET.replace("ID0", "ID1");
    let too_often = "more often than earlier ops set it";
    check_cases(&[
        (format!("{SET} {WAIT} {SET} {WAIT}"), ""),
        (WAIT.to_owned(), "(PIPE_MTE2 to PIPE_V, EVENT_ID0), which no op sets; add a `pto.set_flag`"),
        (format!("{other_id} {WAIT}"), "or wait for (PIPE_MTE2 to PIPE_V, EVENT_ID1)"),
        (format!("{SET} {WAIT} {WAIT}"), too_often),
        (format!("{LOOP} {{ {WAIT} {SET} }}"), too_often),
        (format!("{SET} {LOOP} {{ {WAIT} {SET} }} {WAIT}"), ""),
        (format!("{LOOP} {{ scf.if %flag {{ {WAIT} }} {SET} }} {WAIT}"), ""),
        (format!("{LOOP} {{ scf.if %flag {{ {WAIT} }} }}"), "which no op sets"),
        (format!("{LOOP} {{ {SET} }} {WAIT} {WAIT}"), ""),
        (format!("{SET} scf.if %flag {{ {WAIT} }} else {{ {WAIT} }}"), ""),
        (format!("scf.if %flag {{ {SET} }} else {{ {WAIT} }}"), too_often),
        (format!("pto.set_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %n] {WAIT}"), ""),
        (format!("{SET} pto.wait_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %n]"), ""),
        (format!("pto.record_event[#pto.sync_op_type<TLOAD>, #pto.sync_op_type<TVEC>, <EVENT_ID0>] {WAIT}"), ""),
        (format!("func.call @signal() : () -> () {WAIT} return }} func.func private @signal() {{ {SET}"), ""),
    ]);
}

#[test]
fn accesses_on_two_pipes_need_sync() {
    let copy = "pto.mte_gm_ub %gm, %p, %a0, %a256 nburst(%a1, %a256, %a256) : !gm, !ub, i64, i64, i64, i64, i64";
    let pointer = "%p = pto.castptr %a0 : i64 -> !ub";
    let load = |offset: &str| format!("pto.vecscope {{ %x = pto.vlds %p[{offset}] : !ub, index -> !v }}");
    let flag = |source, destination| {
        let fields = format!("[<PIPE_{source}>, <PIPE_{destination}>, <EVENT_ID1>]");
        format!("pto.set_flag{fields} pto.wait_flag{fields}")
    };
    let between = |sync: &str| format!("{pointer} {copy} {sync} {}", load("%c0"));
    let missing = "add `pto.set_flag` and `pto.wait_flag` from PIPE_MTE2 to PIPE_V";
    check_cases(&[
        (between(""), missing),
        (between(&flag("V", "MTE2")), missing),
        (between("pto.barrier <PIPE_V>"), missing),
        (format!("{pointer} {SET} {copy} {WAIT} {}", load("%c0")), missing),
        (format!("{pointer} {copy} {LOOP} {{ {} }}", load("%i")), missing),
        (
            format!("{pointer} {} {copy}", load("%c0")),
            "writes `vec` memory on PIPE_MTE2 that an earlier op reads on PIPE_V",
        ),
        (between(&flag("MTE2", "V")), ""),
        (between(&flag("MTE2", "S")), ""),
        (between(&format!("{} {}", flag("MTE2", "MTE3"), flag("MTE3", "V"))), ""),
        (between("pto.barrier <PIPE_ALL>"), ""),
        (between(r#"pto.rls_buf "PIPE_MTE2", 0, 0 pto.get_buf "PIPE_V", 0, 0"#), ""),
        (between("%t = pto.alloc_tile : !t pto.texpands ins(%one : f32) outs(%t : !t)"), ""),
        (format!("{pointer} {copy} {}", load("%c64")), ""),
        (format!("{pointer} {copy} {}", load("%n")), ""),
        (format!("{pointer} scf.if %flag {{ {copy} }} else {{ {} }}", load("%c0")), ""),
    ]);
}
