//! The readers and the verifier use caches and threads on a large module. Neither may change a result.

mod common;

use std::thread::Builder;

use ptobc::bytecode::{Format, encode};
use ptobc::fuzzing::check_parallel_parse;
use ptobc::ir::Module;
use ptobc::schema::ops;
use ptobc::text::{PrintOptions, print};
use ptobc::{Error, Keep, ReadOptions, Source};

/// Makes an input long enough to enable the line cache.
const PADDING_BYTES: usize = 1 << 14;

fn read_text(text: &str) -> Result<Module, Error> {
    ptobc::read(&Source::new("kernel.pto", text), &ReadOptions { keep: Keep::DebugInfo, ..ReadOptions::default() })
}

/// The module printed with its debug info, or the rendered error.
fn parse_and_print(text: &str) -> Result<String, String> {
    let print_module = |module| print(&module, PrintOptions { generic: false, locations: true });
    read_text(text).map(print_module).map_err(|error| error.render(&Source::new("kernel.pto", text)))
}

/// Asserts that a function with `body` parses identically with and without the line cache, and returns the result.
#[track_caller]
fn check_cached_parse(body: &str) -> Result<String, String> {
    let text =
        format!("func.func @f(%a: i32, %b: i32, %x: f32, %view: !pto.tensor_view<?xf32>) {{\n{body}\nreturn\n}}\n");
    // A thread's first input has no lines cached from earlier inputs.
    let uncached = std::thread::scope(|scope| scope.spawn(|| parse_and_print(&text)).join().unwrap());
    assert_eq!(uncached, parse_and_print(&format!("{text}//{}\n", "-".repeat(PADDING_BYTES))));
    uncached
}

#[test]
fn a_repeated_line_takes_its_own_operands() {
    let body = "%0 = arith.subi %a, %b : i32\n%1 = arith.subi %b, %0 : i32\n%2 = arith.subi %1, %1 : i32";
    assert!(check_cached_parse(body).unwrap().contains("%1 = arith.subi %b, %0 : i32"));
    let pair = r#"%p:2 = "x.pair"() : () -> (i32, i32)"#;
    let uses = "%0 = arith.subi %p#1, %p#0 : i32\n%1 = arith.subi %p#1, %p#0 : i32\n%2 = arith.subi %a#1, %p#0 : i32\n%3 = arith.subi %a, %a : i32";
    assert!(check_cached_parse(&format!("{pair}\n{uses}")).unwrap_err().contains("`%a` has 1 results"));
}

#[test]
fn a_repeated_line_is_still_checked() {
    for (operand, expected) in [("%x", "`rhs` is f32"), ("%nowhere", "is not defined")] {
        let body =
            format!("%0 = arith.addi %a, %b : i32\n%1 = arith.addi %a, {operand} : i32\n%2 = arith.muli %a, %a : i32");
        assert!(check_cached_parse(&body).unwrap_err().contains(expected));
    }
}

#[test]
fn a_repeated_line_may_continue_on_the_next_line() {
    let body = "%0 = arith.addi %a, %b : i32\n%1 = arith.addi %a, %b : i32\n  loc(\"there\")\n%2 = arith.addi %a, %b : i32 loc(\"here\")";
    let printed = check_cached_parse(body).unwrap();
    assert!(printed.contains(r#"loc("there")"#) && printed.contains(r#"loc("here")"#));
    let body = "%0 = arith.constant 1\n%1 = arith.constant 1\n  : i8\n%2 = arith.addi %1, %1 : i8";
    assert!(check_cached_parse(body).unwrap().contains("arith.constant 1 : i8"));
}

#[test]
fn a_percent_sign_in_a_string_is_not_an_operand() {
    let format_op = |text| format!("\"x.say\"(%a) {{text = \"{text}\"}} : (i32) -> ()\n");
    assert!(check_cached_parse(&["%a", "%b", "%a"].map(format_op).concat()).unwrap().contains(r#"text = "%b""#));
}

#[test]
fn a_type_that_constants_imply_is_inferred_each_time() {
    let sizes = "%0 = arith.constant 0 : index\n%8 = arith.constant 8 : index\n%16 = arith.constant 16 : index\n";
    let format_partition = |size| {
        format!("%p{size} = pto.partition_view %view, offsets = [%0], sizes = [%{size}] : !pto.tensor_view<?xf32>\n")
    };
    let body = format!(
        "{sizes}{}{}\"x.use\"(%p16) : (!pto.partition_tensor_view<16xf32>) -> ()",
        format_partition(8),
        format_partition(16)
    );
    check_cached_parse(&body.replace("\n\"x.use", "\n%one = arith.addi %a, %a : i32\n\"x.use")).unwrap();
}

#[test]
fn every_kernel_parses_identically_with_every_line_repeated() {
    for source in common::load_valid_sources() {
        let module = common::read_source(&source);
        for generic in [false, true] {
            let text = print(&module, PrintOptions { generic, locations: false });
            let arch = module.recorded_arch();
            let encode_duplicated = |text: String| {
                let duplicated = format!("module {{\n{text}}}\nmodule {{\n{text}}}\n//{}", "-".repeat(PADDING_BYTES));
                let module = ptobc::read(
                    &Source::new("twice.pto", duplicated),
                    &ReadOptions { arch, keep: Keep::Nothing, release: None },
                );
                encode(&module.unwrap(), Format::V1, false).unwrap()
            };
            // With only carriage returns there are no lines to repeat.
            assert!(
                encode_duplicated(text.clone()) == encode_duplicated(text.replace('\n', "\r")),
                "{}",
                source.name()
            );
        }
    }
}

/// Names with high numbers are indexed by those numbers.
#[test]
fn numbered_names_do_not_collide() {
    let make_names =
        |index: usize| [format!("{index}"), format!("v{index}"), format!("v0{index}"), format!("a_long_name{index}")];
    let names: Vec<_> =
        [7000, 4_000_000_000].into_iter().chain(4000..7000).chain(7001..8000).flat_map(make_names).collect();
    let constants: String =
        names.iter().zip(0..).map(|(name, index)| format!("%{name} = arith.constant {index} : i32\n")).collect();
    let uses: String = names.iter().map(|name| format!("\"x.use\"(%{name}) : (i32) -> ()\n")).collect();
    let module = read_text(&format!("{constants}{uses}")).unwrap();
    let used = module.root().children().filter_map(|op| module.constant_int(*op.operands().first()?));
    assert!(used.eq(0..names.len() as i64));
    let error = read_text(&format!("{constants}%v7000 = arith.constant 0 : i32")).map(drop).unwrap_err();
    assert!(error.to_string().contains("`%v7000` is defined twice"));
}

#[test]
fn printing_is_exact_when_the_type_cache_overflows() {
    let lines = (1..10_000).chain(1..10_000).enumerate();
    let body: String = lines
        .map(|(index, size)| format!("    %t{index} = \"x.make\"() {{n = {index} : i32}} : () -> vector<{size}xi8>\n"))
        .collect();
    let text = format!("module {{\n  func.func @f() {{\n{body}    return\n  }}\n}}\n");
    assert!(print(&read_text(&text).unwrap(), PrintOptions::default()) == text);
}

#[test]
fn every_kernel_parses_identically_in_chunks() {
    for source in common::load_valid_sources() {
        for generic in [false, true] {
            let text = print(&common::read_source(&source), PrintOptions { generic, locations: true });
            check_parallel_parse(text.repeat(4).as_bytes()).unwrap();
        }
    }
}

/// Inserts each of `special_lines` at each index of a list of functions, with and without an enclosing module.
#[test]
fn a_context_dependent_chunk_is_parsed_again() {
    let deep = format!("func.func @deep(%p: i1) {{ {}{} return }}", "scf.if %p {".repeat(199), "}".repeat(199));
    let special_lines = [
        "func.func @bad( { return }",
        "func.func @f0() { return }",
        "func.func @typed(%x: !int) { return loc(#late) }",
        "func.func @unplaced() { return loc(#nowhere) }",
        "func.func @late(%x: !other) { return }",
        "func.func @ahead() { cf.br ^b ^a: %y = arith.addi %x, %x : i32 return ^b: %x = arith.constant 1 : i32 cf.br ^a }",
        "func.func @open() { %y = arith.addi %outer, %outer : i32 return }",
        "func.func private @declared() ,",
        "%outer = arith.constant 2 : i32",
        "%sum = arith.addi %outer, %outer : i32",
        "\"x.jump\"()[^away] : () -> ()",
        "^next:",
        "!other = f32",
        "module {\nfunc.func @f1() { return }\nfunc.func @f2() { return }\n}",
        "}",
        &deep,
    ];
    let functions: Vec<_> = (0..9).map(|index| format!("func.func @f{index}(%x: i32) {{ return }}")).collect();
    for (line, index) in special_lines.iter().flat_map(|line| (0..=functions.len()).map(move |index| (line, index))) {
        let body = format!("{}\n{line}\n{}", functions[..index].join("\n"), functions[index..].join("\n"));
        let outer = "%outer = arith.constant 1 : i32";
        for body in [format!("module {{\n{body}\n}}"), format!("{outer}\n{body}"), body] {
            let text = format!("!int = i32\n{body}\n#late = loc(\"here\")\n");
            let check = || check_parallel_parse(text.as_bytes()).unwrap_or_else(|_| panic!("{text}"));
            std::thread::scope(|scope| drop(Builder::new().stack_size(1 << 24).spawn_scoped(scope, check).unwrap()));
        }
    }
}

#[test]
fn a_large_module_reports_its_first_errors_in_order() {
    let format_function = |index: usize| {
        let result = if index % 500 == 499 { "f32" } else { "i32" };
        format!("func.func @f{index}(%a: i32) -> {result} {{ %b = arith.addi %a, %a : i32 return %b : i32 }}\n")
    };
    let text: String = (0..15_000).map(format_function).collect();
    let source = Source::new("large.pto", text.as_str());
    let error = read_text(&text).map(drop).unwrap_err();
    let lines: Vec<_> = error
        .diagnostics()
        .iter()
        .map(|diagnostic| source.get_position(diagnostic.offset.unwrap()).unwrap().line)
        .collect();
    assert_eq!(lines, Vec::from_iter((1..=ptobc::limits::REPORTED_ERRORS).map(|index| 500 * index)));
}

/// Signatures of a large v1 file are verified while it is read, and its functions on several threads.
#[test]
fn bytecode_of_an_invalid_module_is_rejected() {
    let format_function = |index: usize| {
        format!(
            "func.func @f{index}(%a: i32, %x: f32) {{ %b = arith.addi %a, %a : i32 %c = arith.muli %b, %b : i32 return }}\n"
        )
    };
    for count in [3, 10_000] {
        let module = read_text(&(0..count).map(format_function).collect::<String>()).unwrap();
        let get_body = |index: usize| module.root().children().nth(index).unwrap().entry_block(0).unwrap();
        let get_error_text = |changed: &Module| {
            let file = Source::new("large.ptobc", encode(changed, Format::V1, false).unwrap());
            ptobc::read(&file, &ReadOptions::default()).map(drop).unwrap_err().to_string()
        };
        let &[sum, product, end] = module.op_ids(get_body(count - 1)) else { panic!("a function has three ops") };

        let mut swapped = module.clone();
        swapped.set_ops(get_body(count - 1), &[product, sum, end]);
        assert!(get_error_text(&swapped).contains("to be defined on every path"));

        // In two functions, so that its signature is in the prelude.
        let mut mistyped = module.clone();
        for block in [get_body(0), get_body(count - 1)] {
            let float = module.arguments(block).nth(1).unwrap();
            let mistyped_op = mistyped.build(ops::ARITH_ADDI).operand("lhs", float).operand("rhs", float);
            let mistyped_op = mistyped_op.results([module.type_id(float)]).finish();
            mistyped.set_ops(block, &[mistyped_op, module.op_ids(block)[2]]);
        }
        assert_eq!(get_error_text(&mistyped).matches("`arith.addi`").count(), 2);
    }
}

#[test]
fn bytecode_with_a_use_across_an_isolated_region_is_rejected() {
    let inner = "%b = arith.constant 2 : i32 %c = arith.addi %b, %b : i32 %d = arith.addi %c, %c : i32";
    let mut module = read_text(&format!("%a = arith.constant 1 : i32 module {{ {inner} }}")).unwrap();
    let outer = module.root().children().next().unwrap().results().next().unwrap();
    let user = module.root().children().last().unwrap().children().last().unwrap().id();
    module.set_operand(user, 0, outer);
    let file = Source::new("nested.ptobc", encode(&module, Format::V1, false).unwrap());
    assert!(ptobc::read(&file, &ReadOptions::default()).map(drop).unwrap_err().to_string().contains("isolated region"));
}

/// Threads share the visibility tables, so the diagnostic must not depend on which functions are being verified.
#[test]
fn a_use_of_a_value_of_another_function_is_rejected() {
    const FUNCTION_COUNT: usize = 10_000;
    let format_function = |index| format!("func.func @f{index}(%a: i32) -> i32 {{ return %a : i32 }}\n");
    let mut module = read_text(&(0..FUNCTION_COUNT).map(format_function).collect::<String>()).unwrap();
    let bodies: Vec<_> = module.root().children().map(|function| function.entry_block(0).unwrap()).collect();
    for (defining_index, using_index) in [(0, 1), (3, 2), (FUNCTION_COUNT - 1, 4), (5, FUNCTION_COUNT - 2)] {
        let argument = module.arguments(bodies[defining_index]).next().unwrap();
        let return_op = module.op_ids(bodies[using_index])[0];
        module.set_operand(return_op, 0, argument);
    }
    let expected = "`func.return`: expected operand 0 to be defined on every path that leads here";
    assert_eq!(ptobc::verify(&module).unwrap_err().to_string(), [expected; 4].join("\n"));
}
