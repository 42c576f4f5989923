//! Tests that apply to every kernel in `testdata/`.

mod common;

use common::{get_read_error, load_sources, load_valid_sources, parse_text, print_generic, read_source, read_with};
use ptobc::text::{PrintOptions, print};
use ptobc::{Keep, ReadOptions};

#[test]
fn printed_text_reads_as_the_same_module() {
    for source in load_valid_sources() {
        let expected = print_generic(&read_source(&source));
        for debug_info in [false, true] {
            let module =
                read_with(&source, ReadOptions { keep: Keep::debug_info_if(debug_info), ..ReadOptions::default() });
            for as_generic in [false, true] {
                let text = print(&module, PrintOptions { generic: as_generic, locations: debug_info });
                assert_eq!(print_generic(&parse_text(text)), expected, "{}", source.name());
            }
        }
    }
}

#[test]
fn keep_for_printing_keeps_all_printed_debug_info() {
    for source in load_valid_sources() {
        let read_keeping = |keep| read_with(&source, ReadOptions { keep, ..ReadOptions::default() });
        let complete = read_keeping(Keep::DebugInfo);
        for (generic, locations) in [(false, false), (true, false), (false, true), (true, true)] {
            let options = PrintOptions { generic, locations };
            assert_eq!(
                print(&read_keeping(Keep::for_printing(options)), options),
                print(&complete, options),
                "{}",
                source.name()
            );
        }
    }
}

#[test]
fn line_endings_whitespace_and_comments_are_ignored() {
    for source in load_valid_sources() {
        let (text, expected) = (str::from_utf8(source.bytes()).unwrap(), print_generic(&read_source(&source)));
        let variants = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            format!("\u{feff}{text}"),
            text.replace("\n  ", "\n\t"),
            text.trim_end().to_owned(),
            format!("// 注释, комментарий\n{text}// no last newline"),
        ];
        for variant in variants {
            assert_eq!(print_generic(&parse_text(variant)), expected, "{}", source.name());
        }
    }
}

/// Each `invalid/NAME.pto` has its expected message in `NAME.snap`.
#[test]
fn invalid_kernels_are_rejected_with_their_message() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(common::get_testdata_directory().join("invalid"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| {
        for source in load_sources("invalid") {
            let name = source.name().trim_start_matches("invalid/").trim_end_matches(".pto");
            insta::assert_snapshot!(name, get_read_error(&source));
        }
    });
}
