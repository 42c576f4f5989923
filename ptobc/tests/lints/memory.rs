//! Uninitialized tiles, constant addresses and slot indices.

use crate::check_cases;

#[test]
fn a_tile_is_written_before_it_is_read() {
    let tiles = "%a = pto.alloc_tile : !t %b = pto.alloc_tile : !t";
    let fill = "pto.texpands ins(%one : f32) outs(%a : !t)";
    let read = "pto.tneg ins(%a : !t) outs(%b : !t)";
    let repeat = "scf.for %i = %c0 to %n step %c1";
    let placed =
        |address| format!("%a = pto.alloc_tile addr = %a0 : !t {fill} %b = pto.alloc_tile addr = {address} : !t");
    let read_b = "pto.tneg ins(%b : !t) outs(%b : !t)";
    let view = "%a = pto.treshape %whole : !t -> !t";
    let unwritten = "`pto.tneg`: it reads the tile `src` before any op writes it";
    check_cases(&[
        (format!("{tiles} {fill} {read}"), ""),
        (format!("{tiles} {read} {read} {fill}"), unwritten),
        (format!("{tiles} {repeat} {{ {read_b} }}"), unwritten),
        (format!("{tiles} scf.if %flag {{ {fill} }} {read}"), ""),
        (format!("{tiles} {repeat} {{ scf.if %flag {{ {read} }} {fill} }}"), ""),
        (format!("{tiles} {repeat} {{ scf.if %flag {{ {read} {read} }} }}"), unwritten),
        (format!(r#"{tiles} "other.fill"(%a) : (!t) -> () {read}"#), ""),
        (format!("%whole = pto.alloc_tile : !t %b = pto.alloc_tile : !t {view} {read}"), unwritten),
        (format!("%whole = pto.alloc_tile : !t {view} {fill} pto.tneg ins(%whole : !t) outs(%a : !t)"), ""),
        (format!("{} {read_b}", placed("%a0")), ""),
        (format!("%a128 = arith.constant 128 : i64 {} {read_b}", placed("%a128")), ""),
        (format!("{} {read_b}", placed("%a256")), unwritten),
    ]);
}

#[test]
fn an_overlap_with_a_tile_that_was_written_long_before_counts() {
    let write_tile = |index| {
        format!(
            "%p{index} = arith.constant {} : i64 %t{index} = pto.alloc_tile addr = %p{index} : !t
             pto.texpands ins(%one : f32) outs(%t{index} : !t)\n",
            index * 512
        )
    };
    let writes: String = (0..100).map(write_tile).collect();
    let read =
        |address| format!("{writes} %b = pto.alloc_tile addr = {address} : !t pto.tneg ins(%b : !t) outs(%b : !t)");
    check_cases(&[(read("%a0"), ""), (read("%a256"), "before any op writes it")]);
}

#[test]
fn a_constant_address_is_aligned_and_in_range() {
    let at =
        |address: i64, op: &str| format!("%a = arith.constant {address} : i64 %p = pto.castptr %a : i64 -> !ub {op}");
    let load = "%x = pto.vlds %p[%c0] : !ub, index -> !v";
    let copy = "pto.mte_gm_ub %gm, %p, %a0, %a256 nburst(%a1, %a256, %a256) : !gm, !ub, i64, i64, i64, i64, i64";
    let tile = "%t = pto.alloc_tile addr = %a : !t";
    check_cases(&[
        (at(261_888, load), ""),
        (
            at(4, load),
            "address 4 is not a multiple of 32, the alignment of `vec`; use a multiple of 32 from 0 to 261888",
        ),
        (at(0, &load.replace("%c0", "%c3")), "address 12 is not"),
        (at(28, &load.replace("%c0", "%c1")), ""),
        (at(4, &load.replace("%c0", "%n")), ""),
        (at(4, &load.replace(':', r#"{dist = "BRC_B32"} :"#)), ""),
        (
            at(0, &format!("%q = pto.addptr %p, %c2 : !ub, index -> !ub {}", load.replace("%p", "%q"))),
            "address 8 is not",
        ),
        (at(261_920, load), "bytes 261920 to 262176 are outside the `vec` memory"),
        (at(-32, load), "are outside"),
        (at(i64::MAX, load), "are outside"),
        (at(16, copy), "address 16 is not"),
        (at(2, "%x = pto.load %p[%c0] : !ub, index -> f32"), "address 2 is not a multiple of 4"),
        (at(261_888, tile), ""),
        (at(261_920, tile), "bytes 261920 to 262176 are outside"),
    ]);
}

#[test]
fn a_slot_index_stays_below_the_count() {
    let in_loop = |upper: &str, definition: &str, index: &str| {
        format!(
            "%slots = pto.alloc_multi_tile : !pto.multi_tile_buf<!t, count=2>
             scf.for %i = %c0 to {upper} step %c1 {{ {definition}
               %t = pto.multi_tile_get %slots[{index}] : !pto.multi_tile_buf<!t, count=2> -> !t }}"
        )
    };
    let too_large = "the slot index can be 2, and `source` has 2 slots; take the index modulo 2";
    check_cases(&[
        (in_loop("%c2", "", "%i"), ""),
        (in_loop("%c3", "", "%i"), too_large),
        (in_loop("%n", "", "%i"), too_large),
        (in_loop("%n", "", "%n"), ""),
        (in_loop("%n", "%s = arith.remui %i, %c2 : index", "%s"), ""),
        (in_loop("%n", "%s = arith.remui %i, %c3 : index", "%s"), too_large),
        (in_loop("%c2", "%s = arith.remui %i, %c3 : index", "%s"), ""),
        (in_loop("%c2", "%s = arith.remui %n, %c3 : index", "%s"), too_large),
        (in_loop("%c2", "%s = arith.addi %i, %c1 : index", "%s"), too_large),
        (in_loop("%c2", "%s = arith.subi %i, %c1 : index", "%s"), "can be -1"),
        (in_loop("%c64", "%s = arith.divui %i, %c3 : index", "%s"), "can be 21"),
        (format!("%m = arith.minsi %n, %c2 : index {}", in_loop("%m", "", "%i")), ""),
        (in_loop("%n", "%b = arith.cmpi ult, %i, %c2 : index scf.if %b {", "%i") + "}", ""),
    ]);
}
