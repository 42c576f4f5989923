"""The summary of a run. Its cycles are estimates from a simple model, not measurements."""

from __future__ import annotations

from typing import TypedDict


class PipeLoad(TypedDict):
    """`busy_cycles` is summed over all blocks, and `load` is its fraction of their cycles."""

    core: str
    pipe: str
    busy_cycles: int
    load: float


class MemoryUse(TypedDict):
    """`peak_bytes` is the end of the highest access of any block."""

    core: str
    memory: str
    peak_bytes: int
    capacity: int


class RunSummary(TypedDict):
    """`cycles` is for the longest block. `op_counts` has pairs of an op's name and count, the most frequent first."""

    cycles: int
    pipes: list[PipeLoad]
    memories: list[MemoryUse]
    op_counts: list[list[str | int]]
