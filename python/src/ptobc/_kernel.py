"""The functions that take one kernel."""

from __future__ import annotations

from typing import Literal

from . import _native
from ._input import Arch, Kernel, Release, load_input
from ._summary import Summary


def encode(
    kernel: Kernel,
    *,
    format: Literal["v1", "v0"] = "v1",
    debug_info: bool = False,
    arch: Arch | None = None,
    input_release: Release | None = None,
) -> bytes:
    """Returns `kernel` as bytecode. Upstream's `ptoas` reads only v0. `debug_info` keeps locations and value names."""
    return _native.encode((*load_input(kernel), arch, input_release), format, debug_info)


def decode(
    kernel: Kernel,
    *,
    generic: bool = False,
    locations: bool = False,
    arch: Arch | None = None,
    input_release: Release | None = None,
) -> str:
    """Returns `kernel` as canonical text: in custom syntax or MLIR's `generic` form, with or without `locations`."""
    return _native.decode((*load_input(kernel), arch, input_release), generic, locations)


def verify(
    kernel: Kernel, *, arch: Arch | None = None, input_release: Release | None = None, strict: bool = False
) -> None:
    """Raises `ptobc.Error` unless the kernel is valid, and emits a `KernelWarning` for each lint.

    With `strict`, warnings and unknown dialects are errors.
    """
    _native.verify((*load_input(kernel), arch, input_release), strict)


def inspect(kernel: Kernel, *, arch: Arch | None = None, input_release: Release | None = None) -> Summary:
    """Returns the format, required features, content id, sizes, functions and op counts of `kernel`."""
    return _native.inspect((*load_input(kernel), arch, input_release))


def compile(
    kernel: Kernel,
    *,
    arch: Arch | None = None,
    input_release: Release | None = None,
    emit: Literal["hivm", "vpto", "pto"] = "hivm",
    level: Literal["level2", "level3"] = "level2",
    insert_sync: bool = True,
    memory_barriers: bool = True,
    post_update: bool = True,
    stock_llvm: bool = False,
    strict: bool = False,
) -> str:
    """Compiles `kernel` to HIVM IR for the Ascend A5.

    Args:
        emit: "pto" stops after tile allocation and sync insertion, and "vpto" at the lowered micro-ops.
        level: At "level2" the compiler allocates tiles; at "level3" the kernel must specify their addresses.
        insert_sync: Synchronize the pipes of a tile kernel.
        memory_barriers: Add the barriers that vector scopes need.
        post_update: Use post-increment addressing for loads and stores in loops.
        stock_llvm: Write `i8` for the low-precision types that only Bisheng supports.
        strict: Treat warnings and unknown dialects as errors.
    """
    flags = {
        "insert_sync": insert_sync,
        "memory_barriers": memory_barriers,
        "post_update": post_update,
        "stock_llvm": stock_llvm,
        "strict": strict,
    }
    return _native.compile((*load_input(kernel), arch, input_release), emit, level, flags)
