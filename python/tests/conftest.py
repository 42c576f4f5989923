"""The tests run against the installed wheel, with upstream's `ptoas` wheel beside it."""

import sysconfig
from pathlib import Path

import pytest


@pytest.fixture
def project_root():
    return Path(__file__).parents[2]


@pytest.fixture
def softmax(project_root):
    return project_root / "testdata/kernels/softmax.pto"


@pytest.fixture
def scripts_directory():
    return Path(sysconfig.get_path("scripts"))
