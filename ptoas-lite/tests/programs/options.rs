//! The parsers and the Python annotations agree with each option's list of values.

use std::fmt::Debug;
use std::fs;

use ptoas_lite::{Emit, Level};
use ptobc::bytecode::Format;
use ptobc::generate::Profile;
use ptobc::ir::Arch;
use ptobc::{OptionValue, Release};

use crate::get_project_root;

#[track_caller]
fn assert_parses_names<T: OptionValue + Debug>(get_name: fn(T) -> &'static str, expected_error: &str) {
    for &name in T::NAMES.iter().chain(T::HIDDEN_NAMES) {
        assert_eq!(name.parse().map(get_name), Ok(name));
    }
    assert_eq!("unknown".parse::<T>().unwrap_err(), expected_error);
}

#[test]
fn each_name_parses_and_errors_list_the_names() {
    assert_parses_names(Arch::name, "expected a2, a3 or a5");
    assert_parses_names(Format::name, "expected v1 or v0");
    assert_parses_names(Profile::name, "expected generic, a5-mx or executable");
    assert_parses_names(Release::name, "expected 0.60 or 0.80");
    assert_parses_names(Level::name, "expected level2 or level3");
    assert_parses_names(Emit::name, "expected hivm, vpto or pto");
}

#[test]
fn only_arch_ignores_case() {
    assert_eq!("A2A3".parse(), Ok(Arch::A2A3));
    assert!("V1".parse::<Format>().is_err());
}

#[test]
fn python_literal_annotations_list_the_same_names() {
    let summary_formats = [&["text"], Format::NAMES].concat();
    for (file_name, declaration, names) in [
        ("_input.py", "Arch =", Arch::NAMES),
        ("_input.py", "Release =", Release::NAMES),
        ("_kernel.py", "format:", Format::NAMES),
        ("_kernel.py", "emit:", Emit::NAMES),
        ("_kernel.py", "level:", Level::NAMES),
        ("_summary.py", "format:", &summary_formats),
    ] {
        let source = fs::read_to_string(get_project_root().join("python/src/ptobc").join(file_name)).unwrap();
        let expected = format!("{declaration} Literal{names:?}");
        assert!(source.contains(&expected), "{file_name} does not contain `{expected}`");
    }
}
