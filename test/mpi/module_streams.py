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
        self.shape, self.strides = (1, length), None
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
            "shape": self.shape,
            "strides": self.strides and tuple(4 * stride for stride in self.strides),
            "typestr": "<i4",
            "data": (self.memory.value, False),
            "stream": writer.value,
            "version": 3,
        }


class DLPackArray(Integers):
    name = ctypes.create_string_buffer(b"dltensor")
    element = (0, 32)

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None):
        if stream is not None and stream > 0:
            event = create("cuEventCreate", 2)
            cuda("cuEventRecord", event, writer)
            cuda("cuStreamWaitEvent", Handle(stream), event, 0)
        self.axes = (ctypes.c_int64 * 4)(*self.shape, *(self.strides or ()))
        shape = ctypes.addressof(self.axes)
        strides = shape + 16 if self.strides else 0
        place = (self.memory.value, *self.__dlpack_device__())
        fields = struct.pack("PiiiBBHPPQPP", *place, 2, *self.element, 1, shape, strides, 0, 0, 0)
        self.tensor = ctypes.create_string_buffer(fields)
        ctypes.pythonapi.PyCapsule_New.restype = ctypes.py_object
        return ctypes.pythonapi.PyCapsule_New(self.tensor, self.name, None)


class PinnedArray(DLPackArray):
    """As a pinned tensor of PyTorch's, it refuses a stream."""

    def __init__(self, values):
        self.length, self.shape, self.strides = len(values), (1, len(values)), None
        self.memory = create("cuMemHostAlloc", Size(4 * self.length), 0)
        ctypes.memmove(self.memory, array("i", values).tobytes(), 4 * self.length)

    def __dlpack_device__(self):
        return (3, 0)

    def __dlpack__(self, stream=None):
        assert stream in (None, -1)
        return super().__dlpack__()


def is_refused(complaint, init, *arguments):
    try:
        init(comm, *arguments).Free()
    except (TypeError, ValueError) as error:
        assert complaint in str(error), error
        return True
    return False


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

    matrix = Array(6)
    for shape, strides, is_transposed in (
        ((2, 3), (3, 1), False),
        ((1, 6), (1, 1), False),
        ((3, 2), (1, 3), True),
    ):
        matrix.shape, matrix.strides = shape, strides
        assert is_refused("transposed", gpuring.allreduce_init, matrix, Array(6)) == is_transposed

float16, bfloat16 = DLPackArray(size * 2), DLPackArray(size * 2)
float16.element, bfloat16.element = (2, 16), (4, 16)
for init in (gpuring.allreduce_init, gpuring.reduce_scatter_block_init):
    assert is_refused("need a FP16_", init, MPI.IN_PLACE, float16, gpuring.BF16_AVG)
    assert is_refused("need a BF16_", init, MPI.IN_PLACE, bfloat16, gpuring.FP16_SUM)
    assert not is_refused("", init, MPI.IN_PLACE, float16, gpuring.FP16_SUM)
    assert not is_refused("", init, MPI.IN_PLACE, bfloat16, gpuring.BF16_AVG)
assert is_refused("need a BF16_", gpuring.reduce_init, bfloat16, bfloat16, gpuring.FP16_MAX)
assert is_refused("one numeric type", gpuring.alltoall_init, float16, bfloat16)

pinned = PinnedArray([rank + 1] * 5)
request = gpuring.allreduce_init(comm, MPI.IN_PLACE, pinned)
request.enqueue(stream.value)
assert pinned.read() == [total] * 5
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
