"""The Python module, on arrays that a stream has yet to write. It needs neither CuPy nor NumPy."""

import ctypes
import struct
from array import array

import gpuring
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()
total = size * (size + 1) // 2
driver = ctypes.CDLL("libcuda.so.1")
Handle, Size = ctypes.c_void_p, ctypes.c_size_t


def cuda(function, *arguments):
    assert getattr(driver, function)(*arguments) == 0, function


def create(function, *arguments):
    made = Handle()
    cuda(function, ctypes.byref(made), *arguments)
    return made


cuda("cuInit", 0)
cuda("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
writer, stream = create("cuStreamCreate", 1), create("cuStreamCreate", 1)


class Integers:
    def __init__(self, length):
        self.length = length
        self.memory = create("cuMemAlloc_v2", Size(4 * length))
        self.fill(-1)
        cuda("cuCtxSynchronize")

    def fill(self, value, on=writer):
        cuda("cuMemsetD32Async", self.memory, value, Size(self.length), on)

    def read(self):
        values = array("i", [0] * self.length)
        cuda("cuStreamSynchronize", stream)
        cuda("cuMemcpy", Handle(values.buffer_info()[0]), self.memory, Size(4 * self.length))
        return list(values)


class CudaArray(Integers):
    @property
    def __cuda_array_interface__(self):
        return {
            "shape": (self.length,),
            "typestr": "<i4",
            "data": (self.memory.value, False),
            "stream": writer.value,
            "version": 3,
        }


class DLPackArray(Integers):
    name = ctypes.create_string_buffer(b"dltensor")

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None, **options):
        if stream is not None and stream > 0:
            event = create("cuEventCreate", 2)
            cuda("cuEventRecord", event, writer)
            cuda("cuStreamWaitEvent", Handle(stream), event, 0)
        self.shape = (ctypes.c_int64 * 1)(self.length)
        shape = ctypes.addressof(self.shape)
        fields = struct.pack(
            "PiiiBBHPPQPP", self.memory.value, 2, 0, 1, 0, 32, 1, shape, 0, 0, 0, 0
        )
        self.tensor = ctypes.create_string_buffer(fields)
        ctypes.pythonapi.PyCapsule_New.restype = ctypes.py_object
        return ctypes.pythonapi.PyCapsule_New(self.tensor, self.name, None)


def per_rank(ranks, length):
    return [other + 1 for other in ranks for _ in range(length)]


ring = comm.Create_cart([size], periods=[True])
sides = [(rank - 1) % size, (rank + 1) % size]
everyone = per_rank(range(size), 5)

for Array in (CudaArray, DLPackArray):
    sent, received = Array(5 * size), Array(5 * size)
    sent.fill(rank + 1)
    gpuring.alltoallvc(comm, sent, received, [[5] * size] * size)
    assert received.read() == everyone, Array

    for init, on, blocks, wanted in (
        (gpuring.allreduce_init, comm, 1, [total] * 5),
        (gpuring.reduce_init, comm, 1, [total if rank == 0 else -1] * 5),
        (gpuring.reduce_scatter_block_init, comm, size, [total] * 5),
        (gpuring.allgather_init, comm, 1, everyone),
        (gpuring.alltoall_init, comm, size, everyone),
        (gpuring.neighbor_allgather_init, ring, 1, per_rank(sides, 5)),
        (gpuring.neighbor_alltoall_init, ring, 2, per_rank(sides, 5)),
        (
            lambda on, a, b: gpuring.neighbor_alltoallv_init(on, a, [3, 2], b, [2, 3]),
            ring,
            1,
            per_rank(sides[:1], 2) + per_rank(sides[1:], 3),
        ),
    ):
        sent, received = Array(5 * blocks), Array(len(wanted))
        request = init(on, sent, received)
        sent.fill(rank + 1)
        request.enqueue(stream.value)
        assert received.read() == wanted, (Array, init)
        request.Free()

values = CudaArray(1000)
broadcast = gpuring.bcast_init(comm, values, root=1)
summing = gpuring.allreduce_init(comm, MPI.IN_PLACE, values)
assert broadcast.is_queued
cuda("cuStreamBeginCapture_v2", stream, 0)
broadcast.enqueue(stream.value)
summing.enqueue(stream.value)
graph = Handle()
cuda("cuStreamEndCapture", stream, ctypes.byref(graph))
step = create("cuGraphInstantiateWithFlags", graph, ctypes.c_ulonglong(0))
for turn in range(3):
    values.fill(turn + rank, on=stream)
    cuda("cuGraphLaunch", step, stream)
    assert values.read() == [(turn + 1) * size] * 1000
summing.check()
broadcast.Free()
summing.Free()
