//! Bytecode that earlier builds wrote stays readable under rules that now reject its text.
//!
//! The bundle and the v0 files in `testdata/legacy/` were written before their rules were tightened, and `NAME.generic`
//! is what that build printed for each kernel. They cannot be regenerated.

mod common;

use std::fs;
use std::io::Cursor;

use common::{get_testdata_directory, print_generic, read_source};
use ptobc::bundle::Bundle;
use ptobc::bytecode::{Format, encode};
use ptobc::{ReadOptions, Severity, Source};

#[test]
fn legacy_bytecode_opens_unchanged_with_a_warning() {
    let directory = get_testdata_directory().join("legacy");
    let bundle = Bundle::open(Cursor::new(fs::read(directory.join("kernels.ptobundle")).unwrap())).unwrap();
    assert_eq!(bundle.kernels().len(), 5);
    for name in bundle.kernels().map(|kernel| kernel.name.as_str()) {
        let expected_text = fs::read_to_string(directory.join(format!("{name}.generic"))).unwrap();
        let v0_file = fs::read(directory.join(format!("{name}.v0.ptobc"))).ok();
        for file in v0_file.into_iter().chain([bundle.read(name).unwrap()]) {
            let source = Source::new(name, &*file);
            let module = read_source(&source);
            assert_eq!(print_generic(&module), expected_text, "{name}");
            assert_eq!(encode(&module, Format::of(&file).unwrap(), false).unwrap(), file, "{name}");
            assert_eq!(module.warnings(&source)[0].severity, Severity::Warning, "{name}");
            assert!(ptobc::check_current_rules(&module).is_err(), "{name}");
            ptobc::verify(&module).unwrap();
            ptobc::roundtrip(&module).unwrap();
        }
        // As text, the row-major left tile takes the layout of A5; the other kernels are rejected.
        let is_accepted = ptobc::read(&Source::new(name, expected_text), &ReadOptions::default()).is_ok();
        assert_eq!(is_accepted, name == "device_left_tile", "{name}");
    }
}
