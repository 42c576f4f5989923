//! Input over a limit is rejected by the `ptobc` program, within 1 GiB of memory, with a message that names the limit.
#![cfg(all(target_os = "linux", feature = "cli"))]

mod common;

use std::process::{Command, Output};

use ptobc::bytecode::encode_v1_unchecked;
use ptobc::ir::{Attr, Module, TypeId};
use ptobc::limits;
use ptobc::schema::ops;

fn run_with_memory_limit(arguments: &str, input: impl AsRef<[u8]>) -> Output {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("input"), input).unwrap();
    let script = format!("ulimit -v {} && exec \"$0\" {arguments}", 1 << 20);
    Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_ptobc")])
        .current_dir(directory.path())
        .output()
        .unwrap()
}

#[track_caller]
fn assert_rejected(input: impl AsRef<[u8]>, expected: &str) {
    let output = run_with_memory_limit("print input", input);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains(expected) && output.stdout.is_empty(),
        "{:?}: {message}",
        output.status
    );
}

#[track_caller]
fn assert_round_trips(input: impl AsRef<[u8]>) {
    let output = run_with_memory_limit("roundtrip input", input);
    assert!(output.status.success(), "{:?}: {}", output.status, String::from_utf8_lossy(&output.stderr));
}

fn format_nested(open: &str, innermost: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + innermost + &close.repeat(depth)
}

fn make_module_with_attribute(attribute: &str) -> String {
    format!("module attributes {{test.x = {attribute}}} {{}}")
}

/// `#a0` is small, and each further alias contains the previous one twice.
fn make_doubling_aliases(levels: usize) -> String {
    (0..levels)
        .fold("#a0 = \"ab\"\n".to_owned(), |text, level| text + &format!("#a{} = [#a{level}, #a{level}]\n", level + 1))
}

/// The v1 file of a module whose body has the ops that `build_ops` returns, encoded without limit checks.
fn encode_module(build_ops: impl FnOnce(&mut Module) -> Vec<ptobc::ir::OpId>) -> Vec<u8> {
    let mut module = Module::new(None);
    let children = build_ops(&mut module);
    let body = module.add_block(&[]);
    module.set_ops(body, &children);
    let root = module.build(ops::BUILTIN_MODULE).region(&[body]).finish();
    module.set_root(root);
    encode_v1_unchecked(&module, false).unwrap()
}

#[test]
fn input_size_is_limited() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("huge");
    std::fs::File::create(&path).unwrap().set_len(limits::INPUT_BYTES as u64 + 1).unwrap();
    let output = run_with_memory_limit(&format!("verify {}", path.display()), "");
    assert!(String::from_utf8_lossy(&output.stderr).contains("more than 1073741824 bytes"), "{output:?}");
}

#[test]
fn region_depth_is_limited() {
    assert_round_trips(format_nested("module {", "", "}", limits::REGION_DEPTH));
    assert_rejected(format_nested("module {", "", "}", limits::REGION_DEPTH + 1), "regions are nested more than");
    assert_rejected(format_nested("\"a.b\"() ({", "", "}) : () -> ()", 1 << 20), "regions are nested more than");
    let too_deep = encode_module(|module| {
        (0..limits::REGION_DEPTH).fold(Vec::new(), |inner, _| {
            let body = module.add_block(&[]);
            module.set_ops(body, &inner);
            vec![module.build(ops::BUILTIN_MODULE).region(&[body]).finish()]
        })
    });
    assert_rejected(too_deep, "regions are nested more than");
}

#[test]
fn type_attribute_and_location_depth_is_limited() {
    let generators: [fn(usize) -> String; 6] = [
        |depth| make_module_with_attribute(&format_nested("tuple<", "i1", ">", depth)),
        |depth| make_module_with_attribute(&format_nested("!pto.ptr<", "i1", ">", depth)),
        |depth| make_module_with_attribute(&format_nested("(", "i1", ") -> i1", depth)),
        |depth| make_module_with_attribute(&format_nested("[", "", "]", depth)),
        |depth| make_module_with_attribute(&format_nested("{a = ", "1", "}", depth)),
        |depth| format!("module {{}} loc({})", format_nested("\"name\"(", "\"inner\"", ")", depth)),
    ];
    for generate_text in generators {
        assert_round_trips(generate_text(limits::VALUE_DEPTH as usize - 3));
        assert_rejected(generate_text(limits::VALUE_DEPTH as usize + 1), "nested more than");
        assert_rejected(generate_text(1 << 20), "nested more than");
    }
}

#[test]
fn integer_width_and_rank_are_limited() {
    assert_round_trips(make_module_with_attribute(&format!("-1 : i{}", limits::INTEGER_WIDTH)));
    assert_rejected(make_module_with_attribute(&format!("1 : i{}", limits::INTEGER_WIDTH + 1)), "at most 4096 bits");
    assert_rejected(make_module_with_attribute(&format!("{} : i128", "9".repeat(1 << 22))), "within the range");
    assert_rejected(
        make_module_with_attribute(&format!("tensor<{}f32>", "1x".repeat(limits::RANK + 1))),
        "at most 64 dimensions",
    );
}

#[test]
fn alias_expansion_is_limited() {
    assert_rejected(make_doubling_aliases(64) + &make_module_with_attribute("#a64"), "expands to more than");
    assert_rejected(
        make_doubling_aliases(20) + &"\"a.b\"() {x = #a20} : () -> ()\n".repeat(1000),
        "the module expands to more than",
    );
    let many_results = format!("!f = () -> ({}i1)\n", "i1, ".repeat(50_000));
    assert_rejected(many_results + &"\"a.b\"() : !f\n".repeat(50_000), "values");
}

#[test]
fn shared_table_expansion_is_limited() {
    let encode_repeated_ops = |result_count: usize, text_bytes: usize| {
        encode_module(|module| {
            let name = module.intern_str("a.b");
            let text = module.intern_str("x".repeat(text_bytes));
            let [name, text] = [name, text].map(|string| module.intern_attr(Attr::String(string)));
            let build_op = |_| {
                let op = module.build(ops::FOREIGN).attr(ptobc::ir::FOREIGN_NAME, name).attr("x", text);
                op.results(vec![TypeId::I1; result_count]).finish()
            };
            (0..2000).map(build_op).collect()
        })
    };
    assert_rejected(encode_repeated_ops(0, 1 << 20), "the module expands to more than");
    assert_rejected(encode_repeated_ops(2000, 0), "values");
}
