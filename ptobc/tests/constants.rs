//! `pto.constant` is checked wherever `arith.constant` is.

use ptobc::{ReadOptions, Source};

/// `body` may use `%cN`, an index constant that the op `constant_op` defines.
fn verify_body(constant_op: &str, body: &str) -> Result<(), String> {
    let constants = [0, 1, 4, 8, 64].map(|value| format!("%c{value} = {constant_op} {value} : index\n")).concat();
    let text = format!(
        "!tile = !pto.tile_buf<vec, 8x64xf32>
        func.func @f(%pointer: !pto.ptr<f32, gm>, %tile: !tile) {{ {constants} {} \nreturn }}",
        body.replace("CONSTANT", constant_op)
    );
    ptobc::read(&Source::new("k.pto", text), &ReadOptions::default()).map(drop).map_err(|error| error.to_string())
}

#[test]
fn both_constant_ops_give_the_same_error() {
    let cases = [
        (
            "%view = pto.make_tensor_view %pointer, shape = [%c8, %c64], strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>
            %window = pto.partition_view %view, offsets = [%c0, %c1], sizes = [%c8, %c64]
              : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<8x64xf32>",
            "a window inside axis 1 of size 64, found 64 from 1",
        ),
        ("%address = CONSTANT 8 : i64 %new = pto.alloc_tile addr = %address : !tile", "a multiple of 32"),
        (
            "%negative = CONSTANT -1 : index
            %window = pto.subview %tile[%negative, %c0] sizes [4, 64] : !tile -> !pto.tile_buf<vec, 4x64xf32>",
            "offsets",
        ),
    ];
    for (body, expected) in cases {
        let message = verify_body("arith.constant", body).unwrap_err();
        assert!(message.contains(expected), "{message}");
        assert_eq!(verify_body("pto.constant", body), Err(message));
    }
}

#[test]
fn a_subview_may_have_a_dynamic_valid_shape_for_pto_constants() {
    let verify_subview = |valid_rows: &str, valid_shape: &str| {
        let body = format!(
            "%window = pto.subview %tile[%c0, %c0] sizes [4, 64] valid [{valid_rows}, %c64]
              : !tile -> !pto.tile_buf<vec, 4x64xf32, valid={valid_shape}>"
        );
        verify_body("pto.constant", &body)
    };
    assert_eq!(verify_subview("%c1", "?x?"), Ok(()));
    assert_eq!(verify_subview("%c1", "1x64"), Ok(()));
    assert!(verify_subview("%c1", "2x64").unwrap_err().contains("the constant `valid_row`, 1"));
    assert!(verify_subview("%c8", "?x?").unwrap_err().contains("`valid_row` to be from 0 to 4, found 8"));
}
