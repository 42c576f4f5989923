//! Atomics, private memory, and the conversions of the SIMT unit.

use half::f16;

use crate::{assert_kernel_fails, check_output, check_threads, format_section};

/// Each thread applies `op` to an element that starts as 6, with `%value` set to its index less 3.
#[test]
fn integer_atomics_return_the_previous_value() {
    type Formula = fn(i32, i32) -> i32;
    let cases: [(&str, Formula); 11] = [
        ("exch %shared, %value", |_, value| value),
        ("cas %shared, %6, %value", |old, value| if old == 6 { value } else { old }),
        ("add %shared, %value", |old, value| old + value),
        ("sub %shared, %value", |old, value| old - value),
        ("and %shared, %value", |old, value| old & value),
        ("or %shared, %value", |old, value| old | value),
        ("xor %shared, %value", |old, value| old ^ value),
        ("max %shared, %value signed", i32::max),
        ("min %shared, %value signed", i32::min),
        ("max %shared, %value unsigned", |old, value| (old as u32).max(value as u32) as i32),
        ("min %shared, %value unsigned", |old, value| (old as u32).min(value as u32) as i32),
    ];
    for (op, formula) in cases {
        let code = format!(
            "pto.store %6, %shared[%tid] : !pto.ptr<i32, ub>, i32, i32
             pto.syncthreads
             %value = arith.subi %tid, %3 : i32
             %r = pto.atomic_{op} : !pto.ptr<i32, ub>, i32 -> i32"
        );
        check_threads(40, &code, |tid| (0..tid).fold(6, |old, earlier| formula(old, earlier - 3)));
    }
}

fn pack_halves(low: f32, high: f32) -> i32 {
    i32::from(f16::from_f32(high).to_bits()) << 16 | i32::from(f16::from_f32(low).to_bits())
}

#[test]
fn float_atomics_update_each_lane() {
    for (ty, constant, expected) in
        [("f32", "0.5", 20f32.to_bits() as i32), ("vector<2xf16>", "dense<[0.5, -2.0]>", pack_halves(20.0, -80.0))]
    {
        let code = format!(
            "%value = arith.constant {constant} : {ty}
             %total = pto.castptr %output : !pto.ptr<i32, gm> -> !pto.ptr<{ty}, gm>
             %old = pto.atomic_add %total, %value : !pto.ptr<{ty}, gm>, {ty} -> {ty}"
        );
        check_output("", &format_section(40, &code), 1, |_| expected);
    }
}

#[test]
fn each_thread_has_its_own_stack() {
    let code = "%private = llvm.alloca %1 x i32 : (i32) -> !llvm.ptr
        llvm.store %tid, %private : i32, !llvm.ptr
        pto.syncthreads
        %r = llvm.load %private : !llvm.ptr -> i32";
    check_threads(70, code, |tid| tid);
}

#[test]
fn ldg_reads_a_vector_as_one_aligned_word() {
    let code = "%pair = pto.addptr %output, %OFFSET : !pto.ptr<i32, gm>, i32 -> !pto.ptr<i32, gm>
        %pointer = pto.castptr %pair : !pto.ptr<i32, gm> -> !pto.ptr<vector<2xi32>, gm>
        %loaded = pto.ldg %pointer[%0] l1cache(uncache) l2cache(nmpref) : !pto.ptr<vector<2xi32>, gm>, i32 -> vector<2xi32>
        %increment = arith.constant dense<[1, 2]> : vector<2xi32>
        %sum = arith.addi %loaded, %increment : vector<2xi32>
        pto.stg %sum, %pointer[%0] : !pto.ptr<vector<2xi32>, gm>, i32, vector<2xi32>";
    check_output("", &format_section(1, &code.replace("OFFSET", "2")), 4, |index| (index - 1).max(0));
    assert_kernel_fails("", &format_section(1, &code.replace("OFFSET", "1")), "not a multiple of 8");
}

#[test]
fn conversions_round_and_saturate() {
    for (value, mode, expected) in
        [("2.5", "round(a)", 3), ("-2.5", "round(f)", -3), ("3.5", "", 4), ("1.0e20", "round(z)", i32::MAX)]
    {
        let code = format!("%f = arith.constant {value} : f32\n%r = pto.ftoi %f signed {mode} sat : f32 -> i32");
        check_threads(1, &code, |_| expected);
    }
    for (packed_type, mode) in [("!pto.hif8x2", "round(a)"), ("vector<2xf8E4M3FN>", "")] {
        let code = format!(
            "%pair = arith.constant dense<[1.5, -4.01]> : vector<2xf32>
             %packed = pto.ftof %pair {mode} : vector<2xf32> -> {packed_type}
             %halves = pto.ftof %packed : {packed_type} -> vector<2xf16>
             %r = llvm.bitcast %halves : vector<2xf16> to i32"
        );
        check_threads(1, &code, |_| pack_halves(1.5, -4.0));
    }
}
