//! A file has one target.

mod common;

use common::{parse_text, print_generic};
use ptobc::bytecode::{Format, encode};
use ptobc::ir::Arch;
use ptobc::schema::Target;
use ptobc::{ReadOptions, Source};

const A3: &str = r#"pto.target_arch = "a3""#;
const A5: &str = r#"pto.target_arch = "a5""#;
const A5_DEVICE: &str = r#""pto.device-spec" = "Ascend950""#;
const A5_ONLY_FUNCTION: &str = "func.func @f() { pto.set_intra_block <PIPE_FIX>, 31 return }";

fn make_module(attributes: &str, body: &str) -> String {
    format!("module attributes {{{attributes}}} {{ {body} }}")
}

fn read_target(input: impl Into<Vec<u8>>, arch: Option<Arch>) -> Result<Option<Target>, String> {
    let module = ptobc::read(&Source::new("k.pto", input), &ReadOptions { arch, ..ReadOptions::default() });
    module.map(|module| module.target()).map_err(|error| error.to_string())
}

#[test]
fn an_op_that_names_another_family_is_rejected() {
    let make_function =
        |attributes: &str, body: &str| format!("func.func @f() attributes {{{attributes}}} {{ {body} return }}");
    let inputs = [
        make_module(A3, "") + &make_module(A5, ""),
        make_module(A5, "") + &make_module(A3, ""),
        make_module(A3, &make_module(A5, "")),
        make_module(A3, "") + &make_module(A5_DEVICE, ""),
        make_module(A5_DEVICE, &make_module(A3, "")),
        make_module(A5, &make_function(A3, "")),
        make_module(A3, &make_function("", &make_module(A5, ""))),
        make_function(A5, ""),
        make_function(A5_DEVICE, ""),
    ];
    for input in inputs {
        let message = read_target(&*input, None).unwrap_err();
        assert!(message.contains("target mismatch"), "{input}: {message}");
    }
    assert!(read_target(make_function(A5, ""), Some(Arch::A3)).unwrap_err().contains("target mismatch"));
    assert_eq!(read_target(make_function(A5, ""), Some(Arch::A5)), Ok(Some(Target::A5)));
}

#[test]
fn modules_of_one_family_share_the_target() {
    let a2_and_a3 = make_module(&A3.replace("a3", "a2"), "") + &make_module(A3, "");
    assert_eq!(read_target(a2_and_a3, None), Ok(Some(Target::A2A3)));
    assert_eq!(read_target(make_module("", A5_ONLY_FUNCTION) + &make_module(A5, ""), None), Ok(Some(Target::A5)));
}

#[test]
fn the_flag_and_target_arch_override_device_spec() {
    let text = make_module(A5_DEVICE, A5_ONLY_FUNCTION);
    let [v0, v1] = [Format::V0, Format::V1].map(|format| encode(&parse_text(&*text), format, false).unwrap());
    for input in [text.clone().into_bytes(), v0, v1] {
        assert_eq!(read_target(input.clone(), None), Ok(Some(Target::A5)));
        assert!(read_target(input, Some(Arch::A3)).unwrap_err().contains("pto.set_intra_block"));
    }
    for input in [make_module(&format!("{A3}, {A5_DEVICE}"), A5_ONLY_FUNCTION), make_module(A3, &text)] {
        assert!(read_target(input, None).unwrap_err().contains("pto.set_intra_block"));
    }
    assert_eq!(read_target(make_module(A5_DEVICE, ""), Some(Arch::A3)), Ok(Some(Target::A2A3)));
}

#[test]
fn device_spec_decides_the_layout_of_left_tiles() {
    let module =
        parse_text(make_module(A5_DEVICE, "func.func private @f(!pto.tile_buf<left, 16x16xf16, slayout=row_major>)"));
    assert!(print_generic(&module).contains("blayout=col_major"));
    ptobc::roundtrip(&module).unwrap();
}
