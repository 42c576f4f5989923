"""Each function returns the same result as the corresponding command."""

import json
import pickle
import subprocess

import pytest

import ptobc

ADD = "func.func @f(%x: i32) -> i32 {\n  %y = arith.addi %x, %x : i32\n  return %y : i32\n}"
UNALLOCATED = "func.func @f() { %tile = pto.alloc_tile : !pto.tile_buf<vec, 1x64xf32> return }"


@pytest.mark.parametrize(
    ("call", "keywords", "command"),
    [
        (ptobc.encode, {}, "ptobc encode"),
        (ptobc.encode, {"format": "v0"}, "ptobc encode --format v0"),
        (ptobc.encode, {"debug_info": True}, "ptobc encode --debug-info"),
        (ptobc.decode, {}, "ptobc decode"),
        (ptobc.decode, {"generic": True}, "ptobc decode --generic"),
        (ptobc.decode, {"locations": True}, "ptobc decode --locations"),
        (ptobc.compile, {}, "ptoas-lite"),
        (ptobc.compile, {"emit": "vpto"}, "ptoas-lite --emit-vpto"),
        (ptobc.compile, {"emit": "pto"}, "ptoas-lite --emit-pto-ir"),
        (ptobc.compile, {"insert_sync": False}, "ptoas-lite --enable-insert-sync=false"),
        (ptobc.compile, {"memory_barriers": False}, "ptoas-lite --enable-vecscope-mem-bar=false"),
        (ptobc.compile, {"post_update": False}, "ptoas-lite --enable-vpto-soft-postupdate=false"),
        (ptobc.compile, {"stock_llvm": True}, "ptoas-lite --stock-llvm"),
    ],
)
def test_a_call_matches_its_command(call, keywords, command, project_root, scripts_directory):
    program, *arguments = command.split()
    kernels = list((project_root / "testdata/kernels").glob("*.pto"))
    results = [call(kernel, **keywords) for kernel in kernels]
    for kernel, result in zip(kernels, results):
        assert result == subprocess.check_output(
            [scripts_directory / program, *arguments, kernel], text=isinstance(result, str)
        )
    assert (results == [call(kernel) for kernel in kernels]) == (not keywords)


def test_every_kind_of_input_is_the_same_kernel(softmax):
    bytecode = ptobc.encode(softmax)
    for kernel in softmax.read_text(), softmax.read_bytes(), bytecode, bytearray(bytecode), memoryview(bytecode):
        assert ptobc.verify(kernel) is None
        assert ptobc.encode(kernel) == bytecode


def test_inspect_has_the_keys_of_its_type(softmax, scripts_directory):
    bytecode = ptobc.encode(softmax)
    summary = ptobc.inspect(bytecode)
    assert summary == json.loads(
        subprocess.check_output([scripts_directory / "ptobc", "inspect", "--json", "-"], input=bytecode)
    )
    assert list(summary) == list(ptobc.Summary.__annotations__)
    assert list(summary["sections"][0]) == list(ptobc.Section.__annotations__)
    assert list(summary["functions"][0]) == list(ptobc.Function.__annotations__)


def test_arch_sets_the_target():
    assert ptobc.inspect(ADD)["target"] is None
    assert ptobc.inspect(ADD, arch="a3")["target"] == "a3"
    assert ptobc.encode(ADD, arch="a5") == ptobc.Bundle(ptobc.pack({"add": ADD}, arch="a5"))["add"]
    assert 'pto.target_arch = "a5"' in ptobc.decode(ADD, arch="a5")
    assert "@f(" in ptobc.compile(ADD, arch="a5")


def test_an_error_has_every_diagnostic_and_is_picklable(project_root, scripts_directory):
    kernel = project_root / "testdata/invalid/several-errors.pto"
    with pytest.raises(ptobc.Error) as raised:
        ptobc.verify(kernel)

    def get_stderr(*flags):
        return subprocess.run(
            [scripts_directory / "ptobc", "verify", kernel, *flags], capture_output=True, text=True
        ).stderr

    for error in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert f"{error}\n" == get_stderr()
        assert error.faults == [json.loads(line) for line in get_stderr("--error-format=json").splitlines()]
        assert error.faults[0] == {key: getattr(error, key) for key in ptobc.Fault.__annotations__}
        assert (error.kind, error.file, error.line, error.column) == ("invalid", str(kernel), 3, 3)


def test_corrupt_bytecode_has_an_offset_and_no_line():
    with pytest.raises(ptobc.Error) as raised:
        ptobc.decode(ptobc.encode(ADD)[:-1])
    assert (raised.value.kind, raised.value.file, raised.value.line) == ("damaged", "<bytes>", None)
    assert raised.value.offset is not None


def test_messages_name_keywords_not_flags():
    with pytest.raises(ptobc.Error, match='`arch="a5"`'):
        ptobc.compile(ADD)
    with pytest.raises(ptobc.Error, match='`format="v1"`'):
        ptobc.encode("module { module { } }", format="v0")
    with pytest.raises(ptobc.Error, match='`level="level3"` requires an explicit address'):
        ptobc.compile(UNALLOCATED, arch="a5", level="level3")


def test_invalid_arguments_raise_builtin_exceptions(tmp_path):
    with pytest.raises(FileNotFoundError):
        ptobc.verify(tmp_path / "missing.pto")
    with pytest.raises(TypeError, match="pathlib"):
        ptobc.verify("kernel.pto")
    with pytest.raises(TypeError, match="found int"):
        ptobc.verify(0)
    for call, keyword in (ptobc.encode, "format"), (ptobc.verify, "arch"), (ptobc.compile, "emit"):
        with pytest.raises(ValueError, match=f'{keyword}="x": expected'):
            call(ADD, **{keyword: "x"})


def test_a_bundle_is_a_mapping_and_matches_the_programs(project_root, scripts_directory, tmp_path):
    directory = project_root / "testdata/kernels"
    kernels = {path.stem: path for path in directory.glob("*.pto")}
    packed = ptobc.pack(kernels)
    path = tmp_path / "model.ptobundle"
    subprocess.run([scripts_directory / "ptobc", "pack", directory, "-o", path], check=True)
    assert packed == path.read_bytes()
    for bundle in map(ptobc.Bundle, [packed, path, str(path)]):
        assert list(bundle.items()) == [(name, ptobc.encode(kernels[name])) for name in sorted(kernels)]
        assert len(bundle) == len(kernels)
        assert bundle.get("missing") is None
    assert "%y" in ptobc.decode(ptobc.Bundle(ptobc.pack({"add": ADD}, debug_info=True))["add"])


def test_invalid_bundles_are_rejected():
    with pytest.raises(ptobc.Error, match="invalid kernel name"):
        ptobc.pack({"../add": ADD})
    with pytest.raises(ptobc.Error, match=r"^broken:1:10"):
        ptobc.pack({"add": ADD, "broken": "func.func"})
    with pytest.raises(ptobc.Error, match="not a bundle"):
        ptobc.Bundle(ptobc.encode(ADD))
    packed = bytearray(ptobc.pack({"add": ADD}))
    packed[-1] ^= 1
    with pytest.raises(ptobc.Error, match="kernel `add` is damaged"):
        ptobc.Bundle(packed)["add"]
