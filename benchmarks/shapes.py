"""Large inputs of different shapes. Each `generate_*` function returns a module of about `op_count` ops, as text."""

from collections.abc import Callable, Iterable

A5 = 'module attributes {pto.target_arch = "a5"}'
TILE = "!pto.tile_buf<vec, 16x64xf32>"
PARTITION = "!pto.partition_tensor_view<16x64xf32>"
VIEW = "!pto.tensor_view<?x?xf32>"
POINTER = "!pto.ptr<f32, ub>"
REGISTER = "!pto.vreg<64xf32>"
MASK = "!pto.mask<b32>"


def format_function(name: str, arguments: str, body: Iterable[str]) -> str:
    lines = "".join(f"    {line}\n" for line in body)
    return f"  func.func @{name}({arguments}) {{\n{lines}    return\n  }}\n"


def format_module(functions: Iterable[str]) -> str:
    return f"{A5} {{\n{''.join(functions)}}}\n"


def generate_one_function(op_count: int) -> str:
    kinds = ("addi", "muli", "xori", "subi")
    body = (f"%v{n + 1} = arith.{kinds[n % 4]} %v{n}, %v{n // 2} : i32" for n in range(op_count))
    return format_module([format_function("long", "%v0: i32", body)])


def generate_tiny_functions(op_count: int) -> str:
    return format_module(
        format_function(f"f{n}", "%x: i32", ["%y = arith.addi %x, %x : i32"]) for n in range(op_count // 3)
    )


def generate_distinct_constants(op_count: int) -> str:
    return format_module(
        [format_function("constants", "", (f"%c{n} = arith.constant {n * 7919} : i64" for n in range(op_count)))]
    )


def generate_distinct_types(op_count: int) -> str:
    types = (f"!pto.tile_buf<vec, {n % 1000 + 1}x{(n // 1000 + 1) * 8}xf32>" for n in range(op_count))
    return format_module(
        [format_function("types", "", (f"%t{n} = pto.alloc_tile : {ty}" for n, ty in enumerate(types)))]
    )


def generate_deep_nesting(op_count: int) -> str:
    depth = 190
    nest = ["scf.if %p {"] * depth + ["%y = arith.xori %p, %p : i1"] + ["}"] * depth
    return format_module([format_function("deep", "%p: i1", nest * (op_count // (2 * depth)))])


def generate_many_blocks(op_count: int) -> str:
    body = (f"^b{n}: cf.cond_br %p, ^b{n + 1}, ^b{n // 2}" for n in range(op_count))
    return format_module([format_function("blocks", "%p: i1", ["cf.br ^b0", *body, f"^b{op_count}:"])])


def generate_locations(op_count: int) -> str:
    format_location = 'loc(callsite("layer"("model/layer.py":{0}:9) at "model/main.py":{1}:5))'.format
    body = (f"%v{n + 1} = arith.addi %v{n}, %v0 : i32 {format_location(n, n // 100)}" for n in range(op_count))
    return format_module([format_function("located", "%v0: i32", body)])


def format_tile_function(name: str, step_count: int) -> str:
    """Loads, scales and stores `step_count` partitions of a matrix, each through two new tiles."""
    body = [f"%c{size} = arith.constant {size} : index" for size in (0, 1, 16, 64)]
    body += [f"%all = pto.make_tensor_view %data, shape = [%rows, %c64], strides = [%c64, %c1] : {VIEW}"]
    for n in range(step_count):
        body += [
            f"%row{n} = arith.constant {16 * n} : index",
            f"%part{n} = pto.partition_view %all, offsets = [%row{n}, %c0], sizes = [%c16, %c64]"
            f" : {VIEW} -> {PARTITION}",
            f"%a{n} = pto.alloc_tile : {TILE}",
            f"%b{n} = pto.alloc_tile : {TILE}",
            f"pto.tload ins(%part{n} : {PARTITION}) outs(%a{n} : {TILE})",
            f"pto.tmul ins(%a{n}, %a{n} : {TILE}, {TILE}) outs(%b{n} : {TILE})",
            f"pto.texp ins(%b{n} : {TILE}) outs(%a{n} : {TILE})",
            f"pto.tstore ins(%a{n} : {TILE}) outs(%part{n} : {PARTITION})",
        ]
    return format_function(name, "%data: !pto.ptr<f32, gm>, %rows: index", body)


def generate_tile_kernels(op_count: int) -> str:
    return format_module(format_tile_function(f"kernel{n}", 8 + n % 16) for n in range(op_count // 130))


def generate_one_tile_kernel(op_count: int) -> str:
    return format_module([format_tile_function("kernel", op_count // 8)])


def generate_one_vector_scope(op_count: int) -> str:
    body = ["pto.vecscope {", f'%all = pto.pset_b32 "PAT_ALL" : {MASK}']
    for n in range(op_count // 4):
        body += [
            f"%at{n} = arith.constant {64 * (n % 500)} : index",
            f"%x{n} = pto.vlds %data[%at{n}] : {POINTER} -> {REGISTER}",
            f"%y{n} = pto.vexp %x{n}, %all : {REGISTER}, {MASK} -> {REGISTER}",
            f"pto.vsts %y{n}, %data[%at{n}], %all : {REGISTER}, {POINTER}, {MASK}",
        ]
    return format_module([format_function("scope", f"%data: {POINTER}", [*body, "}"])])


Shape = Callable[[int], str]
CODEC_SHAPES: list[Shape] = [
    generate_tile_kernels,
    generate_one_function,
    generate_tiny_functions,
    generate_distinct_constants,
    generate_distinct_types,
    generate_deep_nesting,
    generate_many_blocks,
    generate_locations,
]
COMPILER_SHAPES: list[Shape] = [
    generate_tile_kernels,
    generate_one_tile_kernel,
    generate_one_vector_scope,
    generate_one_function,
    generate_tiny_functions,
    generate_many_blocks,
]
