//! Capacity and alignment of each memory, and constants that lie outside a memory or a tile.

use ptoas_lite::{Level, Options};

use crate::{get_addresses, get_error, make_kernel, try_plan_kernel};

const NZ: &str = "blayout=col_major, slayout=row_major";

fn make_allocation(address: u64, tile: &str) -> String {
    format!("%address = pto.constant {address} : i64; %a = pto.alloc_tile addr = %address : !pto.tile_buf<{tile}>")
}

#[test]
fn explicit_addresses_must_lie_within_the_capacity() {
    // Each tile has 1 KiB. The capacities are in KiB, for A5 and A2/A3.
    let memories = [
        ("vec, 1x256xf32".to_owned(), [256, 192]),
        ("mat, 1x256xf32".to_owned(), [512, 512]),
        (format!("left, 16x32xf16, {NZ}"), [64, 64]),
        ("right, 16x32xf16, slayout=col_major".to_owned(), [64, 64]),
        (format!("acc, 16x16xf32, {NZ}, fractal=1024"), [256, 128]),
        ("bias, 1x256xf32".to_owned(), [4, 1]),
        ("scaling, 1x128xui64".to_owned(), [4, 2]),
    ];
    for (tile, capacities) in memories {
        for (arch, capacity) in ["a5", "a3"].into_iter().zip(capacities.map(|kibibytes| kibibytes << 10)) {
            assert_eq!(get_addresses(arch, &make_allocation(capacity - 1024, &tile)), [capacity as i64 - 1024]);
            for level in [Level::Level2, Level::Level3] {
                let text = make_kernel(arch, &make_allocation(capacity - 512, &tile));
                let error = try_plan_kernel(&text, Options { level, ..Options::default() }).unwrap_err();
                assert!(error.contains(&format!("which has {capacity} bytes")), "{error}");
            }
        }
    }
}

#[test]
fn addresses_are_aligned_as_their_memory_requires() {
    for (tile, alignment) in [("bias, 1x8xf32", 64), ("scaling, 1x4xui64", 128)] {
        let body = format!("%a = pto.alloc_tile : !pto.tile_buf<{tile}>; %b = pto.alloc_tile : !pto.tile_buf<{tile}>");
        assert_eq!(get_addresses("a5", &body), [0, alignment]);
        let error = get_error("a5", &make_allocation(32, tile));
        assert!(error.contains(&format!("address 32 is not a multiple of {alignment}")), "{error}");
    }
}

#[test]
fn every_kind_of_constant_address_is_checked() {
    let address = "%half = arith.constant 122880 : i64; %address = arith.addi %half, %half : i64";
    let make_reservation = |base| {
        format!(
            "%r = pto.reserve_buffer {{name = \"r\", size = 64, location = #pto.address_space<vec>, auto = false, \
             base = {base}}} -> i32"
        )
    };
    let large_tile = "!pto.tile_buf<vec, 128x64xf32>";
    let cases = [
        (format!("%a = pto.alloc_tile addr = %address : {large_tile}"), "bytes 245760 to 278528"),
        (
            format!(
                "%a = pto.declare_tile -> {large_tile}; %b = pto.tassign %a, %address : {large_tile} -> {large_tile}"
            ),
            "to 278528",
        ),
        ("%a = pto.alloc_multi_tile addr = %address : !pto.multi_tile_buf<!t, count = 2>".into(), "to 278528"),
        ("%a = pto.alloc_multi_tile : !pto.multi_tile_buf<!pto.tile_buf<scaling, 1x24xui64>, count = 2>".into(), "192"),
        (make_reservation(262112), "bytes 262112 to 262176"),
        (make_reservation(8), "address 8 is not a multiple of 32"),
    ];
    for (body, expected) in cases {
        let error = get_error("a5", &format!("{address}; {body}"));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn constant_valid_shapes_must_lie_within_the_tile() {
    let dynamic_tile = "!pto.tile_buf<vec, 64x64xf32, valid=?x?>";
    let constants = "%large = arith.addi %c64, %c1 : index; %negative = arith.subi %c0, %c1 : index";
    let make_dynamic_tile =
        |rows, columns| format!("%a = pto.alloc_tile valid_row = %{rows} valid_col = %{columns} : {dynamic_tile}");
    let cases = [
        (make_dynamic_tile("large", "c64"), "valid row count is 65"),
        (make_dynamic_tile("c64", "negative"), "valid column count is -1"),
        (
            format!("{}; pto.set_validshape %a, %c1, %large : {dynamic_tile}", make_dynamic_tile("c0", "c64")),
            "column count is 65",
        ),
        (
            "new a; %v = pto.subview %a[%c0, %c0] sizes [32, 64] valid [%large, %n] : !t -> \
             !pto.tile_buf<vec, 32x64xf32, valid=?x?>"
                .into(),
            "valid row count is 65, expected 0 to the physical row count 32",
        ),
        ("new a; %v = pto.subview %a[%c64, %c0] sizes [32, 64] : !t -> !half".into(), "32 rows from offset 64"),
    ];
    for (body, expected) in cases {
        let error = get_error("a5", &format!("{constants}; {body}"));
        assert!(error.contains(expected), "{error}");
    }
}
