//! Schema evolution, tested with a mock history in which revision 2 added some of the current definitions.
//!
//! The files of revision 1 are not encoded under that history, but as a writer without those definitions would encode
//! them.

use pto_schema::{ChangedDefault, EnumKind, FieldName, HISTORY, History, Item, Literal, OpKind, fields, ops};

use crate::bytecode::v1::{
    DecodeOptions, Feature, HeaderSummary, attrs, read_header, read_module, types, update_checksum, write_module,
};
use crate::ir::{Arch, Module};
use crate::text::{PrintOptions, print};
use crate::{Error, ErrorKind, ReadOptions, Source, verify};

fn get_field_item(kind: OpKind, name: FieldName) -> Item {
    Item::Field(kind, kind.def().field_names().position(|field| field == name.as_str()).unwrap())
}

fn with_revision_2(test: impl FnOnce(History)) {
    let overflow = EnumKind::from_name(b"arith_overflow").unwrap();
    let case = |name: &str| overflow.def().value_of(name.as_bytes()).unwrap();
    let mut additions = [
        Item::Op(ops::ARITH_MULI),
        Item::Op(ops::CF_COND_BR),
        Item::Case(overflow, case("nuw")),
        get_field_item(ops::FUNC_FUNC, fields::SYM_VISIBILITY),
    ]
    .map(|item| (item, 2));
    additions.sort();
    let changed = ChangedDefault { op: ops::ARITH_ADDI, slot: 0, since: 2, was: Literal::Int(case("nsw").into()) };
    test(History { latest: 2, additions: &additions, changed_defaults: &[changed] });
}

fn parse_module(text: &str) -> Module {
    let source = Source::new("test.pto", text);
    crate::read(&source, &ReadOptions::default()).unwrap_or_else(|error| panic!("{}", error.render(&source)))
}

fn wrap_in_function(body: &str) -> String {
    format!("func.func @f(%x: i32, %c: i1) {{\n{body}\nreturn\n}}")
}

fn read_with_history(history: History, file: &[u8]) -> Result<Module, Error> {
    let module = read_module(file, DecodeOptions { history, ..DecodeOptions::new(None) })?;
    verify(&module).map(|()| module)
}

#[track_caller]
fn assert_decodes_to(history: History, file: &[u8], text: &str) {
    let print_generic = |module| print(&module, PrintOptions { generic: true, locations: false });
    assert_eq!(print_generic(read_with_history(history, file).unwrap()), print_generic(parse_module(text)));
}

/// Encodes `text` as a writer without a definition of `name` would: under another name of the same length, which is
/// then patched.
fn encode_with_unknown_name(name: &str, text: &str) -> Vec<u8> {
    let unknown = name.to_uppercase();
    let mut file = write_module(&parse_module(&text.replace(name, &unknown)), false, HISTORY).unwrap();
    let offset = memchr::memmem::find(&file, unknown.as_bytes()).unwrap();
    file[offset..][..name.len()].copy_from_slice(name.as_bytes());
    update_checksum(&mut file);
    file
}

#[test]
fn an_omitted_default_comes_from_the_revision_of_the_file() {
    let file_without_flags =
        write_module(&parse_module(&wrap_in_function("%y = arith.addi %x, %x : i32")), false, HISTORY).unwrap();
    with_revision_2(|history| {
        let expected_text = wrap_in_function("%y = arith.addi %x, %x overflow<nsw> : i32");
        assert_decodes_to(history, &file_without_flags, &expected_text);
        assert_eq!(write_module(&parse_module(&expected_text), false, history).unwrap(), file_without_flags);
    });
}

#[test]
fn a_new_default_alone_does_not_need_the_new_revision() {
    with_revision_2(|history| {
        let text = wrap_in_function("%y = arith.addi %x, %x : i32");
        let file = write_module(&parse_module(&text), false, history).unwrap();
        assert_decodes_to(History { latest: 1, ..history }, &file, &text);
        assert_decodes_to(history, &file, &text);
    });
}

#[test]
fn a_new_optional_field_has_no_bit_in_older_masks() {
    // Without `sym_visibility`, the bits of a function's mask are `arg_attrs`, `res_attrs` and undeclared attributes.
    let module = [0x00, 0x80, 0x05, 0xc1, 0b100, 0x05, b'f', 0x11, 0x00, 0x00, 0x09, 0x07, 0x02, 0x05, 0x82];
    let mut file = [b"PTOBC\0\x01\0\x01\0".as_slice(), &[module.len() as u8], &module, &[0; 4]].concat();
    update_checksum(&mut file);
    with_revision_2(|history| {
        let expected_text = "func.func @f() attributes {pto.kernel} { return }";
        assert_decodes_to(history, &file, expected_text);
        assert_eq!(write_module(&parse_module(expected_text), false, history).unwrap(), file);
    });
}

#[test]
fn an_undeclared_attribute_moves_to_its_new_field() {
    let text = "func.func @f() attributes {sym_visibility = \"private\"} { return }";
    let mut file = encode_with_unknown_name("sym_visibility", text);
    let mask = memchr::memmem::find(&file, &[0xc1, 0b1000]).unwrap() + 1;
    file[mask] = 0b100;
    update_checksum(&mut file);
    with_revision_2(|history| assert_decodes_to(history, &file, "func.func private @f() { return }"));
}

#[test]
fn a_foreign_op_is_upgraded_to_its_new_definition() {
    let multiply = r#"%y = "arith.muli"(%x, %x) <{overflowFlags = #arith.overflow<nsw>}> {x.note} : (i32, i32) -> i32"#;
    let branch = r#""cf.cond_br"(%c, %x)[^a, ^b] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1, i32) -> ()
        ^a(%passed: i32): return
        ^b:"#;
    for (name, text) in [("arith.muli", wrap_in_function(multiply)), ("cf.cond_br", wrap_in_function(branch))] {
        with_revision_2(|history| assert_decodes_to(history, &encode_with_unknown_name(name, &text), &text));
    }
}

#[test]
fn an_older_reader_lists_the_missing_schema_items() {
    let text = wrap_in_function("%y = arith.muli %x, %x overflow<nsw, nuw> : i32\n%z = arith.addi %y, %y : i32");
    let text = text + "\nfunc.func private @g()";
    with_revision_2(|history| {
        let file = write_module(&parse_module(&text), false, history).unwrap();
        assert_eq!(read_header(&file, history).unwrap().0.needs.revision(), 2);
        assert_decodes_to(history, &file, &text);
        let error = read_with_history(FIRST_READER, &file).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        insta::assert_snapshot!(error, @"the file needs revision 2 of the schema, and this reader, at revision 1, lacks case `nuw` of `arith_overflow`, field `sym_visibility` of `func.func`, op `arith.muli`");
    });
}

#[test]
fn a_revision_does_not_change_the_previous_lock() {
    with_revision_2(|history| {
        let [first, second] = [1, 2].map(|number| history.at(number).lock());
        let find_line = |lock: &str, name: &str| lock.lines().find(|entry| entry.contains(name)).map(str::to_owned);
        assert_eq!(find_line(&first, " arith.muli "), None);
        assert!(find_line(&first, " arith.addi ").unwrap().ends_with("(overflowFlags: arith_overflow = nsw)"));
        assert!(find_line(&second, " arith.addi ").unwrap().ends_with("(overflowFlags: arith_overflow = none)"));
        assert!(!find_line(&first, " func.func ").unwrap().contains("sym_visibility"));
        assert!(find_line(&second, " func.func ").unwrap().contains("sym_visibility"));
    });
}

#[test]
fn a_header_that_omits_an_addition_is_rejected() {
    let file = write_module(&parse_module(&wrap_in_function("%y = arith.muli %x, %x : i32")), false, HISTORY).unwrap();
    // The mask of `func.func` is 0, so it decodes under either history.
    with_revision_2(|history| {
        let error = read_with_history(history, &file).err().unwrap();
        assert_eq!(error.to_string(), "revision mismatch: header has none, module has op `arith.muli`");
    });
}

const FIRST_READER: History = History { latest: 1, additions: &[], changed_defaults: &[] };

/// Each item, with the attributes of a module that uses it.
const FORMAT_ITEMS: [(Item, &str); 4] = [
    (Item::Target("a2"), "pto.target_arch = \"a2\""),
    (Item::Feature("low-precision"), "x.type = f8E5M2"),
    (Item::TypeTag(types::tag::TUPLE), "x.type = tuple<i32>"),
    (Item::AttributeTag(attrs::tag::STRIDED), "x.layout = strided<[1]>"),
];

#[test]
fn a_new_target_feature_or_tag_raises_the_revision_of_the_files_that_use_it() {
    for (item, attributes) in FORMAT_ITEMS {
        let history = History { latest: 2, additions: &[(item, 2)], changed_defaults: &[] };
        let text = format!("module attributes {{{attributes}}} {{}}");
        let file = write_module(&parse_module(&text), false, history).unwrap();
        assert_decodes_to(history, &file, &text);
        let error = read_with_history(FIRST_READER, &file).err().unwrap();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().ends_with(&format!("lacks {item}")));

        let header = HeaderSummary::read(&file).unwrap();
        header.check_max_revision(2).unwrap();
        let expected = format!("the kernel needs revision 2 of the schema, but the maximum is 1: it uses {item}");
        assert_eq!(header.check_max_revision(1).unwrap_err().to_string(), expected);

        let unaffected_file = write_module(&parse_module("module {}"), false, history).unwrap();
        assert_decodes_to(FIRST_READER, &unaffected_file, "module {}");
    }
}

#[test]
fn a_header_may_omit_a_target_or_feature_that_its_revision_lacks() {
    const FLAGS_OFFSET: usize = 9;
    for (item, attributes) in &FORMAT_ITEMS[..2] {
        let text = format!("module attributes {{{attributes}}} {{}}");
        let mut file = write_module(&parse_module(&text), false, FIRST_READER).unwrap();
        file[FLAGS_OFFSET] = 0;
        update_checksum(&mut file);
        assert_decodes_to(History { latest: 2, additions: &[(*item, 2)], changed_defaults: &[] }, &file, &text);
    }
}

/// Fails if a target or feature is added without its entry in the schema's table `[format]`.
#[test]
fn the_targets_and_features_of_the_first_revision_are_fixed() {
    let is_in_first_revision = |item: &Item| HISTORY.since(*item).is_none();
    let targets = Arch::ALL.map(|arch| Item::Target(arch.name()));
    let features = Feature::ALL.map(|feature| Item::Feature(feature.name()));
    assert_eq!(targets.into_iter().filter(is_in_first_revision).count(), 4);
    assert_eq!(features.into_iter().filter(is_in_first_revision).count(), 3);
}
