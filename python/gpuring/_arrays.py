"""What an array says of itself, by the buffer protocol, DLPack or __cuda_array_interface__."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple


class Items(NamedTuple):
    """The kind is NumPy's letter, or "bf" for bfloat16."""

    kind: str
    size: int
    total_bytes: int
    is_row_major: bool


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor, as far as its strides."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )


_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "c", 6: "b"}
_FORMAT_KINDS = {
    **dict.fromkeys("bhilq", "i"),
    **dict.fromkeys("BHILQ", "u"),
    **dict.fromkeys("efd", "f"),
    **dict.fromkeys(("Zf", "Zd"), "c"),
    "?": "b",
}

_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _is_row_major(shape: Sequence[int], strides: Sequence[int] | None, step: int) -> bool:
    """The step is an element's length, in the unit of the strides."""
    if strides is None or 0 in shape:
        return True
    return all(
        length == 1 or strides[axis] == step * prod(shape[axis + 1 :])
        for axis, length in enumerate(shape)
    )


def _describe_tensor(array: Any) -> Items:
    capsule = array.__dlpack__()
    tensor = _open_capsule(capsule, b"dltensor").contents
    size = int(tensor.bits * tensor.lanes // 8)
    shape = tensor.shape[: tensor.ndim]
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    kind = _DLPACK_KINDS.get(tensor.code, "V")
    return Items(kind, size, prod(shape) * size, _is_row_major(shape, strides, 1))


def describe(array: Any) -> Items:
    """DLPack comes before CUDA's interface, which has no bfloat16."""
    try:
        with memoryview(array) as view:
            kind = _FORMAT_KINDS.get(view.format.lstrip("@=<"), "V")
            return Items(kind, view.itemsize, view.nbytes, view.c_contiguous)
    except TypeError:
        if hasattr(array, "__dlpack__"):
            return _describe_tensor(array)
        interface = getattr(array, "__cuda_array_interface__", None)
        if interface is None:
            raise
    kind, size = interface["typestr"][1], int(interface["typestr"][2:])
    shape, strides = interface["shape"], interface.get("strides")
    return Items(kind, size, prod(shape) * size, _is_row_major(shape, strides, size))
