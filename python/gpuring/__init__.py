"""What gpuring adds to MPI, for mpi4py: half precision, averages and alltoallvc.

comm.Allreduce(MPI.IN_PLACE, [gradients, gpuring.HALF], op=gpuring.BF16_AVG)
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any, SupportsIndex

from mpi4py import MPI

from gpuring import _dlpack

if not MPI.Is_initialized() or MPI.Is_finalized():
    raise ImportError("gpuring makes MPI operators, so import it after MPI has been initialised")

_library = ctypes.CDLL(str(Path(__file__).resolve().parents[3] / "libgpuring.so.0"))
_mpi = ctypes.CDLL(MPI.__file__)


def _operator(name: str) -> MPI.Op:
    """The component recognises the C function itself, which MPI.Op.Create would wrap."""
    operator = MPI.Op()
    handle = ctypes.c_void_p(MPI._addressof(operator))
    status: int = _mpi.MPI_Op_create(getattr(_library, name), 1, handle)
    if status != MPI.SUCCESS:
        raise MPI.Exception(status)
    return operator


#: The datatype for buffers of float16 or bfloat16. The operator says which of the two they hold.
#: It is a derived type, so that MPI's own operators refuse it rather than take it for integers.
HALF: MPI.Datatype = MPI.UINT16_T.Create_contiguous(1).Commit()
HALF.Set_name("gpuring.HALF")

FP16_SUM = _operator("gpuring_fp16_sum")
FP16_MIN = _operator("gpuring_fp16_min")
FP16_MAX = _operator("gpuring_fp16_max")
BF16_SUM = _operator("gpuring_bf16_sum")
BF16_MIN = _operator("gpuring_bf16_min")
BF16_MAX = _operator("gpuring_bf16_max")

#: For Allreduce, Reduce and Reduce_scatter of buffers. They need --mca coll gpuring.
AVG = _operator("gpuring_avg")
FP16_AVG = _operator("gpuring_fp16_avg")
BF16_AVG = _operator("gpuring_bf16_avg")


def _measure(buffer: Any) -> tuple[int, int]:
    """The bytes of a buffer that mpi4py takes, and of one of its items."""
    interface = getattr(buffer, "__cuda_array_interface__", None)
    if interface is not None:
        item = int(interface["typestr"][2:])
        return prod(interface["shape"]) * item, item
    try:
        with memoryview(buffer) as view:
            return view.nbytes, view.itemsize
    except TypeError:
        if not hasattr(buffer, "__dlpack__"):
            raise
    return _dlpack.measure(buffer)


def _reach(count: int, datatype: MPI.Datatype) -> int:
    """How far that many elements reach into a buffer, in bytes."""
    if count == 0:
        return 0
    return int((count - 1) * datatype.extent + datatype.true_ub)


def _message(name: str, buffer: Any, counts: list[int], datatype: MPI.Datatype | None) -> Any:
    if min(counts) < 0:
        raise ValueError("alltoallvc: a count is negative")
    total = sum(counts)
    if total > 0:
        present, item = _measure(buffer)
        needed = total * item if datatype is None else _reach(total, datatype)
        if present < needed:
            raise ValueError(
                f"alltoallvc: {name} has {present} bytes, but its {total} elements need {needed}"
            )
    layout = (counts, [0, *accumulate(counts[:-1])])
    return [buffer, layout] if datatype is None else [buffer, layout, datatype]


def alltoallvc(
    comm: MPI.Intracomm,
    sendbuf: Any,
    recvbuf: Any,
    counts: Sequence[Sequence[SupportsIndex]],
    datatype: MPI.Datatype | None = None,
) -> None:
    """An Alltoallv in which rank i sends counts[i][j] elements to rank j, and all know that.

    The buffers are whatever mpi4py takes, on the host or on a GPU, and sendbuf may be
    MPI.IN_PLACE. In both, the blocks follow one another in rank order. Without a datatype, mpi4py
    infers it from them. A buffer that is too short for its counts raises ValueError.
    """
    rank, size = comm.Get_rank(), comm.Get_size()
    if len(counts) != size or any(len(row) != size for row in counts):
        raise ValueError(f"alltoallvc: the counts must be a matrix of {size} by {size}")
    sent = [count.__index__() for count in counts[rank]]
    received = [row[rank].__index__() for row in counts]
    comm.Alltoallv(
        sendbuf if sendbuf is MPI.IN_PLACE else _message("sendbuf", sendbuf, sent, datatype),
        _message("recvbuf", recvbuf, received, datatype),
    )
