"""With upstream's wheel as a real client, in the examples of `docs/python.md`."""

import re
import runpy
import subprocess
from importlib import metadata

import ptobc


def test_the_wheels_share_no_file():
    ptobc_files, ptoas_files = ({file.locate() for file in metadata.files(name)} for name in ("ptobc", "ptoas"))
    assert ptobc_files.isdisjoint(ptoas_files)


def test_the_manuals_examples_run(project_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "testdata").symlink_to(project_root / "testdata")
    pages = [project_root / "README.md", *(project_root / "docs").glob("*.md")]
    examples = [code for page in pages for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]
    assert any("mlir_text()" in code for code in examples)
    for index, code in enumerate(examples):
        # PTODSL reads a kernel's source from its file.
        (tmp_path / f"example{index}.py").write_text(code)
        runpy.run_path(f"example{index}.py")


def test_upstream_compiles_our_v0(softmax, scripts_directory, tmp_path):
    (tmp_path / "softmax.ptobc").write_bytes(ptobc.encode(softmax, format="v0"))
    flags = ["--pto-arch=a5", "--pto-backend=vpto", "--emit-vpto", "-o", "-"]
    assert "pto.vcmax" in subprocess.check_output(
        [scripts_directory / "ptoas", tmp_path / "softmax.ptobc", *flags], text=True
    )
