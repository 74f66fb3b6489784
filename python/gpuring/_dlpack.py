"""The size of an array that offers only DLPack."""

from __future__ import annotations

import ctypes
from math import prod
from typing import Any


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor, as far as its shape."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def measure(array: Any) -> tuple[int, int]:
    """The bytes of the array, and of one of its items."""
    capsule = array.__dlpack__()
    tensor = _open_capsule(capsule, b"dltensor").contents
    item = int(tensor.bits * tensor.lanes // 8)
    return prod(tensor.shape[: tensor.ndim]) * item, item
