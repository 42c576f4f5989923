//! Format v0, tested against files that are assembled byte by byte.

mod common;

use std::collections::HashSet;

use common::{load_valid_sources, parse_text, print_generic, read_source, read_with};
use ptobc::bytecode::{self, Format};
use ptobc::text::{PrintOptions, print};
use ptobc::{Error, ErrorKind, Keep, ReadOptions, Source, limits};

/// Builds a file with the single function `@f`, whose type is type 1.
#[derive(Clone, Default)]
struct FileBuilder {
    /// Numbered from 2.
    types: Vec<&'static str>,
    /// Numbered from 1.
    dictionaries: Vec<String>,
    /// Numbered from 3.
    names: Vec<&'static str>,
    constants: Vec<Vec<u8>>,
    function_type: &'static str,
    /// The types of the function's arguments.
    arguments: Vec<u8>,
    /// The records of all ops except the final `func.return`.
    ops: Vec<Vec<u8>>,
    /// The sections after the module.
    extra_sections: Vec<(u8, Vec<u8>)>,
}

fn encode_leb128(number: usize) -> Vec<u8> {
    if number < 0x80 { vec![number as u8] } else { [vec![number as u8 | 0x80], encode_leb128(number >> 7)].concat() }
}

fn encode_list(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let items: Vec<_> = items.into_iter().collect();
    [encode_leb128(items.len()), items.concat()].concat()
}

impl FileBuilder {
    fn with_ops(ops: &[&[u8]]) -> Self {
        Self { function_type: "() -> ()", ops: ops.iter().map(|op| op.to_vec()).collect(), ..Self::default() }
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut strings = [&["func.func", "func.return", "f"][..], &self.names].concat();
        let mut encode_table = |texts: Vec<_>| {
            encode_list(texts.into_iter().map(|text| {
                strings.push(text);
                vec![0, 1, strings.len() as u8 - 1]
            }))
        };
        let types = encode_table([&[self.function_type][..], &self.types].concat());
        let dictionaries = encode_table(self.dictionaries.iter().map(String::as_str).collect());
        let strings =
            encode_list(strings.iter().map(|text| [encode_leb128(text.len()), text.as_bytes().into()].concat()));
        let start = vec![0, 64, 0, 0, 1, 2, 1, 0, 0, 1];
        let ops = self.ops.iter().cloned().chain([vec![1, 0x60, 0, 0]]);
        let module = [start, encode_leb128(self.arguments.len()), self.arguments.clone(), encode_list(ops)].concat();
        let sections =
            [(1, strings), (2, types), (3, dictionaries), (4, encode_list(self.constants.clone())), (6, module)];
        let prefix_length = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
        let sections = sections
            .iter()
            .chain(&self.extra_sections)
            .flat_map(|(id, bytes)| [vec![*id], prefix_length(bytes)].concat());
        [b"PTOBC\0\0\0\0\0".to_vec(), prefix_length(&sections.collect::<Vec<_>>())].concat()
    }

    fn print_module(&self) -> String {
        print(&parse_text(self.to_bytes()), PrintOptions::default())
    }

    fn expect_read_error(&self) -> Error {
        expect_read_error(self.to_bytes())
    }
}

fn expect_read_error(file: Vec<u8>) -> Error {
    let error =
        ptobc::read(&Source::new("test.ptobc", file), &ReadOptions::default()).err().expect("the file was accepted");
    assert!(error.diagnostics()[0].offset.is_some(), "no offset in: {error}");
    error
}

fn encode(text: &str) -> Result<Vec<u8>, Error> {
    bytecode::encode(&parse_text(text), Format::V0, false)
}

/// The annotation of each op, in order, as `dump` prints it.
fn annotate_records(text: &str) -> Vec<String> {
    let file = encode(text).unwrap();
    let mut annotations = Vec::new();
    let copy = bytecode::decode_annotated(&file, None, &mut |annotation| annotations.push(annotation)).unwrap();
    assert_eq!(print_generic(&copy), print_generic(&parse_text(text)));
    annotations
        .into_iter()
        .filter(|annotation| annotation.depth > 0 && !annotation.description.starts_with("block"))
        .map(|item| item.description)
        .collect()
}

#[test]
fn a_small_module_encodes_to_the_expected_bytes() {
    let expected: &[&[u8]] = &[
        b"PTOBC\0\0\0\0\0\x8e\0\0\0",
        b"\x01\x50\0\0\0\x06\x09func.func\x0bfunc.return\x01f\x08() -> i1",
        b"\x2a{function_type = () -> i1, sym_name = \"f\"}\x02i1",
        b"\x02\x07\0\0\0\x02\0\x01\x03\0\x01\x05",
        b"\x03\x04\0\0\0\x01\0\x01\x04",
        b"\x04\x04\0\0\0\x01\x01\x02\x7f",
        b"\x06\x16\0\0\0\0\x40\0\0\x01\x02\x01\0\x01\x01\0\x02\x03\x20\0\0\x02\x01\x60\0\x01\0",
    ];
    let file = encode("func.func @f() -> i1 { %yes = arith.constant true  return %yes : i1 }").unwrap();
    assert_eq!(file.escape_ascii().to_string(), expected.concat().escape_ascii().to_string());
}

#[test]
fn an_op_that_its_record_cannot_represent_uses_the_generic_record() {
    let text = r#"func.func @f(%a: index, %c: i1) {
      %0 = arith.cmpi slt, %a, %a : index
      %1 = arith.cmpi ult, %a, %a : index
      %2 = arith.constant dense<1> : vector<2xi32>
      scf.for %i = %a to %a step %a {}
      %3 = scf.for %i = %a to %a step %a iter_args(%x = %a) -> index { scf.yield %x : index }
      %4 = scf.if %c -> index { scf.yield %3 : index } else { scf.yield %a : index }
      pto.record_event[#pto.sync_op_type<TLOAD>, #pto.sync_op_type<TVEC>, <EVENT_ID1>]
      pto.wait_event[#pto.pipe_event_type<TLOAD>, #pto.sync_op_type<TVEC>, <EVENT_ID1>]
      "other.op"(%4) {note} : (index) -> ()
      return
    }"#;
    insta::assert_snapshot!(annotate_records(text).join("\n"));
}

#[test]
fn the_test_kernels_use_every_record() {
    let mut used = HashSet::new();
    for file in
        load_valid_sources().iter().filter_map(|source| bytecode::encode(&read_source(source), Format::V0, false).ok())
    {
        let module = parse_text(file.clone());
        module.root().walk(&mut |op| {
            let offset = module.offset(op.id()).unwrap();
            used.insert((op.kind(), u16::from_le_bytes([file[offset], file[offset + 1]])));
        });
    }
    let unused = ptobc::schema::v0::records().iter().filter(|record| !used.contains(&(record.kind, record.opcode)));
    let read_only_opcodes = [0x1024, 0x1025];
    assert_eq!(unused.map(|record| record.opcode).collect::<Vec<_>>(), read_only_opcodes);
}

#[test]
fn constants_round_trip_bit_exactly() {
    let numbers = [
        "-128 : i8",
        "-9223372036854775808 : index",
        "-1 : i65",
        "-170141183460469231731687303715884105728 : i128",
        "18446744073709551616 : i100",
        "0x7FC00001 : f32",
        "-0.0 : bf16",
        "1.5 : f80",
        "0x7F : f8E4M3FN",
    ];
    let ops: String =
        numbers.iter().enumerate().map(|(index, item)| format!("%{index} = arith.constant {item}\n")).collect();
    let descriptions = annotate_records(&format!("func.func @f() {{ {ops} return }}"));
    assert!(descriptions.iter().all(|record| !record.contains('"')), "{descriptions:?}");
}

#[test]
fn unrepresentable_ops_are_rejected_by_name() {
    let texts = [
        "module { module { func.func private @f() } }",
        "func.func @f() { cf.br ^next ^next: return }",
        r#""other.global"() : () -> ()"#,
        r#"func.func @f() { "other.op"() <{own}> : () -> () return }"#,
        r#"func.func @f() { "other.graph"() ({ "other.use"(%0) : (i1) -> () %0 = "other.op"() : () -> i1 }) : () -> () return }"#,
        r#"func.func @f() { "other.graph"() ({ %0 = "other.op"() ({ "other.use"(%0) : (i1) -> () }) : () -> i1 }) : () -> () return }"#,
    ];
    let errors = texts.map(|text| encode(text).unwrap_err());
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Unsupported));
    insta::assert_snapshot!(errors.map(|error| error.to_string()).join("\n"));
}

#[test]
fn release_0_60_ops_are_upgraded() {
    let load = FileBuilder {
        function_type: "(!pto.ptr<f32, gm>, index) -> ()",
        types: vec!["!pto.ptr<f32, gm>", "index", "f32"],
        names: vec!["pto.load_scalar"],
        arguments: vec![2, 3],
        ..FileBuilder::with_ops(&[&[0xFF, 0xFF, 0, 3, 1, 4, 2, 0, 1, 0]])
    };
    assert!(load.print_module().contains("= pto.load %arg0[%arg1]"), "{}", load.print_module());

    let six_groups = FileBuilder {
        function_type: "(!pto.partition_tensor_view<8x8xf32>, !pto.tile_buf<vec, 8x8xf32>) -> ()",
        types: vec!["!pto.partition_tensor_view<8x8xf32>", "!pto.tile_buf<vec, 8x8xf32>"],
        dictionaries: vec!["{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0, 0>}".into()],
        arguments: vec![2, 3],
        ..FileBuilder::with_ops(&[&[0x2F, 0x10, 1, 0, 1]])
    };
    assert!(print_generic(&parse_text(six_groups.to_bytes())).contains("array<i32: 1, 1, 0, 0, 0, 0, 0>"));
}

#[test]
fn the_debug_section_stores_names_and_locations() {
    let files = [1, 3, 1, 2, 0xAB, 0xCD];
    let names = [1, 0, 0, 4];
    let locations = [1, 0, 0, 0, 7, 9, 7, 10];
    let debug = [&files[..], &names, &locations, &[1, 0, 0, 4]].concat();
    let file = FileBuilder {
        types: vec!["i64"],
        names: vec!["kernel.py", "core"],
        extra_sections: vec![(7, debug), (0x7F, b"anything".into())],
        ..FileBuilder::with_ops(&[&[0, 0, 0, 2]])
    };
    let options = PrintOptions { generic: false, locations: true };
    let module = parse_text(file.to_bytes());
    let line = r#"%core = pto.get_block_idx loc("kernel.py":7:9)"#;
    assert!(print(&module, options).contains(line), "{}", print(&module, options));
    assert!(print(&parse_text(bytecode::encode(&module, Format::V0, true).unwrap()), options).contains(line));
    assert!(!print(&parse_text(bytecode::encode(&module, Format::V0, false).unwrap()), options).contains("kernel.py"));
}

#[test]
fn a_location_is_reduced_to_its_innermost_file_position() {
    let text = r#"func.func @f() { return loc(callsite("inner"("a.py":1:2) at "b.py":3:4)) }"#;
    let module = read_with(&Source::new("test.pto", text), ReadOptions { keep: Keep::DebugInfo, ..Default::default() });
    let copy = parse_text(bytecode::encode(&module, Format::V0, true).unwrap());
    assert!(print(&copy, PrintOptions { generic: false, locations: true }).contains(r#"return loc("a.py":1:2)"#));
}

#[test]
fn corruption_and_unsupported_features_are_reported() {
    let build_file = |ops: &[&[u8]]| FileBuilder { types: vec!["i8", "index", "i8 i8"], ..FileBuilder::with_ops(ops) };
    let with_constant =
        |entry: &[u8]| FileBuilder { constants: vec![entry.into()], ..build_file(&[&[0x03, 0x20, 0, 0, 2]]) };
    let files = [
        build_file(&[&[0x59, 0x10, 0, 0]]),
        build_file(&[&[0x34, 0x12, 0]]),
        build_file(&[&[0x06, 0, 0, 2]]),
        build_file(&[&[0x04, 0, 0, 1]]),
        build_file(&[&[0x05, 0x10, 0, 0, 0, 99]]),
        build_file(&[&[0x06, 0x10, 0, 0, 0]]),
        build_file(&[&[0, 0, 0, 0]]),
        build_file(&[&[0, 0, 0, 4]]),
        build_file(&[&[0, 0, 0, 2]]),
        FileBuilder {
            names: vec!["other.op"],
            ..build_file(&[&[0xFF, 0xFF, 0, 3, 1, 2, 0, 1, 1, 0, 1, 0x02, 0x40, 0, 1, 0]])
        },
        FileBuilder { dictionaries: vec!["{sym_name".into()], ..build_file(&[&[0x02, 0x10, 1]]) },
        with_constant(&[1, 2, 0x80, 0x02]),
        with_constant(&[2, 2, 1, 0]),
        with_constant(&[3, 0]),
        FileBuilder { extra_sections: vec![(5, vec![])], ..build_file(&[]) },
        FileBuilder { extra_sections: vec![(7, vec![0, 1, 0, 0, 0, 0, 0])], ..build_file(&[]) },
    ];
    insta::assert_snapshot!(
        files.map(|file| format!("{:?}: {}", file.expect_read_error().kind(), file.expect_read_error())).join("\n")
    );
}

#[test]
fn nesting_and_sharing_are_limited() {
    let depth = 100 * limits::REGION_DEPTH;
    let nested = [0x06, 0, 0, 0, 1, 0, 1].repeat(depth);
    assert_eq!(FileBuilder::with_ops(&[&nested]).expect_read_error().kind(), ErrorKind::Limit);

    let long_name = "a".repeat(1 << 18);
    let with_results =
        |count: usize| [&[0xFF, 0xFF, 1, 3][..], &encode_leb128(count), &vec![1; count], &[0, 0]].concat();
    let shared = FileBuilder {
        names: vec!["other.op"],
        dictionaries: vec![format!("{{{long_name}}}")],
        ops: (0..2 * limits::SHARED_TEXT_BYTES / long_name.len()).map(with_results).collect(),
        ..FileBuilder::with_ops(&[])
    };
    assert_eq!(shared.expect_read_error().kind(), ErrorKind::Limit);
}

#[test]
fn a_truncated_file_is_rejected_and_a_modified_one_is_rejected_or_valid() {
    let source = load_valid_sources().into_iter().find(|source| source.name() == "generic/tile-movement.pto").unwrap();
    let module = read_with(&source, ReadOptions { keep: Keep::DebugInfo, ..Default::default() });
    let file = bytecode::encode(&module, Format::V0, true).unwrap();
    for offset in 8..file.len() {
        assert_eq!(expect_read_error(file[..offset].into()).kind(), ErrorKind::Damaged);
        for bit_mask in [0x01, 0x04, 0x80] {
            let mut modified = file.clone();
            modified[offset] ^= bit_mask;
            if let Ok(module) = ptobc::read(&Source::new("changed", modified), &ReadOptions::default()) {
                ptobc::roundtrip(&module).unwrap_or_else(|error| panic!("byte {offset} xor {bit_mask}: {error}"));
            }
        }
    }
}
