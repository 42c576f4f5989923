//! The memory that `tmp` operands need.

use ptoas_lite::Options;

use crate::{get_error, make_kernel, parse_module, try_plan_kernel};

/// An op from `src` and `tmp` to `dst`, each a `vec` tile of the given shape and element type.
fn make_op(name: &str, shapes: [&str; 3]) -> String {
    let [source, scratch, result] = shapes.map(|shape| format!("!pto.tile_buf<vec, {shape}>"));
    let attributes = if name == "tcolsum" { "{isBinary = true}" } else { "" };
    let inputs = match name {
        "tcolsum" => format!("%s, %t {attributes} : {source}, {scratch}"),
        _ => format!("%s, %t : {source}, {scratch}"),
    };
    format!(
        "%s = pto.alloc_tile : {source}; %t = pto.alloc_tile : {scratch}; %d = pto.alloc_tile : {result}
        pto.{name} ins({inputs}) outs(%d : {result})"
    )
}

#[test]
fn a3_rejects_a_scratch_tile_below_the_required_size() {
    let column_shape = "16x1xf32, blayout=col_major";
    // The op, `src`, `dst`, a `tmp` that is too small, the smallest one that suffices, and the reported size.
    let cases = [
        ("trowmax", "16x512xf32", column_shape, "16x56xf32", "1x1024xf32", "4096 bytes"),
        ("trowmin", "16x256xf32", column_shape, "8x256xf32", "16x64xf32", "16x64 (4096 bytes)"),
        ("trowsum", "16x256xf32", column_shape, "16x64xf32", "16x128xf32", "16x128 (8192 bytes)"),
        ("trowprod", "16x256xf32", column_shape, "1x64xf32", "1x128xf32", "512 bytes"),
        ("tcolsum", "16x64xf32", "1x64xf32", "4x128xf32", "8x64xf32", "8x64 (2048 bytes)"),
        ("ttrans", "8x64xf32", "64x16xf32, valid=64x8", "8x64xf32", "16x64xf32", "4096 bytes"),
    ];
    for (name, source, result, small, sufficient, expected) in cases {
        let too_small = make_op(name, [source, small, result]);
        let error = get_error("a3", &too_small);
        assert!(error.contains(&format!("but A2/A3 requires at least {expected}")), "{error}");
        for (arch, body) in [("a5", too_small), ("a3", make_op(name, [source, sufficient, result]))] {
            assert_eq!(try_plan_kernel(&make_kernel(arch, &body), Options::default()).err(), None);
        }
    }
}

#[test]
fn a_scratch_tile_that_the_expansion_never_accesses_occupies_no_memory() {
    let body = make_op("trowsum", ["128x256xf32", "128x256xf32", "128x1xf32, blayout=col_major"]);
    let options = Options { emit: ptoas_lite::Emit::Vpto, ..Options::default() };
    let expanded = ptoas_lite::compile(&mut parse_module(&make_kernel("a5", &body)), &options).unwrap();
    assert!(expanded.contains("constant 131072 : i64"), "the result follows the source:\n{expanded}");
    assert!(get_error("a5", &body).contains("they need 262656 bytes"));
}
