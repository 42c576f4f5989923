//! Memory planning and sync insertion. `simulator` is the test oracle for the planned kernels.

mod accumulators;
mod allocation;
mod batch;
mod inlining;
mod limits;
mod pointers;
mod random;
mod scratch;
mod simulator;
mod sync;
mod views;

use ptoas_lite::{Emit, Options};
use ptobc::schema::{fields, ops};
use ptobc::{Keep, ReadOptions, Source};

/// A kernel in which `!t` is a tile of 16 KiB, `%in` and `%out` are views of one, and `%n` and `%p` are dynamic.
fn make_kernel(arch: &str, body: &str) -> String {
    let constants: String =
        [0, 1, 2, 32, 64].map(|value| format!("%c{value} = arith.constant {value} : index\n")).concat();
    let make_view = |name: &str| {
        format!(
            "%{name}_all = pto.make_tensor_view %{name}_ptr, shape = [%c64, %c64], strides = [%c64, %c1] : !all
            %{name} = pto.partition_view %{name}_all, offsets = [%c0, %c0], sizes = [%c64, %c64] : !all -> !view\n"
        )
    };
    format!(
        "!t = !pto.tile_buf<vec, 64x64xf32>
        !half = !pto.tile_buf<vec, 32x64xf32>
        !all = !pto.tensor_view<?x?xf32>
        !view = !pto.partition_tensor_view<64x64xf32>
        module attributes {{pto.target_arch = \"{arch}\"}} {{
        func.func @k(%in_ptr: !pto.ptr<f32>, %out_ptr: !pto.ptr<f32>, %n: index, %p: i1, %x: f32) {{
        {constants}{}{}{}\nreturn }} }}",
        make_view("in"),
        make_view("out"),
        expand_shorthand(body),
    )
}

/// Expands each shorthand statement to an op, such as `load a` and `set MTE2 V 0`.
fn expand_shorthand(body: &str) -> String {
    let expand_line = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["new", ref tiles @ ..] => tiles.iter().map(|tile| format!("%{tile} = pto.alloc_tile : !t\n")).collect(),
        ["load", tile] => format!("pto.tload ins(%in : !view) outs(%{tile} : !t)"),
        ["reload", tile] => format!("pto.tload ins(%out : !view) outs(%{tile} : !t)"),
        ["store", tile] => format!("pto.tstore ins(%{tile} : !t) outs(%out : !view)"),
        ["abs", source, destination] => format!("pto.tabs ins(%{source} : !t) outs(%{destination} : !t)"),
        ["setval", tile] => format!("pto.tsetval ins(%c0, %x : index, f32) outs(%{tile} : !t)"),
        [action @ ("set" | "wait"), source, destination, id] => {
            format!("pto.{action}_flag[<PIPE_{source}>, <PIPE_{destination}>, <EVENT_ID{id}>]")
        }
        ["barrier", pipe] => format!("pto.barrier <PIPE_{pipe}>"),
        ["loop", trip_count] => format!("scf.for %i = %c0 to %{trip_count} step %c1 {{"),
        ["if"] => "scf.if %p {".into(),
        _ => line.into(),
    };
    body.split(['\n', ';']).map(expand_line).collect::<Vec<String>>().join("\n")
}

/// The planned module as text, or the rendered error.
fn try_plan_kernel(text: &str, options: Options) -> Result<String, String> {
    let source = Source::new("k.pto", text);
    let options = Options { emit: Emit::PtoIr, ..options };
    ptoas_lite::compile(&mut parse_module(text), &options).map_err(|error| error.render(&source))
}

/// The error of a kernel that memory planning rejects.
fn get_error(arch: &str, body: &str) -> String {
    try_plan_kernel(&make_kernel(arch, body), Options::default()).expect_err(body)
}

/// The address that memory planning assigns to each tile and reserved buffer of a kernel, in source order.
fn get_addresses(arch: &str, body: &str) -> Vec<i64> {
    parse_addresses(
        &try_plan_kernel(&make_kernel(arch, body), Options::default()).unwrap_or_else(|error| panic!("{error}")),
    )
}

fn parse_addresses(planned: &str) -> Vec<i64> {
    let module = parse_module(planned);
    let mut addresses = Vec::new();
    module.root().walk(&mut |op| match op.kind() {
        ops::PTO_ALLOC_TILE => addresses.extend(module.constant_int(op.operand(fields::ADDR).unwrap())),
        ops::PTO_RESERVE_BUFFER => addresses.extend(op.int(fields::BASE)),
        _ => {}
    });
    addresses
}

fn parse_module(text: &str) -> ptobc::ir::Module {
    let source = Source::new("k.pto", text);
    let options = ReadOptions { keep: Keep::DebugInfo, ..ReadOptions::default() };
    ptobc::read(&source, &options).unwrap_or_else(|error| panic!("{}", error.render(&source)))
}

/// The planned module as text. Panics if the simulator finds an error on any path.
fn plan_and_simulate(text: &str) -> String {
    let planned = try_plan_kernel(text, Options::default()).unwrap_or_else(|error| panic!("{error}"));
    simulator::check_module(&parse_module(&planned)).unwrap_or_else(|error| panic!("{error}\n{planned}"));
    planned
}
