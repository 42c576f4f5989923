"""Builds the programs as they are released, for the wheel and for `.ci/dist`."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

PACKAGES = ["ptobc", "ptoas-lite", "ptosim"]
STATIC_LINK_CONFIG = """target.'cfg(target_os="linux")'.rustflags=["-Ctarget-feature=+crt-static"]"""


def build_programs(output_directory: Path, profile: str = "release") -> None:
    """Builds every program with the Cargo profile `profile`, and copies it into `output_directory`."""
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    target = os.environ.get("CARGO_BUILD_TARGET", host)
    command = ["cargo", "build", "--bins", "--message-format=json-render-diagnostics", f"--profile={profile}"]
    command += [f"--package={package}" for package in PACKAGES]
    # Dynamic loading takes longer than compiling a small kernel. `--target` keeps the flag from procedural macros.
    command += [f"--target={target}", f"--config={STATIC_LINK_CONFIG}"]
    output_directory.mkdir(parents=True, exist_ok=True)
    for message in map(json.loads, subprocess.check_output(command).splitlines()):
        if executable := message.get("executable"):
            shutil.copy(executable, output_directory)
