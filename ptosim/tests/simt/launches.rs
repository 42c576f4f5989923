//! Launches, queries, barriers, and the values that outlive a launch.

use ptosim::Options;

use crate::common::{Stage, make_zeroed_buffer, try_run_kernel};
use crate::{assert_kernel_fails, check_output, check_threads, format_module, format_section, format_storing_section};

/// Stores the result of `pto.QUERY` at the thread's linear index, in a launch of 5 x 4 x 3 threads.
const QUERY_ENTRY: &str = "func.func @entry(%output: !pto.ptr<i32, gm>) attributes {pto.simt_entry} {
      %x = pto.get_tid_x : i32
      %y = pto.get_tid_y : i32
      %z = pto.get_tid_z : i32
      %4 = arith.constant 4 : i32
      %5 = arith.constant 5 : i32
      %plane = arith.muli %z, %4 : i32
      %row = arith.addi %plane, %y : i32
      %start = arith.muli %row, %5 : i32
      %index = arith.addi %start, %x : i32
      %r = pto.QUERY : i32
      pto.store %r, %output[%index] : !pto.ptr<i32, gm>, i32, i32
      return
    }";

fn build_lane_mask(index: i32, compare: fn(&i32, &i32) -> bool) -> i32 {
    (0..32).filter(|lane| compare(lane, &(index % 32))).fold(0, |mask, lane| mask | 1 << lane)
}

#[test]
fn thread_queries_follow_the_linear_index() {
    type Formula = fn(i32) -> i32;
    let cases: [(&str, Formula); 12] = [
        ("get_tid_x", |index| index % 5),
        ("get_tid_y", |index| index / 5 % 4),
        ("get_tid_z", |index| index / 20),
        ("get_block_dim_x", |_| 5),
        ("get_block_dim_y", |_| 4),
        ("get_block_dim_z", |_| 3),
        ("get_laneid", |index| index % 32),
        ("get_lanemask_eq", |index| build_lane_mask(index, i32::eq)),
        ("get_lanemask_lt", |index| build_lane_mask(index, i32::lt)),
        ("get_lanemask_le", |index| build_lane_mask(index, i32::le)),
        ("get_lanemask_gt", |index| build_lane_mask(index, i32::gt)),
        ("get_lanemask_ge", |index| build_lane_mask(index, i32::ge)),
    ];
    for (query, formula) in cases {
        let launch = "pto.simt_launch @entry<<<%5, %4, %3>>>(%output) : (!pto.ptr<i32, gm>) -> ()";
        check_output(&QUERY_ENTRY.replace("QUERY", query), launch, 60, formula);
    }
}

#[test]
fn block_queries_identify_the_block() {
    for (query, expected) in [
        ("get_block_idx_x", [0, 1, 2]),
        ("get_veccoreid", [0, 1, 2]),
        ("get_block_idx_y", [0; 3]),
        ("get_block_idx_z", [0; 3]),
        ("get_grid_dim_x", [3; 3]),
        ("get_grid_dim_y", [1; 3]),
        ("get_grid_dim_z", [1; 3]),
    ] {
        let code = format!(
            "%block = pto.get_block_idx\n%r = pto.{query} : i32\npto.stg %r, %output[%block] : !pto.ptr<i32, gm>, i64, i32"
        );
        let text = format_module("", &format_section(1, &code));
        let options = Options { block_count: 3, ..Options::default() };
        let outputs = try_run_kernel(&text, Stage::Unchanged, &[make_zeroed_buffer(12)], &options).unwrap();
        assert_eq!(outputs.get_elements::<i32>(0), expected, "{query}");
    }
}

#[test]
fn the_clock_advances() {
    let code = "%first = pto.get_clock32 : i32
        %wide = pto.get_clock64 : i64
        %second = arith.trunci %wide : i64 to i32
        %is_later = arith.cmpi ult, %first, %second : i32
        %r = arith.extui %is_later : i1 to i32";
    check_threads(2, code, |_| 1);
}

#[test]
fn a_barrier_orders_the_accesses_of_all_warps() {
    // Each iteration rotates the values by one thread.
    let code = "%count = pto.get_block_dim_x : i32
        %next = arith.addi %tid, %1 : i32
        %neighbor = arith.remui %next, %count : i32
        %r = scf.for %i = %0 to %3 step %1 iter_args(%value = %tid) -> (i32) : i32 {
          pto.store %value, %shared[%tid] : !pto.ptr<i32, ub>, i32, i32
          pto.threadfence_block
          pto.syncthreads
          %received = pto.load %shared[%neighbor] : !pto.ptr<i32, ub>, i32 -> i32
          pto.threadfence
          pto.syncthreads
          scf.yield %received : i32
        }";
    check_threads(70, code, |tid| (tid + 3) % 70);
}

#[test]
fn a_barrier_does_not_wait_for_finished_threads() {
    let code = "%waits = arith.cmpi ult, %tid, %3 : i32
        scf.if %waits {
          pto.syncthreads
        }
        %r = arith.muli %tid, %2 : i32";
    check_threads(40, code, |tid| tid * 2);
}

#[test]
fn kept_values_reach_the_same_thread_of_the_next_launch() {
    let entries = "func.func @first() attributes {pto.simt_entry} {
          %tid = pto.get_tid_x : i32
          %wide = arith.extui %tid : i32 to i64
          %shift = arith.constant 33 : i64
          %high = arith.shli %wide, %shift : i64
          pto.keep %tid {slot = 1 : i64} : i32
          pto.keep %high {slot = 2 : i64} : i64
          return
        }
        func.func @second(%output: !pto.ptr<i32, gm>) attributes {pto.simt_entry} {
          %high = pto.resume {slot = 2 : i64} : i64
          %index = pto.resume {slot = 1 : i64} : i32
          %shift = arith.constant 32 : i64
          %wide = arith.shrui %high, %shift : i64
          %r = arith.trunci %wide : i64 to i32
          pto.store %r, %output[%index] : !pto.ptr<i32, gm>, i32, i32
          return
        }";
    let configuration = "%count = arith.constant 40 : i32\npto.store_vfsimt_info %1, %1, %count : i32, i32, i32";
    let second_call = "func.call @second(%output) : (!pto.ptr<i32, gm>) -> ()";
    check_output(entries, &format!("{configuration}\nfunc.call @first() : () -> ()\n{second_call}"), 40, |tid| tid * 2);
    assert_kernel_fails(
        entries,
        &format!("{configuration}\n{second_call}"),
        "no `pto.keep` of this thread wrote slot 3",
    );
}

#[test]
fn a_persistent_fragment_has_elements_for_each_thread() {
    let allocation = "%fragment = llvm.alloca %2 x i32 {pto.persistent} : (i32) -> !llvm.ptr
        %second = llvm.getelementptr %fragment[1] : (!llvm.ptr) -> !llvm.ptr, i32\n";
    let stores = "llvm.store %tid, %fragment : i32, !llvm.ptr
        %square = arith.muli %tid, %tid : i32
        llvm.store %square, %second : i32, !llvm.ptr";
    let loads = "%a = llvm.load %fragment : !llvm.ptr -> i32
        %b = llvm.load %second : !llvm.ptr -> i32
        %r = arith.subi %b, %a : i32";
    let body = [allocation, &format_section(40, stores), &format_storing_section(40, loads)].concat();
    check_output("", &body, 40, |tid| tid * tid - tid);
}

#[test]
fn invalid_launches_fail() {
    let entry = "func.func @entry() attributes {pto.simt_entry, pto.simt_max_threads = 64 : i32} {\nreturn\n}";
    for (body, message) in [
        ("func.call @entry() : () -> ()", "no `pto.store_vfsimt_info` precedes the launch"),
        ("pto.simt_launch @entry<<<%9, %8, %1>>>() : () -> ()", "9 x 8 x 1 threads; expected 0 to 64"),
        ("%n = arith.subi %0, %1 : i32\npto.simt_launch @entry<<<%n, %n, %1>>>() : () -> ()", "-1 x -1 x 1 threads"),
        ("%tid = pto.get_tid_x : i32", "outside a SIMT launch"),
        (&format_storing_section(5, "%r = arith.addi %tid, %1 : i32"), "in SIMT thread (4, 0, 0)"),
    ] {
        assert_kernel_fails(entry, body, message);
    }
}
