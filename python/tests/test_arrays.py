"""The arrays that `ptobc.run` accepts, through each protocol."""

import array
import ctypes
import sys

import ml_dtypes
import numpy as np
import pytest
from kernels import make_doubling_kernel, make_row_kernel

import ptobc

DOUBLE = make_doubling_kernel("f32")


class DlpackOnly:
    """Hides the other protocols of a numpy array."""

    def __init__(self, values, device_type=1):
        self.values = values
        self.device_type = device_type

    def __dlpack__(self, **keywords):
        return self.values.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.device_type, 0


class LegacyDlpackOnly(DlpackOnly):
    def __dlpack__(self):
        return self.values.__dlpack__()


class InterfaceOnly:
    def __init__(self, values):
        self.values = values
        self.__array_interface__ = values.__array_interface__


@pytest.fixture(params=[np.asarray, memoryview, InterfaceOnly, DlpackOnly])
def export(request):
    return request.param


def make_ramp(element_count=64):
    return np.arange(element_count, dtype=np.float32)


def make_read_only(values):
    view = values.view()
    view.flags.writeable = False
    return view


def test_an_array_is_updated_in_place_and_released(export):
    y = np.zeros((2, 1, 32), np.float32)
    reference_count = sys.getrefcount(y)
    ptobc.run(DOUBLE, export(make_read_only(make_ramp())), export(y))
    assert np.array_equal(y.ravel(), 2 * make_ramp())
    assert sys.getrefcount(y) == reference_count


def test_dlpack_before_version_1_works():
    x = make_ramp()
    ptobc.run(DOUBLE, LegacyDlpackOnly(x), LegacyDlpackOnly(x))
    assert np.array_equal(x, 2 * make_ramp())


@pytest.mark.parametrize("y", [bytearray(256), array.array("f", [0] * 64), (ctypes.c_float * 64)()])
def test_the_standard_librarys_buffers_work(y):
    ptobc.run(DOUBLE, make_ramp().tobytes(), y)
    assert bytes(y) == (2 * make_ramp()).tobytes()


@pytest.mark.parametrize(
    ("element_type", "dtype"), [("bf16", ml_dtypes.bfloat16), ("f16", np.float16), ("i32", np.int32), ("i8", np.int8)]
)
def test_each_dtype_computes(element_type, dtype):
    x = make_ramp().astype(dtype)
    ptobc.run(make_doubling_kernel(element_type), x, x)
    assert np.array_equal(x.astype(np.float32), 2 * make_ramp())


@pytest.mark.parametrize(
    ("element_type", "dtype", "other_dtype"),
    [
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
        ("f8E5M2", ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn),
        ("bf16", ml_dtypes.bfloat16, np.float16),
        ("f32", np.float32, np.float64),
        ("f32", np.float32, np.int32),
    ],
)
def test_the_dtype_must_match_the_pointer(element_type, dtype, other_dtype):
    kernel = make_row_kernel(element_type)
    x = make_ramp().astype(dtype)
    y = np.zeros_like(x)
    ptobc.run(kernel, x, y)
    assert x.tobytes() == y.tobytes()
    # The view shares its buffer with the first argument.
    with pytest.raises(ptobc.Error, match=f"argument 2: the parameter points to {element_type}, but"):
        ptobc.run(kernel, x, x.view(other_dtype))


@pytest.mark.parametrize(("source_start", "result_start"), [(0, 0), (0, 16), (16, 0), (0, 64)])
def test_views_of_one_array_share_its_memory(export, source_start, result_start):
    values = make_ramp(128)
    expected = make_ramp(128)
    expected[result_start:][:64] = 2 * expected[source_start:][:64]
    ptobc.run(DOUBLE, values[source_start:][:64], export(values[result_start:][:64]))
    assert np.array_equal(values, expected)


def test_a_race_through_overlapping_views_is_found():
    values = make_ramp(192)
    with pytest.raises(ptobc.Error, match=r"(?s)race.*argument 1 and argument 2"):
        ptobc.run(DOUBLE, values[:128], values[64:], blocks=2)


def test_a_write_to_a_read_only_array_is_an_error(export):
    y = make_ramp()
    with pytest.raises(ptobc.Error, match="writes to `argument 2`, which is read-only"):
        ptobc.run(DOUBLE, make_ramp(), export(make_read_only(y)))
    assert np.array_equal(y, make_ramp())


def test_a_read_only_view_may_lie_within_a_writable_array():
    values = make_ramp(128)
    ptobc.run(DOUBLE, make_read_only(values[64:]), values)
    assert np.array_equal(values[:64], 2 * values[64:])
    with pytest.raises(ValueError, match="only a part of their memory is writable"):
        ptobc.run(DOUBLE, make_read_only(values), values[64:])


@pytest.mark.parametrize("element_count", [0, 63])
def test_an_access_beyond_an_array_is_stopped(export, element_count):
    values = np.zeros(64, np.float32)
    with pytest.raises(ptobc.Error, match=f"out of bounds.*`argument 2`, which has {4 * element_count} bytes"):
        ptobc.run(DOUBLE, make_ramp(), export(values[:element_count]))
    ptobc.run(DOUBLE, make_ramp(), export(values[:element_count]), checks=False)
    assert not values[element_count:].any()


@pytest.mark.parametrize("x", [make_ramp(128)[::2], make_ramp()[::-1], make_ramp().reshape(8, 8).T])
def test_a_strided_array_is_rejected(export, x):
    with pytest.raises(ValueError, match="argument 1: the array is not contiguous"):
        ptobc.run(DOUBLE, export(x), make_ramp())


@pytest.mark.parametrize(
    ("x", "exception", "message"),
    [
        (make_ramp().astype(">f4"), ValueError, "big-endian"),
        (memoryview(make_ramp().astype(">f4")), ValueError, "big-endian"),
        (DlpackOnly(make_ramp(), device_type=2), ValueError, "DLPack type 2; expected CPU memory"),
        (make_ramp().astype(object), TypeError, "no kernel type matches"),
        (memoryview(make_ramp().astype(object)), TypeError, "no kernel type matches"),
        (DlpackOnly(make_ramp().astype(np.complex64)), TypeError, "no kernel type matches"),
        (make_ramp().astype(ml_dtypes.float8_e4m3fnuz), TypeError, "float8_e4m3fnuz"),
        ([0.0] * 64, TypeError, "found list"),
        (1, ptobc.Error, "expected a buffer"),
    ],
)
def test_an_unusable_argument_is_rejected(x, exception, message):
    with pytest.raises(exception, match=f"argument 1: .*{message}"):
        ptobc.run(DOUBLE, x, make_ramp())


def test_torch_tensors_work():
    torch = pytest.importorskip("torch", reason="PyPI's wheel needs gigabytes of CUDA libraries")
    for element_type, dtype in ("f32", torch.float32), ("bf16", torch.bfloat16):
        values = torch.arange(128).to(dtype).reshape(2, 64)
        ptobc.run(make_doubling_kernel(element_type), values[0], values[1:])
        assert torch.equal(values[1], 2 * values[0])
    with pytest.raises(ptobc.Error, match="elements are bf16"):
        ptobc.run(DOUBLE, torch.zeros(128, dtype=torch.bfloat16), make_ramp())
    for unusable in torch.zeros(64, requires_grad=True), torch.zeros(64, device="meta"), torch.zeros(8, 8).T:
        with pytest.raises(ValueError, match="argument 1: "):
            ptobc.run(DOUBLE, unusable, make_ramp())
