"""Sorts keys that are spread over the ranks, and checks the result against a serial sort.

It is an ordinary mpi4py program that hands GPU arrays to blocking and nonblocking collectives. The
arrays are CuPy's or PyTorch's if the argument says so. Otherwise they are its own, and have
`__cuda_array_interface__` as those do. To need no kernels, it does its arithmetic on the host.

    mpirun -n 4 python3 -m mpi4py bucket_sort.py [cupy | torch]
"""

import argparse
import ctypes
import importlib
import random
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from mpi4py import MPI

KEYS_PER_RANK = 20_000
BINS = 1024
BIN_WIDTH = 1 << 20

driver = ctypes.CDLL("libcuda.so.1")


def cuda(function: str, *arguments: object) -> None:
    if error := driver[function](*arguments):
        raise RuntimeError(f"{function} failed with CUDA error {error}")


def choose_gpu(rank: int) -> None:
    gpus, device, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    cuda("cuInit", 0)
    cuda("cuDeviceGetCount", ctypes.byref(gpus))
    cuda("cuDeviceGet", ctypes.byref(device), rank % gpus.value)
    cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    cuda("cuCtxSetCurrent", context)


class GpuArray:
    """32-bit integers in GPU memory."""

    def __init__(self, values: Sequence[int]) -> None:
        self._host = (ctypes.c_int32 * len(values))(*values)
        self._bytes = ctypes.c_size_t(ctypes.sizeof(self._host))
        self._device = ctypes.c_void_p()
        cuda("cuMemAlloc_v2", ctypes.byref(self._device), ctypes.c_size_t(self._bytes.value or 1))
        weakref.finalize(self, cuda, "cuMemFree_v2", self._device)
        cuda("cuMemcpy", self._device, self._host, self._bytes)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self._device.value, False)
        return {"version": 2, "shape": (len(self._host),), "typestr": "<i4", "data": data}

    def tolist(self) -> list[int]:
        cuda("cuMemcpy", self._host, self._device, self._bytes)
        return list(self._host)


MakeArray = Callable[[Sequence[int]], Any]


def open_library(name: str | None, rank: int) -> MakeArray:
    """Chooses the rank's GPU."""
    if name is None:
        choose_gpu(rank)
        return GpuArray
    library = importlib.import_module(name)
    if name == "cupy":
        library.cuda.Device(rank % library.cuda.runtime.getDeviceCount()).use()
        return lambda values: library.asarray(values, dtype=library.int32)
    library.cuda.set_device(rank % library.cuda.device_count())
    return lambda values: library.tensor(values, dtype=library.int32, device="cuda")


def keys_of(rank: int) -> list[int]:
    """Skewed, so that equal ranges of keys would make unequal buckets."""
    generator = random.Random(rank)
    return [int(generator.random() ** 2 * BINS * BIN_WIDTH) for _ in range(KEYS_PER_RANK)]


def bin_owners(comm: MPI.Intracomm, keys: list[int], array: MakeArray) -> list[int]:
    """Deals the bins out in order, so that each rank gets about as many keys as it has."""
    counts = [0] * BINS
    for key in keys:
        counts[key // BIN_WIDTH] += 1
    histogram = array(counts)
    comm.Allreduce(MPI.IN_PLACE, histogram, MPI.SUM)
    owners, dealt = [], 0
    for count in histogram.tolist():
        owners.append(dealt // KEYS_PER_RANK)
        dealt += count
    return owners


def own_bucket(comm: MPI.Intracomm, keys: list[int], array: MakeArray) -> list[int]:
    owners = bin_owners(comm, keys, array)
    send_counts = [0] * comm.size
    for key in keys:
        send_counts[owners[key // BIN_WIDTH]] += 1

    announced, expected = array(send_counts), array([0] * comm.size)
    request = comm.Ialltoall(announced, expected)
    outgoing = array(sorted(keys, key=lambda key: owners[key // BIN_WIDTH]))
    request.Wait()

    receive_counts = expected.tolist()
    incoming = array([0] * sum(receive_counts))
    comm.Alltoallv((outgoing, send_counts), (incoming, receive_counts))
    return sorted(incoming.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description="Sorts keys that are spread over the ranks.")
    parser.add_argument("library", nargs="?", choices=["cupy", "torch"])
    comm = MPI.COMM_WORLD
    array = open_library(parser.parse_args().library, comm.rank)
    bucket = own_bucket(comm, keys_of(comm.rank), array)

    size, sizes, end = array([len(bucket)]), array([0] * comm.size), array([0])
    comm.Allgather(size, sizes)
    comm.Scan(size, end, MPI.SUM)
    part, whole = array(bucket), array([0] * comm.size * KEYS_PER_RANK)
    request = comm.Iallgatherv(part, (whole, sizes.tolist()))
    serial = sorted(key for rank in range(comm.size) for key in keys_of(rank))
    request.Wait()

    (stop,) = end.tolist()
    if whole.tolist() != serial or serial[stop - len(bucket) : stop] != bucket:
        raise RuntimeError("the order differs from that of a serial sort")
    if comm.rank == 0:
        print(f"{len(serial)} keys in buckets of {sizes.tolist()}: they match a serial sort")


if __name__ == "__main__":
    main()
