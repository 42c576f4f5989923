"""Runs a kernel on the CPU."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from . import _native
from ._arrays import Array, export_array
from ._input import Arch, Kernel, Release, load_input
from ._profile import RunSummary


class Launch(NamedTuple):
    """One of several functions that run concurrently. `subblock` selects the vector core, 0 or 1."""

    entry: str | None
    arguments: Sequence[object]
    subblock: int = 0


def run(
    kernel: Kernel,
    *arguments: object,
    entry: str | None = None,
    launches: Sequence[Launch] | None = None,
    blocks: int = 1,
    arch: Arch | None = None,
    input_release: Release | None = None,
    level: Literal["level2", "level3"] = "level2",
    insert_sync: bool = True,
    memory_barriers: bool = True,
    checks: bool = True,
    step_limit: int = _native.DEFAULT_STEP_LIMIT,
    summary: bool = False,
    trace: str | os.PathLike[str] | None = None,
) -> RunSummary | None:
    """Runs `kernel` on the CPU, and updates its arrays in place. No other thread may use them meanwhile.

    Args:
        arguments: One for each parameter: a number, or for a pointer a contiguous array in CPU memory that supports
            the buffer protocol, `__array_interface__` or DLPack.
        entry: The function to run. It may be omitted if the module has one kernel.
        launches: The functions to run concurrently in each block, instead of `entry` and `arguments`.
        blocks: The number of blocks.
        level: As for `compile`, whose passes run first. So are `insert_sync` and `memory_barriers`.
        checks: Detect races, invalid accesses and uninitialized data.
        step_limit: Stop a block with an error after this many steps.
        summary: Return the estimated cycles, the load of each pipe, the use of each memory, and the op counts.
        trace: Write a Perfetto timeline to this file.
    """
    trace_path = None if trace is None else Path(trace)
    if launches is None:
        inputs = [(entry, 0, _convert_arguments(arguments, ""))]
    elif arguments or entry is not None:
        raise TypeError("pass either `launches`, or `entry` and positional arguments")
    else:
        inputs = [_convert_launch(launch, index + 1) for index, launch in enumerate(launches)]
        if not inputs:
            raise ValueError("`launches` is empty")
    flags = {
        "blocks": _check_range("blocks", blocks, 1, 2**32 - 1),
        "step_limit": _check_range("step_limit", step_limit, 0, 2**64 - 1),
        "insert_sync": insert_sync,
        "memory_barriers": memory_barriers,
        "checks": checks,
        "summary": summary,
        "trace": trace_path is not None,
    }
    # `inputs` keeps the memory of each array valid during the call.
    run_summary, timeline = _native.run((*load_input(kernel), arch, input_release), inputs, level, flags)
    if trace_path and timeline:
        trace_path.write_bytes(timeline)
    return run_summary


def _check_range(keyword: str, value: int, minimum: int, maximum: int) -> int:
    if not minimum <= operator.index(value) <= maximum:
        raise ValueError(f"{keyword}={value}: expected {minimum} to {maximum}")
    return value


def _convert_launch(launch: Launch, number: int) -> tuple[str | None, int, list[float | Array]]:
    if not isinstance(launch, Launch):
        raise TypeError(f"launch {number}: expected ptobc.Launch, found {type(launch).__name__}")
    subblock = _check_range("subblock", launch.subblock, 0, 1)
    return launch.entry, subblock, _convert_arguments(launch.arguments, f" of launch {number}")


def _convert_arguments(arguments: Sequence[object], name_suffix: str) -> list[float | Array]:
    return [_convert_argument(value, f"argument {index + 1}{name_suffix}") for index, value in enumerate(arguments)]


def _convert_argument(value: object, name: str) -> float | Array:
    # The scalars of numpy and ml_dtypes also export memory.
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic):
        value = value.item()
    return value if isinstance(value, (int, float)) else export_array(value, name)
