//! A writer rejects a module if the reader would reject the output.

mod common;

use common::parse_text;
use ptobc::bytecode::{Format, encode};
use ptobc::ir::{Attr, Module, Type};
use ptobc::text::{PrintOptions, check_limits};
use ptobc::{ErrorKind, ReadOptions, Source, limits};

/// `op_count` distinct ops that share one attribute of 1 MiB.
fn make_shared_attribute_module(op_count: usize) -> Module {
    let ops: String = (1..=op_count).map(|width| format!("\"x.op\"() {{text = #text}} : () -> i{width}\n")).collect();
    parse_text(format!("#text = \"{}\"\nfunc.func @f() {{ {ops} return }}", "x".repeat(1 << 20)))
}

#[test]
fn v0_rejects_more_shared_text_than_its_reader_takes() {
    let module = make_shared_attribute_module(50);
    let error = encode(&module, Format::V0, false).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("bytes of shared attributes); use `--format v1`"), "{error}");
    assert!(parse_text(encode(&module, Format::V1, false).unwrap()).first_difference(&module).is_none());

    // Over the constant part of the limit, and within the part that grows with the file.
    let module = make_shared_attribute_module(34);
    assert!(parse_text(encode(&module, Format::V0, false).unwrap()).first_difference(&module).is_none());
}

#[test]
fn v1_rejects_more_forward_references_than_its_reader_takes() {
    let mut module = parse_text("\"x.use\"(%late) : (i1) -> ()\n%late = \"x.define\"() : () -> i1");
    let root = module.root();
    let body = root.blocks().next().unwrap();
    let [user, definition] = [0, 1].map(|index| module.op_ids(body)[index]);
    let name = module.op(user).attr_id(ptobc::ir::FOREIGN_NAME).unwrap();
    let operands = vec![module.op(user).operands()[0]; limits::VALUES + 100];
    let builder = module.build(ptobc::schema::ops::FOREIGN).attr(ptobc::ir::FOREIGN_NAME, name);
    let user = builder.operands("operands", operands).finish();
    module.set_ops(body, &[user, definition]);
    let error = encode(&module, Format::V1, false).unwrap_err();
    assert!(error.to_string().starts_with("the output would be unreadable: the module has more than"), "{error}");
}

#[test]
fn text_over_the_input_size_is_rejected() {
    let operands = vec!["%x"; 1100].join(", ");
    let types = vec!["i1"; 1100].join(", ");
    let mut module = parse_text(format!("%x = \"x.define\"() : () -> i1\n\"x.use\"({operands}) : ({types}) -> ()"));
    check_limits(&module, PrintOptions::default()).unwrap();
    let value = module.root().children().next().unwrap().results().next().unwrap();
    let name = module.intern_str("x".repeat(1 << 20));
    module.set_value_name(value, name);
    let error = check_limits(&module, PrintOptions::default()).unwrap_err();
    assert_eq!(error.to_string(), "the output would be unreadable: it has more than 1073741824 bytes");
    check_limits(&module, PrintOptions { generic: true, locations: false }).unwrap();
}

/// Bytecode and the generic form write the empty body of a declaration.
#[test]
fn a_region_that_custom_syntax_omits_counts_towards_the_depth() {
    let read_nested = |depth: usize| {
        let text = "module {".repeat(depth) + "func.func private @f()" + &"}".repeat(depth);
        ptobc::read(&Source::new("k.pto", text), &ReadOptions::default())
    };
    let check = move || {
        ptobc::roundtrip(&read_nested(limits::REGION_DEPTH - 1).unwrap()).unwrap();
        assert_eq!(read_nested(limits::REGION_DEPTH).err().map(|error| error.kind()), Some(ErrorKind::Limit));
    };
    // An unoptimized build has large stack frames.
    std::thread::Builder::new().stack_size(32 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn verify_applies_the_limits_to_a_built_module() {
    let mut module = parse_text("module {}");
    let wide_type = module.intern_type(Type::signless(limits::INTEGER_WIDTH + 1));
    let attribute = module.intern_attr(Attr::Type(wide_type));
    module.set_attr(module.root().id(), "x.type", Some(attribute));
    assert_eq!(ptobc::verify(&module).unwrap_err().to_string(), "an integer type has at most 4096 bits");
}
