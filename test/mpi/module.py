"""The Python module, on host buffers. It needs no NumPy."""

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

try:
    gpuring.alltoallvc(comm, sent, received, counts[1:])
except ValueError as error:
    assert "must be a matrix" in str(error)
else:
    raise AssertionError("a matrix that lacks a row was taken")
