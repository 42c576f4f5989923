"""Finds the memory of an array, through `__array_interface__`, DLPack or the buffer protocol."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native

_DLPACK_CPU = 1
_INTERFACE_KINDS = {"i": "int", "u": "uint", "f": "float"}
_STRUCT_KINDS = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNc?", "uint"),
    **dict.fromkeys("efd", "float"),
}


class Array(NamedTuple):
    """Contiguous memory, which stays valid as long as `owner` is referenced."""

    name: str
    address: int
    byte_count: int
    dtype: str
    is_writable: bool
    owner: object


def export_array(value: Any, name: str) -> Array:
    """Returns the memory of `value` without copying it. `name` identifies it in errors."""
    # This protocol comes first, since numpy exports the types of ml_dtypes through no other.
    interface = getattr(value, "__array_interface__", {})
    if isinstance(interface.get("data"), tuple):
        return _export_interface(value, interface, name)
    if hasattr(value, "__dlpack__"):
        return _export_dlpack(value, name)
    try:
        view = memoryview(value)
    except TypeError:
        raise TypeError(f"{name}: expected a number or an array, found {type(value).__name__}") from None
    return _export_view(view, name)


def _export_interface(value: Any, interface: dict[str, Any], name: str) -> Array:
    typestr = interface["typestr"]
    item_size = int(re.sub(r"\D", "", typestr) or 0)
    _check_byte_order(typestr, item_size, name)
    _check_contiguous(interface["shape"], interface.get("strides"), item_size, name)
    kind = _INTERFACE_KINDS.get(typestr[1])
    dtype = getattr(getattr(value, "dtype", None), "name", f"{kind}{8 * item_size}" if kind else typestr)
    address, is_read_only = interface["data"]
    return Array(name, address, math.prod(interface["shape"]) * item_size, dtype, not is_read_only, (value, interface))


def _export_view(view: memoryview, name: str) -> Array:
    _check_byte_order(view.format, view.itemsize, name)
    _check_contiguous(view.shape or (), view.strides, view.itemsize, name)
    kind = _STRUCT_KINDS.get(view.format.lstrip("@=<>!"))
    dtype = f"{kind}{8 * view.itemsize}" if kind else view.format
    address = _native.get_view_address(view) if view.nbytes else 0
    return Array(name, address, view.nbytes, dtype, not view.readonly, view)


def _export_dlpack(value: Any, name: str) -> Array:
    try:
        device_type, _ = value.__dlpack_device__()
        if device_type != _DLPACK_CPU:
            raise BufferError(f"it is on a device of DLPack type {int(device_type)}; expected CPU memory")
        try:
            capsule = value.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:
            # Before DLPack 1.0, the method had neither keyword.
            capsule = value.__dlpack__()
        tensor = _native.Tensor(capsule)
    except (BufferError, RuntimeError, ValueError) as error:
        raise ValueError(f"{name}: cannot use the tensor: {error}") from error
    _check_contiguous(tensor.shape, tensor.strides, 1, name)
    return Array(name, tensor.address, tensor.byte_count, tensor.dtype, tensor.is_writable, tensor)


def _check_byte_order(type_code: str, item_size: int, name: str) -> None:
    if type_code.startswith((">", "!")) and item_size > 1:
        raise ValueError(f"{name}: the array is big-endian; the chips are little-endian")


def _check_contiguous(shape: Sequence[int], strides: Sequence[int] | None, item_size: int, name: str) -> None:
    """`item_size` is in the unit of `strides`. The stride of a dimension of size 1 has no effect."""
    if strides is None or 0 in shape:
        return
    expected_stride = item_size
    for size, stride in zip(reversed(shape), reversed(strides)):
        if size > 1 and stride != expected_stride:
            raise ValueError(
                f"{name}: the array is not contiguous in row-major order:"
                f" it has the shape {tuple(shape)} and the strides {tuple(strides)}"
            )
        expected_stride *= size
