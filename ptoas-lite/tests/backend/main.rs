//! Black-box tests of the back end, which compile a kernel and inspect the output text.

mod barriers;
mod bounds;
mod cli;
mod cube;
mod input_validation;
mod kernels;
mod large_modules;
mod numerics;
mod operand_encoding;
mod passes;
mod reductions;
mod rematerialization;
mod scalars;
mod shifts;
mod simt;
mod tile_aliases;
mod tiles;
mod trace;
mod transfers;
mod unsupported;
mod upstream_bugs;

use ptoas_lite::{Emit, Options};
use ptobc::{ReadOptions, Source};

/// Type aliases for the test kernels.
const ALIASES: &str = "!ub = !pto.ptr<f32, ub>\n!gm = !pto.ptr<f32, gm>\n!v = !pto.vreg<64xf32>\n!m = !pto.mask<b32>\n";

fn build_module(functions: &str) -> String {
    format!("{ALIASES}module attributes {{pto.target_arch = \"a5\"}} {{\n{functions}\n}}")
}

/// A kernel that defines the constants that `body` uses: `%c64` is an `index`, and `%c64_i32` an `i32`.
fn build_kernel(parameters: &str, body: &str) -> String {
    let names =
        body.split('%').skip(1).map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap());
    let names: std::collections::BTreeSet<_> = names.collect();
    let format_constant = |name: &str| {
        let (number, ty) = name.split_once('_').unwrap_or((name, "index"));
        Some(format!("%{name} = arith.constant {} : {ty} ", number.strip_prefix('c')?.parse::<u64>().ok()?))
    };
    let constants: String = names.into_iter().filter_map(format_constant).collect();
    build_module(&format!("func.func @k({parameters}) attributes {{pto.kernel}} {{ {constants}\n{body}\nreturn }}"))
}

/// A kernel with one op. `NAME@ADDRESS TYPE` declares a tile, in `vec` unless TYPE starts with a memory space. In `op`,
/// `({NAME NAME})` expands to the operands and their types.
fn build_op_kernel(tiles: &[&str], op: &str) -> String {
    let mut body = String::new();
    let mut types = std::collections::HashMap::new();
    for tile in tiles {
        let (name, rest) = tile.split_once('@').unwrap();
        let (address, ty) = rest.split_once(' ').unwrap();
        let ty = format!("!pto.tile_buf<{}{ty}>", if ty.starts_with(char::is_numeric) { "vec, " } else { "" });
        body += &format!("%{name} = pto.alloc_tile addr = %c{address}_i64 : {ty}\n");
        types.insert(name, ty);
    }
    let mut op = op.to_owned();
    while let Some((start, end)) = op.find("({").zip(op.find("})")) {
        let names: Vec<&str> = op[start + 2..end].split(' ').collect();
        let types: Vec<&str> = names
            .iter()
            .map(|name| {
                types.get(name).map_or(name.split_once('_').map_or("index", |(_, suffix)| suffix), String::as_str)
            })
            .collect();
        let operand_list = format!("%{} : {}", names.join(", %"), types.join(", "));
        op.replace_range(start + 1..=end, &operand_list);
    }
    build_kernel("", &(body + &op))
}

/// The output, or the rendered error. The input must be valid.
fn try_compile(source: &Source, options: Options) -> Result<String, String> {
    let read_options = ReadOptions { keep: options.emit.needs(), ..ReadOptions::default() };
    let mut module = ptobc::read(source, &read_options).unwrap_or_else(|error| panic!("{}", error.render(source)));
    ptoas_lite::compile(&mut module, &options).map_err(|error| error.render(source))
}

fn compile_with_options(text: &str, options: Options) -> String {
    try_compile(&Source::new("k.pto", text), options).unwrap_or_else(|error| panic!("{error}"))
}

/// The first line of the compile error for `text`.
fn get_compile_error(text: &str) -> String {
    try_compile(&Source::new("k.pto", text), Options::default()).unwrap_err().lines().next().unwrap().to_owned()
}

fn compile_to_hivm(text: &str) -> String {
    compile_with_options(text, Options::default())
}

/// The names of the lowered ops that start with one of `prefixes`, in order. A memory barrier is listed as its kind.
fn list_lowered_ops(text: &str, prefixes: &[&str]) -> String {
    let lowered = compile_with_options(text, Options { emit: Emit::Vpto, ..Options::default() });
    let parse_op_name = |line: &'_ str| {
        let tokens: Vec<&str> = line.split([' ', '"', '[', '(']).filter(|token| !token.is_empty()).collect();
        let index = tokens.iter().position(|token| prefixes.iter().any(|prefix| token.starts_with(prefix)))?;
        Some(tokens[index + usize::from(tokens[index] == "pto.mem_bar")].trim_start_matches("pto.").to_owned())
    };
    lowered.lines().filter_map(parse_op_name).collect::<Vec<_>>().join(" ")
}

/// Each call of an intrinsic whose name starts with `prefix`, as `name(arguments)` without the types.
fn list_calls(hivm: &str, prefix: &str) -> Vec<String> {
    let parse_call = |line: &str| {
        let (name, arguments) = line.split_once("@llvm.hivm.")?.1.strip_suffix(')')?.split_once('(')?;
        let values: Vec<_> = arguments.split(", ").filter_map(|argument| argument.rsplit(' ').next()).collect();
        if !line.contains("call ") || !name.starts_with(prefix) {
            return None;
        }
        Some(format!("{name}({})", values.join(", ")))
    };
    hivm.lines().filter_map(parse_call).collect()
}

/// The last `N` arguments of a call from [`list_calls`], which must be constants.
fn parse_last_arguments<const N: usize>(call: &str) -> [u64; N] {
    let tokens: Vec<&str> = call.trim_end_matches(')').split([' ', '(']).collect();
    std::array::from_fn(|index| tokens[tokens.len() - N + index].trim_end_matches(',').parse::<i64>().unwrap() as u64)
}
