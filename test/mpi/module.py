"""The Python module, on host buffers. It needs no NumPy."""

import ctypes
import struct
from array import array

import gpuring
from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()
mean = (size + 1) / 2


def fp16(value):
    return struct.pack("e", value)


def bf16(value):
    return struct.pack("f", value)[2:]


for pack, operators in (
    (fp16, (gpuring.FP16_SUM, gpuring.FP16_MIN, gpuring.FP16_MAX, gpuring.FP16_AVG)),
    (bf16, (gpuring.BF16_SUM, gpuring.BF16_MIN, gpuring.BF16_MAX, gpuring.BF16_AVG)),
):
    for operator, expected in zip(operators, (mean * size, 1, size, mean), strict=True):
        values = bytearray(pack(rank + 1) * 1000)
        comm.Allreduce(MPI.IN_PLACE, [values, gpuring.HALF], op=operator)
        assert values == pack(expected) * 1000, (pack.__name__, expected)

own, average = array("d", [rank + 1]), array("d", [0])
comm.Iallreduce(own, average, op=gpuring.AVG).Wait()
assert average[0] == mean

counts = [[(source + 2 * target) % 3 * 50 for target in range(size)] for source in range(size)]
sent = array("i", [10 * rank + to for to in range(size) for _ in range(counts[rank][to])])
wanted = array("i", [10 * of + rank for of in range(size) for _ in range(counts[of][rank])])
received = array("i", [-1] * len(wanted))
gpuring.alltoallvc(comm, sent, received, counts)
assert received == wanted


def expect_error(kind, text, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"there was no error with {text!r}")


expect_error(ValueError, "must be a matrix", gpuring.alltoallvc, comm, sent, received, counts[1:])

for length in (1, 5000):
    floats = array("f", [1] * length)
    for operator in (gpuring.FP16_SUM, gpuring.BF16_AVG):
        expect_error(
            MPI.Exception, "for half precision", comm.Allreduce, MPI.IN_PLACE, floats, operator
        )
    halves = [bytearray(fp16(1) * length), gpuring.HALF]
    expect_error(MPI.Exception, "MPI_ERR_OP", comm.Allreduce, MPI.IN_PLACE, halves, MPI.SUM)


class CudaArray:
    """It is refused before anything follows the pointer."""

    def __init__(self, items):
        self.__cuda_array_interface__ = {
            "shape": (1, items),
            "typestr": "<i4",
            "data": (0, False),
            "version": 3,
        }


class DLPackArray:
    def __init__(self, items):
        self.shape = (ctypes.c_int64 * 2)(items, 1)
        fields = struct.pack("PiiiBBHPPQ", 0, 1, 0, 2, 0, 32, 1, ctypes.addressof(self.shape), 0, 0)
        self.tensor = ctypes.create_string_buffer(fields)
        self.name = ctypes.create_string_buffer(b"dltensor")

    def __dlpack__(self):
        ctypes.pythonapi.PyCapsule_New.restype = ctypes.py_object
        return ctypes.pythonapi.PyCapsule_New(self.tensor, self.name, None)


lack = f"recvbuf has {4 * len(wanted) - 4} bytes, but its {len(wanted)} elements need"
for short in (received[1:], CudaArray(len(wanted) - 1), DLPackArray(len(wanted) - 1)):
    expect_error(ValueError, lack, gpuring.alltoallvc, comm, sent, short, counts)
expect_error(ValueError, "sendbuf has", gpuring.alltoallvc, comm, sent[1:], received, counts)
expect_error(ValueError, "sendbuf has", gpuring.alltoallvc, comm, sent, received, counts, MPI.LONG)

assert gpuring.is_active(comm)
request = gpuring.allreduce_init(comm, own, average, gpuring.AVG)
own[0] *= 2
request.enqueue(None)
assert average[0] == 2 * mean and not request.is_queued
expect_error(TypeError, "a str is no CUDA stream", request.enqueue, "1")
request.Free()
expect_error(ValueError, f"recvbuf {size} equal blocks", gpuring.allgather_init, comm, own, average)
expect_error(TypeError, "one numeric type", gpuring.allreduce_init, comm, own, array("i", [0, 0]))
