"""What an array says of itself, by the buffer protocol, DLPack or __cuda_array_interface__."""

from __future__ import annotations

import ctypes
from math import prod
from typing import Any, NamedTuple


class Items(NamedTuple):
    """The kind is NumPy's letter. Both half-precision types are "f", of two bytes."""

    kind: str
    size: int
    total_bytes: int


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


_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 4: "f", 5: "c", 6: "b"}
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


def _describe_tensor(array: Any) -> Items:
    capsule = array.__dlpack__()
    tensor = _open_capsule(capsule, b"dltensor").contents
    size = int(tensor.bits * tensor.lanes // 8)
    return Items(
        _DLPACK_KINDS.get(tensor.code, "V"), size, prod(tensor.shape[: tensor.ndim]) * size
    )


def describe(array: Any) -> Items:
    """DLPack comes before CUDA's interface, which has no bfloat16."""
    try:
        with memoryview(array) as view:
            kind = _FORMAT_KINDS.get(view.format.lstrip("@=<"), "V")
            return Items(kind, view.itemsize, view.nbytes)
    except TypeError:
        if hasattr(array, "__dlpack__"):
            return _describe_tensor(array)
        interface = getattr(array, "__cuda_array_interface__", None)
        if interface is None:
            raise
    kind, size = interface["typestr"][1], int(interface["typestr"][2:])
    return Items(kind, size, prod(interface["shape"]) * size)
