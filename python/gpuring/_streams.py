"""Follows the CUDA streams on which arrays are still being written."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

LEGACY = 1  # as both protocols and the driver name the default stream
_CUDA_DEVICES = (2, 13)  # DLPack's device and managed memory. Pinned memory takes no stream
_EVENT_DISABLE_TIMING = 2


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: Any) -> None:
    status: int = getattr(_driver(), function)(*arguments)
    if status != 0:
        name = ctypes.c_char_p(b"an unknown error")
        _driver().cuGetErrorName(status, ctypes.byref(name))
        raise RuntimeError(f"gpuring: {function} failed with {(name.value or b'').decode()}")


def handle_of(stream: Any) -> int:
    """Of a number, of None, or of a stream of CuPy's, PyTorch's or cuda.core's."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    for name in ("ptr", "cuda_stream"):
        stream = getattr(stream, name, stream)
    if stream is not None and not isinstance(stream, int):
        raise TypeError(f"gpuring: a {type(stream).__name__} is no CUDA stream")
    return stream or LEGACY


def _orders_itself(array: Any) -> bool:
    """DLPack names no stream. The array makes the one that it is given wait for its own."""
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _CUDA_DEVICES


def _named_stream(array: Any) -> int | None:
    stream: int | None = getattr(array, "__cuda_array_interface__", {}).get("stream")
    return stream


def synchronize(*arrays: Any) -> None:
    """Waits for the work that is queued for these arrays. mpi4py's own calls do not."""
    for array in arrays:
        if _orders_itself(array):
            array.__dlpack__(stream=LEGACY)
            _call("cuStreamSynchronize", ctypes.c_void_p(LEGACY))
        elif stream := _named_stream(array):
            _call("cuStreamSynchronize", ctypes.c_void_p(stream))


def _is_captured(stream: int) -> bool:
    status = ctypes.c_int()
    if stream != LEGACY:
        _call("cuStreamIsCapturing", ctypes.c_void_p(stream), ctypes.byref(status))
    return status.value != 0


def _make_wait(follower: int, leader: int) -> None:
    event = ctypes.c_void_p()
    _call("cuEventCreate", ctypes.byref(event), _EVENT_DISABLE_TIMING)
    try:
        _call("cuEventRecord", event, ctypes.c_void_p(leader))
        _call("cuStreamWaitEvent", ctypes.c_void_p(follower), event, 0)
    finally:
        _call("cuEventDestroy_v2", event)


def follow(stream: int, arrays: list[Any]) -> None:
    """Makes the stream wait for the arrays' work. A graph cannot wait for work outside it."""
    if _is_captured(stream):
        return
    for array in arrays:
        if _orders_itself(array):
            array.__dlpack__(stream=stream)
        elif (leader := _named_stream(array)) and leader != stream:
            _make_wait(stream, leader)
