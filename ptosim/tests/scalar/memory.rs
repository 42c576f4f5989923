//! Pointers, local variables, memrefs and the `llvm` dialect.

use crate::{assert_program_fails, run_program};

#[test]
fn pointers_advance_by_elements_and_convert_to_addresses() {
    let body = "%end = pto.addptr %output, %i3 : !pto.ptr<i32, gm>, index -> !pto.ptr<i32, gm>
        %back = arith.constant -1 : i32
        pto.st_dev %7, %end[%back] : !pto.ptr<i32, gm>, i32, i32
        %loaded = pto.ld_dev %output[%i2] : !pto.ptr<i32, gm>, index -> i32
        %start_address = pto.castptr %output : !pto.ptr<i32, gm> -> i64
        %end_address = pto.castptr %end : !pto.ptr<i32, gm> -> i64
        %distance = arith.subi %end_address, %start_address : i64
        %bytes = arith.trunci %distance : i64 to i32";
    assert_eq!(run_program("", body, &["%loaded", "%bytes", "%0"]), [7, 12, 0]);
}

#[test]
fn a_wide_vector_is_loaded_and_stored_whole() {
    let body = "%wide = pto.castptr %output : !pto.ptr<i32, gm> -> !pto.ptr<vector<4xi32>, gm>
        %stored = arith.constant dense<[5, 6, 7, 8]> : vector<4xi32>
        pto.store %stored, %wide[%i0] : !pto.ptr<vector<4xi32>, gm>, vector<4xi32>
        %loaded = pto.load %wide[%i0] : !pto.ptr<vector<4xi32>, gm> -> vector<4xi32>
        %changed = llvm.insertelement %9, %loaded[%1 : i32] : vector<4xi32>
        %a = llvm.extractelement %changed[%3 : i32] : vector<4xi32>
        %b = llvm.extractelement %changed[%1 : i32] : vector<4xi32>
        %c = llvm.extractelement %loaded[%1 : i32] : vector<4xi32>
        %poison = llvm.extractelement %loaded[%9 : i32] : vector<4xi32>";
    assert_eq!(run_program("", body, &["%a", "%b", "%c", "%poison"]), [8, 9, 6, 0]);
}

#[test]
fn local_variables_have_separate_elements() {
    let body = "%array = pto.declare_local_array -> !pto.local_array<2x3xi32>
        %record = pto.declare_struct -> !pto.struct<i8, !pto.struct<i8, i32>, i32>
        %events = pto.declare_eventid_array -> !pto.eventid_array<2>
        pto.local_array_set %array[%i0, %i2], %1 : !pto.local_array<2x3xi32>, i32
        pto.local_array_set %array[%i1, %i0], %2 : !pto.local_array<2x3xi32>, i32
        pto.struct_set %record [1, 1], %3 : !pto.struct<i8, !pto.struct<i8, i32>, i32>, i32
        pto.struct_set %record [2], %4 : !pto.struct<i8, !pto.struct<i8, i32>, i32>, i32
        pto.eventid_array_set %events[%i1], %i5 : !pto.eventid_array<2>
        pto.eventid_array_set %events[%i0], %i6 : !pto.eventid_array<2>
        %a = pto.local_array_get %array[%i0, %i2] : !pto.local_array<2x3xi32> -> i32
        %b = pto.local_array_get %array[%i1, %i0] : !pto.local_array<2x3xi32> -> i32
        %c = pto.struct_get %record [1, 1] : !pto.struct<i8, !pto.struct<i8, i32>, i32> -> i32
        %d = pto.struct_get %record [2] : !pto.struct<i8, !pto.struct<i8, i32>, i32> -> i32
        %event = pto.eventid_array_get %events[%i1] : !pto.eventid_array<2>
        %e = arith.index_cast %event : index to i32";
    assert_eq!(run_program("", body, &["%a", "%b", "%c", "%d", "%e"]), [1, 2, 3, 4, 5]);
}

#[test]
fn loops_and_returns_reuse_the_stack() {
    let declaration = "%array = pto.declare_local_array -> !pto.local_array<262144xi32>";
    let function = format!("func.func private @allocate() {{\n{declaration}\nreturn\n}}");
    let body = format!("scf.for %i = %i0 to %i9 step %i1 {{\n{declaration}\nfunc.call @allocate() : () -> ()\n}}");
    assert_eq!(run_program(&function, &body, &["%1"]), [1]);
}

#[test]
fn memref_views_refer_to_their_source() {
    let body = "%matrix = memref.alloc(%i3) : memref<?x4xi32>
        %flat = memref.reinterpret_cast %matrix to offset: [0], sizes: [12], strides: [1] : memref<?x4xi32> to memref<12xi32>
        %count = memref.dim %flat, %i0 : memref<12xi32>
        scf.for %i = %i0 to %count step %i1 {
          %value = arith.index_cast %i : index to i32
          memref.store %value, %flat[%i] : memref<12xi32>
        }
        %column = memref.subview %matrix[0, %i1] [2, 1] [2, 1] : memref<?x4xi32> to memref<2xi32, strided<[8], offset: ?>>
        %copy = memref.alloca() : memref<2xi32>
        memref.copy %column, %copy : memref<2xi32, strided<[8], offset: ?>> to memref<2xi32>
        %cast = memref.cast %copy : memref<2xi32> to memref<?xi32>
        %global = memref.memory_space_cast %cast : memref<?xi32> to memref<?xi32, #pto.address_space<gm>>
        %a = memref.load %global[%i1] : memref<?xi32, #pto.address_space<gm>>
        %rebased = memref.reinterpret_cast %column to offset: [6], sizes: [1], strides: [1]
            : memref<2xi32, strided<[8], offset: ?>> to memref<1xi32, strided<[1], offset: 6>>
        %b = memref.load %rebased[%i0] : memref<1xi32, strided<[1], offset: 6>>
        %base = memref.extract_aligned_pointer_as_index %matrix : memref<?x4xi32> -> index
        %view_base = memref.extract_aligned_pointer_as_index %column : memref<2xi32, strided<[8], offset: ?>> -> index
        %distance = arith.subi %view_base, %base : index
        %c = arith.index_cast %distance : index to i32
        %d = memref.load %matrix[%i2, %i3] : memref<?x4xi32>
        memref.dealloc %matrix : memref<?x4xi32>";
    assert_eq!(run_program("", body, &["%a", "%b", "%c", "%d"]), [9, 6, 0, 11]);
}

#[test]
fn llvm_aggregates_have_the_layout_of_c() {
    let body = "%undefined = llvm.mlir.undef : RECORD
        %poison = llvm.mlir.poison : i8
        %zero = llvm.mlir.zero : !llvm.array<2 x i32>
        %seven = llvm.mlir.constant(7 : i32) : i32
        %partial = llvm.insertvalue %zero, %undefined[1] : RECORD
        %record = llvm.insertvalue %seven, %partial[1, 1] : RECORD
        %records = llvm.alloca %2 x RECORD : (i32) -> !llvm.ptr
        %second = llvm.getelementptr %records[%1] : (!llvm.ptr, i32) -> !llvm.ptr, RECORD
        llvm.store %record, %second : RECORD, !llvm.ptr
        %member = llvm.getelementptr %records[1, 1, %1] : (!llvm.ptr, i32) -> !llvm.ptr, RECORD
        %a = llvm.load %member : !llvm.ptr -> i32
        %loaded = llvm.load %second : !llvm.ptr -> RECORD
        %b = llvm.extractvalue %loaded[1, 1] : RECORD
        %c = llvm.extractvalue %partial[1, 1] : RECORD
        %start = llvm.ptrtoint %records : !llvm.ptr to i32
        %end = llvm.ptrtoint %member : !llvm.ptr to i32
        %d = arith.subi %end, %start : i32";
    let body = body.replace("RECORD", "!llvm.struct<(i8, array<2 x i32>, f64)>");
    assert_eq!(run_program("", &body, &["%a", "%b", "%c", "%d"]), [7, 7, 0, 24 + 4 + 4]);
}

#[test]
fn llvm_pointers_reach_the_memory_of_their_address_space() {
    let body = "%offset = arith.constant 64 : i64
        %llvm_buffer = llvm.inttoptr %offset : i64 to !llvm.ptr<6>
        llvm.store %5, %llvm_buffer : i32, !llvm.ptr<6>
        %buffer = pto.castptr %offset : i64 -> !pto.ptr<i32, ub>
        %a = pto.load %buffer[%i0] : !pto.ptr<i32, ub> -> i32
        pto.store %6, %output[%i0] : !pto.ptr<i32, gm>, i32
        %address = pto.castptr %output : !pto.ptr<i32, gm> -> i64
        %global = llvm.inttoptr %address : i64 to !llvm.ptr<1>
        %generic = llvm.addrspacecast %global : !llvm.ptr<1> to !llvm.ptr
        %halves = llvm.load %generic : !llvm.ptr -> vector<2xi16>
        %b = llvm.bitcast %halves : vector<2xi16> to i32";
    assert_eq!(run_program("", body, &["%a", "%b"]), [5, 6]);
}

#[test]
fn invalid_accesses_and_allocations_fail() {
    for (body, message) in [
        ("%r = pto.load %output[%i4] : !pto.ptr<i32, gm> -> i32", "out of bounds"),
        (
            "%address = arith.constant 2 : i64
             %pointer = pto.castptr %address : i64 -> !pto.ptr<i32, ub>
             pto.store %1, %pointer[%i0] : !pto.ptr<i32, ub>, i32",
            "misaligned",
        ),
        (
            "%array = pto.declare_local_array -> !pto.local_array<2x3xi32>
             pto.local_array_set %array[%i0, %i3], %1 : !pto.local_array<2x3xi32>, i32",
            "the index is 3, but axis 1 has the size 3",
        ),
        ("%m = memref.alloca() : memref<2xi32>\nmemref.store %1, %m[%i2] : memref<2xi32>", "the index is 2"),
        ("%m = memref.alloca() : memref<2xi32>\n%size = memref.dim %m, %i1 : memref<2xi32>", "the rank is 1"),
        ("%size = arith.constant -1 : index\n%m = memref.alloc(%size) : memref<?xi32>", "a size is -1"),
        ("%m = memref.alloc() : memref<4000000000x4000000000xi32>", "stack overflow"),
        ("%m = memref.alloc() : memref<8xi32, #pto.address_space<vec>>", "on-chip memory space"),
        ("%count = arith.constant -1 : i64\n%p = llvm.alloca %count x i32 : (i64) -> !llvm.ptr", "stack overflow"),
        (
            "%p = llvm.mlir.zero : !llvm.ptr<6>\n%q = llvm.addrspacecast %p : !llvm.ptr<6> to !llvm.ptr",
            "another memory",
        ),
        ("%r = builtin.unrealized_conversion_cast %1 : i32 to i64", "differently"),
    ] {
        assert_program_fails("", body, message);
    }
}
