"""libgpuring and the MPI library of mpi4py's, called with mpi4py's handles."""

from __future__ import annotations

import ctypes
from pathlib import Path
from typing import Any

from mpi4py import MPI

if not MPI.Is_initialized() or MPI.Is_finalized():
    raise ImportError("gpuring makes MPI operators, so import it after MPI has been initialised")


def load_library() -> ctypes.CDLL:
    """That of the installation in which the module lies. pip's copy takes the system's."""
    name = "libgpuring.so.0"
    beside = (Path(__file__) / "../../../..").resolve() / name
    try:
        return ctypes.CDLL(str(beside) if beside.exists() else name)
    except OSError as error:
        raise ImportError(f"{error}. Install gpuring, and put its lib on LD_LIBRARY_PATH") from None


library = load_library()
mpi = ctypes.CDLL(MPI.__file__)

#: The datatype for buffers of float16 or bfloat16. The operator says which of the two they hold.
#: It is a derived type, so that MPI's own operators refuse it rather than take it for integers.
HALF: MPI.Datatype = MPI.UINT16_T.Create_contiguous(1).Commit()
HALF.Set_name("gpuring.HALF")


def handle(mpi_object: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(MPI._handleof(mpi_object))


def place(mpi_object: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(MPI._addressof(mpi_object))


def check(status: int) -> None:
    if status != MPI.SUCCESS:
        raise MPI.Exception(status)


def is_active(comm: MPI.Comm = MPI.COMM_WORLD) -> bool:
    """Whether gpuring serves the communicator's collectives."""
    return bool(library.gpuring_is_active(handle(comm)))


def require_component(feature: str, comm: MPI.Comm = MPI.COMM_WORLD) -> None:
    if not is_active(comm):
        raise RuntimeError(f"gpuring.{feature} needs the component: run with --mca coll gpuring")
