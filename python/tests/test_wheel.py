"""What the wheel installs."""

import contextlib
import os
import pty
import subprocess
from importlib import metadata

import pytest

import ptobc

PROGRAMS = ["ptobc", "ptoas-lite", "ptosim"]


def test_it_is_one_typed_wheel_without_dependencies():
    wheel = metadata.distribution("ptobc")
    assert "Tag: cp39-abi3-" in wheel.read_text("WHEEL")
    assert (wheel.version, wheel.requires) == (ptobc.__version__, None)
    assert {"py.typed", "LICENSE", *PROGRAMS} <= {file.name for file in wheel.files}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_is_a_native_executable(program, scripts_directory):
    assert not (scripts_directory / program).read_bytes().startswith(b"#!")


def run_in_terminal(command, **variables):
    reader, terminal = pty.openpty()
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env={"TERM": "xterm", **variables}):
        os.close(terminal)
        output = b""
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    return output


@pytest.mark.parametrize("command", ["ptobc print missing", "ptobc --help", "ptoas-lite missing", "ptoas-lite --help"])
def test_a_terminal_gets_colour_unless_no_color_is_set(command, scripts_directory):
    program, *arguments = command.split()
    assert b"\x1b[" in run_in_terminal([scripts_directory / program, *arguments])
    uncoloured = run_in_terminal([scripts_directory / program, *arguments], NO_COLOR="1")
    assert uncoloured
    assert b"\x1b" not in uncoloured


def test_a_terminal_gets_no_bytecode(scripts_directory, softmax):
    assert run_in_terminal([scripts_directory / "ptobc", "encode", softmax], NO_COLOR="1").startswith(
        b"error: the output is binary"
    )
