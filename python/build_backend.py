"""Builds the wheel with the programs in it; maturin alone packs a module or programs, but not both.

`--config-settings profile=NAME` selects a Cargo profile other than `release`.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

from build_programs import build_programs

DATA_DIRECTORY = Path("ptobc.data")


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    profile = (config_settings or {}).get("profile", "release")
    arguments = [*maturin.get_maturin_pep517_args(config_settings), "--profile", profile]
    with create_scripts_directory() as scripts_directory:
        build_programs(scripts_directory, profile)
        return maturin.build_wheel(wheel_directory, {"maturin.build-args": arguments}, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    with create_scripts_directory():
        return maturin.build_sdist(sdist_directory, config_settings)


@contextmanager
def create_scripts_directory() -> Iterator[Path]:
    """Installing the wheel puts the files of this directory on the PATH."""
    scripts = DATA_DIRECTORY / "scripts"
    scripts.mkdir(parents=True, exist_ok=True)
    try:
        yield scripts
    finally:
        shutil.rmtree(DATA_DIRECTORY)
