"""The accepted input types, and how they are loaded."""

from __future__ import annotations

import os
from typing import Literal, Union

Arch = Literal["a2", "a3", "a5"]
Release = Literal["0.60", "0.80"]
Kernel = Union[str, bytes, bytearray, memoryview, "os.PathLike[str]"]


def load_input(kernel: Kernel, name: str | None = None) -> tuple[str, bytes]:
    """Returns the name of `kernel` in errors and locations, and its bytes. `name` applies unless it is a file."""
    if isinstance(kernel, str):
        if kernel.endswith((".pto", ".ptobc")) and "\n" not in kernel:
            raise TypeError(f"a str is a kernel's text; for the file, pass pathlib.Path({kernel!r})")
        return name or "<string>", kernel.encode()
    if isinstance(kernel, (bytes, bytearray, memoryview)):
        return name or "<bytes>", bytes(kernel)
    if isinstance(kernel, os.PathLike):
        return load_file(kernel)
    raise TypeError(f"expected str, bytes or a path, found {type(kernel).__name__}")


def load_file(path: str | os.PathLike[str]) -> tuple[str, bytes]:
    with open(path, "rb") as file:
        return os.fsencode(path).decode(errors="replace"), file.read()
