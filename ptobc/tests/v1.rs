//! Format v1 through the library and the program.

mod common;

use std::process::Command;

use common::{load_valid_sources, parse_text, print_generic, read_source, read_with};
use ptobc::bytecode::{self, ContentId, Feature, Format};
use ptobc::ir::{Arch, Module};
use ptobc::schema::{EnumKind, Granularity, Space, fields, ops};
use ptobc::text::{PrintOptions, print};
use ptobc::{Error, ErrorKind, Keep, ReadOptions, Source, limits};

const DEBUG_INFO: ReadOptions = ReadOptions { arch: None, keep: Keep::DebugInfo, release: None };

fn encode(module: &Module, debug_info: bool) -> Vec<u8> {
    bytecode::encode(module, Format::V1, debug_info).unwrap()
}

fn decode(file: &[u8]) -> Result<Module, Error> {
    ptobc::read(&Source::new("test.ptobc", file), &ReadOptions::default())
}

fn print_with_locations(module: &Module) -> String {
    print(module, PrintOptions { generic: false, locations: true })
}

fn get_spec_example() -> String {
    let spec = include_str!("../../docs/format.md");
    spec.split_once("```mlir\n").unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
fn every_kernel_round_trips_to_the_same_bytes() {
    for source in load_valid_sources() {
        let module = read_with(&source, DEBUG_INFO);
        for (debug_info, print_module) in
            [(false, print_generic as fn(&Module) -> String), (true, print_with_locations)]
        {
            let file = encode(&module, debug_info);
            let decoded = decode(&file).unwrap();
            assert_eq!(print_module(&decoded), print_module(&module), "{}", source.name());
            assert_eq!(encode(&decoded, debug_info), file, "{}", source.name());
        }
    }
}

#[test]
fn syntax_names_and_locations_do_not_affect_the_encoding() {
    for source in load_valid_sources() {
        let named = read_with(&source, DEBUG_INFO);
        let reparsed = parse_text(print_generic(&read_source(&source)));
        assert_eq!(encode(&named, false), encode(&reparsed, false), "{}", source.name());
        let with_debug_info = decode(&encode(&named, true)).unwrap();
        assert_eq!(ContentId::of(&with_debug_info).unwrap(), ContentId::of(&reparsed).unwrap());
    }
}

#[test]
fn similar_modules_have_different_content_ids() {
    let values = ["", "= []", "= {}", "= \"\"", "= array<i32>", "= 0.0", "= -0.0", "= 0", "= 0 : i32", "= false"];
    let compute_id = |value| ContentId::of(&parse_text(format!("module attributes {{x.a {value}}} {{}}"))).unwrap();
    assert_eq!(values.map(compute_id).iter().collect::<std::collections::HashSet<_>>().len(), values.len());
}

#[test]
fn integers_of_every_size_round_trip() {
    let values = (0..64).flat_map(|bit| [1i64 << bit, !0 << bit, !(1 << bit), !(!0 << bit), 33 << bit]);
    let constants: String =
        values.enumerate().map(|(index, value)| format!("%{index} = arith.constant {value} : i64\n")).collect();
    let module = parse_text(constants);
    assert_eq!(print_generic(&decode(&encode(&module, false)).unwrap()), print_generic(&module));
}

#[test]
fn tables_and_lists_may_exceed_their_one_byte_codes() {
    let join_items = |item: &dyn Fn(usize) -> String, separator| (1..300).map(item).collect::<Vec<_>>().join(separator);
    let arguments = join_items(&|index| format!("%{index}: i{index}"), ", ");
    let types = join_items(&|index| format!("i{index}"), ", ");
    let uses = join_items(
        &|index| format!("\"x.op{index}\"(%{index}) : (i{index}) -> ()\n\"x.op{index}\"(%1) : (i1) -> ()"),
        "\n",
    );
    let many_results = |name| format!("%{name}:299 = \"x.many\"() : () -> ({types})");
    let body = format!("({arguments}) {{\n{uses}\n{uses}\n{}\n{}\nreturn\n}}", many_results("a"), many_results("b"));
    let module = parse_text(format!("func.func @first{body}\nfunc.func @second{body}"));
    assert_eq!(print_generic(&decode(&encode(&module, false)).unwrap()), print_generic(&module));
}

#[test]
fn a_value_may_be_used_from_a_region_before_its_definition() {
    let module = parse_text(
        r#""x.graph"() ({
          %a = "x.outer"(%b) ({ "x.inner"(%a, %b, %c) : (i8, f32, i1) -> ()
                                %c = "x.last"() : () -> i1 }, {}) : (f32) -> i8
          %b = "x.later"(%b) : (f32) -> f32
        }) : () -> ()"#,
    );
    assert_eq!(print_generic(&decode(&encode(&module, false)).unwrap()), print_generic(&module));
}

#[test]
fn items_shared_by_functions_are_stored_once() {
    let long_string = "x".repeat(10_000);
    let format_function = |index| {
        format!("func.func @f{index}() {{ \"x.op\"() {{a = {index}, b = #long}} : () -> () loc(#here)\nreturn }}\n")
    };
    let text = format!(
        "#long = \"{long_string}\"\n#here = loc(\"{long_string}\":1:1)\n{}",
        (0..100).map(format_function).collect::<String>()
    );
    assert!(encode(&parse_text(text), true).len() < 3 * long_string.len());
}

#[test]
fn reading_one_function_equals_reading_all() {
    let get_function_lines = |module: &Module, name: &str| {
        let text = print_with_locations(module);
        let from_header = text.lines().skip_while(|line| !(line.contains("func.func") && line.contains(name)));
        let mut lines = from_header.map(str::to_owned).collect::<Vec<_>>();
        lines.truncate(1 + lines[1..].iter().take_while(|line| !line.contains("func.func")).count());
        lines
    };
    let mut skipped_op_count = 0;
    for source in load_valid_sources() {
        let file = encode(&read_with(&source, DEBUG_INFO), true);
        let complete = decode(&file).unwrap();
        let mut names = Vec::new();
        complete.root().walk(&mut |op| {
            if op.kind() == ops::FUNC_FUNC
                && let Some(name) = op.string(fields::SYM_NAME)
            {
                names.push(name);
            }
        });
        for name in
            names.into_iter().filter(|name| name.iter().all(|&byte| byte == b'_' || byte.is_ascii_alphanumeric()))
        {
            let partial = bytecode::decode_function(&file, None, name).unwrap();
            let header = format!("@{}(", str::from_utf8(name).unwrap());
            assert_eq!(
                get_function_lines(&partial, &header),
                get_function_lines(&complete, &header),
                "{}",
                source.name()
            );
            skipped_op_count += complete.get_op_count() - partial.get_op_count();
        }
    }
    assert!(skipped_op_count > 0);
}

#[test]
fn skipped_functions_become_declarations() {
    let file = encode(&parse_text("func.func @a() { return }\nfunc.func @b() { call @a() : () -> ()\nreturn }"), false);
    let partial = bytecode::decode_function(&file, None, b"b").unwrap();
    ptobc::verify(&partial).unwrap();
    assert_eq!(
        print_generic(&partial),
        print_generic(&parse_text("func.func private @a()\nfunc.func @b() { call @a() : () -> ()\nreturn }"))
    );
    assert_eq!(bytecode::decode_function(&file, None, b"c").err().unwrap().to_string(), "the file has no function @c");
}

#[test]
fn the_header_specifies_target_and_features() {
    let get_needs = |source: &Source| bytecode::needs(&encode(&read_source(source), false)).unwrap();
    let example_needs = get_needs(&Source::new("example.pto", get_spec_example()));
    assert_eq!((example_needs.arch, example_needs.revision(), example_needs.features.len()), (Some(Arch::A5), 1, 0));
    let features: Vec<_> = load_valid_sources().iter().flat_map(|source| get_needs(source).features).collect();
    assert!([Feature::Mx, Feature::LowPrecision, Feature::Simt].iter().all(|feature| features.contains(feature)));
}

#[test]
fn a_requested_target_lays_out_left_tiles() {
    let text = "func.func private @f(!pto.tile_buf<left, 16x16xf16, slayout=row_major>)";
    let read_for_a5 =
        |bytes: &[u8]| read_with(&Source::new("test", bytes), ReadOptions { arch: Some(Arch::A5), ..DEBUG_INFO });
    let from_bytecode = print_generic(&read_for_a5(&encode(&parse_text(text), false)));
    assert!(from_bytecode.contains("blayout=col_major"));
    assert_eq!(from_bytecode, print_generic(&read_for_a5(text.as_bytes())));
}

#[test]
fn any_bit_flip_truncation_or_extension_is_rejected_with_an_offset() {
    let file = encode(&read_with(&Source::new("example.pto", get_spec_example()), DEBUG_INFO), true);
    let flip_bit = |bit: usize| {
        let mut modified = file.clone();
        modified[bit / 8] ^= 1 << (bit % 8);
        modified
    };
    let truncated = (0..file.len()).map(|len| file[..len].to_vec());
    for damaged in (0..8 * file.len()).map(flip_bit).chain(truncated).chain([[&file[..], &[0]].concat()]) {
        let error = bytecode::decode(&damaged, None).err().expect("a damaged file was accepted");
        assert!(error.diagnostics()[0].offset.is_some_and(|offset| offset <= damaged.len()), "{error}");
    }
}

#[test]
fn accepted_mutations_with_a_valid_checksum_round_trip_through_text() {
    let mut accepted_count = 0;
    for source in load_valid_sources() {
        let file = encode(&read_with(&source, DEBUG_INFO), true);
        for iteration in 0..100usize {
            let mut modified = file.clone();
            modified[8 + iteration * 7919 % (file.len() - 8)] ^= [1, 2, 4, 0x20, 0x80][iteration % 5];
            bytecode::update_checksum(&mut modified);
            let Ok(module) = decode(&modified) else { continue };
            for text in [print_generic(&module), print_with_locations(&module)] {
                assert_eq!(encode(&parse_text(text), false), encode(&module, false), "{} {iteration}", source.name());
            }
            accepted_count += 1;
        }
    }
    assert!(accepted_count > 0);
}

/// Builds a file around `module`, a module section without its prelude.
fn wrap_module_section(module: &[u8]) -> Vec<u8> {
    let len = module.len() + 1;
    let len = [len as u8 | 0x80, (len >> 7) as u8 | 0x80, (len >> 14) as u8];
    let mut file = [b"PTOBC\0\x01\0\x01\0".as_slice(), &len, &[0], module, &[0; 4]].concat();
    bytecode::update_checksum(&mut file);
    file
}

/// Builds a file whose empty module has an attribute with the encoded `value`.
fn build_file_with_attribute(value: &[u8]) -> Vec<u8> {
    wrap_module_section(&[b"\xc0\x04\x09\x00\x0da.b".as_slice(), value, &[0x01]].concat())
}

#[test]
fn an_enum_without_attribute_syntax_is_rejected() {
    let decode_first_case = |kind: EnumKind| decode(&build_file_with_attribute(&[0x0c, kind.id(), 0]));
    assert!(decode_first_case(Space::KIND).is_ok());
    assert_eq!(decode_first_case(Granularity::KIND).err().unwrap().kind(), ErrorKind::Damaged);
}

#[test]
fn deep_nesting_and_invalid_counts_are_rejected() {
    let doubling = (0..60).flat_map(|level| [0x07, 0x02, 0x20 + level, 0x20 + level]);
    let cases = [
        (wrap_module_section(&[0x80, 0x05].repeat(100_000)), ErrorKind::Limit),
        (build_file_with_attribute(&[0x07, 0x01].repeat(100_000)), ErrorKind::Limit),
        (build_file_with_attribute(&[[0x05].as_slice(), &[0x10; 100_000]].concat()), ErrorKind::Limit),
        (
            build_file_with_attribute(&[0x07, 61, 0x01].into_iter().chain(doubling).collect::<Vec<_>>()),
            ErrorKind::Limit,
        ),
        (build_file_with_attribute(&[0x07, 0xff, 0xff, 0xff, 0xff, 0x7f]), ErrorKind::Damaged),
        (wrap_module_section(&[0x80, 0xfc, 0xff, 0xff, 0xff, 0x7f]), ErrorKind::Damaged),
        (wrap_module_section(&[0x80, 0xfd, 0xff, 0xff, 0xff, 0x7f]), ErrorKind::Damaged),
    ];
    for (file, kind) in cases {
        let error = decode(&file).err().unwrap();
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn text_within_the_limits_is_within_them_as_bytecode() {
    let regions = |depth| "\"x.op\"() ({".repeat(depth) + &"}) : () -> ()".repeat(depth);
    let nested = |depth, open: &str, inner, close: &str| {
        format!("\"x.op\"() {{a = {}{inner}{}}} : () -> ()", open.repeat(depth), close.repeat(depth))
    };
    let shapes: [&dyn Fn(usize) -> String; 4] = [
        &regions,
        &|depth| format!("module {{ {} }}", regions(depth)),
        &|depth| nested(depth, "[", "1 : i7", "]"),
        &|depth| nested(depth, "tuple<", "i7", ">"),
    ];
    for shape in shapes {
        let try_read = |depth| ptobc::read(&Source::new("deep.pto", shape(depth)), &DEBUG_INFO).ok();
        let deepest = (1..=limits::REGION_DEPTH + 1).rev().find_map(try_read).unwrap();
        assert_eq!(print_generic(&decode(&encode(&deepest, true)).unwrap()), print_generic(&deepest));
    }
}

/// Runs `ptobc` on a file that contains `input`. Returns whether it succeeded, and its standard output followed by its
/// standard error.
fn run_ptobc(arguments: &[&str], input: &[u8]) -> (bool, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in"), input).unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_ptobc")).args(arguments).arg("in").current_dir(&directory).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_specification_shows_the_dump_of_its_example() {
    let (succeeded, dump) = run_ptobc(&["dump"], &encode(&parse_text(get_spec_example()), false));
    assert!(succeeded && include_str!("../../docs/format.md").contains(&dump), "{dump}");
}

#[test]
fn a_dump_annotates_all_bytes_before_the_error() {
    let mut file = encode(&parse_text(get_spec_example()), false);
    let (succeeded, truncated) = run_ptobc(&["dump"], &file[..40]);
    assert!(!succeeded);
    insta::assert_snapshot!("dump_of_a_truncated_file", truncated);
    *file.last_mut().unwrap() ^= 1;
    let (succeeded, modified) = run_ptobc(&["dump"], &file);
    let expected = "checksum mismatch: stored 0x40b950ec, computed 0x41b950ec";
    assert!(!succeeded && modified.contains("func.return") && modified.contains(expected), "{modified}");
}

#[test]
fn inspect_reports_on_bytecode_and_text() {
    let file = encode(&parse_text(get_spec_example()), false);
    insta::assert_snapshot!("inspect", run_ptobc(&["inspect"], &file).1);
    insta::assert_snapshot!("inspect_text_as_json", run_ptobc(&["inspect", "--json"], get_spec_example().as_bytes()).1);
}

/// The offset of the flags in a file of revision 1.
const FLAGS_OFFSET: usize = 9;

#[test]
fn every_change_to_the_target_or_the_feature_flags_is_rejected() {
    let mut tested_flags = std::collections::BTreeSet::new();
    for source in load_valid_sources() {
        let file = encode(&read_source(&source), false);
        if !tested_flags.insert(file[FLAGS_OFFSET]) {
            continue;
        }
        let other_target = (file[FLAGS_OFFSET] & 7 == 1) as u8 + 1;
        let changes = [16, 32, 64].map(|bit| (file[FLAGS_OFFSET] ^ bit, "feature mismatch: header has "));
        for (flags, expected) in
            changes.into_iter().chain([(file[FLAGS_OFFSET] & !7 | other_target, "target mismatch")])
        {
            let mut modified = file.clone();
            modified[FLAGS_OFFSET] = flags;
            bytecode::update_checksum(&mut modified);
            let error = decode(&modified).err().unwrap_or_else(|| panic!("{}: flags {flags}", source.name()));
            assert!(error.kind() == ErrorKind::Damaged && error.to_string().starts_with(expected), "{error}");
        }
    }
    assert_eq!(tested_flags.into_iter().fold(0, |all, flags| all | flags) >> 4, 0b111);
}

#[test]
fn errors_report_the_compared_values() {
    let file = encode(&parse_text(get_spec_example()), false);
    let get_message = |file: &[u8]| decode(file).err().unwrap().to_string();
    let patch_byte = |offset: usize, byte: u8| {
        let mut modified = file.clone();
        modified[offset] = byte;
        bytecode::update_checksum(&mut modified);
        modified
    };
    assert_eq!(get_message(&file[..40]), "the file is truncated or modified: header specifies 52 bytes, file has 40");
    // The offsets are those of the dump in `docs/format.md`.
    let cases = [
        (6, 2, "unsupported format: file has v2, this reader supports v0 and v1"),
        (FLAGS_OFFSET, 2, "target mismatch: header has a3, module has a5"),
        (FLAGS_OFFSET, 5, "expected a target code of at most 4, found 5"),
        (13, 12, "expected a field mask of at most 3 bits for `builtin.module`, found 0b1100"),
        (30, 18, "expected a function body of 18 bytes, found 17 before the end of the section"),
        (38, 9, "form index 9 is out of range: the table has 2 entries"),
        (40, 4, "type mismatch: operand 1 of the form has index, value has !pto.ptr<f32, gm>"),
        (42, 31, "expected a type tag below 26, found 31"),
    ];
    for (offset, byte, expected) in cases {
        assert_eq!(get_message(&patch_byte(offset, byte)), expected);
    }
}

#[test]
fn decoding_one_function_checks_the_input_size() {
    // The zeroed pages are never touched, so they take no memory.
    let error = bytecode::decode_function(&vec![0; limits::INPUT_BYTES + 1], None, b"f").err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn every_format_parses_from_its_name() {
    assert_eq!(Format::ALL.map(Format::name), ["v0", "v1"]);
    assert_eq!(Format::ALL.map(|format| format.name().parse()), Format::ALL.map(Ok));
}

#[test]
fn a_forward_reference_round_trips_in_any_function_that_shares_its_type() {
    let graph = r#""x.graph"() ({ "x.use"(%later) : (i7) -> () %later = "x.define"() : () -> i7 }) : () -> ()"#;
    for position in 0..4 {
        let format_function = |index: usize| {
            let extra_op = if index == position { graph } else { "" };
            format!("func.func @f{index}() {{ %0 = \"x.define\"() : () -> i7 {extra_op} return }}\n")
        };
        let module = parse_text((0..4).map(format_function).collect::<String>());
        assert_eq!(print_generic(&decode(&encode(&module, true)).unwrap()), print_generic(&module));
    }
}

#[test]
fn features_of_skipped_functions_and_of_debug_info_may_be_in_the_header() {
    let text = "func.func @plain() { return loc(fused<f8E5M2>[\"a.py\":1:1]) }
        func.func @packed() { \"x.op\"() : () -> !pto.hif8 return }";
    let file = encode(&parse_text(text), false);
    assert!(bytecode::decode_function(&file, None, b"plain").is_ok());
    let file = encode(&parse_text(text.lines().next().unwrap()), true);
    assert_eq!(Vec::from_iter(bytecode::needs(&file).unwrap().features), [Feature::LowPrecision]);
    assert!(decode(&file).is_ok());
}
