//! Votes, shuffles and reductions, also where lanes diverge.

use crate::{check_output, check_threads, format_storing_section};

/// The threads of the warp of `tid`, in a launch of 40 threads.
fn get_warp(tid: i32) -> std::ops::Range<i32> {
    if tid < 32 { 0..32 } else { 32..40 }
}

fn build_ballot(tid: i32, is_set: impl Fn(i32) -> bool) -> i32 {
    get_warp(tid).filter(|&other| is_set(other)).fold(0, |mask, other| mask | 1 << (other % 32))
}

#[test]
fn votes_combine_the_predicates_of_one_warp() {
    for threshold in [0, 5, 32, 40] {
        let predicate = format!("%limit = arith.constant {threshold} : i32\n%p = arith.cmpi slt, %tid, %limit : i32");
        let format_vote = |name| format!("{predicate}\n%v = pto.{name} %p : i1 -> i1\n%r = arith.extui %v : i1 to i32");
        let is_all = |tid| get_warp(tid).all(|other| other < threshold);
        let is_any = |tid| get_warp(tid).any(|other| other < threshold);
        check_threads(40, &format_vote("vote_all"), |tid| is_all(tid).into());
        check_threads(40, &format_vote("vote_any"), |tid| is_any(tid).into());
        check_threads(40, &format_vote("vote_uni"), |tid| (is_all(tid) == is_any(tid)).into());
        let ballot = format!("{predicate}\n%r = pto.vote_ballot %p : i1 -> i32");
        check_threads(40, &ballot, |tid| build_ballot(tid, |other| other < threshold));
    }
}

#[test]
fn shuffles_read_the_own_value_if_the_source_is_out_of_range() {
    type Formula = fn(i32) -> i32;
    let cases: [(&str, Formula); 8] = [
        ("shuffle_idx %tid, %5", |tid| tid / 32 * 32 + 5),
        ("shuffle_idx %tid, %5 {width = 4 : i32}", |tid| tid / 4 * 4 + 1),
        ("shuffle_up %tid, %3", |tid| if tid % 32 < 3 { tid } else { tid - 3 }),
        ("shuffle_up %tid, %1 {width = 8 : i32, bound = 2 : i32}", |tid| if tid % 8 < 3 { tid } else { tid - 1 }),
        ("shuffle_down %tid, %3", |tid| if get_warp(tid).contains(&(tid + 3)) { tid + 3 } else { tid }),
        ("shuffle_down %tid, %2 {width = 8 : i32}", |tid| if tid % 8 < 6 { tid + 2 } else { tid }),
        ("shuffle_down %tid, %1 {width = 8 : i32, bound = 4 : i32}", |tid| if tid % 8 < 4 { tid + 1 } else { tid }),
        ("shuffle_bfly %tid, %6", |tid| tid ^ 6),
    ];
    for (op, formula) in cases {
        check_threads(40, &format!("%r = pto.{op} : i32, i32 -> i32"), formula);
    }
}

#[test]
fn reductions_combine_the_values_of_one_warp() {
    type Formula = fn(Vec<i32>) -> Option<i32>;
    let sum: Formula = |values| Some(values.into_iter().sum());
    let max: Formula = |values| values.into_iter().max();
    let min: Formula = |values| values.into_iter().min();
    let cases: [(&str, Formula); 8] = [
        ("addi %value", sum),
        ("maxi %value signed", max),
        ("mini %value signed", min),
        ("maxi %value unsigned", |values| values.into_iter().max_by_key(|&value| value as u32)),
        ("mini %value unsigned", |values| values.into_iter().min_by_key(|&value| value as u32)),
        ("addf %float", sum),
        ("maxf %float", max),
        ("minf %float", min),
    ];
    for (op, formula) in cases {
        let reduction = if op.ends_with("%float") {
            format!(
                "%float = arith.sitofp %value : i32 to f32\n%f = pto.redux_{op} : f32 -> f32\n%r = arith.fptosi %f : f32 to i32"
            )
        } else {
            format!("%r = pto.redux_{op} : i32 -> i32")
        };
        let get_expected = |tid| formula(get_warp(tid).map(|other| other - 7).collect()).unwrap();
        check_threads(40, &format!("%value = arith.subi %tid, %7 : i32\n{reduction}"), get_expected);
    }
}

#[test]
fn lanes_diverge_at_a_branch_and_reconverge_after_it() {
    let code = "%true = arith.constant true
        %is_odd = arith.trunci %tid : i32 to i1
        %inside = scf.if %is_odd -> (i32) {
          %ballot = pto.vote_ballot %true : i1 -> i32
          scf.yield %ballot : i32
        } else {
          %sum = pto.redux_addi %tid : i32 -> i32
          scf.yield %sum : i32
        }
        %r = pto.shuffle_bfly %inside, %1 : i32, i32 -> i32";
    check_threads(40, code, |tid| match tid % 2 {
        0 => build_ballot(tid, |other| other % 2 == 1),
        _ => get_warp(tid).step_by(2).sum(),
    });
}

/// Votes only in the iteration `%tid` modulo 3, and otherwise keeps `%old`.
const CONDITIONAL_BALLOT: &str = "%true = arith.constant true
    %turn = arith.remui %tid, %3 : i32
    %votes = arith.cmpi eq, %i, %turn : i32
    %new = scf.if %votes -> (i32) {
      %ballot = pto.vote_ballot %true : i1 -> i32
      scf.yield %ballot : i32
    } else {
      scf.yield %old : i32
    }
    %next = arith.addi %i, %1 : i32";

#[test]
fn lanes_in_different_iterations_do_not_exchange() {
    let loops = [
        "%r = scf.for %i = %0 to %3 step %1 iter_args(%old = %0) -> (i32) : i32 {
           BODY
           scf.yield %new : i32
         }",
        "%last, %r = scf.while (%counter = %0, %value = %0) : (i32, i32) -> (i32, i32) {
           %continues = arith.cmpi slt, %counter, %3 : i32
           scf.condition(%continues) %counter, %value : i32, i32
         } do {
         ^bb0(%i: i32, %old: i32):
           BODY
           scf.yield %next, %new : i32, i32
         }",
        "%r = scf.execute_region -> i32 {
           cf.br ^loop(%0, %0 : i32, i32)
         ^loop(%i: i32, %old: i32):
           BODY
           %continues = arith.cmpi slt, %next, %3 : i32
           cf.cond_br %continues, ^loop(%next, %new : i32, i32), ^exit
         ^exit:
           scf.yield %new : i32
         }",
    ];
    for code in loops {
        check_threads(40, &code.replace("BODY", CONDITIONAL_BALLOT), |tid| {
            build_ballot(tid, |other| other % 3 == tid % 3)
        });
    }
}

#[test]
fn lanes_leave_a_loop_separately_and_reconverge_after_it() {
    let code = "%count = scf.for %i = %0 to %tid step %1 iter_args(%old = %0) -> (i32) : i32 {
          %active_count = pto.redux_addi %1 : i32 -> i32
          scf.yield %active_count : i32
        }
        %r = pto.shuffle_bfly %count, %1 : i32, i32 -> i32";
    check_threads(8, code, |tid| if tid == 1 { 0 } else { 8 - (tid ^ 1) });
}

#[test]
fn calls_from_different_branches_do_not_exchange() {
    let function = "func.func private @add_sum(%value: i32) -> i32 {
          %square = arith.muli %value, %value : i32
          %sum = pto.redux_addi %value : i32 -> i32
          %partial = arith.addi %square, %sum : i32
          %r = arith.addi %partial, %value : i32
          return %r : i32
        }";
    let code = "%is_odd = arith.trunci %tid : i32 to i1
        %r = scf.if %is_odd -> (i32) {
          %a = func.call @add_sum(%tid) : (i32) -> i32
          scf.yield %a : i32
        } else {
          %b = func.call @add_sum(%tid) : (i32) -> i32
          scf.yield %b : i32
        }";
    let get_expected = |tid| tid * tid + tid + get_warp(tid).filter(|other| other % 2 == tid % 2).sum::<i32>();
    check_output(function, &format_storing_section(40, code), 40, get_expected);
}
