"""`input_release`, and the warning for an inferred release."""

import pickle
import warnings

import pytest

import ptobc

OLD_KERNEL = """func.func @f(%src: !pto.tile_buf<vec, 8x64xf32>, %dst: !pto.tile_buf<vec, 8x64xf16>,
    %pointer: !pto.ptr<f32, gm>, %index: index) {
  %scalar = pto.load_scalar %pointer[%index] : !pto.ptr<f32, gm> -> f32
  pto.tcvt ins(%src : !pto.tile_buf<vec, 8x64xf32>) outs(%dst : !pto.tile_buf<vec, 8x64xf16>)
  return
}"""
NEW_SYNTAX = "%next = pto.addptr %pointer, %index : !pto.ptr<f32, gm>, index -> !pto.ptr<f32, gm>"


def test_an_inferred_release_warns_at_the_caller() -> None:
    pattern = r'`input_release="0\.60"`'
    with pytest.warns(ptobc.KernelWarning, match=pattern) as records:
        assert "saturation_mode OFF" in ptobc.decode(OLD_KERNEL)
    with pytest.warns(ptobc.KernelWarning, match=pattern) as pack_records:
        ptobc.pack({"old": OLD_KERNEL})
    assert [record.filename for record in [*records, *pack_records]] == [__file__, __file__]
    fault = pickle.loads(pickle.dumps(records[0].message)).fault
    assert list(fault) == list(ptobc.Fault.__annotations__)
    assert (fault["severity"], fault["kind"], fault["line"]) == ("warning", "ambiguous", 4)


def test_input_release_selects_the_default_without_a_warning() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "saturation_mode OFF" in ptobc.decode(OLD_KERNEL, input_release="0.60")
        assert "saturation_mode ON" in ptobc.decode(OLD_KERNEL, input_release="0.80")
        with pytest.raises(ptobc.KernelWarning):
            ptobc.verify(OLD_KERNEL)


def test_syntax_of_both_releases_is_rejected() -> None:
    with pytest.raises(ptobc.Error, match="syntax of both") as raised:
        ptobc.verify(OLD_KERNEL.replace("return", NEW_SYNTAX + "\nreturn"))
    assert (raised.value.kind, raised.value.severity) == ("ambiguous", "error")


def test_an_unknown_release_is_a_value_error() -> None:
    with pytest.raises(ValueError, match=r'input_release="0\.70": expected 0\.60 or 0\.80'):
        ptobc.verify(OLD_KERNEL, input_release="0.70")


def test_a_lint_is_a_warning_and_with_strict_an_error() -> None:
    kernel = "func.func @k() attributes {pto.kernal} { return }"
    for function in (ptobc.verify, ptobc.compile):
        with pytest.warns(ptobc.KernelWarning, match="did you mean `pto.kernel`"):
            function(kernel, arch="a5")
        with pytest.raises(ptobc.Error) as raised:
            function(kernel, arch="a5", strict=True)
        assert (raised.value.kind, raised.value.severity) == ("lint", "error")
