"""Diagnostics, and the exception and warning types that carry them."""

from __future__ import annotations

import re
from typing import Literal, TypedDict


class Fault(TypedDict):
    """As in `--error-format json`. `line` and `column` count from 1, and bytecode has neither."""

    kind: Literal["syntax", "invalid", "unsupported", "damaged", "limit", "ambiguous", "runtime", "signature", "lint"]
    message: str
    file: str
    line: int | None
    column: int | None
    offset: int | None
    notes: list[str]
    severity: Literal["error", "warning"]


class Error(ValueError):
    """`str()` formats `faults` as the programs do. The other attributes are the fields of the first diagnostic."""

    def __init__(self, text: str, faults: list[Fault]) -> None:
        super().__init__(text, faults)
        self.faults = faults
        for fault in faults:
            _replace_flags(fault)
        first = faults[0]
        self.kind = first["kind"]
        self.message = first["message"]
        self.file = first["file"]
        self.line = first["line"]
        self.column = first["column"]
        self.offset = first["offset"]
        self.notes = first["notes"]
        self.severity = first["severity"]

    def __str__(self) -> str:
        return _convert_flags_to_keywords(self.args[0]).rstrip()


class KernelWarning(UserWarning):
    """A warning about an accepted kernel. `str()` formats it as the programs do, and `fault` has its fields."""

    def __init__(self, text: str, fault: Fault) -> None:
        super().__init__(text, fault)
        _replace_flags(fault)
        self.fault = fault

    def __str__(self) -> str:
        return _convert_flags_to_keywords(self.args[0]).rstrip()


def _replace_flags(fault: Fault) -> None:
    """Applies `_convert_flags_to_keywords` to the message and the notes of `fault`, in place."""
    fault["message"] = _convert_flags_to_keywords(fault["message"])
    fault["notes"] = [_convert_flags_to_keywords(note) for note in fault["notes"]]


def _convert_flags_to_keywords(text: str) -> str:
    """Rewrites command-line flags in `text` as keyword arguments: `--pto-arch a5` becomes `arch="a5"`."""
    pattern = r"`--(?:pto-)?(arch|format|level|input-release)[ =]([\w.]+)`"
    return re.sub(pattern, lambda flag: f'`{flag[1].replace("-", "_")}="{flag[2]}"`', text)
