"""What gpuring adds to MPI, for mpi4py: half precision, averages, alltoallvc, and CUDA streams.

comm.Allreduce(MPI.IN_PLACE, [gradients, gpuring.HALF], op=gpuring.BF16_AVG)
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, SupportsIndex

from mpi4py import MPI

from gpuring import _arrays, _libraries, _operators
from gpuring._libraries import HALF, is_active
from gpuring._rounds import (
    Request,
    allgather_init,
    allreduce_init,
    alltoall_init,
    bcast_init,
    neighbor_allgather_init,
    neighbor_alltoall_init,
    neighbor_alltoallv_init,
    reduce_init,
    reduce_scatter_block_init,
)
from gpuring._streams import synchronize

__all__ = [
    "BF16_MAX",
    "BF16_MIN",
    "BF16_SUM",
    "FP16_MAX",
    "FP16_MIN",
    "FP16_SUM",
    "HALF",
    "Request",
    "allgather_init",
    "allreduce_init",
    "alltoall_init",
    "alltoallvc",
    "bcast_init",
    "is_active",
    "neighbor_allgather_init",
    "neighbor_alltoall_init",
    "neighbor_alltoallv_init",
    "reduce_init",
    "reduce_scatter_block_init",
    "synchronize",
]

FP16_SUM = _operators.create("FP16_SUM")
FP16_MIN = _operators.create("FP16_MIN")
FP16_MAX = _operators.create("FP16_MAX")
BF16_SUM = _operators.create("BF16_SUM")
BF16_MIN = _operators.create("BF16_MIN")
BF16_MAX = _operators.create("BF16_MAX")

#: For Allreduce, Reduce and Reduce_scatter of buffers.
_AVERAGES = {name: _operators.create(name) for name in ("AVG", "FP16_AVG", "BF16_AVG")}
if is_active():
    globals().update(_AVERAGES)
    __all__.extend(_AVERAGES)


def __getattr__(name: str) -> MPI.Op:
    """Without the component, an average would end the process from inside MPI."""
    if name not in _AVERAGES:
        raise AttributeError(f"module 'gpuring' has no attribute {name!r}")
    _libraries.require_component(name)
    return _AVERAGES[name]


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
        items = _arrays.describe(buffer)
        present = items.total_bytes
        needed = total * items.size if datatype is None else _reach(total, datatype)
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
    infers it from them. A buffer that is too short for its counts raises ValueError. It waits for
    the streams that the buffers name.
    """
    rank, size = comm.Get_rank(), comm.Get_size()
    if len(counts) != size or any(len(row) != size for row in counts):
        raise ValueError(f"alltoallvc: the counts must be a matrix of {size} by {size}")
    sent = [count.__index__() for count in counts[rank]]
    received = [row[rank].__index__() for row in counts]
    given = sendbuf if sendbuf is MPI.IN_PLACE else _message("sendbuf", sendbuf, sent, datatype)
    wanted = _message("recvbuf", recvbuf, received, datatype)
    synchronize(sendbuf, recvbuf)
    comm.Alltoallv(given, wanted)
