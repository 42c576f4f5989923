"""Reads, verifies, stores, runs and compiles PTO kernels for Ascend NPUs.

A kernel is its text as `str`, text or bytecode as `bytes`, or a file as `pathlib.Path`. Every call verifies it, raises
`ptobc.Error` if it is rejected, and releases the GIL. `arch` sets the target and records it in the module.
`input_release` names the PTOAS release whose defaults apply; if one is inferred, a `KernelWarning` reports it.
"""

from . import _native
from ._bundle import Bundle, pack
from ._error import Error, Fault, KernelWarning
from ._input import Arch, Kernel, Release
from ._kernel import compile, decode, encode, inspect, verify
from ._profile import MemoryUse, PipeLoad, RunSummary
from ._run import Launch, run
from ._summary import Addition, Function, Manifest, ManifestKernel, Section, Summary

__all__ = [
    "Addition",
    "Arch",
    "Bundle",
    "Error",
    "Fault",
    "Function",
    "Kernel",
    "KernelWarning",
    "Launch",
    "Manifest",
    "ManifestKernel",
    "MemoryUse",
    "PipeLoad",
    "Release",
    "RunSummary",
    "Section",
    "Summary",
    "compile",
    "decode",
    "encode",
    "inspect",
    "pack",
    "run",
    "verify",
]
__version__ = _native.VERSION
