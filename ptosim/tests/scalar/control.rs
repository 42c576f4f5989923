//! Loops, branches and calls.

use ptosim::Options;

use crate::common::{Stage, format_kernel, try_run_kernel};
use crate::{assert_program_fails, run_program};

#[test]
fn carried_values_are_assigned_simultaneously() {
    for (trip_count, expected) in [(0, [1, 2, 3]), (1, [2, 3, 1]), (5, [3, 1, 2])] {
        let body = format!(
            "%r:3 = scf.for %i = %i0 to %i{trip_count} step %i1 iter_args(%a = %1, %b = %2, %c = %3) -> (i32, i32, i32) {{
               scf.yield %b, %c, %a : i32, i32, i32
             }}"
        );
        assert_eq!(run_program("", &body, &["%r#0", "%r#1", "%r#2"]), expected);
    }
}

#[test]
fn a_cast_of_a_carried_value_keeps_the_value_of_its_iteration() {
    let body = "%first = memref.alloca() : memref<1xi32, #pto.address_space<gm>>
        %second = memref.alloca() : memref<1xi32, #pto.address_space<gm>>
        memref.store %7, %first[%i0] : memref<1xi32, #pto.address_space<gm>>
        memref.store %8, %second[%i0] : memref<1xi32, #pto.address_space<gm>>
        %r:2 = scf.for %i = %i0 to %i1 step %i1 iter_args(%m = %first, %p = %output)
            -> (memref<1xi32, #pto.address_space<gm>>, !pto.ptr<i32, gm>) {
          %cast = pto.castptr %m : memref<1xi32, #pto.address_space<gm>> -> !pto.ptr<i32, gm>
          scf.yield %second, %cast : memref<1xi32, #pto.address_space<gm>>, !pto.ptr<i32, gm>
        }
        %value = pto.load %r#1[%i0] : !pto.ptr<i32, gm> -> i32";
    assert_eq!(run_program("", body, &["%value"]), [7]);
}

#[test]
fn a_loop_counter_does_not_wrap() {
    let body = "%lower = arith.constant -100 : i8
        %upper = arith.constant 127 : i8
        %step = arith.constant 100 : i8
        %r = scf.for %i = %lower to %upper step %step iter_args(%count = %0) -> (i32) : i8 {
          %next = arith.addi %count, %1 : i32
          scf.yield %next : i32
        }";
    assert_eq!(run_program("", body, &["%r"]), [3]);
    let body = "%step = arith.subi %i1, %i1 : index\nscf.for %i = %i0 to %i1 step %step {\n}";
    assert_program_fails("", body, "the step is 0");
}

#[test]
fn while_computes_a_greatest_common_divisor() {
    let body = "%large = arith.constant 1071 : i32
        %small = arith.constant 462 : i32
        %r:2 = scf.while (%a = %large, %b = %small) : (i32, i32) -> (i32, i32) {
          %continues = arith.cmpi ne, %b, %0 : i32
          scf.condition(%continues) %b, %a : i32, i32
        } do {
        ^bb0(%divisor: i32, %dividend: i32):
          %remainder = arith.remui %dividend, %divisor : i32
          scf.yield %divisor, %remainder : i32, i32
        }";
    assert_eq!(run_program("", body, &["%r#0", "%r#1"]), [0, 21]);
}

#[test]
fn conditionals_select_one_region_or_block() {
    for (selector, expected) in [(0, [5, 9, 1]), (2, [6, 7, 3]), (4, [6, 8, 2])] {
        let body = format!(
            "%is_zero = arith.cmpi eq, %{selector}, %0 : i32
             %a = scf.if %is_zero -> (i32) {{
               scf.yield %5 : i32
             }} else {{
               scf.yield %6 : i32
             }}
             %b = scf.index_switch %i{selector} -> i32
             case 2 {{
               scf.yield %7 : i32
             }}
             case 4 {{
               scf.yield %8 : i32
             }}
             default {{
               scf.yield %9 : i32
             }}
             %c = scf.execute_region -> i32 {{
               cf.switch %{selector} : i32, [default: ^exit(%1 : i32), 4: ^exit(%2 : i32), 2: ^other]
             ^other:
               scf.yield %3 : i32
             ^exit(%value: i32):
               scf.yield %value : i32
             }}"
        );
        assert_eq!(run_program("", &body, &["%a", "%b", "%c"]), expected);
    }
}

#[test]
fn branches_form_a_loop_whose_blocks_are_out_of_order() {
    let body = "cf.br ^header(%0, %1, %9 : i32, i32, i32)
        ^body:
          %sum = arith.addi %a, %b : i32
          %next = arith.subi %count, %step : i32
          cf.br ^header(%b, %sum, %next : i32, i32, i32)
        ^header(%a: i32, %b: i32, %count: i32):
          %one = arith.constant 1.4e-45 : f32
          %step = arith.bitcast %one : f32 to i32
          %is_done = arith.cmpi eq, %count, %0 : i32
          cf.cond_br %is_done, ^exit, ^body
        ^exit:";
    assert_eq!(run_program("", body, &["%a", "%b"]), [34, 55]);
}

#[test]
fn recursive_calls_have_their_own_values_and_local_variables() {
    let function = "func.func private @fibonacci(%n: i32) -> i32 {
          %i0 = arith.constant 0 : index
          %1 = arith.constant 1 : i32
          %local = pto.declare_local_array -> !pto.local_array<1xi32>
          %is_base = arith.cmpi sle, %n, %1 : i32
          %r = scf.if %is_base -> (i32) {
            scf.yield %n : i32
          } else {
            %previous = arith.subi %n, %1 : i32
            %a = func.call @fibonacci(%previous) : (i32) -> i32
            pto.local_array_set %local[%i0], %a : !pto.local_array<1xi32>, i32
            %earlier = arith.subi %previous, %1 : i32
            %b = func.call @fibonacci(%earlier) : (i32) -> i32
            %saved = pto.local_array_get %local[%i0] : !pto.local_array<1xi32> -> i32
            %sum = arith.addi %saved, %b : i32
            scf.yield %sum : i32
          }
          return %r : i32
        }";
    assert_eq!(run_program(function, "%r = func.call @fibonacci(%9) : (i32) -> i32", &["%r"]), [34]);
}

#[test]
fn an_indirect_call_runs_the_selected_function() {
    let functions = "func.func private @swap(%a: i32, %b: i32) -> (i32, i32) {
          return %b, %a : i32, i32
        }
        func.func private @repeat(%a: i32, %b: i32) -> (i32, i32) {
          return %a, %a : i32, i32
        }";
    for (condition, expected) in [(true, [2, 1]), (false, [1, 1])] {
        let body = format!(
            "%condition = arith.constant {condition}
             %swap = func.constant @swap : (i32, i32) -> (i32, i32)
             %repeat = func.constant @repeat : (i32, i32) -> (i32, i32)
             %callee = arith.select %condition, %swap, %repeat : (i32, i32) -> (i32, i32)
             %r:2 = func.call_indirect %callee(%1, %2) : (i32, i32) -> (i32, i32)"
        );
        assert_eq!(run_program(functions, &body, &["%r#0", "%r#1"]), expected);
    }
}

#[test]
fn unbounded_recursion_and_loops_are_stopped() {
    let function = "func.func private @recurse() {\nfunc.call @recurse() : () -> ()\nreturn\n}";
    assert_program_fails(function, "func.call @recurse() : () -> ()", "calls are nested more than 256 deep");
    assert_program_fails("func.func private @external()", "func.call @external() : () -> ()", "without a body");
    let text = format_kernel("", "cf.br ^loop\n^loop:\ncf.br ^loop\n^exit:");
    let options = Options { step_limit: 1000, ..Options::default() };
    let message = try_run_kernel(&text, Stage::Unchanged, &[], &options).unwrap_err();
    assert!(message.contains("exceeds the step limit of 1000"), "{message}");
}
