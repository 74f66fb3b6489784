"""Persistent collectives whose rounds go on a CUDA stream.

Their buffers are contiguous, row-major arrays. Without a datatype, theirs is taken.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from mpi4py import MPI

from gpuring import _arrays, _operators, _streams
from gpuring._libraries import HALF, check, handle, library, mpi, place, require_component

_LARGEST_COUNT = 2**31 - 1
_DATATYPES = {
    ("b", 1): MPI.C_BOOL,
    ("i", 1): MPI.INT8_T,
    ("i", 2): MPI.INT16_T,
    ("i", 4): MPI.INT32_T,
    ("i", 8): MPI.INT64_T,
    ("u", 1): MPI.UINT8_T,
    ("u", 2): MPI.UINT16_T,
    ("u", 4): MPI.UINT32_T,
    ("u", 8): MPI.UINT64_T,
    ("f", 2): HALF,
    ("bf", 2): HALF,
    ("f", 4): MPI.FLOAT,
    ("f", 8): MPI.DOUBLE,
    ("c", 8): MPI.C_FLOAT_COMPLEX,
    ("c", 16): MPI.C_DOUBLE_COMPLEX,
}
_Memory: Any = getattr(MPI, "buffer", None) or vars(MPI)["memory"]  # its name before mpi4py 4


class Request(MPI.Prequest):
    """It keeps its arrays alive. Start and Wait work too, and Free waits for its rounds."""

    arrays: list[Any]
    given_arguments: tuple[Any, ...]  # MPI reads the arrays of counts until the request is freed

    def enqueue(self, stream: Any) -> None:
        """Puts one round on the stream, behind the work that is queued for its arrays."""
        number = _streams.handle_of(stream)
        _streams.follow(number, self.arrays)
        default = number == _streams.LEGACY
        check(library.gpuring_enqueue(place(self), ctypes.c_void_p(0 if default else number)))

    @property
    def is_queued(self) -> bool:
        """Whether enqueue returns at once, and can be captured in a graph."""
        return bool(library.gpuring_is_queued(handle(self)))

    def check(self) -> None:
        """Raises MPI.Exception if a round was ended, as by coll_gpuring_timeout."""
        check(library.gpuring_check(handle(self)))


class _Buffer(NamedTuple):
    address: ctypes.c_void_p
    length: int  # in elements


class _Call:
    """The buffers of one call. Either may be absent."""

    def __init__(self, name: str, send: Any, receive: Any, datatype: MPI.Datatype | None) -> None:
        self.name = name
        self.in_place = send is MPI.IN_PLACE
        self.arrays = [
            each for each in (send, receive) if each is not None and each is not MPI.IN_PLACE
        ]
        described = [_arrays.describe(array) for array in self.arrays]
        # MPI goes by addresses, so a transposed array would meet the wrong elements of another.
        self.require(
            all(items.is_row_major for items in described),
            "a buffer is transposed or has gaps; pass one that is contiguous in row-major order",
        )
        self.kinds = {(items.kind, items.size) for items in described}
        self.datatype = datatype if datatype is not None else self._infer_datatype()
        self.type = handle(self.datatype)
        self.receive = self._buffer_of(receive, readonly=False)
        if self.in_place:
            self.send = _Buffer(ctypes.c_void_p(int(MPI.IN_PLACE)), self.receive.length)
        else:
            self.send = self._buffer_of(send, readonly=True)
        self.addresses = (self.send.address, self.receive.address)

    def _infer_datatype(self) -> MPI.Datatype:
        if len(self.kinds) != 1 or not self.kinds <= _DATATYPES.keys():
            raise TypeError(
                f"{self.name}: the buffers must have one numeric type, or a datatype be given"
            )
        return _DATATYPES[next(iter(self.kinds))]

    def _buffer_of(self, array: Any, readonly: bool) -> _Buffer:
        if array is None:
            return _Buffer(ctypes.c_void_p(), 0)
        memory = _Memory.frombuffer(array, readonly)
        length, rest = divmod(memory.nbytes, self.datatype.extent)
        self.require(rest == 0, "a buffer does not hold whole elements")
        self.require(length <= _LARGEST_COUNT, f"a buffer has more than {_LARGEST_COUNT} elements")
        return _Buffer(ctypes.c_void_p(memory.address), length)

    def require(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise ValueError(f"{self.name}: {complaint}")

    def operator(self, op: MPI.Op) -> ctypes.c_void_p:
        _operators.require_match(self.name, op, self.kinds)
        return handle(op)

    def block(self, sent: int, received: int) -> int:
        """The elements of a block, if the two buffers have so many blocks."""
        if self.in_place:
            sent = received = max(sent, received)
        count = (
            self.receive.length // received if received > 0 else self.send.length // max(sent, 1)
        )
        self.require(
            all(
                blocks == 0 or buffer.length == blocks * count
                for buffer, blocks in ((self.send, sent), (self.receive, received))
            ),
            f"sendbuf must have {sent} and recvbuf {received} equal blocks, "
            f"but they have {self.send.length} and {self.receive.length} elements",
        )
        return count

    def blocks(self, sent: int, received: int) -> tuple[Any, ...]:
        """The arguments of a function that only moves them."""
        count = self.block(sent, received)
        return (self.send.address, count, self.type, self.receive.address, count, self.type)

    def varying(self, buffer: _Buffer, counts: Sequence[int], blocks: int) -> tuple[Any, ...]:
        self.require(len(counts) == blocks, f"{blocks} neighbours need as many counts")
        self.require(min(counts, default=0) >= 0, "a count is negative")
        self.require(sum(counts) <= buffer.length, "a buffer is shorter than its counts")
        integers = ctypes.c_int * blocks
        firsts = [0, *accumulate(counts)][:blocks]
        return (buffer.address, integers(*counts), integers(*firsts), self.type)

    def init(self, comm: MPI.Intracomm, *arguments: Any) -> Request:
        require_component(self.name, comm)
        # Open MPI 4.1 has these functions as an extension, which mpi4py does not know.
        function = self.name.capitalize()
        init = getattr(mpi, f"MPI_{function}", None) or getattr(mpi, f"MPIX_{function}")
        request = Request()
        request.arrays, request.given_arguments = self.arrays, arguments
        info = MPI.Info.Create()
        try:
            info.Set("gpuring_enqueue", "true")
            check(init(*arguments, handle(comm), handle(info), place(request)))
        finally:
            info.Free()
        return request


def allreduce_init(
    comm: MPI.Intracomm,
    sendbuf: Any,
    recvbuf: Any,
    op: MPI.Op = MPI.SUM,
    datatype: MPI.Datatype | None = None,
) -> Request:
    call = _Call("allreduce_init", sendbuf, recvbuf, datatype)
    return call.init(comm, *call.addresses, call.block(1, 1), call.type, call.operator(op))


def reduce_init(
    comm: MPI.Intracomm,
    sendbuf: Any,
    recvbuf: Any,
    op: MPI.Op = MPI.SUM,
    root: int = 0,
    datatype: MPI.Datatype | None = None,
) -> Request:
    """Only the root needs a recvbuf."""
    call = _Call("reduce_init", sendbuf, recvbuf, datatype)
    count = call.block(1, int(comm.Get_rank() == root))
    return call.init(comm, *call.addresses, count, call.type, call.operator(op), root)


def reduce_scatter_block_init(
    comm: MPI.Intracomm,
    sendbuf: Any,
    recvbuf: Any,
    op: MPI.Op = MPI.SUM,
    datatype: MPI.Datatype | None = None,
) -> Request:
    call = _Call("reduce_scatter_block_init", sendbuf, recvbuf, datatype)
    count = call.block(comm.Get_size(), 1)
    return call.init(comm, *call.addresses, count, call.type, call.operator(op))


def bcast_init(
    comm: MPI.Intracomm, buf: Any, root: int = 0, datatype: MPI.Datatype | None = None
) -> Request:
    call = _Call("bcast_init", None, buf, datatype)
    return call.init(comm, call.receive.address, call.receive.length, call.type, root)


def allgather_init(
    comm: MPI.Intracomm, sendbuf: Any, recvbuf: Any, datatype: MPI.Datatype | None = None
) -> Request:
    call = _Call("allgather_init", sendbuf, recvbuf, datatype)
    return call.init(comm, *call.blocks(1, comm.Get_size()))


def alltoall_init(
    comm: MPI.Intracomm, sendbuf: Any, recvbuf: Any, datatype: MPI.Datatype | None = None
) -> Request:
    call = _Call("alltoall_init", sendbuf, recvbuf, datatype)
    return call.init(comm, *call.blocks(comm.Get_size(), comm.Get_size()))


def neighbor_allgather_init(
    comm: MPI.Topocomm, sendbuf: Any, recvbuf: Any, datatype: MPI.Datatype | None = None
) -> Request:
    call = _Call("neighbor_allgather_init", sendbuf, recvbuf, datatype)
    return call.init(comm, *call.blocks(1, comm.indegree))


def neighbor_alltoall_init(
    comm: MPI.Topocomm, sendbuf: Any, recvbuf: Any, datatype: MPI.Datatype | None = None
) -> Request:
    call = _Call("neighbor_alltoall_init", sendbuf, recvbuf, datatype)
    return call.init(comm, *call.blocks(comm.outdegree, comm.indegree))


def neighbor_alltoallv_init(
    comm: MPI.Topocomm,
    sendbuf: Any,
    sendcounts: Sequence[int],
    recvbuf: Any,
    recvcounts: Sequence[int],
    datatype: MPI.Datatype | None = None,
) -> Request:
    """In both buffers, the blocks follow one another."""
    call = _Call("neighbor_alltoallv_init", sendbuf, recvbuf, datatype)
    sent = call.varying(call.send, sendcounts, comm.outdegree)
    return call.init(comm, *sent, *call.varying(call.receive, recvcounts, comm.indegree))
