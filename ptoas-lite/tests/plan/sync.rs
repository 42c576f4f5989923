//! The flags and barriers that sync insertion adds.

use ptoas_lite::Options;

use crate::{make_kernel, parse_module, plan_and_simulate, simulator, try_plan_kernel};

/// The tile ops, sync and control flow of the last function. `+V>MTE3:0` sets a flag, `-` waits, and `|` is a barrier.
pub fn format_outline(planned: &str) -> String {
    let abbreviate_line = |line: &str| {
        let tokens: Vec<&str> = line.split([' ', '[', ']', '<', '>', ',']).filter(|token| !token.is_empty()).collect();
        let get_operand = |index: usize| tokens[index].trim_start_matches("PIPE_").trim_start_matches("EVENT_ID");
        Some(match *tokens.first()? {
            "pto.set_flag" => format!("+{}>{}:{}", get_operand(1), get_operand(2), get_operand(3)),
            "pto.wait_flag" => format!("-{}>{}:{}", get_operand(1), get_operand(2), get_operand(3)),
            "pto.barrier" => format!("|{}", get_operand(1)),
            "scf.for" | "scf.if" | "scf.while" | "pto.vecscope" => "{".into(),
            "}" => tokens.concat(),
            "call" | "func.call" => "call".into(),
            name => name.strip_prefix("pto.t")?.into(),
        })
    };
    let function = planned.rsplit("func.func").next().unwrap();
    function.split("return").next().unwrap().lines().filter_map(abbreviate_line).collect::<Vec<_>>().join(" ")
}

pub fn get_sync_outline(body: &str) -> String {
    format_outline(&plan_and_simulate(&make_kernel("a5", body)))
}

#[test]
fn the_simulator_detects_races_and_unpaired_flags() {
    let get_simulation_error = |body| {
        let unsynced =
            try_plan_kernel(&make_kernel("a5", body), Options { insert_sync: false, ..Options::default() }).unwrap();
        simulator::check_module(&parse_module(&unsynced)).unwrap_err()
    };
    assert!(get_simulation_error("new a; load a; store a").starts_with("data race with Mte2"));
    assert!(get_simulation_error("new a; load a; loop n; barrier ALL; }; store a").starts_with("data race"));
    assert!(get_simulation_error("if; set V S 0; }; wait V S 0").starts_with("`wait_flag` on a flag that is not set"));
    assert!(get_simulation_error("new a; load a").starts_with("a pipe has outstanding ops"));
}

#[test]
fn flags_are_set_early_and_waited_for_late() {
    assert_eq!(
        get_sync_outline("new a b c; load a; load b; abs a c; abs b b; store c"),
        "load +MTE2>V:0 load +MTE2>V:1 -MTE2>V:0 abs +V>MTE3:0 -MTE2>V:1 abs -V>MTE3:0 store |ALL"
    );
}

#[test]
fn only_a3_needs_a_barrier_between_vector_ops() {
    let body = "new a b; abs a b; abs b a";
    assert_eq!(get_sync_outline(body), "abs abs |ALL");
    assert_eq!(format_outline(&plan_and_simulate(&make_kernel("a3", body))), "abs |V abs |ALL");
}

#[test]
fn a_transitively_ordered_dependency_gets_no_flag() {
    assert_eq!(
        get_sync_outline("new a; load a; abs a a; store a; load a"),
        "load +MTE2>V:0 -MTE2>V:0 abs +V>MTE3:0 -V>MTE3:0 store +MTE3>MTE2:0 -MTE3>MTE2:0 load |ALL"
    );
}

#[test]
fn a_loop_carried_flag_is_set_before_the_loop_and_awaited_after_it() {
    assert_eq!(
        get_sync_outline("new a b; loop n; load a; abs a b; }"),
        "+V>MTE2:0 { -V>MTE2:0 load +MTE2>V:0 -MTE2>V:0 abs +V>MTE2:0 } -V>MTE2:0 |ALL"
    );
}

#[test]
fn sync_in_a_possibly_empty_loop_does_not_order_later_ops() {
    let make_body = |trip_count| format!("new a b c; load a; loop {trip_count}; load b; abs b c; }}; abs a c");
    assert!(get_sync_outline(&make_body("n")).ends_with("-MTE2>V:1 abs |ALL"));
    assert!(get_sync_outline(&make_body("c2")).ends_with("} -V>MTE2:0 abs |ALL"));
}

#[test]
fn set_and_wait_are_both_outside_a_branch_that_contains_one_access() {
    assert_eq!(
        get_sync_outline("new a; load a; if; abs a a; } else {; store a; }"),
        "load +MTE2>V:0 +MTE2>MTE3:0 -MTE2>V:0 -MTE2>MTE3:0 { abs }else{ store } |ALL"
    );
}

#[test]
fn with_more_hazards_than_ids_flags_are_set_later_or_shared() {
    let format_statements = |mnemonic: &str| (0..14).map(|index| format!("{mnemonic} t{index};")).collect::<String>();
    let allocations = format_statements("new");
    let loads = format_statements("load");
    let computations: String = (0..14).map(|index| format!("abs t{index} t{index};")).collect();
    let outline = get_sync_outline(&format!("{allocations} loop n; {loads} {computations} }}"));
    assert!(outline.contains("+V>MTE2:7"), "{outline}");
    assert_eq!(outline.matches('|').count(), 1, "{outline}");
}

#[test]
fn complete_explicit_sync_is_unchanged() {
    let text = make_kernel(
        "a5",
        "new a; set MTE3 MTE2 3; loop n; wait MTE3 MTE2 3; load a; set MTE2 V 3; wait MTE2 V 3; abs a a
        set V MTE3 3; wait V MTE3 3; store a; set MTE3 MTE2 3; }; wait MTE3 MTE2 3; barrier ALL",
    );
    assert_eq!(format_outline(&plan_and_simulate(&text)), format_outline(&text));
}

#[test]
fn incomplete_explicit_sync_is_completed_with_unused_event_ids() {
    assert_eq!(
        get_sync_outline("new a b; load a; set MTE2 V 0; load b; wait MTE2 V 0; abs a a; abs b b"),
        "load +MTE2>V:0 load +MTE2>V:1 -MTE2>V:0 abs -MTE2>V:1 abs |ALL"
    );
}

#[test]
fn a_pipe_pair_with_dynamic_event_ids_gets_a_barrier() {
    let flags = ["set", "wait"].map(|action| format!("pto.{action}_flag_dyn[<PIPE_MTE2>, <PIPE_V>, %n];")).concat();
    assert_eq!(get_sync_outline(&format!("new a; {flags} load a; abs a a")), "load |ALL abs |ALL");
}

#[test]
fn a_staged_copy_may_use_any_id_between_the_transfer_pipes() {
    let copy =
        "%s = pto.session_init %in_ptr : !pto.ptr<f32> -> !pto.dma_session<sdma>; %bytes = arith.constant 64 : i64
        %r = pto.sdma_gm_gm %out_ptr, %in_ptr, %bytes session(%s) {soft_put}
          : !pto.ptr<f32>, !pto.ptr<f32>, i64, !pto.dma_session<sdma> -> !pto.ptr<i64, gm>";
    let tile = "%address = arith.constant 0 : i64; %a = pto.alloc_tile addr = %address : !t";
    let get_outline_after = |copy: &str| {
        let text = make_kernel("a5", &format!("{tile}; {copy}; load a; store a"));
        format_outline(&plan_and_simulate(&text.replace("%x: f32) {", "%x: f32) attributes {pto.kernel} {")))
    };
    assert!(get_outline_after(&copy.replace(" {soft_put}", "")).contains("+MTE2>MTE3"));
    assert!(get_outline_after(copy).ends_with("load |ALL store |ALL"), "{}", get_outline_after(copy));
}

#[test]
fn fills_of_a_mat_tile_run_on_the_load_pipe() {
    let mat = "!pto.tile_buf<mat, 16x16xf32, blayout=col_major, slayout=row_major, pad=1>";
    let left = "!pto.tile_buf<left, 16x16xf32, blayout=col_major, slayout=row_major>";
    for (name, input) in [("expands", "%x : f32".to_owned()), ("fillpad", format!("%m : {mat}"))] {
        let body = format!(
            "%m = pto.alloc_tile : {mat}; %l = pto.alloc_tile : {left}
            pto.t{name} ins({input}) outs(%m : {mat}); pto.tmov ins(%m : {mat}) outs(%l : {left})"
        );
        assert_eq!(get_sync_outline(&body), format!("{name} +MTE2>MTE1:0 -MTE2>MTE1:0 mov |ALL"));
    }
}

#[test]
fn repacking_scales_writes_its_source() {
    let flat = "!pto.tile_buf<vec, 1x128xui8, valid=1x64>";
    let packed = "!pto.tile_buf<vec, 16x4xui8, slayout=row_major>";
    let storage = "!pto.tile_buf<vec, 1x64xui8, slayout=row_major>";
    let body = format!(
        "%s = pto.alloc_tile : {flat}; %t = pto.alloc_tile : {flat}; %z = pto.alloc_tile : {storage}
        %d = pto.treshape %z : {storage} -> {packed}
        pto.tmov ins(%s : {flat}, %t : {flat}) outs(%d : {packed}); %v = pto.tgetval ins(%s, %c0 : {flat}, index) outs : ui8"
    );
    assert_eq!(get_sync_outline(&body), "mov +V>S:0 -V>S:0 |ALL");
}

#[test]
fn all_pipes_drain_around_a_print() {
    assert_eq!(get_sync_outline("new a; abs a a; pto.tprint ins(%a : !t); abs a a"), "abs |ALL print |ALL abs |ALL");
}

#[test]
fn sync_for_a_vector_scope_is_inserted_outside_it() {
    let body = "new a; load a; %address = pto.tile_buf_addr %a : !t -> !pto.ptr<f32, ub>; pto.vecscope {
        %all = pto.pset_b32 \"PAT_ALL\" : !pto.mask<b32>
        %v = pto.vlds %address[%c0] : !pto.ptr<f32, ub> -> !pto.vreg<64xf32>
        pto.vsts %v, %address[%c64], %all : !pto.vreg<64xf32>, !pto.ptr<f32, ub>, !pto.mask<b32>
        }; store a";
    assert_eq!(get_sync_outline(body), "load +MTE2>V:0 -MTE2>V:0 { } +V>MTE3:0 -V>MTE3:0 store |ALL");
}

#[test]
fn the_planned_module_records_its_inferred_core() {
    let planned = plan_and_simulate(&make_kernel("a5", "new a; load a; store a"));
    assert!(planned.lines().next().unwrap().contains("pto.kernel_kind = #pto.kernel_kind<vector>"), "{planned}");
}
