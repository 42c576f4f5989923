use std::ops::ControlFlow;

use ptobc::fuzzing::{FileKind, count_ops, shrink_bytes, shrink_module};
use ptobc::text::print;

use crate::KERNEL;
use crate::common::{load_sources, parse_text, read_source};

/// Shrinks `KERNEL` as `kind` while its text contains all of `required`. Each candidate must be valid.
fn shrink_kernel(kind: FileKind, required: &[&str]) -> String {
    let mut contains_required = |file: &[u8]| {
        assert_eq!(FileKind::detect(file), kind);
        let text = print(&parse_text(file), Default::default());
        ControlFlow::Continue(required.iter().all(|part| text.contains(part)))
    };
    print(&shrink_module(&parse_text(KERNEL), kind, &mut contains_required).unwrap().module, Default::default())
}

#[test]
fn only_the_required_ops_remain() {
    let cases: [(&[&str], &[&str]); 5] = [
        (&["arith.divsi"], &["func.func", "arith.divsi", "func.return"]),
        (&["pto.tmul"], &["func.func", "pto.tmul", "func.return"]),
        (&["scf.for", "arith.addi"], &["func.func", "scf.for", "arith.addi", "scf.yield", "func.return"]),
        (&["scf.if", "pto.tadd"], &["func.func", "scf.if", "pto.tadd", "scf.yield", "func.return"]),
        (&["call @scale"], &["func.func", "func.return", "func.func", "func.call", "func.return"]),
    ];
    for (required, expected) in cases {
        let text = shrink_kernel(FileKind::Text, required);
        let mut names = Vec::new();
        parse_text(&*text).root().walk(&mut |op| names.push(op.kind().name()));
        names.retain(|&name| name != "arith.constant");
        assert_eq!(names[1..], *expected, "{text}");
        for removed in ["note", "target_arch", "iter_args", "%factor", "%unused", "16x64", "constant 64", "-> index"] {
            assert!(!text.contains(removed), "{removed} remains in {text}");
        }
    }
}

#[test]
fn shapes_and_integers_shrink_to_the_required_values() {
    let text = shrink_kernel(FileKind::V1, &["pto.tadd"]);
    assert!(text.contains("1x1xf32"), "{text}");
    let text = shrink_kernel(FileKind::V1, &["pto.tadd", "x64xf32", "constant 64 :"]);
    assert!(text.contains("1x64xf32") && text.contains("constant 64 :"), "{text}");
}

/// Exercises the reductions on every kind of region and on rules that span ops.
#[test]
fn every_candidate_of_the_sample_kernels_is_valid() {
    for name in ["control-flow", "foreign-ops", "pipes", "simt_threads", "tile-views"] {
        let module = read_source(&load_sources(&format!("generic/{name}.pto"))[0]);
        let mut test_count = 0;
        let mut accept_some = |file: &[u8]| {
            parse_text(file);
            test_count += 1;
            if test_count > 150 { ControlFlow::Break(()) } else { ControlFlow::Continue(test_count % 10 == 1) }
        };
        let shrunk = shrink_module(&module, FileKind::V1, &mut accept_some).unwrap();
        assert!(shrunk.module.first_difference(&module).is_some(), "{name}");
    }
}

#[test]
fn a_bug_that_needs_the_generic_form_is_shrunk_in_it() {
    let mut has_generic_op =
        |file: &[u8]| ControlFlow::Continue(str::from_utf8(file).unwrap().contains("\"arith.muli\""));
    let shrunk = shrink_module(&parse_text(KERNEL), FileKind::Text, &mut has_generic_op).unwrap();
    assert!(count_ops(&shrunk.module) <= 4);
    assert!(shrink_module(&parse_text(KERNEL), FileKind::Text, &mut |_| ControlFlow::Continue(false)).is_none());
}

#[test]
fn bytes_shrink_to_the_required_ones() {
    let mut has_keyword = |file: &[u8]| ControlFlow::Continue(file.windows(5).any(|window| window == b"divsi"));
    assert_eq!(shrink_bytes(KERNEL.as_bytes(), &mut <[u8]>::to_vec, &mut has_keyword), b"divsi");
}

#[test]
fn a_counted_string_is_emptied_with_its_length() {
    let file = b"PTOBC\0\0\0\x05first\x06second!";
    let mut ends_after_two_strings = |file: &[u8]| {
        let skip_string = |offset: usize| Some(offset + 1 + usize::from(*file.get(offset)?));
        let end = skip_string(8).and_then(skip_string);
        ControlFlow::Continue(file.starts_with(b"PTOBC\0\0\0") && end.and_then(|end| file.get(end..)) == Some(b"!"))
    };
    assert_eq!(shrink_bytes(file, &mut <[u8]>::to_vec, &mut ends_after_two_strings), b"PTOBC\0\0\0\0\0!");
}
